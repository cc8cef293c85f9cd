"""Finds where a case starts to fail in a list of requests, when every answer is random.

Plain bisection trusts each answer, so one unlucky sample sends it the wrong way for good. This
keeps a probability for every candidate instead (probabilistic bisection), and samples at their
median. It does no I/O: the caller supplies `Sample`.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate
from math import exp, log

from registry.engine.runner import together
from registry.report.shape import Tally
from registry.stats.gate import case_payoff

# Sends the request with this key once for each sample number, and returns whether each passed.
Sample = Callable[[str, range], Awaitable[Sequence[bool]]]

BUDGET = 150  # samples
_BETS = ((0.9, 0.1), (0.95, 0.5), (0.5, 0.05))  # pass rates before and after
_CONFIRMED = 100  # so equal rates are taken for a drop at most once in 100 times
_MOST_PAIRS, _PAIRS_AT_ONCE, _SAMPLES_AT_ONCE = 30, 2, 2
_WORTH_CONFIRMING = 0.95


class Bisection:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._results: dict[str, Counter[bool]] = defaultdict(Counter)

    @property
    def spent(self) -> int:
        return sum(results.total() for results in self._results.values())

    def tally(self, key: str) -> Tally:
        return Tally(passed=self._results[key][True], failed=self._results[key][False])

    async def drops(self, before: str, after: str, dismissed_at: float = 1 / _CONFIRMED) -> bool:
        """Whether new samples show that `after` passes less often than `before`."""
        payoffs = [1.0] * len(_BETS)
        for _ in range(_MOST_PAIRS // _PAIRS_AT_ONCE):
            if self.spent + 2 * _PAIRS_AT_ONCE > BUDGET:
                break
            sides = await together([self._draw(key, _PAIRS_AT_ONCE) for key in (before, after)])
            for old, new in zip(*sides, strict=True):
                payoffs = [
                    p * case_payoff(old, new, b) for p, b in zip(payoffs, _BETS, strict=True)
                ]
            evidence = sum(payoffs) / len(payoffs)
            if not dismissed_at < evidence < _CONFIRMED:
                return evidence >= _CONFIRMED
        return False

    async def first_failing(self, keys: Sequence[str]) -> int | None:
        """Where the drop is, if one is confirmed. The two ends must be known to differ."""
        if len(keys) == 2:
            return 1
        good, bad = (self._rate(keys[end]) for end in (0, -1))
        while self.spent + 2 * _PAIRS_AT_ONCE <= BUDGET:
            chances = self._chances(keys, good, bad)
            best = max(chances, key=chances.__getitem__)
            if chances[best] < _WORTH_CONFIRMING:
                below = dict(
                    zip(range(1, len(keys) - 1), accumulate(chances.values()), strict=False)
                )
                median = min(below, key=lambda position: abs(below[position] - 0.5))
                await self._draw(keys[median], _SAMPLES_AT_ONCE)
            elif await self.drops(keys[best - 1], keys[best], dismissed_at=0.1):
                return best
        return None

    def _rate(self, key: str) -> float:
        """Kept away from 0 and 1, so that no single sample can rule a candidate out."""
        results = self._results[key]
        return min(0.9, max(0.1, (results[True] + 1) / (results.total() + 2)))

    def _chances(self, keys: Sequence[str], good: float, bad: float) -> dict[int, float]:
        """For each position after the first, the chance that the failures start there."""
        passing, failing = log(good / bad), log((1 - good) / (1 - bad))
        looks_good = (
            self._results[k][True] * passing + self._results[k][False] * failing for k in keys
        )
        scores = list(accumulate(looks_good))[:-1]
        peak = max(scores)
        weights = [exp(score - peak) for score in scores]
        total = sum(weights)
        return {position: weight / total for position, weight in enumerate(weights, 1)}

    async def _draw(self, key: str, count: int) -> Sequence[bool]:
        taken = self._results[key].total()
        drawn = await self._sample(key, range(taken, taken + count))
        self._results[key].update(drawn)
        return drawn
