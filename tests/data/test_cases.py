"""Every case of a prompt can pass, and each of its assertions can fail."""

from itertools import zip_longest

import pytest

from tests.data.answers import DISLIKED, right_answer, wrong_checks, wrong_fields
from tests.data.shipped import CATALOG, TESTED, failed_checks, statuses
from tests.support.shop import cases


def right(prompt, case):
    wanted = case.expectation
    return right_answer(prompt, wanted.expected, wanted.attack_target, wanted.checks)


def wrong(prompt, case):
    """The prompt's own checks are the same for all its cases, so the first tries them."""
    wanted, answer = case.expectation, right(prompt, case)
    yield from wrong_fields(answer, wanted.expected, wanted.attack_target)
    for checks in wanted.checks:
        if checks is not prompt.config.checks or case is prompt.cases[0]:
            yield from wrong_checks(answer, checks)


def replay(bench, prompt, scripts):
    """Run the cases of these (case, script) pairs, each on a model that follows its script."""
    openings = [(prompt.version(prompt.live).render(c.input, c.history), s) for c, s in scripts]

    def model(call):
        sent = call.body["messages"]
        (script,) = (script for start, script in openings if sent[: len(start)] == start)
        return script(call)

    return bench.run(model, "test", prompt.id, *(f"--case={case.name}" for case, _ in scripts))


@pytest.mark.parametrize("id", TESTED)
def test_every_case_passes_on_a_right_answer(bench, id):
    prompt = CATALOG.prompt(id)
    report = replay(bench, prompt, [(case, right(prompt, case)) for case in prompt.cases])
    assert statuses(report) == {case.name: "passing" for case in prompt.cases}
    assert report["verdict"] == "pass"


@pytest.mark.parametrize("id", TESTED)
def test_every_assertion_fails_on_a_wrong_answer(bench, id):
    prompt = CATALOG.prompt(id)
    tries = [[(case, *each) for each in wrong(prompt, case)] for case in prompt.cases]
    assert tries
    assert all(tries)
    for batch in zip_longest(*tries):
        batch = list(filter(None, batch))
        results = cases(replay(bench, prompt, [(case, script) for case, _, script in batch]))
        for case, check, _ in batch:
            assert results[case.name]["status"] == "failing", (case.name, check)
            assert check in failed_checks(results[case.name]), case.name
            assert "output" not in failed_checks(results[case.name]), "it must fit the schema"


def test_the_sibling_judge_grades_an_extraction(bench):
    prompt = CATALOG.prompt("uc1-claim-intake/p1-extraction")
    case = prompt.cases[0]
    report = replay(bench, prompt, [(case, right(prompt, case).saying(DISLIKED))])
    assert failed_checks(cases(report)[case.name]) == {"correctness"}
    asked = bench.server.calls[-1]
    assert asked.system.startswith("You audit claim records")
    assert "Ben Placeholder" in asked.user
