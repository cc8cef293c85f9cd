"""`fix` and `bisect` on a noisy simulated model. Usage: python -m benchmarks.repair [TRIALS]

A case passes 90% of the time when it is sound and 10% when it is broken. The peer of each search is
plain bisection with one sample a step, as `git bisect` would do it.
"""

import asyncio
import sys
from collections import Counter
from random import Random

from benchmarks.cause import convicted_tallies
from registry.features.bisect.search import Bisection
from registry.features.cause.search import RevertTests, Undone, minimal
from registry.features.repair.search import SAMPLES_FOR_A_CASE, BrokenCase, smallest_undoing

GOOD, BAD = 0.9, 0.1
COMMITS = 200


async def repair(edits: int, guilty: int, rng: Random) -> Counter[str]:
    """The search alone. The gate that `fix` runs afterwards can only turn away more repairs."""
    culprits, everything = frozenset(rng.sample(range(edits), guilty)), frozenset(range(edits))
    counts: Counter[str] = Counter()

    async def passes(undone: Undone) -> bool:
        return rng.random() < (GOOD if culprits <= undone else BAD)

    async def replay(undone: Undone, numbers: range) -> list[bool]:
        counts["Calls"] += len(numbers)
        return [await passes(undone) for _ in numbers]

    tests = RevertTests(replay, *convicted_tallies(GOOD, BAD, rng), SAMPLES_FOR_A_CASE)
    found = await smallest_undoing([BrokenCase(everything, tests)])
    plain = await minimal(sorted(everything), frozenset(), passes)
    counts["Minimal %"] = 100 * bool(found and found.edits == culprits)
    counts["Failing %"] = 100 * bool(found and not culprits <= found.edits)
    counts["None %"] = 100 * (found is None)
    counts["Peer minimal %"] = 100 * (plain == culprits)
    counts["Peer failing %"] = 100 * (not culprits <= plain)
    return counts


async def bisect(rng: Random) -> Counter[str]:
    guilty = rng.randrange(1, COMMITS + 1)

    def passes(commit: int) -> bool:
        return rng.random() < (GOOD if commit < guilty else BAD)

    async def sample(key: str, numbers: range) -> list[bool]:
        return [passes(int(key)) for _ in numbers]

    search, keys = Bisection(sample), list(map(str, range(COMMITS + 1)))
    found = await search.first_failing(keys) if await search.drops(keys[0], keys[-1]) else None
    good, bad = 0, COMMITS
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if passes(middle) else (good, middle)
    return Counter(
        {
            "Calls": search.spent,
            "Right %": 100 * (found == guilty),
            "Wrong %": 100 * (found not in (guilty, None)),
            "None %": 100 * (found is None),
            "Peer right %": 100 * (bad == guilty),
        }
    )


def show(rows: dict[str, list[Counter[str]]]) -> None:
    columns = list(next(iter(rows.values()))[0])
    print("\n| |", " | ".join(columns), "| Most calls |\n|" + " --- |" * (len(columns) + 2))
    for name, runs in rows.items():
        means = (f"{sum(run[column] for run in runs) / len(runs):.1f}" for column in columns)
        print(f"| {name} |", " | ".join(means), f"| {max(run['Calls'] for run in runs)} |")


async def main(trials: int) -> None:
    rng = Random(0)
    settings = [(edits, guilty) for edits in (6, 30) for guilty in (1, 2)]
    show(
        {f"{g} of {e} edits": [await repair(e, g, rng) for _ in range(trials)] for e, g in settings}
    )
    show({f"{COMMITS} commits": [await bisect(rng) for _ in range(trials)]})


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000))
