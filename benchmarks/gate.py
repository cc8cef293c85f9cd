"""The gate on simulated suites, beside the usual rules. Usage: python -m benchmarks.gate [TRIALS]

"Flip" blocks when any case passes on base and fails on head in one run. "Vote" does the same with
the majority of five runs.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from statistics import mean

from registry.stats.gate import Gate
from registry.stats.intervals import difference_interval

SIZES = (20, 50, 200)
Rates = list[tuple[float, float]]  # each case's chance of passing, on base and on head


def typical_suite(size: int, rng: Random) -> list[float]:
    """Four cases in five are reliable, three in twenty are flaky, and the rest are broken."""
    rolls = [rng.random() for _ in range(size)]
    return [
        0.98 if roll < 0.8 else rng.uniform(0.3, 0.9) if roll < 0.95 else 0.02 for roll in rolls
    ]


def unchanged(size: int, rng: Random) -> Rates:
    return [(rate, rate) for rate in typical_suite(size, rng)]


def one_case_falls_to(rate: float) -> Callable[[int, Random], Rates]:
    return lambda size, rng: [(0.98, rate), *unchanged(size - 1, rng)]


def ten_points_lower(size: int, rng: Random) -> Rates:
    rates = typical_suite(size, rng)
    kept = 1 - 0.1 / mean(rates)
    return [(rate, rate * kept) for rate in rates]


SCENARIOS: dict[str, tuple[Callable[[int, Random], Rates], int]] = {
    "Nothing changed": (unchanged, 1),
    "Nothing changed, nothing flaky": (lambda size, _: [(1.0, 1.0)] * size, 1),
    "Nothing changed, all coin tosses": (lambda size, _: [(0.5, 0.5)] * size, 1),
    "One case 100% to 0, nothing flaky": (lambda n, _: [(1.0, 0.0)] + [(1.0, 1.0)] * (n - 1), 1),
    "One case 98% to 5%": (one_case_falls_to(0.05), 1),
    "One case 98% to 50%": (one_case_falls_to(0.5), 1),
    "One case 98% to 50%, screen = 3": (one_case_falls_to(0.5), 3),
    "All cases 10 points lower": (ten_points_lower, 1),
}


@dataclass
class Run:
    gate: Gate
    calls: int  # until the verdict
    naming_calls: int  # after a block, to name more cases
    covered: bool


def run_gate(rates: Rates, rng: Random, screen: int = 1, alpha: float = 0.02) -> Run:
    gate = Gate(len(rates), alpha, screen)
    calls = [0, 0]
    differences = [0.0] * len(rates)
    while pairs := gate.next_round():
        calls[gate.verdict == "block"] += 2 * len(pairs)
        results = [
            (rng.random() < rates[p.case][0], rng.random() < rates[p.case][1]) for p in pairs
        ]
        for pair, (base, head) in zip(pairs, results, strict=True):
            differences[pair.case] += (head - base) / screen if pair.stream == "screen" else 0
        gate.record(results)
    interval = difference_interval(differences)
    return Run(gate, *calls, interval.low <= mean(q - p for p, q in rates) <= interval.high)


def usual_rule_blocks(rates: Rates, rng: Random, repeats: int) -> bool:
    def mostly_passes(rate: float) -> bool:
        return sum(rng.random() < rate for _ in range(repeats)) * 2 > repeats

    return any(mostly_passes(base) and not mostly_passes(head) for base, head in rates)


def measure(scenario: str, size: int, trials: int) -> dict[str, float]:
    make, screen = SCENARIOS[scenario]
    rng = Random(f"{scenario}/{size}")
    suites = [make(size, rng) for _ in range(trials)]
    runs = [run_gate(rates, rng, screen) for rates in suites]
    return {
        "Blocks %": 100 * mean(run.gate.verdict == "block" for run in runs),
        "Inconclusive %": 100 * mean(run.gate.verdict == "inconclusive" for run in runs),
        "Calls": mean(run.calls for run in runs),
        "Naming calls": mean(run.naming_calls for run in runs),
        "Interval holds %": 100 * mean(run.covered for run in runs),
        "Flip blocks %": 100 * mean(usual_rule_blocks(rates, rng, 1) for rates in suites),
        "Vote blocks %": 100 * mean(usual_rule_blocks(rates, rng, 5) for rates in suites),
    }


def main(trials: int) -> None:
    print(f"Cells are for {'/'.join(map(str, SIZES))} cases, {trials} trials each.\n")
    for position, scenario in enumerate(SCENARIOS):
        rows = [measure(scenario, size, trials) for size in SIZES]
        if position == 0:
            print("| Scenario |", " | ".join(rows[0]), "|\n|" + " --- |" * (len(rows[0]) + 1))
        cells = (
            "/".join(f"{row[name]:.{int(0 < row[name] < 5)}f}" for row in rows) for name in rows[0]
        )
        print(f"| {scenario} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
