"""Finds which lines some case needs, by deleting many at once.

A line is tested when a case passes with it and fails without it. A case that passes with every open
line deleted tests none of them. One that fails is bisected to a suspect, which fresh samples must
then confirm. This module does no I/O: the caller supplies a `Sampler`.

Cases are searched side by side, in rounds, and share what they find only between rounds. So the
samples that a search asks for do not depend on timing, and a rerun finds them all in the cache.
"""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import ceil, log
from typing import Literal, NamedTuple

from registry.engine.runner import together
from registry.report.shape import Tally
from registry.stats.gate import case_payoff

Deleted = frozenset[int]
INTACT: Deleted = frozenset()
# Runs a case without some lines, once for each sample number, and says which samples passed.
Sampler = Callable[[int, Deleted, range], Awaitable[Sequence[bool]]]

SCREEN_SAMPLES = 2  # a case that passes this often without some lines tests none of them
_HYPOTHESIS = (0.95, 0.05)  # the pass rates with and without a tested line
_CONFIRMED, _DISMISSED = log(100), log(0.1)  # so at most 1 in 100 false suspects is confirmed
_BEST_PAIR = log(case_payoff(True, False, _HYPOTHESIS))
CONFIRMING_PAIRS = ceil(_CONFIRMED / _BEST_PAIR)
_MOST_PAIRS = 16
_MOST_MISSES = 3
_LARGEST_GROUP = 3
_NEEDED_IN_GROUP = 4  # passing samples that show a line to stand in for the rest of its group
_MOST_AT_ONCE = 64


class NoAnswer(Exception):
    """From a sampler: the prompt does not render without these lines, or a call failed."""


class Stopped(Exception):
    """From a sampler: no later call can succeed, as when the budget is spent."""


class Proof(NamedTuple):
    case: int
    lines: Deleted  # several, if the case fails only with all of them deleted
    intact: Tally  # fresh samples only
    without: Tally


@dataclass
class Coverage:
    """A line that is in neither table is untested."""

    tested: dict[int, Proof] = field(default_factory=dict)
    unresolved: dict[int, str] = field(default_factory=dict)  # with the reason
    flaky: list[int] = field(default_factory=list)  # cases that were given up on


