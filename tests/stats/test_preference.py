import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.stats.growth import is_positive
from registry.stats.improvement import Improvements
from registry.stats.intervals import exact_test
from registry.stats.preference import MOST_PAIRS, PreferenceTest


def judged(score, cases=5, alpha=0.02, seed=0):
    test, drawn = PreferenceTest(cases, alpha, seed), []
    while pairs := test.next_round():
        test.record([score(pair) for pair in pairs])
        drawn += pairs
    return test.verdict, drawn


@pytest.mark.parametrize("cases", [2, 20, 200])
def test_gains_and_losses_that_cancel_are_seldom_a_verdict(cases):
    rng = random.Random(cases)

    def score(pair):
        return 1 if rng.random() < (0.9 if pair.case % 2 else 0.1) else -1

    verdicts = Counter(judged(score, cases, 0.05, seed)[0] for seed in range(300))
    assert max(verdicts["worse"], verdicts["better"]) <= 15


def test_a_moderate_loss_is_found():
    rng = random.Random(1)
    verdicts = Counter(
        judged(lambda _: rng.choices((1, 0, -1), (28, 14, 58))[0])[0] for _ in range(300)
    )
    assert verdicts["worse"] >= 255 and not verdicts["better"]


def test_cached_answers_never_confirm():
    assert judged(lambda pair: 0 if pair.fresh else -1)[0] != "worse"


@given(
    st.integers(1, 60),
    st.lists(st.sampled_from([1, 0, -1, None]), min_size=1),
    st.sampled_from([1, 0, -1]),
)
def test_it_ends_draws_nothing_twice_and_errors_never_help(cases, pattern, stand_in):
    def score(pair):
        return pattern[(pair.case + pair.number) % len(pattern)]

    verdict, drawn = judged(score, cases)
    assert len(set(drawn)) == len(drawn) <= MOST_PAIRS + 60
    if verdict in ("better", "worse"):
        opposite = "worse" if verdict == "better" else "better"
        assert (
            judged(lambda pair: stand_in if score(pair) is None else score(pair), cases)[0]
            != opposite
        )
    if set(pattern) <= {0, None}:
        assert verdict in ("same", "unresolved")


def improved(rng, cases, base, head, budget=10_000):
    test, calls = Improvements([2] * cases, 0.05, budget), 0
    while pairs := test.next_round():
        test.record([(rng.random() < base, rng.random() < head) for _ in pairs])
        calls += 2 * len(pairs)
    assert calls <= budget
    return len(test.confirmed)


def test_improvements_are_confirmed_and_luck_seldom_is():
    rng = random.Random(2)
    assert sum(bool(improved(rng, 5, 0.5, 0.5)) for _ in range(500)) <= 25
    assert sum(improved(rng, 5, 0.05, 0.95) for _ in range(100)) >= 450
    assert [improved(rng, 50, 0, 1, budget) for budget in (0, 100)] == [0, 8]


def test_noise_around_the_limit_seldom_counts_as_growth():
    rng = random.Random(3)

    def found(mean):
        runs = (
            [[rng.gauss(mean, 1 + case) for _ in range(3)] for case in range(4)] for _ in range(500)
        )
        return sum(is_positive(by_case, 0.02) for by_case in runs)

    assert found(0) <= 12 and found(5) >= 475


def test_fishers_test_gives_the_textbook_values():
    assert exact_test(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert exact_test(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert exact_test(5, 5, 5, 5) == exact_test(0, 0, 0, 0) == 1
