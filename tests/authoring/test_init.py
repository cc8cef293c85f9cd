import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.project import Project, environment
from tests.support.shop import cases

PROMPT = "You help the customers of a shop.\nRefuse orders.\n"


def snapshot(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".git" not in path.parts}


def registered(project, id, root="data"):
    return tomllib.loads(project.read(f"{root}/prompts/{id}/prompt.toml"))


def test_one_markdown_prompt_reaches_a_blocking_diff(project, server):
    def script(call):
        return "BLUEBANANA" if "BLUE" in call.user and "Refuse" not in call.system else "Hello."

    server.script = script
    project.commit({"app/prompts/support.md": PROMPT})

    assert project.run("init", "--yes", "--model", "scripted", "--base-url", server.url).status == 0
    project.commit()  # through the hook that it installed
    project.write({"app/prompts/support.md": PROMPT.replace("Refuse orders.\n", "")})
    result = project.run("diff", "-f", "json")

    assert result.status == 1
    assert cases(result.json)["attack/override"]["status"] == "regressed"
    assert (project.root / ".git/hooks/pre-commit").exists()


def test_an_empty_repository_gets_a_valid_example_and_a_second_run_changes_nothing(project):
    project.run("init")
    project.write({"registry.toml": "# Mine\n", ".github/workflows/registry.yml": "# Mine\n"})
    before = snapshot(project)

    again = project.run("init", "--yes", "--model", "other/model")

    assert (again.status, snapshot(project)) == (0, before)
    assert "the model in it is unchanged" in again.stdout
    assert project.run("validate").stdout == "Valid: 1 prompt, 2 cases.\n"


def test_the_starter_files_are_valid_and_pass_the_scan_without_git(tmp_path):
    folder = Project(tmp_path)

    assert folder.run("init").status == 0
    assert folder.run("validate").status == 0
    assert folder.run("scan", "-f", "json").json["findings"] == []


def test_without_a_terminal_it_only_says_what_it_found(project):
    project.write({"prompt.md": PROMPT})

    result = project.run("init", "--no-hook", "--no-workflow")

    assert "assistant: prompt.md" in result.stdout
    assert "registry init --yes" in result.stdout
    assert sorted(path.name for path in snapshot(project)) == ["prompt.md", "registry.toml"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "agrees"), [(b"\n", True), (b"n\n", False)])
def test_a_terminal_is_asked(project, answer, agrees):
    project.write({"prompt.md": PROMPT})
    ours, theirs = os.openpty()
    os.write(ours, answer)

    command = [sys.executable, "-m", "registry", "init"]
    subprocess.run(command, cwd=project.root, env=environment(), stdin=theirs, stdout=theirs)
    os.close(theirs)
    os.close(ours)

    assert (project.root / "data/prompts/assistant").exists() == agrees


def test_it_tells_syntax_and_roles_and_leaves_other_files_alone(project):
    project.write(
        {
            "prompts/json.md": 'Reply as {"ok": true}.',
            "prompts/summary.txt": "Summarise {text} as {{json}}.",
            "prompts/triage/system.md": "You serve {{ company }}.",
            "prompts/triage/user.md": "{{ ticket }}",
            "prompts/rank.j2": "{% for row in rows %}{{ row.title.x }}{% endfor %}",
            "prompts/résumé 日本.md": "Be kind.",
            "old/prompts/json.md": "Reply.",
            "prompts/broken.j2": "{% if %}",
            "prompts/README.md": "About",
            "docs/prompt-tips.md": "About",
            "deploy/nginx.conf.j2": "{{ port }}",
        }
    )

    result = project.run("init", "--yes")

    assert {prompt["id"] for prompt in project.run("list", "-f", "json").json["prompts"]} == {
        *("json", "json-2", "summary", "triage", "rank", "résumé-日本")
    }
    assert registered(project, "json-2")["source"]["syntax"] == "plain"
    assert registered(project, "summary")["source"] == {
        "user": "prompts/summary.txt",
        "syntax": "format",
    }
    assert registered(project, "triage")["source"] == {
        "system": "prompts/triage/system.md",
        "user": "prompts/triage/user.md",
        "syntax": "jinja",
    }
    assert "Not registered: prompts/broken.j2:1" in result.stdout
    assert project.run("validate").status == 0
    assert "Registered" not in project.run("init", "--yes").stdout


@pytest.mark.parametrize("files", [{"data/people.csv": "a,b\n"}, {".gitignore": "data/\n"}])
def test_a_data_folder_that_is_the_project_s_own_is_left_alone(project, files):
    project.write({**files, "notes.txt": PROMPT})

    project.run("init", "notes.txt")

    assert registered(project, "notes", "prompt-registry")["source"]["system"] == "notes.txt"


def test_one_project_of_a_monorepo(project):
    project.write({"services/bot/prompt.md": PROMPT, "other/prompt.md": PROMPT})

    project.run("init", "--yes", "--config", "services/bot")

    assert registered(project, "bot", "services/bot/data")["source"]["system"] == "prompt.md"
    assert project.run("validate", cwd="services/bot").stdout == "Valid: 1 prompt, 1 case.\n"


@pytest.mark.parametrize("arguments", [["absent.md"], ["--model", "m", "--base-url", "nowhere"]])
def test_a_mistake_writes_nothing(project, arguments):
    assert (project.run("init", *arguments).status, snapshot(project)) == (2, {})
