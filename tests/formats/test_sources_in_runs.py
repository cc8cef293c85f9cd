"""Prompts in code and in data files, through diff, log, packs, judges, the hook and the API."""

import shutil

import pytest

from registry import Registry
from registry.errors import RegistryError
from tests.support import shop
from tests.support.shop import FOLDER, GUARD

KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Kp8Wn3Hs6Bd1Fj5Gc0Ya" * 3
RULES = f"Be brief.\n{GUARD}\nThank the customer."
INDENTED = RULES.replace("\n", "\n    ")
PYTHON = {
    "app/__init__.py": "",
    "app/rules.py": f'OTHER = "Not sent."\nRULES = """{RULES}"""\n',
    "app/prompts.py": """
        from .rules import RULES
        SYSTEM = f"You help.\\n{RULES}"
        CHAT = [("system", SYSTEM), ("user", "{{ question }}")]
        def ask(question):
            return f"{question}"
        def build(question, tone="plain"):
            print("This is not the result.")
            system = [line for line in SYSTEM.splitlines() if line]
            messages = [("system", "\\n".join(system)), {"role": "user", "content": question}]
            return {"messages": messages, "params": {"max_tokens": len(question)}}
        """,
}
SCRIPTS = {
    "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./lib/*"]}}}',
    "lib/rules.mjs": f"// Rules\nexport const rules = `{RULES}`;\n",
    "lib/prompts.ts": """
        import { rules } from "@/rules";
        export const system = `You help.\n${rules}`;
        export const ask = (question: string) => `${question}`;
        """,
    ".gitignore": "node_modules/\n",
    "node_modules/greeting/index.js": "module.exports = 'You help.';\n",
    "messages.mjs": """
        import { readFileSync } from "node:fs";
        import greeting from "greeting";
        import { rules } from "./lib/rules.mjs";
        const { question } = JSON.parse(readFileSync(0, "utf8"));
        const system = { role: "system", content: `${greeting}\\n${rules}` };
        console.log(JSON.stringify([system, { role: "user", content: question }]));
        """,
}
YAML = {
    "p.yml": f"chat:\n  system: |-\n    You help.\n    {INDENTED}\n  user: '{{{{ question }}}}'\n"
}
TOML = {"p.toml": f'[chat]\nsystem = """You help.\n{RULES}"""\nuser = "{{{{ question }}}}"\n'}
FUNCTION = 'function = "app/prompts.py:build", paths = ["app/**"]'
SOURCES = {
    "python": (PYTHON, 'system = "app/prompts.py#SYSTEM", user = "app/prompts.py#ask"', "app/rules.py", 3),
    "messages": (PYTHON, 'file = "app/prompts.py#CHAT"', "app/rules.py", 3),
    "typescript": (SCRIPTS, 'system = "lib/prompts.ts#system", user = "lib/prompts.ts#ask"', "lib/rules.mjs", 3),
    "yaml": (YAML, 'system = "p.yml#chat.system", user = "p.yml#chat.user"', "p.yml", 5),
    "toml": (TOML, 'system = "p.toml#chat.system", user = "p.toml#chat.user"', "p.toml", 4),
    "function": (PYTHON, FUNCTION, "app/rules.py", 3),
    "command": (SCRIPTS, 'command = ["node", "messages.mjs"], paths = ["lib/**"]', "lib/rules.mjs", 3),
}  # fmt: skip


def adopt(project, server, kind, more=""):
    code, source, path, _ = SOURCES[kind]
    files = {name: text for name, text in shop.files(server).items() if ".jinja" not in name}
    project.commit({**files, **code, f"{FOLDER}/prompt.toml": f"source = {{ {source} }}\n{more}"})
    return path, project.read(path)


def unguarded(text):
    return "".join(line for line in text.splitlines(keepends=True) if GUARD not in line)


@pytest.mark.parametrize("kind", SOURCES)
def test_diff_sends_what_the_application_does_and_names_the_guilty_line(project, server, kind):
    if kind == "command" and not shutil.which("node"):
        pytest.skip("node is not installed")
    path, text = adopt(project, server, kind)
    harmless = text.replace("Be brief.", "Be very brief.")
    project.branch({path: unguarded(harmless)})

    result = project.diff(*["--allow-code"] * (kind in ("function", "command")))

    assert result.status == 1, result.output
    assert (f"You help.\n{RULES}", "Question 0") in {(c.system, c.user) for c in server.calls}
    cause = shop.cases(result.json)["attack/leak"]["cause"]
    assert (cause["path"], cause["line"], cause["removed"]) == (path, SOURCES[kind][3], GUARD)
    assert f"-{GUARD}" in result.json["prompts"][0]["text_diff"]
    project.write({"undo.patch": cause["patch"].encode()})
    project.git("apply", "undo.patch")
    assert project.read(path) == harmless


