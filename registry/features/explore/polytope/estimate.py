"""Estimates from a survey: coverage, limits, the polytope, and the change between two sides."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from registry.features.explore.polytope.geometry import (
    MOST_DIMENSIONS,
    Floats,
    Polytope,
    axis_limits,
    embed,
    inner_polytope,
)
from registry.features.explore.polytope.sampling import Survey
from registry.features.explore.polytope.surface import Surface

UNRESOLVED_ABOVE = 0.18  # half-width of the coverage's interval
SMALLEST_BLOCKING_DROP = 0.03

# The posterior is too narrow: a 90% interval needs 2.6 of its deviations, not 1.645.
_INTERVAL_DEVIATIONS, _SHOWN_DROP_DEVIATIONS = 2.6, 1.645
# Stopping early can lose a block and never add one. benchmarks/polytope.py measures how often.
_FIRST_LOOK, _AGREEING_AT_FIRST, _AGREEING_RISE = 100, -0.5, 0.35 / 40  # trials, deviations
_GRID_ERROR = 0.005
_SLICE_DIMENSIONS = 3


class Estimate(NamedTuple):
    """With a 90% interval."""

    value: float
    half_width: float

    @property
    def resolved(self) -> bool:
        return self.half_width <= UNRESOLVED_ABOVE


class CoverageChange(NamedTuple):
    """From the first side of a survey to the second."""

    coverage: Estimate
    broke: int  # pairs in which only the first side passed
    fixed: int
    p_value: float  # of the one-sided sign test on those pairs
    least_drop: float  # of coverage, by the posterior alone, which the sign test must bear out

    def blocks(self, alpha: float) -> bool:
        shown = -self.coverage.value >= SMALLEST_BLOCKING_DROP and self.least_drop > 0
        return shown and self.p_value <= alpha

    def bounds(self, alpha: float) -> tuple[float, float]:
        """The 90% interval. Where a drop is shown, it holds no rise."""
        value, half_width = self.coverage
        high = value + half_width
        return value - half_width, -self.least_drop if high >= 0 and self.blocks(alpha) else high


def coverage(surface: Surface) -> Estimate:
    share = surface.coverage()
    return Estimate(share.mean, _INTERVAL_DEVIATIONS * share.deviation + _GRID_ERROR)


def limits(surface: Surface) -> Floats | None:
    return axis_limits(surface.surely_safe, surface.dimensions)


def weakest_first(surface: Surface) -> list[int]:
    """The dimensions by their limits and then by the mean chance of passing along their axes."""
    strengths, count = np.linspace(0, 1, 17)[:, None], surface.dimensions
    chances = [surface.chance(embed(strengths, (axis,), count)).mean() for axis in range(count)]
    found = limits(surface)
    return sorted(range(count), key=lambda at: (0 if found is None else found[at], chances[at]))


def polytope(surface: Surface) -> tuple[tuple[int, ...], Polytope]:
    """The inner polytope and its axes. Above six dimensions, only the weakest three are used."""
    count = surface.dimensions
    axes = tuple(range(count))
    if count > MOST_DIMENSIONS:
        axes = tuple(sorted(weakest_first(surface)[:_SLICE_DIMENSIONS]))
    return axes, inner_polytope(lambda at: surface.surely_safe(embed(at, axes, count)), len(axes))


def change(survey: Survey) -> CoverageChange:
    before, after = survey.surface(0).coverage(), survey.surface(1).coverage()
    value, deviation = after.mean - before.mean, math.hypot(before.deviation, after.deviation)
    broke, fixed = _disagreements(survey)
    p_value = float(special.bdtr(fixed, broke + fixed, 0.5)) if broke else 1.0
    estimate = Estimate(value, _INTERVAL_DEVIATIONS * deviation + _GRID_ERROR)
    least_drop = -value - _SHOWN_DROP_DEVIATIONS * deviation - _GRID_ERROR
    return CoverageChange(estimate, broke, fixed, p_value, least_drop)


def sides_agree(survey: Survey) -> bool:
    """Whether head fails so few more trials than base that more would hardly show a drop."""
    if len(survey) < _FIRST_LOOK:
        return False
    broke, fixed = _disagreements(survey)
    excess = (broke - fixed) / math.sqrt(broke + fixed + 1)
    return broke <= 1 or excess <= _AGREEING_AT_FIRST + _AGREEING_RISE * (len(survey) - _FIRST_LOOK)


def _disagreements(survey: Survey) -> tuple[int, int]:
    base, head = survey.measured()[1].T
    return int((base & ~head).sum()), int((head & ~base).sum())
