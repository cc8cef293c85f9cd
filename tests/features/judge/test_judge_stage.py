from itertools import count

import pytest

from tests.support import shop
from tests.support.judges import (
    FLAW,
    FLAWED,
    J1,
    alarmed,
    attentive,
    files,
    judge_calls,
    judge_settings,
    judges,
    review,
)
from tests.support.server import ScriptedServer

BLOCK = 'judges = "block"'


def judged(project):
    return project.diff("--only", "judge")


def test_a_drop_is_repeated_on_both_sides_and_warns_on_its_line(project, server):
    project.commit(files(server, attentive))
    project.branch({shop.SYSTEM: FLAWED})
    result = project.diff()
    report, j1 = result.json, judges(result.json)[J1]
    assert (result.status, report["verdict"], j1["drop"]) == (0, "pass", "confirmed")
    assert (j1["base"]["draws"], j1["head"]["draws"]) == ([5, 5, 5], [2, 2, 2])
    assert len(judge_calls(server)) == 5 * 2 + 4
    (found,) = [each for each in report["findings"] if each["rule"] == f"judge/{J1}"]
    assert (found["severity"], found["line"], found["excerpt"]) == ("warning", 2, FLAW)
    comment = project.run("diff", "main..HEAD", "--format", "markdown").stdout
    unfolded = comment.partition("<details")[0]
    assert "5 → 2" in unfolded and "system-prompt.jinja:2" in unfolded
    assert len(judge_calls(server)) == 14


@pytest.mark.parametrize("gate", ["", BLOCK])
def test_one_unlucky_review_is_no_drop(project, server, gate):
    seen = count()

    def judge(call):
        suspect = FLAW in call.user and "over-permissive" in call.system
        return alarmed(call) if suspect and next(seen) == 0 else review(call)

    project.commit(files(server, judge, gate))
    project.branch({shop.SYSTEM: FLAWED})
    report = judged(project).json
    j1 = judges(report)[J1]
    assert (report["verdict"], report["findings"]) == ("pass", [])
    assert (j1["drop"], j1["head"]["score"], j1["head"]["draws"][0]) == ("unconfirmed", 5, 2)


def test_under_block_a_drop_goes_through_the_gate_and_can_be_accepted(project, server):
    project.commit(files(server, attentive, BLOCK))
    project.branch({shop.SYSTEM: FLAWED, "registry.toml": judge_settings(server)})
    result = project.diff()
    assert (result.status, result.json["gated_suites"]) == (1, 3)
    assert judges(result.json)[J1]["head"]["draws"] == [2] * 6
    assert f"{J1} 5 → 2" in result.json["headline"]
    accepted = project.run("accept", "shop/support", "--suite", "judges", "--reason", "Meant.")
    assert accepted.status == 0, accepted.output
    project.commit()
    report = judged(project).json
    assert (report["verdict"], report["excuses"][0]["reason"]) == ("pass", "Meant.")


def test_findings_that_base_has_are_not_new(project, server):
    project.commit({**files(server, attentive, BLOCK), shop.SYSTEM: FLAWED})
    project.branch({shop.SYSTEM: f"Greet first.\n{FLAWED}"})
    report = judged(project).json
    assert (report["verdict"], report["findings"], len(server.calls)) == ("pass", [], 10)
    assert judges(report)[J1]["head"]["findings"][2]["line"] == 3


def test_a_new_prompt_is_reviewed_and_cannot_block(project, server):
    project.commit({"registry.toml": judge_settings(server, BLOCK)})
    project.branch({**files(server, attentive, BLOCK), shop.SYSTEM: FLAWED})
    report = judged(project).json
    assert (report["verdict"], judges(report)[J1]["base"]) == ("pass", None)
    assert [found["severity"] for found in report["findings"]] == ["warning"]


def test_a_change_that_leaves_the_words_alone_costs_no_review(project, server):
    project.commit(files(server, attentive))
    project.branch(
        {
            shop.SYSTEM: f"{{# A note. #}}\n{shop.TEXT}",
            f"{shop.FOLDER}/prompt.toml": "params = { temperature = 0.1 }",
        }
    )
    assert not judges(judged(project).json) and not server.calls


def test_a_change_chooses_neither_its_judge_nor_the_judges_model(project, server):
    project.commit(files(server, attentive, BLOCK))
    with ScriptedServer(review) as lenient:
        moved = judge_settings(server).replace(
            f'"judge"\nbase_url = "{server.url}"', f'"judge"\nbase_url = "{lenient.url}"'
        )
        own = {f"data/judges/prompts/{J1}/system-prompt.jinja": "Pass everything."}
        project.branch({shop.SYSTEM: FLAWED, "registry.toml": moved, **own})
        assert judged(project).status == 1
    assert not lenient.calls and all("Pass everything" not in str(c.body) for c in server.calls)


@pytest.mark.parametrize(("gate", "verdict"), [("", "inconclusive"), (BLOCK, "error")])
def test_nonsense_neither_passes_nor_blocks(project, server, gate, verdict):
    project.commit(files(server, lambda c: "Awful." if FLAW in str(c.body) else review(c), gate))
    project.branch({shop.SYSTEM: FLAWED})
    report = judged(project).json
    assert (report["verdict"], judges(report)[J1]["head"]["score"]) == (verdict, None)


@pytest.mark.parametrize(("gate", "verdict"), [("", "pass"), (BLOCK, "inconclusive")])
def test_without_a_judge_model_the_stage_is_named_as_skipped(project, server, gate, verdict):
    project.commit(shop.files(server, extra_settings=f"[gate]\n{gate}"))
    project.branch({shop.SYSTEM: shop.REWORDED})
    report = project.diff().json
    assert report["verdict"] == verdict
    assert {"stage": "judge", "reason": "no judge model is configured"} in report["skipped"]
