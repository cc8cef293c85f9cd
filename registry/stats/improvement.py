"""Confirms that cases pass more often on head, with the gate's case test and the sides swapped.

It does no I/O: ask `next_round` which pairs to run, give their results to `record`, and repeat.
"""

from collections import Counter
from collections.abc import Sequence
from math import log

from registry.stats.gate import Result, case_evidence, pairs_to_confirm

_FIRST_LOOK = 2  # pairs. Most lucky cases end here
_MOST_ROUNDS = 4


class Improvements:
    """If no case got better, the chance of confirming any is at most `alpha`.

    `costs` gives the calls that one pair of each candidate takes. Candidates are taken in order,
    and only those whose confirmation `budget` can pay for are started.
    """

    def __init__(self, costs: Sequence[int], alpha: float, budget: int) -> None:
        self.confirmed: set[int] = set()
        self._costs, self._budget = costs, budget
        self._threshold = log(max(1, len(costs)) / alpha)
        self._batch = pairs_to_confirm(self._threshold)
        self._counts: list[Counter[tuple[bool, bool]]] = [Counter() for _ in costs]
        self._rounds = [0] * len(costs)
        self._open = list(range(len(costs)))
        self._wanted = self._round()

    def next_round(self) -> list[tuple[int, int]]:
        """Each pair's candidate and sample number. Empty when the test is done."""
        return self._wanted

    def record(self, results: Sequence[Result]) -> None:
        for (case, _), (base, head) in zip(self._wanted, results, strict=True):
            self._counts[case][head is True, base is not False] += 1  # an error is no gain
        for case in {case for case, _ in self._wanted}:
            counts = self._counts[case]
            self._rounds[case] += 1
            if case_evidence(counts) >= self._threshold:
                self.confirmed.add(case)
            no_gain = counts[True, False] <= counts[False, True]
            if case in self.confirmed or no_gain or self._rounds[case] == _MOST_ROUNDS:
                self._open.remove(case)
        self._wanted = self._round()

    def _round(self) -> list[tuple[int, int]]:
        wanted: list[tuple[int, int]] = []
        unreserved = self._budget
        for case in self._open:
            drawn = self._counts[case].total()
            to_batch_end = self._batch - drawn % self._batch
            if (needed := to_batch_end * self._costs[case]) <= unreserved:
                count = to_batch_end if drawn else min(_FIRST_LOOK, to_batch_end)
                unreserved -= needed
                self._budget -= count * self._costs[case]
                wanted += [(case, number) for number in range(drawn, drawn + count)]
        return wanted
