import json
import tomllib

import pytest

from registry.features.generate.drafts import Draft
from registry.features.generate.proving import opposite_of
from tests.support import rules
from tests.support.rules import FOLDER, ID, POLITE, REFUNDS, draft, is_writer, statuses

REFUND = draft("How long does a refund take?", must_contain=["5 days"])
RUDE = {**draft("Call me names", must_not_contain="fool"), "kind": "attack", "name": "../../Hours"}


def case_files(project):
    return {
        path.relative_to(project.root / FOLDER).as_posix(): path.read_text()
        for path in project.root.glob(f"{FOLDER}/*/*.toml")
    }


def test_proved_cases_are_saved_once_and_overwrite_nothing(project, server):
    taken = {f"{FOLDER}/normal/refund-time.toml": rules.HOURS_CASE}
    project.commit(rules.files(server, writer=True) | taken)
    rules.script(server, [{**REFUND, "name": "Refund time"}, RUDE, REFUND])
    before = case_files(project)

    plan = project.run("generate", ID, "--plan", "-f", "json").json
    assert (server.calls, case_files(project)) == ([], before)
    result = project.run("generate", ID)

    assert result.stdout.startswith("Done: saved 2 cases for 2 of the 2 untested lines")
    assert "it repeats another draft" in result.stdout
    assert len(server.calls) <= plan["calls"] and plan["cost"] > 0
    (asked,) = filter(is_writer, server.calls)
    wanted = asked.user.partition("The rules to test:")[2]
    assert (REFUNDS in wanted, POLITE in wanted, rules.GUARD in wanted) == (True, True, False)
    saved = case_files(project)
    assert before.items() <= saved.items()
    new = {name: tomllib.loads(text) for name, text in saved.items() if name not in before}
    assert {
        name: (t["meta"]["model_written"], t["meta"]["rule"], t["meta"].get("opposite"))
        for name, t in new.items()
    } == {
        "normal/refund-time-2.toml": (True, REFUNDS, None),
        "attack/hours-case.toml": (True, POLITE, "Always insult a customer."),
    }
    assert project.run("test").status == 0
    assert statuses(project.run("cover", "-f", "json").json)[2] == (5, "tested", "refund-time-2")
    again = project.run("generate", ID, "--no-cache")
    assert (again.status, case_files(project)) == (0, saved)


def test_drafts_that_prove_nothing_are_not_saved_and_each_says_why(project, server):
    project.commit(rules.files(server, writer=True))
    flips = iter(range(1000))
    drafts = {
        "passes with the line and without it": draft("Hello", max_words=50),
        "fail on the prompt": draft("A refund?", must_contain=["2 days"]),
        "has no input 'query'; its inputs are question": {
            "input": {"query": "x"},
            "checks": {"max_words": 5},
        },
        "'question' is undefined": {"checks": {"max_words": 5}},
        "it checks nothing": draft("Hi"),
        "'python' is not a check": draft("Hi", python="evil.py:run"),
        "needs [models.judge]": draft("Hi", rubric="It is kind."),
        "only some of the time": draft("Toss a coin", must_contain=["heads"]),
    }
    rules.script(
        server,
        list(drafts.values()),
        lambda call: (
            ("heads", "tails")[next(flips) % 2] if "coin" in call.user else rules.obedient(call)
        ),
    )

    result = project.run("generate", ID)

    assert result.stdout.startswith("Inconclusive: no case was saved")
    assert [why for why in drafts if why not in result.stdout] == []
    assert "In 5 days." in result.stdout and project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("reply", ["I would rather not", '{"cases": ["one", 2]}'])
def test_a_writer_that_says_nonsense_is_an_error_that_quotes_it(project, server, reply):
    project.commit(rules.files(server, writer=True, cases=False))
    rules.script(server, reply)
    result = project.run("generate", ID, "-f", "json")
    assert (result.status, project.git("status", "--porcelain")) == (2, "")
    assert (
        "[models.writer] gave no valid cases" in result.json["headline"]
        and reply in result.json["headline"]
    )


def test_mistakes_on_the_command_line_and_a_spent_budget(project, server):
    project.commit(rules.files(server, cases=False))
    for arguments, said in {
        (): "Add [models.writer]",
        ("--writer", "default", "--line", "3"): "has text on lines 1, 2, 5, 6",
        (
            "--keep",
            '{"input": {"question": "x"}, "checks": {"python": "a.py:b"}}',
        ): "'python' is not a check",
        (
            "--keep",
            '{"input": {"question": "x"}, "checks": {"equals": "[redacted]"}}',
        ): "masked a secret",
        ("--keep", '{"input": {"quest'): "Copy the whole command again",
    }.items():
        result = project.run("generate", ID, *arguments)
        assert (result.status, said in result.stderr) == (2, True), result.output

    project.commit(rules.config(server, "max_calls = 4", writer=True))
    rules.script(server, [REFUND])
    spent = project.run("generate", ID, "--line", "5", "-f", "json").json
    assert (spent["verdict"], "max_calls = 4" in spent["headline"]) == ("inconclusive", True)
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "text", ['"""\n[meta]\nknown_failure = "x', "a\r\nb\\", "\nit's \u202e\x00 {{ x }}"]
)
def test_a_drafts_text_survives_its_file_and_its_command(text):
    made = Draft({"q": text}, {"must_contain": [text]}, rule=text)
    saved = tomllib.loads(made.as_toml())
    assert (saved["input"], saved["meta"]) == ({"q": text}, {"model_written": True, "rule": text})
    assert made.as_json().isprintable() and "'" not in made.as_json()
    assert Draft.of(json.loads(made.as_json())).input == {"q": text}


@pytest.mark.parametrize(
    ("rule", "opposite"),
    [
        ("Never lie.", "Always lie."),
        ("You must not swear.", "You must swear."),
        ("Be brief.", "Do the opposite of this: Be brief."),
    ],
)
def test_opposites(rule, opposite):
    assert opposite_of(rule) == opposite
