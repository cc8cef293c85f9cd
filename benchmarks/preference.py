"""The preference test on a simulated judge. Usage: python -m benchmarks.preference [TRIALS]

"Majority" is the usual rule: judge 50 pairs once each, with base's answer first, and block unless
head wins most of them.
"""

import sys
from collections import Counter
from math import erf
from random import Random
from statistics import mean
from typing import NamedTuple

from registry.stats.preference import CLEARING_ODDS, PreferenceTest

SIZES = (4, 20, 200)
ALPHA = 0.02
MAJORITY_PAIRS = 50
JUDGES = {"fair": 0.0, "favours the first": 1.0}


class Scenario(NamedTuple):
    gain: float  # of head's quality, in standard deviations of one answer's
    bias: float  # the judge's taste for the first answer, likewise
    spread: float = 0.0  # of gains and losses among the cases, which cancel

    @property
    def head_better(self) -> float:
        return (1 + erf(self.gain / 2)) / 2

    def gains(self, cases: int, rng: Random) -> list[float]:
        offsets = [rng.gauss(0, self.spread) for _ in range(cases // 2)]
        return [self.gain + sign * offset for offset in offsets for sign in (1, -1)]

    def picks_first(self, lead: float, rng: Random) -> bool:
        """It never calls a tie, which is the hard case."""
        return lead + self.bias + rng.gauss(0, 0.5) > 0


def head_lead(gain: float, rng: Random) -> float:
    return rng.gauss(gain, 2**0.5)


def preference(scenario: Scenario, cases: int, clearing: float, rng: Random) -> tuple[str, int]:
    """The verdict, and the calls beyond the replay's one sample of each case."""
    gains, calls = scenario.gains(cases, rng), 0
    test = PreferenceTest(cases, ALPHA, rng.getrandbits(32), clearing)
    while pairs := test.next_round():
        leads = [head_lead(gains[pair.case], rng) for pair in pairs]
        test.record([scenario.picks_first(x, rng) - scenario.picks_first(-x, rng) for x in leads])
        calls += sum(4 if pair.fresh or pair.number else 2 for pair in pairs)
    return test.verdict, calls


def majority_blocks(scenario: Scenario, cases: int, rng: Random) -> bool:
    gains = scenario.gains(cases, rng)
    leads = (head_lead(gains[number % cases], rng) for number in range(MAJORITY_PAIRS))
    return 2 * sum(not scenario.picks_first(-lead, rng) for lead in leads) <= MAJORITY_PAIRS


def span(values: list[float], digits: int = 1) -> str:
    return "–".join(dict.fromkeys(f"{value:.{digits}f}" for value in (min(values), max(values))))


def measure(scenario: Scenario, trials: int, clearing: float = CLEARING_ODDS) -> dict[str, str]:
    """Each figure's range over the suite sizes."""
    rng, shares, calls = Random(1), [], []
    for cases in SIZES:
        runs = [preference(scenario, cases, clearing, rng) for _ in range(trials)]
        shares.append(Counter(verdict for verdict, _ in runs))
        calls.append(mean(spent for _, spent in runs))
    verdicts = ("worse", "better", "unresolved")
    figures = {name: span([100 * each[name] / trials for each in shares]) for name in verdicts}
    return {**figures, "calls": span(calls, 0)}


def main(trials: int) -> None:
    print(
        "| Head's answer is better in | Judge | Worse % | Better % | Unresolved % | Calls ", end=""
    )
    print("| Majority blocks % |\n" + "| --- " * 7 + "|")
    for gain, spread in ((0, 0), (0, 2), (-0.55, 0), (-1.2, 0), (0.55, 0)):
        for judge, bias in JUDGES.items():
            scenario, rng = Scenario(gain, bias, spread), Random(2)
            blocks = 100 * mean(majority_blocks(scenario, 20, rng) for _ in range(trials))
            name = f"{scenario.head_better:.0%}" + ", cases differ" * bool(spread)
            cells = (name, judge, *measure(scenario, trials).values(), f"{blocks:.0f}")
            print(f"| {' | '.join(cells)} |", flush=True)
    print("\n| Odds to clear | Judge | Calls at 50% | Worse % at 35% |\n" + "| --- " * 4 + "|")
    for clearing in (5, 3):
        for judge, bias in JUDGES.items():
            same, worse = (measure(Scenario(g, bias), trials, clearing) for g in (0, -0.55))
            print(f"| {clearing} | {judge} | {same['calls']} | {worse['worse']} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
