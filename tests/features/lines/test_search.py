import asyncio

import pytest

from benchmarks.lines import CHANGED, NOISES, measure
from registry.features.lines.search import LineSearch, NoAnswer, Stopped


def search(passes, lines=12, cases=3):
    async def sampler(case, deleted, numbers):
        return [passes(case, deleted, number) for number in numbers]

    return asyncio.run(LineSearch(range(lines), range(cases), sampler).run())


@pytest.mark.parametrize("noise", NOISES[:3], ids=lambda noise: noise.name)
def test_the_targets_hold_on_a_simulated_model(noise):
    whole = asyncio.run(measure(noise, "by_groups", 40))
    assert (whole["found"] >= 0.97, whole["wrong"] <= 0.01, whole["calls"] <= 600) == (True,) * 3
    assert asyncio.run(measure(noise, "by_groups", 40, CHANGED))["calls"] <= 200


def test_lines_that_stand_in_for_each_other_are_tested_as_a_group():
    found = search(lambda case, deleted, _: not {2, 9} <= deleted and 5 not in deleted)
    assert {line: set(proof.lines) for line, proof in found.tested.items()} == {
        2: {2, 9},
        5: {5},
        9: {2, 9},
    }


def test_a_line_of_a_group_is_still_tried_alone_on_the_other_cases():
    found = search(
        lambda case, deleted, _: 9 not in deleted if case == 2 else not {2, 9} <= deleted
    )
    assert {line: (proof.case, set(proof.lines)) for line, proof in found.tested.items()} == {
        2: (0, {2, 9}),
        9: (2, {9}),
    }


def test_a_prompt_that_cannot_lose_much_is_searched_in_smaller_groups():
    found = search(
        lambda case, deleted, _: len(deleted) < 6 and not (case == 2 and 17 in deleted), 24
    )
    assert (set(found.tested), found.unresolved) == ({17}, {})


def test_a_line_without_which_there_is_no_answer_is_unresolved_alone():
    def passes(case, deleted, _):
        if 3 in deleted:
            raise NoAnswer("refused")
        return 7 not in deleted

    found = search(passes)
    assert (set(found.tested), found.unresolved) == ({7}, {3: "refused"})


def test_a_case_that_fails_now_and_then_on_its_own_tests_nothing():
    found = search(lambda case, deleted, number: (number + len(deleted)) % 2 == 1, cases=1)
    assert (found.tested, found.unresolved, found.flaky) == ({}, {}, [0])


def test_what_was_shown_before_the_budget_ended_stays_shown():
    calls = iter(range(20))

    def passes(case, deleted, _):
        if next(calls, None) is None:
            raise Stopped("spent")
        return deleted.isdisjoint({0, 4})

    found = search(passes)
    assert (set(found.tested), set(found.unresolved)) == ({0}, set(range(1, 12)))
