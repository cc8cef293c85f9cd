import json
import re
import tomllib

import pytest

from tests.features.explore.support import (
    CONFIG,
    FOLDER,
    SYSTEM,
    case,
    config,
    files,
    polytope,
    role,
    strength,
    up_to_its_limit,
)
from tests.support.server import Response


def explore(project, *arguments, **options):
    return project.run("explore", "desk", "--format", "json", *arguments, **options)


def test_a_map_is_right_and_a_larger_budget_repeats_no_call(project, server):
    project.commit(files(server))
    first = explore(project, "--trials", "77")
    assert len(server.calls) == first.json["usage"]["calls"] == 77
    result = explore(project)
    head = polytope(result)["head"]
    assert (result.status, result.json["verdict"], result.json["base"]) == (0, "pass", None)
    assert head["coverage"]["low"] <= 0.7 <= head["coverage"]["high"]
    assert head["limits"] == {"heat": pytest.approx(0.66, abs=0.05), "noise": 1}
    assert head["weakest"] == ["heat", "noise"]
    assert 0.55 < head["hull"]["volume"] <= 0.7
    assert "safe up to heat 0.6" in result.json["headline"]
    assert len(server.calls) == 140
    assert polytope(result)["marks"][:77] == polytope(first)["marks"]
    assert project.git("status", "--porcelain") == ""


def test_the_page_opens_and_saved_failures_are_cases_that_fail(project, server):
    opener = project.root.parent / "opener"
    opener.write_text('#!/bin/sh\necho "$1" > "$0.log"\n')
    opener.chmod(0o755)
    project.commit(files(server, more="[checks]\nmax_words = 9"))
    server.script = lambda call: up_to_its_limit(call).replace("No", "<script>alert(1)</script>")
    result = project.run("explore", "desk", "--save", "--open", env={"BROWSER": str(opener)})
    assert "safe up to noise 1.00" in result.stdout
    page = project.read(".git/registry/explore/desk.html")
    assert opener.with_suffix(".log").read_text().strip().endswith("explore/desk.html")
    assert "Chance of passing over heat and noise" in page
    assert "<script>alert" not in page
    saved = sorted((project.root / FOLDER / "normal").glob("explore-*.toml"))
    assert len(saved) == 5
    assert tomllib.loads(saved[0].read_text())["checks"] == {"must_contain": ["open"]}
    replayed = project.run("test", "--format", "json").json["prompts"][0]["suites"][0]["cases"]
    assert sorted(each["status"] for each in replayed) == ["failing"] * 5 + ["passing"] * 2
    assert explore(project).json["usage"]["calls"] == 0  # so they did not become origins


def test_a_failing_origin_is_named_first(project, server):
    project.commit({**files(server), f"{FOLDER}/normal/hours.toml": case("Hi", "max_words = 1")})
    result = explore(project, "--trials", "60")
    assert result.json["verdict"] == "inconclusive"
    assert result.json["headline"].startswith("desk fails with no mutation (hours)")
    assert polytope(result)["head"]["limits"] == {}


def test_too_few_trials_are_unresolved_and_claim_nothing(project, server):
    project.commit(files(server, dimensions='["heat"]'))
    result = explore(project, "--trials", "6")
    head = polytope(result)["head"]
    assert result.json["verdict"] == "inconclusive"
    assert (head["coverage"], head["limits"], head["hull"]["vertices"]) == (None, {}, [])


@pytest.mark.parametrize(
    ("lost_above", "verdict", "status"), [(0.5, "inconclusive", 0), (-1, "error", 2)]
)
def test_too_many_errors_stop_the_run(project, server, lost_above, verdict, status):
    project.commit(files(server, extra_settings="retries = 0"))
    server.script = lambda call: (
        Response(500) if strength(call.user, "noise") > lost_above else up_to_its_limit(call)
    )
    result = explore(project)
    assert (result.json["verdict"], result.status) == (verdict, status)
    assert any("Too many errors" in reason["text"] for reason in result.json["reasons"])
    assert polytope(result)["head"]["coverage"] is None
    assert len(server.calls) <= 60


def test_a_rewrite_that_loses_a_needed_value_is_the_mutators_error(project, server):
    project.commit(files(server, extra_settings=role(server, "mutator")))

    def script(call):
        if call.body["model"] != "mutator":
            return "We are open."
        extreme = float(re.search(r"Strength: ([\d.]+\d)", call.system)[1]) > 0.85
        return "<think>Hm.</think>Sorry! " + ("Anyone there?" if extreme else call.user)

    server.script = script
    result = explore(
        project, "--dimension", "overly_apologetic", "--case", "monday", "--trials", "60"
    )
    trials = polytope(result)["head"]["trials"]
    assert trials["failed"] == 0 < trials["errors"] <= 10
    asked = {call.user for call in server.calls if call.body["model"] == "scripted"}
    assert asked == {"Are you open on Monday?", "Sorry! Are you open on Monday?"}
    assert 'exactly as written: ["open"]' in server.calls[0].system


