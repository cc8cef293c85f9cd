"""Finding which edits broke a case when every answer is a coin toss. No I/O of its own."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import ceil, log
from typing import Literal

from registry.engine.runner import together
from registry.report.shape import Tally

Undone = frozenset[int]
# Results of the given draw numbers with some edits undone. None: that text does not render.
Replay = Callable[[Undone, range], Awaitable[Sequence[bool | None] | None]]

BUDGET = 150  # draws for one case
_TRIED_ALONE = 6  # with more edits than this, halving is cheaper
_STEERING_ODDS, _NAMING_ODDS = log(40), log(1000)
_MOST_STEERING_DRAWS, _FEWEST_NAMING_DRAWS, _MOST_NAMING_DRAWS = 10, 5, 25


@dataclass(frozen=True)
class Culprits:
    """one: undoing it repairs the case, and it breaks the case by itself.
    each: every one of them must be undone. jointly: they break it only together, and undoing
    `undone` repairs it. not_text: undoing all does not help. weak: nothing was confirmed.
    """

    kind: Literal["one", "each", "jointly", "not_text", "weak"]
    edits: Undone = frozenset()
    undone: Undone = frozenset()
    restored: Tally | None = None


class _GaveUp(Exception):
    pass


class Search:
    def __init__(self, edits: int, replay: Replay, base: Tally, head: Tally) -> None:
        self._all, self._replay = frozenset(range(edits)), replay
        good, bad = ((t.passed + 1) / (t.passed + t.failed + 2) for t in (base, head))
        good = max(good, bad + (1 - bad) / 4)
        # What one draw says, as log odds, for "behaves like base" against "behaves like head".
        self._weights = {True: log(good / bad), False: log((1 - good) / (1 - bad))}
        self._drawn: Counter[Undone] = Counter()
        self._known: dict[Undone, bool] = {}

    async def run(self, text_only: bool) -> Culprits:
        """`text_only`: nothing else differs, so undoing every edit gives base."""
        try:
            if not text_only and not await self._repairs(self._all):
                return Culprits("not_text")
            for _ in range(2):  # one unlucky draw can steer the halving wrong
                self._known = {frozenset(): False, self._all: True}
                undone = await self._smallest_repair()
                repaired, tally = await self._weigh(undone, _NAMING_ODDS, _FEWEST_NAMING_DRAWS)
                if repaired and (culprits := await self._classify(undone, tally)):
                    return culprits
        except _GaveUp:
            pass
        return Culprits("weak")

    async def _smallest_repair(self) -> Undone:
        edits = sorted(self._all)
        if len(edits) <= _TRIED_ALONE:
            alone = await together([self._repairs(frozenset({edit})) for edit in edits])
            if alone.count(True) == 1:
                return frozenset({edits[alone.index(True)]})
        return await _minimal(edits, frozenset(), self._repairs)

    async def _classify(self, undone: Undone, restored: Tally) -> Culprits | None:
        if len(undone) > 1:
            for edit in sorted(undone):  # each must be needed, or noise has padded the set
                if (await self._weigh(undone - {edit}, _STEERING_ODDS))[0]:
                    return None
            return Culprits("each", undone, undone, restored)

        async def breaks(kept: Undone) -> bool:
            return not await self._repairs(self._all - kept)

        if await breaks(undone) or not (await self._weigh(self._all - undone, _NAMING_ODDS))[0]:
            return Culprits("one", undone, undone, restored)
        partners = await _minimal(sorted(self._all - undone), undone, breaks)
        return Culprits("jointly", undone | partners, undone, restored)

    async def _repairs(self, undone: Undone) -> bool:
        if undone not in self._known:
            self._known[undone], _ = await self._weigh(undone, _STEERING_ODDS)
        return self._known[undone]

    async def _weigh(self, undone: Undone, odds: float, fewest: int = 1) -> tuple[bool, Tally]:
        """Wald's sequential test, on draws that nothing has seen before."""
        naming = odds == _NAMING_ODDS
        most = _MOST_NAMING_DRAWS if naming else _MOST_STEERING_DRAWS
        results: list[bool | None] = []
        evidence = 0.0
        while abs(evidence) < odds and len(results) < most:
            step = max(self._weights[True], -self._weights[False])
            count = max(fewest - len(results), ceil((odds - abs(evidence)) / step))
            numbers = range(self._drawn[undone], self._drawn[undone] + count)
            self._drawn[undone] += count
            if self._drawn.total() > BUDGET:
                raise _GaveUp
            drawn = await self._replay(undone, numbers)
            if drawn is None:
                break
            if None in drawn:
                raise _GaveUp
            results += drawn
            evidence += sum(self._weights[bool(result)] for result in drawn)
        tally = Tally(passed=results.count(True), failed=results.count(False))
        return evidence >= odds if naming else evidence > 0, tally


async def _minimal(
    edits: Sequence[int], given: Undone, suffices: Callable[[Undone], Awaitable[bool]]
) -> Undone:
    """A smallest part of `edits` that suffices with `given`, when all of them do (QuickXplain)."""
    if len(edits) == 1:
        return frozenset(edits)
    first, second = edits[: len(edits) // 2], edits[len(edits) // 2 :]
    for half in (first, second):
        if await suffices(given.union(half)):
            return await _minimal(half, given, suffices)
    needed = await _minimal(second, given.union(first), suffices)
    return needed | await _minimal(first, given | needed, suffices)
