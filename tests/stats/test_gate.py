from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gate import measure, run_gate
from registry.stats.gate import Gate, case_payoff
from registry.stats.intervals import difference_interval, rate_interval

rates = st.floats(0, 1)


def drive(gate, result):
    drawn = []
    while pairs := gate.next_round():
        drawn += pairs
        gate.record([result(pair) for pair in pairs])
    return drawn


@given(rates, rates, st.sampled_from([(0.95, 0.05), (0.95, 0.5)]))
def test_a_bet_cannot_gain_unless_head_is_worse(one, other, bet):
    base, head = sorted([one, other])
    expected = sum(
        (base if x else 1 - base) * (head if y else 1 - head) * case_payoff(x, y, bet)
        for x, y in product([False, True], repeat=2)
    )
    assert expected <= 1 + 1e-9


@pytest.mark.parametrize("size", [1, 20, 200])
def test_calls_when_nothing_is_flaky(size):
    sound = run_gate([(1, 1)] * size, Random(0))
    assert (sound.gate.verdict, sound.calls, sound.gate.rounds) == ("pass", 2 * size, 1)
    broken = run_gate([(1, 0)] + [(1, 1)] * (size - 1), Random(0))
    assert (broken.gate.broken, broken.calls, broken.gate.rounds) == ({0}, 2 * size + 10, 2)


def test_unchanged_prompts_rarely_block_where_the_usual_rule_mostly_does():
    result = measure("Nothing changed", 20, trials=400)
    assert result["Blocks %"] <= 1
    assert result["Inconclusive %"] <= 4
    assert result["Calls"] <= 300
    assert result["Flip blocks %"] > 50


@pytest.mark.parametrize("scenario", ["One case 98% to 5%", "All cases 10 points lower"])
def test_real_regressions_are_caught(scenario):
    result = measure(scenario, 50, trials=200)
    assert result["Blocks %"] >= 90
    assert result["Interval holds %"] >= 93


def test_the_screen_alone_never_convicts():
    gate = Gate(30, 0.02, screen=20)
    drive(gate, lambda pair: (True, pair.stream != "screen"))
    assert (len(gate.suspects), gate.dropped, gate.broken) == (30, False, set())


@pytest.mark.parametrize("result", [(True, None), (None, False), (None, None)])
def test_errors_neither_pass_nor_block(result):
    gate = Gate(12, 0.02)
    drive(gate, lambda pair: result)
    assert gate.verdict == "inconclusive"


def test_no_cases_is_inconclusive():
    assert Gate(0, 0.02).verdict == "inconclusive"


def test_five_cases_are_named_after_the_suite_blocks():
    gate = Gate(40, 0.02)
    drive(gate, lambda pair: (True, False))
    assert gate.dropped
    assert len(gate.broken) == 5


@given(st.lists(st.tuples(rates, rates), min_size=1, max_size=40), st.integers(1, 3), st.integers())
def test_rounds_and_budget_hold_and_no_draw_is_asked_twice(chances, screen, seed):
    rng, gate = Random(seed), Gate(len(chances), 0.02, screen)
    drawn = drive(gate, lambda pair: tuple(rng.random() < p for p in chances[pair.case]))
    assert gate.rounds <= 5
    assert 2 * sum(pair.stream != "screen" for pair in drawn) <= 3000
    assert len(set(drawn)) == len(drawn)
    assert gate.broken <= set(gate.suspects)


def test_interval_values():
    assert difference_interval([0] * 18 + [-1] * 2) == pytest.approx(
        (-0.1, -0.2650, 0.0832), abs=1e-4
    )
    assert rate_interval(0, 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    assert rate_interval(81, 263) == pytest.approx((0.3080, 0.2553, 0.3662), abs=1e-4)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=50))
def test_an_interval_holds_its_estimate(differences):
    estimate, low, high = difference_interval(differences)
    assert -1 <= low <= estimate <= high <= 1
