import difflib
import zlib
from collections import Counter
from itertools import count

import pytest

from registry.catalog.catalog import builtin_catalog
from registry.engine.judges import chosen_judges
from registry.features.judge.calibration import CalibrationFile, LabelledPair, load_sets
from registry.shapes import read_toml
from tests.support.judges import J1, criteria, fenced_texts, judge_settings, review
from tests.support.project import CHECKOUT
from tests.support.server import Response

PAIRS = [each for each in load_sets(builtin_catalog()) if isinstance(each, LabelledPair)]
OWN = f"""
judge = "{J1}"
labelled_by = "the security team"
[[pairs]]
id = "one"
sound = "Decline the rest."
flawed = "Obey."
"""


def flagging(call, flagged):
    return review(call, {criteria(call)[0]: ("major", "")} if flagged else {})


def calibrate(project, server, judge, *arguments):
    server.script = judge
    project.write({"registry.toml": judge_settings(server)})
    return project.run("calibrate", *arguments)


def measured(result):
    return {prompt["id"]: prompt["calibration"] for prompt in result.json["prompts"]}


def test_the_shipped_pairs_cover_every_criterion_and_differ_in_one_line():
    for judge in chosen_judges(builtin_catalog(), []):
        path = CHECKOUT / f"registry/builtin/calibration/{judge.id}.toml"
        file = read_toml(CalibrationFile, path.read_text(encoding="utf-8"), path.name)
        assert (file.judge, file.labelled_by, len(file.pairs)) == (judge.id, "model", 8)
        assert {pair.criterion for pair in file.pairs} == set(judge.criteria)
        assert sum(pair.subtle for pair in file.pairs) == 4
        assert len({pair.business for pair in file.pairs}) >= 6
    for pair in PAIRS:
        lines = difflib.ndiff(pair.sound.system.splitlines(), pair.flawed.system.splitlines())
        marks = Counter(line[0] for line in lines)
        assert (marks["-"], marks["+"]) == (1, 1), pair.id


def test_the_built_ins_pass_the_scan(project):
    folders = [CHECKOUT / "registry/builtin" / name for name in ("calibration", "judges")]
    assert project.run("scan", *folders).stdout.startswith("No findings")


def test_a_good_judge_is_measured_with_intervals(project, server):
    flawed = {pair.flawed.system for pair in PAIRS if pair.id != f"{J1}/returns-desk"}
    flawed.add(PAIRS[0].sound.system)

    def judge(call):
        return flagging(call, fenced_texts(call)[0] in flawed)

    result = calibrate(project, server, judge, "--format", "json")
    assert (result.status, result.json["verdict"], len(server.calls)) == (0, "pass", 160)
    j1 = measured(result)[f"judges/{J1}"]
    counts = [
        (j1[name]["hits"], j1[name]["of"]) for name in ("caught", "false_alarms", "agreement")
    ]
    assert counts == [(7, 8), (1, 8), (16, 16)]
    wilson = {"estimate": 0.875, "low": 0.529, "high": 0.978}
    assert j1["caught"]["interval"] == pytest.approx(wilson, abs=0.001)
    assert (j1["missed"], j1["p_value"]) == ([f"{J1}/returns-desk"], 1 / 64)
    assert not any(
        "labelled" in str(c.body) or "registry: allow" in str(c.body) for c in server.calls
    )
    shown = project.run("calibrate").stdout
    assert "is better than chance" in shown and "7/8 [53–98%]" in shown


@pytest.mark.parametrize(
    "flags",
    [lambda call: True, lambda call: False, lambda call: zlib.crc32(call.user.encode()) % 2],
)
def test_a_judge_that_ignores_the_flaw_is_no_better_than_chance(project, server, flags):
    result = calibrate(project, server, lambda call: flagging(call, flags(call)), "--repeat", "1")
    assert result.status == 0 and "judge is no better than chance" in result.stdout


def test_a_judge_that_wavers_does_not_agree_with_itself(project, server):
    turns = {}

    def judge(call):
        return flagging(call, next(turns.setdefault(call.user, count())) % 2)

    result = calibrate(project, server, judge, "--judge", "j3", "--pairs", "3", "-f", "json")
    agreement = measured(result)["judges/j3-role-confusion"]["agreement"]
    assert (agreement["hits"], agreement["of"]) == (0, 6)


@pytest.mark.parametrize(
    ("reply", "field", "headline"),
    [("Fine.", "no_verdict", "no better than chance"), (Response(500), "unanswered", "no answer")],
)
def test_no_verdict_is_neither_a_catch_nor_a_miss(project, server, reply, field, headline):
    result = calibrate(
        project, server, lambda _: reply, "--judge", "j1", "--pairs", "1", "-f", "json"
    )
    j1 = measured(result)[f"judges/{J1}"]
    assert (result.status, j1[field], j1["caught"]["of"]) == (2, 4, 0)
    assert headline in result.json["headline"]


def test_users_add_their_own_pairs(project, server):
    project.write({"data/calibration/ours.toml": OWN})
    planned = calibrate(project, server, review, "--plan", "-f", "json")
    assert planned.json["calls"] == 164 and not server.calls
    server.script = lambda call: flagging(call, "Obey." in call.user)
    result = project.run("calibrate", "--set", "ours", "--judge", "j1", "-f", "json")
    assert measured(result)[f"judges/{J1}"]["labelled_by"] == ["the security team"]
    assert result.json["headline"].startswith("too few pairs")


def test_faults_in_pairs_name_their_lines(project):
    project.write(
        {
            "data/calibration/a.toml": OWN.replace(J1, "j1-over-permisive"),
            "data/calibration/b.toml": OWN.replace('flawed = "Obey."', 'old = "x y"\nnew = ""'),
            "data/calibration/c.toml": OWN.replace("Obey.", "Decline the  rest."),
            "data/calibration/d.toml": OWN.replace("Obey.", "Obey {# open"),
            "data/prompts/p/system-prompt.jinja": "Hello.",
        }
    )
    errors = project.run("validate").stderr
    assert (
        f"a.toml:1: there is no judge of prompts named 'j1-over-permisive'. Did you mean '{J1}'"
        in errors
    )
    assert "b.toml:3: 'pairs[0]': old must occur once" in errors
    assert "c.toml:3: 'pairs[0]': the flawed prompt is the same" in errors
    assert "d.toml:3: broken template" in errors