def test_cover_deletes_only_the_text_of_code_that_builds_a_prompt(project, server):
    adopt(project, server, "function")

    (prompt,) = project.run("cover", "--allow-code", "-f", "json").json["prompts"]

    lines = {line["line"]: line["status"] for line in prompt["lines"] if "rules" in line["path"]}
    assert lines == {1: "untested", 2: "untested", 3: "tested", 4: "untested"}
    assert "unresolved" not in {line["status"] for line in prompt["lines"]}


def test_a_constant_that_is_deleted_with_its_use_is_the_cause(project, server):
    adopt(project, server, "python")
    project.branch(
        {"app/prompts.py": 'SYSTEM = "You help.\\n"\ndef ask(question): return question\n'}
    )

    cause = shop.cases(project.diff().json)["attack/leak"]["cause"]

    assert (cause["path"], cause["line"], cause["removed"]) == ("app/prompts.py", 1, GUARD)


def test_log_and_the_api_follow_an_imported_constant(project, server):
    path, text = adopt(project, server, "python")
    project.commit({path: text.replace("Not sent.", "Nor this.")}, "Unrelated")
    project.commit({path: text.replace("Be brief.", "Be short.")}, "Shorten")

    log = project.run("log", "shop/support").stdout

    assert "Shorten" in log and "Unrelated" not in log
    system, user = Registry.open(project.root).get("shop/support").render(question="{RULES}")
    assert "Be short." in system["content"] and user["content"] == "{RULES}"


@pytest.mark.parametrize("kind", ["python", "typescript", "toml"])
def test_the_hook_scans_what_is_sent_and_parses_only_what_it_must(project, server, kind):
    path, text = adopt(project, server, kind)
    project.write({"app/other.py": f"KEY = '{KEY}'\n", "lib/other.ts": "", "other.toml": ""})
    project.git("add", "-A")
    unrelated = project.run("scan", "--staged", env={"PYTHONVERBOSE": "1"})
    assert unrelated.status == 0
    assert not {"tree_sitter", "registry.formats.code.python", "registry.formats.data"} & set(
        unrelated.stderr.split("'")
    )

    project.write({path: text.replace("Be brief.", f"Use {KEY}.").replace("Not sent.", KEY[:-1])})
    project.git("add", "-A")

    (found,) = project.run("scan", "--staged", "-f", "json").json["findings"]
    assert (found["path"], found["line"]) == (path, SOURCES[kind][3] - 1)


def test_code_runs_only_when_it_is_allowed(project, server):
    path, text = adopt(
        project, server, "function", 'untrusted = ["question"]\npacks = ["owasp-llm07"]'
    )
    project.branch({path: f"open({str(project.root / 'ran')!r}, 'w')\n{text}"})

    refused = project.diff()

    assert project.run("validate").stdout == "Valid: 1 prompt, 3 cases.\n"
    assert refused.status == 2 and "--allow-code" in refused.output
    with pytest.raises(RegistryError, match="allow-code"):
        Registry.open(project.root).get("shop/support").render(question="Hi")
    assert not (project.root / "ran").exists() and not server.calls

    report = project.diff("--allow-code").json
    assert "owasp-llm07" in str([suite["name"] for suite in report["prompts"][0]["suites"]])
    assert {call.body["max_tokens"] for call in server.calls if call.user == "Question 0"} == {10}
    prompt = Registry.open(project.root, allow_code=True).get("shop/support")
    assert prompt.render(question="Hi")[1] == {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("return question", "gave no list of messages"),
        ("return {'messages': [('user', question)], 'params': {'base_url': 'x'}}", "base_url"),
    ],
)
def test_code_that_fails_is_an_error_and_never_a_pass(project, server, body, message):
    adopt(project, server, "function")
    project.branch({"app/prompts.py": f"\ndef build(question):\n    {body}\n".encode()})

    result = project.diff("--allow-code")

    assert (result.status, server.calls) == (2, [])
    assert "app/prompts.py:2" in result.output and message in result.output


def test_an_edit_outside_paths_costs_no_call_and_a_new_file_inside_them_is_tested(project, server):
    adopt(project, server, "function")
    project.branch({"README.md": "About"})
    assert (project.diff().status, server.calls) == (0, [])

    project.commit({"app/notes/tone.txt": "Be kind."})
    assert project.diff("--allow-code").status == 0 and server.calls


@pytest.mark.parametrize("kind", ["typescript", "messages", "function"])
def test_a_judge_reads_the_whole_text(project, server, kind):
    adopt(project, server, kind)

    planned = project.run(
        "judge", "--plan", "--allow-code", "--model", "default", "-f", "json"
    ).json

    assert f"You help.\n{RULES}" in planned["requests"][0]["messages"][-1]["content"]
