"""The search for a cause on a noisy simulated model. Usage: python -m benchmarks.cause [TRIALS]

The peer is plain bisection with one draw a step, as `git bisect` would do it.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable
from random import Random

from registry.features.cause.search import Culprits, Search, Undone
from registry.report.shape import Tally
from registry.stats.gate import Gate

NOISE = ((0.98, 0.02), (0.95, 0.1), (0.9, 0.1), (0.9, 0.3))  # pass rates: sound, and broken


def convicted_tallies(good: float, bad: float, rng: Random) -> tuple[Tally, Tally]:
    """The draws of a case that the real gate convicted, which look worse than the truth."""
    while True:
        gate, drawn = Gate(1, 0.02), []
        while pairs := gate.next_round():
            results = [(rng.random() < good, rng.random() < bad) for _ in pairs]
            drawn += results
            gate.record(results)
        if gate.broken:
            base, head = (
                Tally(passed=sum(s), failed=len(s) - sum(s)) for s in zip(*drawn, strict=True)
            )
            return base, head


async def search(
    edits: int, broken: Callable[[Undone], bool], good: float, bad: float, rng: Random
) -> tuple[Culprits, int]:
    calls = 0

    async def replay(undone: Undone, numbers: range) -> list[bool]:
        nonlocal calls
        calls += len(numbers)
        return [rng.random() < (bad if broken(undone) else good) for _ in numbers]

    found = await Search(edits, replay, *convicted_tallies(good, bad, rng)).run(text_only=True)
    return found, calls


def bisect(edits: int, guilty: int, good: float, bad: float, rng: Random) -> int:
    suspects = range(edits)
    while len(suspects) > 1:
        half = suspects[: len(suspects) // 2]
        repaired = rng.random() < (good if guilty in half else bad)
        suspects = half if repaired else suspects[len(half) :]
    return suspects[0]


async def measure(edits: int, good: float, bad: float, trials: int) -> dict[str, float]:
    rng = Random(f"{edits}/{good}/{bad}")
    totals: Counter[str] = Counter()
    for _ in range(trials):
        guilty = rng.randrange(edits)
        found, calls = await search(edits, lambda undone, g=guilty: g not in undone, good, bad, rng)
        named = found.kind == "one"
        totals["Right line %"] += 100 * (named and found.edits == {guilty})
        totals["Wrong line %"] += 100 * (named and found.edits != {guilty})
        totals["No single line %"] += 100 * (not named)
        totals["Calls"] += calls
        totals["Bisection wrong %"] += 100 * (bisect(edits, guilty, good, bad, rng) != guilty)
    return {name: total / trials for name, total in totals.items()}


async def main(trials: int) -> None:
    print(f"Cells are for one guilty edit among 6/30, {trials} trials each.\n")
    for position, (good, bad) in enumerate(NOISE):
        rows = [await measure(edits, good, bad, trials) for edits in (6, 30)]
        if position == 0:
            print("| Pass rate |", " | ".join(rows[0]), "|\n|" + " --- |" * (len(rows[0]) + 1))
        cells = ("/".join(f"{row[name]:.1f}" for row in rows) for name in rows[0])
        print(f"| {good:.0%} to {bad:.0%} |", " | ".join(cells), "|")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
