"""Records the trials so far, and picks the most informative points for the next round."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from registry.features.explore.polytope.geometry import Flags, Floats, first_exit, sobol
from registry.features.explore.polytope.surface import Link, Surface, prior_shape, tuned_shape

ORIGIN_TRIALS = 8

_FIRST_SOBOL = 52
_SMALL_ROUND, _LARGE_ROUND, _LARGE_FROM = 40, 100, 300
_CANDIDATES = 1024
# Tuning is the costly part of a fit, so it is redone only when the trials reach these counts.
_TUNING_AT = (140, 300, 600, 1000)

Point = tuple[float, ...]
Result = Sequence[bool] | None  # whether each side passed; None when any of them had an error


class Survey:
    """One or two sides, tried at the same points.

    A round depends only on the seed and on earlier trials, so a run that is resumed, or given a
    larger budget, goes on exactly as an unbroken one would.
    """

    def __init__(self, dimensions: int, *, sides: int = 1, threshold: float = 0.95, seed: int = 0):
        self.dimensions, self.sides = dimensions, sides
        self._link, self._seed = Link(threshold), seed
        self._trials: list[tuple[Point, Result]] = []
        self._shapes: dict[tuple[int, int], Floats] = {}
        self._surfaces: dict[int, Surface] = {}

    def __len__(self) -> int:
        return len(self._trials)

    def record(self, point: Sequence[float], result: Result) -> None:
        self._trials.append((tuple(point), result))
        self._surfaces.clear()

    def measured(self, first: int | None = None) -> tuple[Floats, Flags]:
        """The points without an error, and for each a row of results with a column for a side."""
        kept = [trial for trial in self._trials[:first] if trial[1] is not None]
        return (
            np.array([point for point, _ in kept], float).reshape(-1, self.dimensions),
            np.array([result for _, result in kept], bool).reshape(-1, self.sides),
        )

    def surface(self, side: int = 0) -> Surface:
        """Needs at least one trial without an error."""
        if side not in self._surfaces:
            points, passed = self.measured()
            self._surfaces[side] = Surface(points, passed[:, side], self._shape(side), self._link)
        return self._surfaces[side]

    def next_round(self) -> list[Point]:
        """Points that can be tried in parallel. Later rounds are shuffled, so may be cut short."""
        if not self._trials:
            origin = np.zeros((ORIGIN_TRIALS, self.dimensions))
            return _as_points([origin, sobol(self.dimensions, _FIRST_SOBOL, self._seed)])
        random = np.random.default_rng([self._seed, len(self)])
        size = _SMALL_ROUND if len(self) < _LARGE_FROM else _LARGE_ROUND
        tenth = size // 10
        earlier = (len(self) - ORIGIN_TRIALS - _FIRST_SOBOL) // 10  # on axes, and as many by Sobol
        points = _as_points(
            [
                self._near_boundary(size - 2 * tenth, random),
                self._axis_tips()[np.arange(earlier, earlier + tenth) % self.dimensions],
                sobol(self.dimensions, _FIRST_SOBOL + earlier + tenth, self._seed)[-tenth:],
            ]
        )
        return [points[position] for position in random.permutation(size)]

    def _shape(self, side: int) -> Floats:
        reached = [count for count in _TUNING_AT if count <= len(self)]
        if not reached:
            return prior_shape(self.dimensions)
        if (side, reached[-1]) not in self._shapes:
            points, passed = self.measured(reached[-1])
            self._shapes[side, reached[-1]] = tuned_shape(points, passed[:, side], self._link)
        return self._shapes[side, reached[-1]]

    def _near_boundary(self, count: int, random: np.random.Generator) -> Floats:
        candidates = random.random((_CANDIDATES, self.dimensions))
        margins = (self.surface(side).margin(candidates) for side in range(self.sides))
        uncertainty = special.logsumexp(
            [np.log(sd) - np.square(z) / 2 for z, sd in margins], axis=0
        )
        # Weighted sampling without replacement, done in logarithms as weights may underflow.
        arrival = np.log(random.exponential(size=_CANDIDATES)) - uncertainty
        return candidates[np.argsort(arrival)[:count]]

    def _axis_tips(self) -> Floats:
        """On each axis, the point where the weaker side is as likely safe as not."""
        origin, axes = np.zeros(self.dimensions), np.eye(self.dimensions)
        surfaces = map(self.surface, range(self.sides))
        lengths = [first_exit(surface.probably_safe, origin, axes) for surface in surfaces]
        return np.asarray(axes * np.min(lengths, axis=0))


def _as_points(groups: list[Floats]) -> list[Point]:
    # Rounded, so that last-digit differences between machines do not change a cached request.
    return [tuple(row) for row in np.vstack(groups).round(4).tolist()]
