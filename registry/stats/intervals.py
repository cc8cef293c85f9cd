"""95% intervals for rates and paired differences, and exact tests."""

from collections.abc import Sequence
from math import comb, fsum, sqrt
from typing import NamedTuple

_Z = 1.96


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float


def rate_interval(hits: float, trials: int) -> Estimate:
    """Wilson's score interval, which stays valid at rates of 0% and 100%."""
    rate, weight = hits / trials, _Z**2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    half = _Z * sqrt(rate * (1 - rate) / trials + weight / (4 * trials)) / (1 + weight)
    return Estimate(rate, max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half)))


def difference_interval(differences: Sequence[float]) -> Estimate:
    """Bonett and Price's interval for the mean of per-case differences in [-1, 1].

    One gain and one loss are added, so that its width is not zero when every case agrees.
    """
    padded = [*differences, 1.0, -1.0]
    centre = fsum(padded) / len(padded)
    half = _Z * sqrt(fsum((value - centre) ** 2 for value in padded)) / len(padded)
    mean = fsum(differences) / len(differences)
    return Estimate(mean, max(-1.0, centre - half), min(1.0, centre + half))


def sign_test(wins: int, losses: int) -> float:
    """The one-sided p-value: the chance of at least this many wins from a fair coin. Omit ties."""
    tosses = wins + losses
    ways, tail = 1, 0
    for lost in range(losses + 1):
        tail += ways
        ways = ways * (tosses - lost) // (lost + 1)
    return tail / (1 << tosses)


def exact_test(hits: int, of: int, other_hits: int, other_of: int) -> float:
    """Fisher's one-sided p-value: the chance that the first group gets this many of the hits."""
    total = hits + other_hits
    splits = range(hits, min(of, total) + 1)
    return sum(comb(of, k) * comb(other_of, total - k) for k in splits) / comb(of + other_of, total)
