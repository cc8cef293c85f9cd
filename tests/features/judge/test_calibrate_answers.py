import json

import pytest

from registry.catalog.catalog import builtin_catalog
from registry.features.judge.answer_calibration import LabelledAnswers
from registry.features.judge.calibration import load_sets
from tests.support.judges import fenced_texts, judge_calls
from tests.support.summaries import REWORDED, SYSTEM, choose, files

SHIPPED = [each for each in load_sets(builtin_catalog()) if isinstance(each, LabelledAnswers)]
GOOD = {each.entry.good for each in SHIPPED}
OWN = 'judge = "rubric"\nlabelled_by = "support"\n[[answers]]\nid = "a"\ncriterion = "Is polite."\nbad = "Go away."\n'


def judging(is_good):
    def judge(call):
        _, answer, *second = fenced_texts(call)
        if second:
            return choose("first" if is_good(answer, second[0]) else "second")
        return json.dumps({"reason": "So.", "pass": is_good(answer, "")})

    return judge


def measured(result):
    return {
        prompt["id"].removeprefix("judges/"): prompt["calibration"]
        for prompt in result.json["prompts"]
    }


def test_by_default_it_measures_the_judges_in_use(project, server):
    project.commit(
        {
            **files(server, judge=judging(lambda text, _: text in GOOD)),
            "data/calibration/ours.toml": OWN,
        }
    )
    result = project.run("calibrate", "-f", "json")
    found = measured(result)
    assert (result.json["verdict"], found.keys()) == ("pass", {"prefer", "rubric"})
    assert (found["prefer"]["ranked_right"], found["prefer"]["caught_subtle"]["of"]) == (14, 6)
    assert (found["rubric"]["caught"]["hits"], found["rubric"]["false_alarms"]["hits"]) == (11, 0)
    assert found["rubric"]["labelled_by"] == ["model", "support"]
    assert "too few labelled answers" in project.run("calibrate", "--set", "ours").stdout


@pytest.mark.parametrize(
    ("judge", "is_good", "said"),
    [
        ("prefer", lambda text, other: True, "follows position"),
        (
            "prefer",
            lambda text, other: len(text) > len(other),
            "caught 0 of 6 bad answers that are the longer",
        ),
        ("rubric", lambda text, other: True, "it failed 0 of 10 bad answers"),
    ],
)
def test_a_judge_that_ignores_quality_is_at_chance(project, server, judge, is_good, said):
    project.commit(files(server, judge=judging(is_good)))
    shown = " ".join(project.run("calibrate", "--judge", judge).stdout.split())
    assert f"no better than chance as the {judge} judge" in shown and said in shown


def test_faults_in_labelled_answers_name_their_lines(project, server):
    sets = {
        "a": OWN.replace("rubric", "prefer"),
        "b": OWN.replace("rubric", "j1-over-permissive"),
        "c": OWN + 'good = "Go  away."',
    }
    project.write(
        {**files(server), **{f"data/calibration/{name}.toml": text for name, text in sets.items()}}
    )
    errors = project.run("validate").stderr
    assert "a.toml:3: 'a' has one answer" in errors and "c.toml:3:" in errors
    assert "b.toml:1: j1-over-permissive is measured on [[pairs]]" in errors


def test_the_security_judges_can_be_turned_off_but_not_by_the_change(project, server):
    made = files(server)
    project.commit({**made, "registry.toml": made["registry.toml"].replace('"off"', '"warn"')})
    project.branch({SYSTEM: REWORDED, "registry.toml": made["registry.toml"]})

    def stages(*arguments):
        return {job["stage"] for job in project.diff("--plan", *arguments).json["jobs"]}

    assert stages() - stages("--trust-head") == {"judge"} and not judge_calls(server)