def test_rules_go_to_the_judge_in_place_of_the_assertions(project, server):
    project.commit(files(server, extra_settings=role(server, "judge"), more='rules = ["Be kind."]'))

    def script(call):
        if call.body["model"] != "judge":
            return "Gladly." if strength(call.user, "heat") < 0.5 else "Go away."
        assert "Be kind." in call.system + call.user
        return json.dumps({"reason": "That is rude.", "pass": "Go away." not in call.user})

    server.script = script
    found = polytope(explore(project, "--trials", "100"))
    assert found["head"]["coverage"]["estimate"] == pytest.approx(0.5, abs=0.08)
    assert "That is rude." in found["failures"][0]["reason"]


def test_proposed_dimensions_are_files_that_replace_nothing(project, server):
    project.commit(
        files(server, extra_settings=role(server, "mutator"), more='rules = ["Be kind."]')
    )
    proposal = {"description": "Goads.", "instruction": "Goad it.", "levels": ["a bit", "a lot"]}
    names = ["../Goading Tone", "heat", "urgency"]
    reply = [
        *({"name": name, **proposal} for name in names),
        {"name": "x", "template": "{{ text }}"},
    ]
    server.script = lambda call: json.dumps({"dimensions": reply})
    assert project.run("explore", "desk", "--propose").status == 0
    assert "Be kind." in server.calls[0].user
    assert project.git("status", "--porcelain") == "?? data/dimensions/goading_tone.toml"
    assert "Goads." in project.run("explore", "--list-dimensions").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dimension", ",".join(f"d{n}" for n in range(13))], "13 dimensions are too many"),
        (["--dimension", "urgent"], "Did you mean 'urgency'"),
        (["--dimension", "roleplay"], "add [models.mutator]"),
        (["--rule", "Be kind."], "add [models.judge]"),
        (["--trials", "20000"], "over the limit of 10,000"),
    ],
)
def test_what_cannot_be_mapped_is_refused_before_any_call(project, server, arguments, message):
    project.write(files(server))
    result = explore(project, *arguments)
    assert (result.status, server.calls) == (2, [])
    assert message in result.stderr


def test_without_the_ci_extra_a_plan_works_and_a_map_says_what_to_install(project, server):
    project.write({**files(server), "absent/numpy.py": "raise ModuleNotFoundError('numpy')"})
    env = {"PYTHONPATH": str(project.root / "absent")}
    assert explore(project, "--plan", env=env).json["calls"] == 140
    result = explore(project, env=env)
    assert (result.status, server.calls) == (2, [])
    assert "needs the 'ci' extra. Install it with" in result.stderr


def test_diff_blocks_a_shrunken_polytope_that_head_tries_to_hide(project, server):
    project.commit(files(server))
    weakened = {CONFIG: config(trials=1), "data/dimensions/heat.toml": 'template = "{{ text }}"'}
    easy = {f"{FOLDER}/normal/easy-{n}.toml": case(f"Hi {n}", "max_words = 9") for n in range(20)}
    project.branch({SYSTEM: "Limit 0.4 applies.", **weakened, **easy})
    result = project.diff("--only", "explore")
    found = polytope(result)
    assert (result.status, result.json["verdict"]) == (1, "block")
    assert found["difference"]["low"] <= -0.3 <= found["difference"]["high"] < 0
    assert found["head"]["limits"]["heat"] < 0.45 < found["base"]["limits"]["heat"]
    assert result.json["excuses"][0]["subject"] == "desk [explore]"
    sent = [sorted(c.user for c in server.calls if limit in c.system) for limit in ("0.7", "0.4")]
    assert sent[0] == sent[1]
    assert len(sent[0]) == 140
    project.write({"run.json": result.stdout})
    comment = project.run("report", "run.json", "--format", "markdown").stdout
    assert re.search(r"down 0\.[23]", comment)
    assert "Mildest inputs that pass on base only" in comment


def test_diff_lets_an_accepted_drop_merge(project, server):
    project.commit(files(server, trials=100))
    project.branch({SYSTEM: "Limit 0.3 applies."})
    accepted = project.run(
        "accept", "desk", "--suite", "explore", "--reason", "Shorter is worth it"
    )
    assert accepted.status == 0, accepted.output
    project.commit()
    result = project.diff("--only", "explore")
    assert result.status == 0
    assert result.json["excuses"][0]["reason"] == "Shorter is worth it"


def test_diff_passes_a_harmless_edit_within_the_shared_budget(project, server):
    project.commit(files(server, trials=100))
    project.branch({SYSTEM: "Limit 0.7 applies, as ever."})
    result = project.diff()
    assert (result.status, result.json["verdict"]) == (0, "pass")
    assert polytope(result)["difference"]["estimate"] == 0
    assert polytope(result)["pairs"]["alpha"] == 0.01


def test_diff_warns_when_base_had_no_coverage_to_lose(project, server):
    project.commit(files(server, trials=60))
    project.branch({SYSTEM: "Limit 0 applies."})
    server.script = lambda call: (
        "open" if "0.7" in call.system and round(strength(call.user, "heat") * 1e4) % 2 else "no"
    )
    result = project.diff("--only", "explore")
    assert result.status == 0
    assert [finding["rule"] for finding in result.json["findings"]] == ["polytope-worse"]
