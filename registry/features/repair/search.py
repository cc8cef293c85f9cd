"""Finds the fewest edits to undo so that every broken case passes. It does no I/O."""

from collections.abc import Sequence
from itertools import combinations
from math import log
from typing import NamedTuple

from registry.engine.runner import together
from registry.features.cause.search import GaveUp, RevertTests, Undone, minimal
from registry.report.shape import Tally

SAMPLES_FOR_A_CASE = 600
_ATTEMPTS = 3  # an unlucky sample can mislead the search, and the confirmation then fails
_STEERING_ODDS, _DROPPING_ODDS = log(150), log(1000)


class BrokenCase(NamedTuple):
    edits: Undone  # those in the text that it sends
    tests: RevertTests

    async def passes(self, undone: Undone, odds: float = _STEERING_ODDS) -> bool:
        own = undone & self.edits
        return bool(own) and await self.tests.likely_fixes(own, odds)


class Undoing(NamedTuple):
    edits: Undone
    restored: Tally  # the samples that confirmed it


async def smallest_undoing(cases: Sequence[BrokenCase]) -> Undoing | None:
    """None if undoing edits does not help, or if nothing was confirmed within the budget."""
    try:
        for _ in range(_ATTEMPTS):
            undone = await _sufficient(cases)
            if undone is None:
                continue
            undone = await _with_fewer(cases, await _without_spares(cases, undone))
            if restored := await confirmed(cases, undone):
                return Undoing(undone, restored)
    except GaveUp:
        pass
    return None


async def confirmed(cases: Sequence[BrokenCase], undone: Undone) -> Tally | None:
    """The new samples, if they show that every case passes again. Raises GaveUp."""
    tallies = await together([case.tests.confirm(undone & case.edits) for case in cases])
    if None in tallies:
        return None
    shown = list(filter(None, tallies))
    return Tally(passed=sum(t.passed for t in shown), failed=sum(t.failed for t in shown))


async def _sufficient(cases: Sequence[BrokenCase]) -> Undone | None:
    undone: Undone = frozenset()
    for case in cases:
        if await case.passes(undone):
            continue
        rest = case.edits - undone
        if not rest or not await case.passes(undone | rest):
            return None
        undone |= await minimal(sorted(rest), undone, case.passes)
    return undone


async def _all_pass(cases: Sequence[BrokenCase], undone: Undone, odds: float) -> bool:
    for case in cases:
        if not await case.passes(undone, odds):
            return False
    return True


async def _without_spares(cases: Sequence[BrokenCase], undone: Undone) -> Undone:
    """An edit can be in the set by chance, or because a later one turned out to do its job too."""
    for edit in sorted(undone):
        affected = [case for case in cases if edit in case.edits]
        if await _all_pass(affected, undone - {edit}, _DROPPING_ODDS):
            undone -= {edit}
    return undone


async def _with_fewer(cases: Sequence[BrokenCase], undone: Undone) -> Undone:
    """Where edits break cases only together, one that they share can stand in for two."""
    others = frozenset().union(*(case.edits for case in cases)) - undone
    if len(cases) < 2 or not others:
        return undone
    for pair in combinations(sorted(undone), 2):
        kept = undone.difference(pair)
        if await _all_pass(cases, kept | others, _STEERING_ODDS):
            for edit in sorted(others):
                if await _all_pass(cases, kept | {edit}, _DROPPING_ODDS):
                    return await _with_fewer(cases, kept | {edit})
    return undone
