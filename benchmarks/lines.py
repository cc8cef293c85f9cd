"""The search for tested lines on a simulated model. Usage: python -m benchmarks.lines [RUNS]

The peer deletes each line for each case, with one sample each, as mutation testing would.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from registry.features.lines.search import INTACT, SCREEN_SAMPLES, Deleted, LineSearch

LINES, NEEDED, CASES, CHANGED = 40, 20, 30, 5
FLAKY_PASS_RATE = 0.6


class Noise(NamedTuple):
    name: str
    intact: float = 1.0  # the pass rate of a case that has the lines that it needs
    without: float = 0.0
    flaky: float = 0.0  # the share of cases that pass at FLAKY_PASS_RATE at best
    most_deleted: int = LINES  # with more lines deleted than this, every case fails


NOISES = (
    Noise("deterministic"),
    Noise("98% with the line, 5% without", 0.98, 0.05),
    Noise("the same, 15% of cases flaky", 0.98, 0.05, 0.15),
    Noise("98% and 5%, and no answer survives 13 deletions", 0.98, 0.05, most_deleted=12),
)


class Simulation:
    """Every case needs one common line. Each other needed line has one steady case."""

    def __init__(self, noise: Noise, rng: Random) -> None:
        self._noise, self._rng, self.calls = noise, rng, 0
        self.needed = rng.sample(range(LINES), NEEDED)
        common, *others = self.needed
        flaky = int(noise.flaky * CASES + rng.random())
        self._flaky = set(rng.sample(range(CASES), flaky))
        steady = [case for case in range(CASES) if case not in self._flaky]
        self._needs = [{common} for _ in range(CASES)]
        for case, line in zip(rng.sample(steady, len(others)), others, strict=True):
            self._needs[case].add(line)

    def passes(self, case: int, deleted: Deleted) -> bool:
        self.calls += 1
        noise = self._noise
        if deleted & self._needs[case] or len(deleted) > noise.most_deleted:
            return self._rng.random() < noise.without
        return self._rng.random() < (FLAKY_PASS_RATE if case in self._flaky else noise.intact)

    def passing_cases(self) -> list[int]:
        samples = range(SCREEN_SAMPLES)
        return [case for case in range(CASES) if any(self.passes(case, INTACT) for _ in samples)]

    async def by_groups(self, lines: Sequence[int]) -> set[int]:
        async def sampler(case: int, deleted: Deleted, numbers: range) -> list[bool]:
            return [self.passes(case, deleted) for _ in numbers]

        return set((await LineSearch(lines, self.passing_cases(), sampler).run()).tested)

    async def one_by_one(self, lines: Sequence[int]) -> set[int]:
        cases = self.passing_cases()
        return {n for n in lines for case in cases if not self.passes(case, frozenset({n}))}


async def measure(noise: Noise, method: str, runs: int, lines: int = LINES) -> dict[str, float]:
    """Calls include finding out which cases pass, which `diff` has already paid for."""
    rng = Random(f"{noise.name}/{lines}")
    totals: Counter[str] = Counter()
    for _ in range(runs):
        simulation = Simulation(noise, rng)
        chosen = sorted(rng.sample(range(LINES), lines))
        tested = await getattr(simulation, method)(chosen)
        needed = set(chosen).intersection(simulation.needed)
        totals.update(needed=len(needed), found=len(tested & needed), calls=simulation.calls)
        totals.update(others=lines - len(needed), wrong=len(tested - needed))
    return {
        "found": totals["found"] / totals["needed"],
        "wrong": totals["wrong"] / totals["others"],
        "calls": totals["calls"] / runs,
    }


async def main(runs: int) -> None:
    print(
        f"{runs} runs. Each cell is the group search, then one deletion for each line and case.\n"
    )
    columns = (
        "Model",
        "Needed lines found",
        "Others called tested",
        "Calls",
        "For 5 changed lines",
    )
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for noise in NOISES:
        methods = ("by_groups", "one_by_one")
        whole = [await measure(noise, method, runs) for method in methods]
        change = [await measure(noise, method, runs, CHANGED) for method in methods]
        cells = (
            (f"{row['found']:.1%}" for row in whole),
            (f"{row['wrong']:.2%}" for row in whole),
            (f"{row['calls']:,.0f}" for row in whole),
            (f"{row['calls']:,.0f}" for row in change),
        )
        print(f"| {noise.name} |", " | ".join(" / ".join(cell) for cell in cells), "|")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 500))
