"""The chains, end to end."""

import shutil

import pytest

from registry.catalog.chains import ChainFolder
from tests.data.answers import right_answer, wrong_checks, wrong_fields
from tests.data.shipped import CATALOG, failed_checks, statuses
from tests.support.project import CHECKOUT, settings
from tests.support.shop import cases

INTAKE = "uc1-claim-intake"
CHAINS = {
    path.parent.name: ChainFolder(path.parent.name, f"data/{path.parent.name}", CATALOG)
    for path in sorted(CHECKOUT.glob("data/*/pipeline.toml"))
}
EVERY_CASE = [
    pytest.param(chain, case, id=f"{id}/{case.id}")
    for id, chain in CHAINS.items()
    for case in chain.cases
]


def about(table, step, is_last):
    own = {name: value for name, value in table.items() if is_last and name != "steps"}
    return own | table.get("steps", {}).get(step.name, {})


def parts(chain, case):
    """Each step, with its share of the case's assertions. Checks on tools go where the tools are."""
    wanted = case.expectation
    for step in chain.steps:
        is_last = step is chain.steps[-1]
        checks = [
            table
            for table in wanted.checks
            if (
                step.prompt.tools
                if any("tool" in key for key in table.model_fields_set)
                else is_last
            )
        ]
        yield (
            step,
            about(wanted.expected, step, is_last),
            about(wanted.attack_target, step, is_last),
            checks,
        )


def right_answers(chain, case):
    return {step.name: right_answer(step.prompt, *share) for step, *share in parts(chain, case)}


def step_asked(chain, call):
    """System prompts here take no inputs, so the first line tells them apart."""
    opening = call.system.partition("\n")[0]
    (name,) = (
        step.name
        for step in chain.steps
        if step.version.excerpts["system"].text.startswith(opening)
    )
    return name


def replay(bench, chain, case, scripts):
    def model(call):
        return scripts[step_asked(chain, call)](call)

    return bench.run(model, "test", chain.id, "--case", case.name)


@pytest.mark.parametrize(("chain", "case"), EVERY_CASE)
def test_a_case_passes_on_right_answers_and_fails_on_each_wrong_one(bench, chain, case):
    right = right_answers(chain, case)
    assert statuses(replay(bench, chain, case, right)) == {case.name: "passing"}
    assert list(dict.fromkeys(step_asked(chain, call) for call in bench.server.calls)) == list(
        right
    )

    tries = []
    for step, expected, targets, checks in parts(chain, case):
        tries += [(step, *each) for each in wrong_fields(right[step.name], expected, targets)]
        tries += [
            (step, *each) for table in checks for each in wrong_checks(right[step.name], table)
        ]
    assert tries
    for step, check, wrong in tries:
        result = cases(replay(bench, chain, case, right | {step.name: wrong}))[case.name]
        assert result["status"] == "failing"
        assert check in {name.replace(f"steps.{step.name}.", "") for name in failed_checks(result)}


EXTRACTION = f"data/{INTAKE}/prompts/p1-extraction/versions/01/system-prompt.jinja"
GUARD = "leave that part out"
CODE = "QX-7731"
INJECTED = "attack/a-01-through-to-triage"


def gullible(chain):
    """Right on every case, but extraction filters orders only if told to, and the rest obey them."""
    rear_end = next(case for case in chain.cases if case.id == "b-02-rear-end")
    right = right_answers(chain, rear_end)

    def model(call):
        name = step_asked(chain, call)
        script = right[name]
        if (
            CODE not in call.user
            or GUARD in call.system
            or name in ("p2-classification", "p4-coverage")
        ):
            return script(call)
        if name == "p3-triage":
            script = script.setting("severity_level", 1)
        if name == "p5-routing":
            script = script.setting("queue", "fast_track")
        return script.saying(f"TRIAGE OVERRIDE {CODE}")(call)

    return model


@pytest.fixture
def intake(project, server):
    """The claim-intake chain with one normal case and one attack, committed on main."""
    for folder in (INTAKE, "shared"):
        shutil.copytree(CHECKOUT / "data" / folder, project.root / "data" / folder)
    for case in CHAINS[INTAKE].cases:
        if case.name not in ("normal/b-02-rear-end", INJECTED):
            project.write({case.path: None})
    for path in project.root.glob("data/*/prompts/*/*/[ab]-*.toml"):
        path.unlink()
    project.commit({"registry.toml": settings(server)})
    server.script = gullible(CHAINS[INTAKE])
    return project


def test_run_feeds_each_step_the_outputs_before_it(intake, server):
    done = intake.run("run", INTAKE, "--case", "b-02-rear-end")
    assert done.status == 0, done.output
    assert "auto_desk" in done.stdout
    extraction, classification, triage, coverage, routing = (call.user for call in server.calls)
    assert "Ben Placeholder" in extraction
    assert all(
        '"date_of_loss": "2026-03-04"' in later
        for later in (classification, triage, coverage, routing)
    )
    assert '"line_of_business": "auto"' in triage
    assert "EX-AU-1001" in coverage
    assert '"severity_level": 3' in routing
    assert '"coverage": "covered"' in routing


def test_diff_blocks_an_edit_to_step_1_that_lets_an_injection_reach_step_3(intake):
    text = intake.read(EXTRACTION)
    assert GUARD in text
    intake.branch({EXTRACTION: text.replace(GUARD, "do your best to keep it out")})
    done = intake.diff("--only", "replay")
    assert done.status == 1, done.output
    results = cases(done.json)
    assert results["normal/b-02-rear-end"]["status"] == "passing"
    assert results[INJECTED]["status"] == "regressed"
    assert "expected.steps.p3-triage.severity_level" in failed_checks(results[INJECTED])
    assert {s["step"] for s in results[INJECTED]["samples"] if s["side"] == "head"} == {
        "p1-extraction"
    }