@dataclass(eq=False)
class _Case:
    number: int
    groups: list[list[int]]  # of the lines that it may still test. The last is tried first
    misses: int = 0
    intact_failures: int = 0
    weak: set[int] = field(default_factory=set)  # suspects that it failed without, unconfirmed

    @property
    def is_hopeless(self) -> bool:
        """A case that keeps failing on the whole prompt is too flaky to confirm anything."""
        return self.misses >= _MOST_MISSES or (self.misses > 0 and self.intact_failures > 1)

    def halve(self) -> None:
        group = self.groups.pop()
        self.groups += [group[len(group) // 2 :], group[: len(group) // 2]]


class LineSearch:
    def __init__(self, lines: Sequence[int], cases: Sequence[int], sampler: Sampler) -> None:
        """`cases` pass on the whole prompt. Put first those likeliest to test the lines."""
        self._open, self._cases, self._sampler = list(lines), cases, sampler
        self._found = Coverage()
        self._drawn: Counter[tuple[int, Deleted]] = Counter()
        self._wrecking: dict[int, int] = {}  # by case: how many deleted lines were too many
        self._most_survived = 0

    async def run(self) -> Coverage:
        try:
            await self._search()
            # A line that one case can spare, given its partner, may be one that another case needs.
            groups = {proof.lines for proof in self._found.tested.values() if len(proof.lines) > 1}
            for members in zip_longest(*sorted(map(sorted, groups))):
                self._open = [line for line in members if line is not None]
                await self._search()
        except Stopped as stop:
            self._found.unresolved |= dict.fromkeys(self._open, str(stop))
        for line in self._found.tested:
            self._found.unresolved.pop(line, None)
        return self._found

    async def _search(self) -> None:
        waiting = deque(case for case in self._cases if case not in self._found.flaky)
        active: list[_Case] = []
        at_once = 1  # small at first, or every case would find the line that they all need
        while self._open and (active or waiting):
            while waiting and len(active) < at_once:
                active.append(_Case(waiting.popleft(), self._first_groups()))
            await self._round(active)
            active = [case for case in active if not self._is_done(case)]
            at_once = min(2 * at_once, _MOST_AT_ONCE)

    def _first_groups(self) -> list[list[int]]:
        """All open lines, unless deleting that many at once has wrecked the answers so far."""
        sizes = sorted(size for size in self._wrecking.values() if size > self._most_survived)
        width = ceil(sizes[1] / 2) if len(sizes) > 1 else len(self._open)
        return [self._open[n : n + width] for n in range(0, len(self._open), width)][::-1]

    async def _round(self, active: Sequence[_Case]) -> None:
        suspects = await together([self._suspect(case) for case in active])
        taken: set[int] = set()
        confirming = []
        for case, lines in zip(active, suspects, strict=True):
            if lines and taken.isdisjoint(lines):  # otherwise it starts again in the next round
                taken |= lines
                confirming.append(self._settle(case, lines))
        await together(confirming)

    def _is_done(self, case: _Case) -> bool:
        if case.is_hopeless and case.intact_failures:
            self._found.flaky.append(case.number)
        elif case.is_hopeless:
            why = "a case fails without it, but too seldom to confirm"
            self._found.unresolved |= dict.fromkeys(case.weak, why)
        return case.is_hopeless or not case.groups

    async def _suspect(self, case: _Case) -> Deleted | None:
        """The next lines that the case seems to need."""
        while case.groups and not case.is_hopeless:
            still_open = set(self._open)
            group = case.groups[-1] = [line for line in case.groups[-1] if line in still_open]
            try:
                if not group or not await self._fails(case, frozenset(group), SCREEN_SAMPLES):
                    self._most_survived = max(self._most_survived, len(group))
                    case.groups.pop()
                elif lines := await self._explain(case, group):
                    return lines
            except NoAnswer as error:
                if len(group) > 1:
                    case.halve()
                else:
                    self._give_up_on(case, frozenset(group), str(error))
        return None

    async def _explain(self, case: _Case, group: list[int]) -> Deleted | None:
        """The few lines of the group without which the case fails, if there are such."""
        found, rest = INTACT, group
        while len(found) < _LARGEST_GROUP:
            position = await self._bisect(case, found, rest)
            found, rest = found | {rest[position]}, rest[:position]
            if not rest or await self._fails(case, found, SCREEN_SAMPLES):
                # One unlucky sample can bring in a line that plays no part.
                for line in sorted(found, reverse=True):
                    if len(found) > 1 and await self._fails(case, found - {line}, _NEEDED_IN_GROUP):
                        found -= {line}
                return found
            if len(found) == 1 and await self._was_chance(case, group):
                case.misses += 1
                return None
        self._wrecking[case.number] = len(group)
        case.halve()
        return None

    async def _bisect(self, case: _Case, given: Deleted, lines: list[int]) -> int:
        """Where the shortest start of `lines` ends whose deletion, with `given`, fails the case."""
        low, high = 0, len(lines) - 1
        while low < high:
            middle = (low + high) // 2
            if await self._fails(case, given.union(lines[: middle + 1]), 1):
                high = middle
            else:
                low = middle + 1
        return low

    async def _was_chance(self, case: _Case, group: list[int]) -> bool:
        """Whether the case's failure without these lines says nothing about them."""
        if await self._fails(case, INTACT, SCREEN_SAMPLES):
            return True
        return any(await self._draw(case, frozenset(group), SCREEN_SAMPLES))

    async def _settle(self, case: _Case, lines: Deleted) -> None:
        try:
            verdict, proof = await self._confirm(case, lines)
        except NoAnswer as error:
            self._give_up_on(case, lines, str(error))
            return
        if verdict == "confirmed":
            self._found.tested |= dict.fromkeys(lines, proof)
            self._open = [line for line in self._open if line not in lines]
        else:
            case.misses += 1
            case.weak |= lines if proof.without.failed or verdict == "open" else set()

    async def _confirm(
        self, case: _Case, lines: Deleted
    ) -> tuple[Literal["confirmed", "dismissed", "open"], Proof]:
        """The gate's sequential test, on pairs of samples that played no part in the search."""
        pairs: list[tuple[bool, bool]] = []
        evidence = 0.0
        while _DISMISSED < evidence < _CONFIRMED and len(pairs) < _MOST_PAIRS:
            # One pair first, because most false suspects show themselves in it.
            count = ceil((_CONFIRMED - evidence) / _BEST_PAIR) if evidence > 0 else 1
            sides = await together([self._draw(case, side, count) for side in (INTACT, lines)])
            pairs += zip(sides[0], sides[1], strict=True)
            evidence = sum(log(case_payoff(*pair, _HYPOTHESIS)) for pair in pairs)
        intact, without = (
            Tally(passed=sum(side), failed=len(side) - sum(side))
            for side in zip(*pairs, strict=True)
        )
        proof = Proof(case.number, lines, intact, without)
        if evidence >= _CONFIRMED:
            return "confirmed", proof
        return "dismissed" if evidence <= _DISMISSED else "open", proof

    def _give_up_on(self, case: _Case, lines: Deleted, why: str) -> None:
        self._found.unresolved |= dict.fromkeys(lines, why)
        case.groups[-1] = [line for line in case.groups[-1] if line not in lines]

    async def _fails(self, case: _Case, deleted: Deleted, most: int) -> bool:
        """Whether any of up to `most` samples fails."""
        for _ in range(most):
            if not all(await self._draw(case, deleted, 1)):
                return True
        return False

    async def _draw(self, case: _Case, deleted: Deleted, count: int) -> Sequence[bool]:
        first = self._drawn[case.number, deleted]
        self._drawn[case.number, deleted] += count
        passed = await self._sampler(case.number, deleted, range(first, first + count))
        case.intact_failures += 0 if deleted else count - sum(passed)
        return passed
