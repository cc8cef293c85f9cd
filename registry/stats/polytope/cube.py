"""Points and rays in the unit cube. A set of points is an array with one row for each."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Membership = Callable[[Floats], Flags]  # which of these points a region holds

GRID_POINTS = 4096
_SCAN_STEPS, _BISECTIONS = 32, 5


def sobol(dimensions: int, count: int, seed: int = 0) -> Floats:
    """The start of a scrambled Sobol sequence. A larger count continues the same one."""
    sequence = qmc.Sobol(dimensions, rng=np.random.default_rng(seed))
    return np.asarray(sequence.random_base2(int(np.ceil(np.log2(count))))[:count])


def first_exit(inside: Membership, start: Floats, ends: Floats) -> Floats:
    """How far along each ray, from 0 to 1, the region lasts without a break.

    Bisection alone could step over a hole, so a scan first brackets the nearest exit.
    """
    rays = ends - start
    stops = np.linspace(0, 1, _SCAN_STEPS + 1)
    scanned = start + rays[:, None, :] * stops[1:, None]
    outside = ~inside(scanned.reshape(-1, len(start))).reshape(len(rays), _SCAN_STEPS)
    leaves, step = outside.any(axis=1), outside.argmax(axis=1)
    near, far = np.where(leaves, stops[step], 1.0), np.where(leaves, stops[step + 1], 1.0)
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        holds = inside(start + rays * middle[:, None])
        near, far = np.where(holds, middle, near), np.where(holds, far, middle)
    return near


def axis_limits(inside: Membership, dimensions: int) -> Floats | None:
    """How far each dimension can go with the others at 0. None if the origin is outside."""
    origin = np.zeros(dimensions)
    return first_exit(inside, origin, np.eye(dimensions)) if inside(origin[None])[0] else None


def embed(points: Floats, axes: tuple[int, ...], dimensions: int) -> Floats:
    """Points of a slice as points of the cube, with every other dimension at 0."""
    placed = np.zeros((len(points), dimensions))
    placed[:, axes] = points
    return placed
