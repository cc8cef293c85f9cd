import json

import pytest

from tests.support import claims, shop, versions
from tests.support.server import Response
from tests.support.versions import CONFIG, ID, system


@pytest.fixture
def versioned(project, server):
    project.commit({**claims.files(server), **versions.files(server)})
    return project


def test_render_prints_what_test_sends(versioned, server):
    rendered = versioned.run("render", f"{ID}@staging", "--case", "normal/q0", "-f", "json").json
    versioned.run("test", f"{ID}@02", "--case", "q0")

    assert rendered == server.calls[0].body["messages"]
    assert rendered[0] == {"role": "system", "content": shop.REWORDED.strip()}


def test_later_inputs_win_and_a_ref_ignores_the_work_tree(versioned):
    versioned.write(
        {system("01"): "Edited {{ tone }}", "in.json": '{"question": "file"}'.encode("utf-16")}
    )
    arguments = ("render", ID, "--case", "q0", "-f", "json", "--inputs")

    old = versioned.run(*arguments, "in.json", "--ref", "main").json
    new = versioned.run(*arguments, "-", "-i", "tone=a=b", stdin='{"tone": "piped"}').json

    assert [message["content"] for message in old] == [shop.TEXT.strip(), "file"]
    assert [message["content"] for message in new] == ["Edited a=b", "Question 0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "support"], f"Did you mean '{ID}'?"),
        (["show", "claim"], "Did you mean 'claims'"),
        (["show", f"{ID}@stagin"], "Did you mean 'staging'?"),
        (["show", ID, "--ref", "mian"], "Did you mean 'main'?"),
        (["render", ID, "--case", "normal/q"], "Did you mean 'normal/q1'"),
        (["render", ID, "-i", "questoin=x"], "Did you mean 'question'?"),
        (["render", ID, "--inputs", "registry.toml"], "registry.toml:1: invalid JSON"),
        (["render", "claims"], "registry run claims"),
        (["run", "claims"], "the step 'extract' needs the input 'narrative'"),
    ],
)
def test_a_mistake_gets_its_fix(versioned, arguments, message):
    result = versioned.run(*arguments)

    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_list_shows_the_rest_when_one_prompt_is_invalid(versioned):
    versioned.write({"data/prompts/bad/prompt.toml": "lables = {}"})

    result = versioned.run("list")

    (row,) = (line for line in result.stdout.splitlines() if line.startswith(ID))
    assert row.split() == [ID, "01", "3", "production=01", "staging=02", "The", "first"]
    assert "extract → triage → route" in result.stdout
    assert (result.status, "bad/prompt.toml:1" in result.stderr) == (2, True)


def test_show_gives_text_versions_and_steps_with_no_live_control_character(versioned):
    versioned.write({system("02"): "Be \x1b[2Jkind.\n::error::x\n"})

    prompt, chain = (versioned.run("show", name).stdout for name in (f"{ID}@02", "claims"))

    assert "Be \\x1b[2Jkind." in prompt
    assert "\n::error" not in prompt
    assert "live, production" in prompt
    assert "intentionally vulnerable" in prompt
    assert "priority ← triage.priority" in chain


def test_run_prints_the_answer_and_says_when_it_is_cached(versioned, server):
    first, second = (versioned.run("run", ID, "-i", "question=Hi") for _ in range(2))

    assert (first.stdout, first.stderr) == ("We are open. You asked: Hi\n", "")
    assert (second.stdout, len(server.calls)) == (first.stdout, 1)
    assert "--no-cache" in second.stderr


def test_run_exits_1_for_an_invalid_answer_and_2_for_none(versioned, server):
    versioned.write({CONFIG: versioned.read(CONFIG) + "[output]\nattempts = 2\n"})

    invalid = versioned.run("run", ID, "--case", "q0", "-f", "json")
    server.script = lambda call: Response(401, json.dumps({"error": "no"}).encode())

    assert (invalid.status, len(server.calls)) == (1, 2)
    assert "attempt 2" in invalid.json["fault"]
    assert versioned.run("run", ID, "--case", "q1").status == 2
