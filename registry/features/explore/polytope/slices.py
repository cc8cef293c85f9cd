"""A surface on a plane through the origin, sampled for drawing."""

from typing import NamedTuple

import numpy as np

from registry.features.explore.polytope.geometry import Floats, embed
from registry.features.explore.polytope.surface import SURE, Surface

_CELLS = 24
_CONTOUR_NODES = 33


class Plane(NamedTuple):
    chance: Floats  # at the centres of cells; a row for each step up the second axis
    boundary: Floats  # the edge of the estimated safe region, as rows of x1, y1, x2, y2


def plane(surface: Surface, axes: tuple[int, ...]) -> Plane:
    """Two dimensions with the others at 0. One dimension alone gives a single row."""

    def lattice(steps: Floats) -> Floats:
        across = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        return embed(across[:, : len(axes)], axes, surface.dimensions)

    chance = surface.chance(lattice((np.arange(_CELLS) + 0.5) / _CELLS)).reshape(_CELLS, _CELLS)
    margin = surface.margin(lattice(np.linspace(0, 1, _CONTOUR_NODES)))[0] - SURE
    boundary = zero_contour(margin.reshape(_CONTOUR_NODES, _CONTOUR_NODES))
    return Plane(chance if len(axes) == 2 else chance[:1], boundary)


def zero_contour(values: Floats) -> Floats:
    """Marching squares over a square lattice that spans the unit square, indexed [y, x]."""
    segments: list[list[float]] = []
    last = len(values) - 1
    for y, x in np.ndindex(last, last):
        corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)]
        crossings: list[float] = []
        for (x1, y1), (x2, y2) in zip(corners, corners[1:] + corners[:1], strict=True):
            here, there = values[y1, x1], values[y2, x2]
            if (here >= 0) != (there >= 0):
                along = here / (here - there)
                crossings += [x1 + along * (x2 - x1), y1 + along * (y2 - y1)]
        segments += [crossings[start : start + 4] for start in range(0, len(crossings), 4)]
    return np.reshape(np.divide(segments, last), (-1, 4))
