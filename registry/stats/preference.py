"""The sequential test of whether head's answers are better or worse than base's.

A pair is one answer from each side to a case. Its score is 1 if the judge chooses head's in both
orders, -1 if it chooses base's in both, and otherwise 0. The gate's case test does not apply, as it
needs the two sides' results to be independent. docs/preference.md explains this one.

It does no I/O: ask `next_round` which pairs to judge, give their scores to `record`, and repeat.
"""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, log
from typing import Literal, NamedTuple

from registry.stats.gate import log_mean

Score = int | None  # None is an error
Verdict = Literal["better", "worse", "same", "unresolved"]

MOST_PAIRS = 200  # after the first round
CLEARING_ODDS = 12.0
_STAKES = (0.2, 0.45, 0.7)
_FIRST_ROUND, _LATER_ROUND = 20, 10
# "Same" rules out a lead of a third of the decided pairs (two wins to one) plus a sixth of the
# ties. One margin for both would lose power with a judge that often ties.
_MARGINS = {1: 1 / 3, -1: 1 / 3, 0: 1 / 6}
_NO_MARGINS = dict.fromkeys(_MARGINS, 0.0)
_FOLLOWS_POSITION, _FEWEST_JUDGED = 0.8, 5


class Pair(NamedTuple):
    case: int
    number: int
    fresh: bool  # a first-round pair reuses cached answers, so it can clear but never confirm


class PreferenceTest:
    """If neither side is better, "worse" has a chance of at most `alpha`, and so has "better"."""

    def __init__(
        self, cases: int, alpha: float, seed: str | int = 0, clearing: float = CLEARING_ODDS
    ) -> None:
        self.verdict: Verdict = "unresolved"
        self.not_worse = self.not_better = False
        self._cases, self._random = cases, random.Random(seed)
        self._confirming, self._clearing = -log(alpha), log(clearing)
        self._all: Counter[Score] = Counter()
        self._fresh: Counter[Score] = Counter()
        self._drawn: Counter[tuple[int, bool]] = Counter()
        self._wanted = self._round(_FIRST_ROUND, fresh=False)

    def next_round(self) -> list[Pair]:
        """The pairs to judge now, in any order or all at once. Empty when the test is done."""
        return self._wanted

    def record(self, scores: Sequence[Score]) -> None:
        self._all.update(scores)
        self._fresh.update(scores if self._wanted[0].fresh else ())
        self.not_worse |= _evidence(self._all, +1, _MARGINS) >= self._clearing
        self.not_better |= _evidence(self._all, -1, _MARGINS) >= self._clearing
        if _evidence(self._fresh, -1, _NO_MARGINS) >= self._confirming:
            self.verdict, self.not_worse = "worse", False
        elif _evidence(self._fresh, +1, _NO_MARGINS) >= self._confirming:
            self.verdict, self.not_worse = "better", True
        elif self.not_worse and self.not_better:
            self.verdict = "same"
        hopeless = 2 * self._all[None] >= self._all.total()
        done = self.verdict != "unresolved" or hopeless or self._fresh.total() >= MOST_PAIRS
        self._wanted = [] if done else self._round(_LATER_ROUND, fresh=True)

    def _round(self, size: int, *, fresh: bool) -> list[Pair]:
        """Every case has the same weight in a round, so that gains and losses can cancel."""
        if self._cases <= _FIRST_ROUND:
            chosen = [*range(self._cases)] * ceil(size / self._cases)
        else:
            chosen = self._random.sample(range(self._cases), size)
        pairs = []
        for case in chosen:
            pairs.append(Pair(case, self._drawn[case, fresh], fresh))
            self._drawn[case, fresh] += 1
        return pairs


def _evidence(scores: Counter[Score], side: int, margins: Mapping[int, float]) -> float:
    """The log payoff of betting on `side`, which is 1 for head. An error loses every bet."""
    gains = [
        (margins[-side] - 1 if score is None else margins[score] + side * score, times)
        for score, times in scores.items()
    ]
    return log_mean([sum(n * log(1 + stake * gain) for gain, n in gains) for stake in _STAKES])


def follows_position(same_position: int, judged: int) -> bool:
    """Whether a judge chose one position in both orders so often that it tells nothing apart."""
    return judged >= _FEWEST_JUDGED and same_position >= _FOLLOWS_POSITION * judged
