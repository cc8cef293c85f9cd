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

# The posterior of one coverage is too narrow: a 90% interval needs 2.6 deviations, not 1.645.
_COVERAGE_DEVIATIONS, _CHANGE_DEVIATIONS = 2.6, 1.645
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

    def blocks(self, alpha: float) -> bool:
        drop = -self.coverage.value
        shown = drop >= SMALLEST_BLOCKING_DROP and drop > self.coverage.half_width
        return shown and self.p_value <= alpha


def coverage(surface: Surface) -> Estimate:
    share = surface.coverage()
    return Estimate(share.mean, _COVERAGE_DEVIATIONS * share.deviation + _GRID_ERROR)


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
    half_width = _CHANGE_DEVIATIONS * math.hypot(before.deviation, after.deviation) + _GRID_ERROR
    base, head = survey.measured()[1].T
    broke, fixed = int((base & ~head).sum()), int((head & ~base).sum())
    p_value = float(special.bdtr(fixed, broke + fixed, 0.5)) if broke else 1.0
    return CoverageChange(Estimate(after.mean - before.mean, half_width), broke, fixed, p_value)
