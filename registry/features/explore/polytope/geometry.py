"""Points and rays in the unit cube, and a convex polytope inside a region of it."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import spatial
from scipy.stats import qmc

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Membership = Callable[[Floats], Flags]  # which of these points a region holds
GRID_POINTS = 4096
_SCAN_STEPS, _BISECTIONS = 32, 5
MOST_DIMENSIONS = 6  # beyond this the number of facets explodes
_WALL_RAYS = 32
_PROBES = 2048
_CUTS = 40
_CUT_AT = 0.98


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


class Polytope(NamedTuple):
    vertices: Floats
    volume: float


def inner_polytope(inside: Membership, dimensions: int) -> Polytope:
    """The largest of the polytopes grown from a few anchors. It may be empty."""
    grid = sobol(dimensions, GRID_POINTS)
    held = inside(grid)
    found = [Polytope(np.empty((0, dimensions)), 0.0)]
    if held.sum() > dimensions:
        anchors = [_deepest(grid[held], grid[~held]), *grid[held][:3]]
        grow = _interval if dimensions == 1 else _grow
        found += filter(None, (grow(inside, anchor) for anchor in anchors))
    return max(found, key=lambda polytope: polytope.volume)


def shadow(vertices: Floats, axes: tuple[int, int]) -> Floats:
    """The outline, in order, of a polytope seen along every other axis."""
    flat = vertices[:, axes]
    try:
        return flat[spatial.ConvexHull(flat).vertices] if len(flat) else flat
    except spatial.QhullError:
        return flat[:0]


def _deepest(held: Floats, others: Floats) -> Floats:
    clearance = 0.5 - np.abs(held - 0.5).max(axis=1)
    if len(others):
        clearance = np.minimum(clearance, spatial.KDTree(others).query(held)[0])
    return np.asarray(held[clearance.argmax()])


def _tips(inside: Membership, anchor: Floats, targets: Floats) -> Floats:
    """Where rays toward the targets leave the region, as offsets from the anchor."""
    return (targets - anchor) * first_exit(inside, anchor, targets)[:, None]


def _interval(inside: Membership, anchor: Floats) -> Polytope:
    ends = anchor + _tips(inside, anchor, np.array([[0.0], [1.0]]))
    return Polytope(ends.clip(0, 1), float(np.ptp(ends)))


def _grow(inside: Membership, anchor: Floats) -> Polytope | None:
    random = np.random.default_rng(0)
    tips = _tips(inside, anchor, _ray_targets(len(anchor)))
    for _ in range(_CUTS):
        try:
            hull = spatial.ConvexHull(tips)
        except spatial.QhullError:
            return None  # flat; joggling it would invent a volume
        probes = np.vstack([tips, _points_within(tips[hull.simplices], random)])
        strays = probes[~inside(anchor + probes)]
        if not len(strays):
            return Polytope((anchor + tips[hull.vertices]).clip(0, 1), float(hull.volume))
        tips = _cut_off(tips, strays)
    return None


def _ray_targets(dimensions: int) -> Floats:
    corners = np.array(list(itertools.product((0.0, 1.0), repeat=dimensions)))
    directions = 2 * sobol(dimensions, _WALL_RAYS, seed=1) - 1
    on_walls = directions / np.abs(directions).max(axis=1, keepdims=True)
    return np.vstack([corners, (on_walls + 1) / 2])


def _points_within(facets: Floats, random: np.random.Generator) -> Floats:
    """Points on the facets, each taken in turn, and as many between those and the anchor."""
    count, dimensions = facets.shape[:2]
    chosen = facets[np.resize(random.permutation(count), _PROBES)]
    mix = random.dirichlet(np.ones(dimensions), _PROBES)
    surface = (chosen * mix[:, :, None]).sum(axis=1)
    return np.vstack([surface, surface * random.power(dimensions, (_PROBES, 1))])


def _cut_off(tips: Floats, strays: Floats) -> Floats:
    """Cuts the hull just short of the nearest point outside the region, until none is left."""
    while len(strays):
        nearest = strays[np.linalg.norm(strays, axis=1).argmin()]
        normal = nearest / (_CUT_AT * nearest @ nearest)  # the plane is normal · x = 1
        tips = tips / (tips @ normal).clip(1, None)[:, None]
        strays = strays[strays @ normal < 1]
    return tips
