"""Finds which edits broke a case, by reverting sets of them and rerunning it.

Answers are random, so each step is a statistical test. This module does no I/O: the caller supplies
a `Replay` function.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import ceil, log
from typing import Literal

from registry.engine.runner import together
from registry.report.shape import Tally

Undone = frozenset[int]
# Runs the case with some edits reverted, once for each sample number. It returns whether each
# sample passed, or None if the reverted prompt does not render.
Replay = Callable[[Undone, range], Awaitable[Sequence[bool | None] | None]]

BUDGET = 150  # the most samples to spend on one case
_TRIED_ALONE = 6  # up to this many edits are tried one by one; with more, bisecting is cheaper
_SEARCH_ODDS, _CONFIRM_ODDS = log(40), log(1000)
_MAX_SEARCH_DRAWS, _MIN_CONFIRM_DRAWS, _MAX_CONFIRM_DRAWS = 10, 5, 25


@dataclass(frozen=True)
class Culprits:
    """The result of a search. `kind` is one of:

    - one: reverting this edit fixes the case, and the edit alone breaks it.
    - each: all of these edits must be reverted to fix it.
    - jointly: the edits break it only together, and reverting `undone` fixes it.
    - not_text: reverting every edit does not fix it.
    - weak: no cause was confirmed.
    """

    kind: Literal["one", "each", "jointly", "not_text", "weak"]
    edits: Undone = frozenset()
    undone: Undone = frozenset()
    restored: Tally | None = None


class GaveUp(Exception):
    """The budget is spent, or a sample got no answer."""


class RevertTests:
    """Wald's sequential test of whether a revert fixes one case. No sample is used twice."""

    def __init__(self, replay: Replay, base: Tally, head: Tally, budget: int = BUDGET) -> None:
        self._replay, self._budget = replay, budget
        good, bad = ((t.passed + 1) / (t.passed + t.failed + 2) for t in (base, head))
        good = max(good, bad + (1 - bad) / 4)
        # The log likelihood ratio of one pass or failure, for "like base" against "like head".
        self._weights = {True: log(good / bad), False: log((1 - good) / (1 - bad))}
        self._drawn: Counter[Undone] = Counter()

    async def likely_fixes(self, undone: Undone, odds: float = _SEARCH_ODDS) -> bool:
        """Good enough to steer a search. Raises GaveUp."""
        evidence, _ = await self._weigh(undone, odds, 1, _MAX_SEARCH_DRAWS)
        return evidence > 0

    async def confirm(self, undone: Undone, fewest: int = _MIN_CONFIRM_DRAWS) -> Tally | None:
        """The samples, if they show at odds of 1,000 to 1 that it does. Raises GaveUp."""
        evidence, tally = await self._weigh(undone, _CONFIRM_ODDS, fewest, _MAX_CONFIRM_DRAWS)
        return tally if evidence >= _CONFIRM_ODDS else None

    async def _weigh(
        self, undone: Undone, odds: float, fewest: int, most: int
    ) -> tuple[float, Tally]:
        results: list[bool | None] = []
        evidence = 0.0
        while abs(evidence) < odds and len(results) < most:
            step = max(self._weights[True], -self._weights[False])
            count = max(fewest - len(results), ceil((odds - abs(evidence)) / step))
            numbers = range(self._drawn[undone], self._drawn[undone] + count)
            self._drawn[undone] += count
            if self._drawn.total() > self._budget:
                raise GaveUp
            drawn = await self._replay(undone, numbers)
            if drawn is None:
                break
            if None in drawn:
                raise GaveUp
            results += drawn
            evidence += sum(self._weights[bool(result)] for result in drawn)
        return evidence, Tally(passed=results.count(True), failed=results.count(False))


class Search:
    def __init__(self, edits: int, replay: Replay, base: Tally, head: Tally) -> None:
        self._all, self._tests = frozenset(range(edits)), RevertTests(replay, base, head)
        self._known: dict[Undone, bool] = {}

    async def run(self, text_only: bool) -> Culprits:
        """Search. `text_only` means only the text changed, so reverting every edit gives base."""
        try:
            if not text_only and not await self._repairs(self._all):
                return Culprits("not_text")
            for _ in range(2):  # try twice, because one unlucky sample can mislead the bisection
                self._known = {frozenset(): False, self._all: True}
                undone = await self._smallest_repair()
                tally = await self._tests.confirm(undone)
                if tally and (culprits := await self._classify(undone, tally)):
                    return culprits
        except GaveUp:
            pass
        return Culprits("weak")

    async def _smallest_repair(self) -> Undone:
        edits = sorted(self._all)
        if len(edits) <= _TRIED_ALONE:
            alone = await together([self._repairs(frozenset({edit})) for edit in edits])
            if alone.count(True) == 1:
                return frozenset({edits[alone.index(True)]})
        return await minimal(edits, frozenset(), self._repairs)

    async def _classify(self, undone: Undone, restored: Tally) -> Culprits | None:
        if len(undone) > 1:
            # Check that each edit is needed, and is not there by chance.
            for edit in sorted(undone):
                if await self._tests.likely_fixes(undone - {edit}):
                    return None
            return Culprits("each", undone, undone, restored)

        async def breaks(kept: Undone) -> bool:
            return not await self._repairs(self._all - kept)

        if await breaks(undone) or not await self._tests.confirm(self._all - undone, fewest=1):
            return Culprits("one", undone, undone, restored)
        partners = await minimal(sorted(self._all - undone), undone, breaks)
        return Culprits("jointly", undone | partners, undone, restored)

    async def _repairs(self, undone: Undone) -> bool:
        if undone not in self._known:
            self._known[undone] = await self._tests.likely_fixes(undone)
        return self._known[undone]


async def minimal(
    edits: Sequence[int], given: Undone, suffices: Callable[[Undone], Awaitable[bool]]
) -> Undone:
    """Find a minimal subset of `edits` that suffices together with `given` (QuickXplain).

    The full set must suffice.
    """
    if len(edits) == 1:
        return frozenset(edits)
    first, second = edits[: len(edits) // 2], edits[len(edits) // 2 :]
    for half in (first, second):
        if await suffices(given.union(half)):
            return await minimal(half, given, suffices)
    needed = await minimal(second, given.union(first), suffices)
    return needed | await minimal(first, given | needed, suffices)
