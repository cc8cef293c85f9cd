"""The chance of passing, as a Gaussian process classifier over the cube.

The latent function is linear in a finite set of features whose weights have a standard normal
prior, so a fit costs time in proportion to the trials. Expectation propagation (Rasmussen and
Williams, Gaussian Processes for Machine Learning, 3.6) replaces each trial with a Gaussian "site".
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, spatial, special

from registry.features.explore.polytope.geometry import GRID_POINTS, Flags, Floats, sobol

SURE = 1.28  # standard deviations: a point is called safe when that is 90% sure

_KNOTS = 128
_TREND_SCALE = 3.0
_DAMPING = 0.6
_FIT_SWEEPS, _TUNING_SWEEPS = 12, 8
_TUNING_STEPS = (0.6, 0.4, 0.25)
_PRIOR_LOG_SD = 0.75
_POSTERIOR_DRAWS = 256
_SLOPES = np.geomspace(1, 4, 29)
_USUAL_SLOPE = 1.25  # noisy fields give 1.0 to 1.2, and fields with no noise 1.3 to 2.7
_FEWEST_TO_SHARPEN = 10


@dataclass(frozen=True)
class Link:
    """From the latent value to a chance. It stops short of 0 and 1, so that one outlier result
    deep inside a region does not bend the whole map."""

    threshold: float

    @property
    def outlier_pass(self) -> float:
        return min(0.02, 0.4 * self.threshold)

    @property
    def outlier_failure(self) -> float:
        return min(0.003, 0.06 * (1 - self.threshold))

    @property
    def span(self) -> float:
        return 1 - self.outlier_pass - self.outlier_failure

    @property
    def level(self) -> float:
        """The latent value at which the chance meets the threshold."""
        return float(special.ndtri((self.threshold - self.outlier_pass) / self.span))

    def likelihood(self, passed: Flags, agreement: Floats) -> Floats:
        """Of each result, where `agreement` is the latent value, negated for a failure."""
        outlier = np.where(passed, self.outlier_pass, self.outlier_failure)
        return np.asarray(outlier + self.span * special.ndtr(agreement))


class Features:
    """A constant, a slope for each dimension, and whitened Matérn 5/2 bumps on some trials.

    `shape` holds the logarithms of the bumps' amplitude and of a length for each dimension.
    """

    def __init__(self, points: Floats, shape: Floats) -> None:
        chosen = np.linspace(0, len(points) - 1, _KNOTS).astype(int)
        self._stretch = np.sqrt(5) * np.exp(-shape[1:])
        self._knots = np.unique(points[chosen], axis=0) * self._stretch
        among_knots = self._matern(self._knots) + 1e-6 * np.eye(len(self._knots))
        self._whitening = np.exp(shape[0]) * _root_of_inverse(among_knots)

    def __call__(self, points: Floats) -> Floats:
        trend = _TREND_SCALE * np.column_stack([np.ones(len(points)), points - 0.5])
        return np.hstack([trend, self._matern(points * self._stretch) @ self._whitening])

    def _matern(self, stretched: Floats) -> Floats:
        distance = spatial.distance.cdist(stretched, self._knots)
        return np.asarray(np.exp(-distance) * (1 + distance * (1 + distance / 3)))


class _Sites(NamedTuple):
    precision: Floats
    shift: Floats  # precision times mean


class _Weights(NamedTuple):
    """The posterior over the features' weights."""

    mean: Floats
    root: Floats  # triangular; times its transpose, the covariance

    @classmethod
    def given(cls, design: Floats, sites: _Sites) -> "_Weights":
        weighted = design * np.sqrt(sites.precision)[:, None]
        root = _root_of_inverse(weighted.T @ weighted + np.eye(design.shape[1]))
        return cls(root @ (root.T @ (design.T @ sites.shift)), root)

    def latent(self, design: Floats) -> tuple[Floats, Floats]:
        """Mean and variance at each row."""
        spread = design @ self.root
        return design @ self.mean, np.einsum("ij,ij->i", spread, spread)


class Share(NamedTuple):
    mean: float
    deviation: float


class Surface:
    """The posterior after some trials. It is a pure function of them."""

    def __init__(self, points: Floats, passed: Flags, shape: Floats, link: Link) -> None:
        self.dimensions: int = points.shape[1]
        self._link = link
        self._features = Features(points, shape)
        design = self._features(points)
        sites = _fit_sites(design, passed, link, _FIT_SWEEPS)
        self._weights = _Weights.given(design, sites)
        self._sharpness = _sharpness(*_cavities(design, sites), passed, link)

    def margin(self, points: Floats) -> tuple[Floats, Floats]:
        """How many standard deviations each point lies above the threshold, and the size of one."""
        mean, variance = self._weights.latent(self._features(points))
        deviation = np.sqrt(variance)
        return (mean - self._link.level) / deviation, deviation

    def surely_safe(self, points: Floats) -> Flags:
        return self.margin(points)[0] >= SURE

    def probably_safe(self, points: Floats) -> Flags:
        return self.margin(points)[0] >= 0

    def chance(self, points: Floats) -> Floats:
        """The posterior median of the chance of passing."""
        latent = self._features(points) @ self._weights.mean
        return np.asarray(self._link.outlier_pass + self._link.span * special.ndtr(latent))

    def coverage(self) -> Share:
        """The share of the cube that meets the threshold, over draws from the posterior."""
        mean, root = self._weights
        noise = np.random.default_rng(0).standard_normal((_POSTERIOR_DRAWS, len(mean)))
        grid = self._features(sobol(self.dimensions, GRID_POINTS))
        latent = self._sharpness * (mean + noise @ root.T) @ grid.T
        shares = (latent >= self._link.level).mean(axis=1)
        return Share(float(shares.mean()), float(shares.std()))


def prior_shape(dimensions: int) -> Floats:
    return np.log([4.0] + [0.7 * np.sqrt(dimensions / 3)] * dimensions)


def tuned_shape(points: Floats, passed: Flags, link: Link) -> Floats:
    """A few passes of coordinate ascent on the evidence and the shape's log-normal prior."""
    shape = prior_shape(points.shape[1])
    for step in _TUNING_STEPS:
        sites = _fit_sites(Features(points, shape)(points), passed, link, _TUNING_SWEEPS)
        best = _log_posterior(points, shape, sites)
        for coordinate in range(len(shape)):
            for change in (step, -step):
                candidate = shape.copy()
                candidate[coordinate] += change
                if (score := _log_posterior(points, candidate, sites)) > best:
                    shape, best = candidate, score
                    break
    return shape


def _log_posterior(points: Floats, shape: Floats, sites: _Sites) -> float:
    """Up to terms that depend on the sites alone."""
    design = Features(points, shape)(points)
    weights = _Weights.given(design, sites)
    fit = sites.shift @ design @ weights.mean / 2
    simplicity = np.log(weights.root.diagonal()).sum()
    surprise = np.square((shape - prior_shape(points.shape[1])) / _PRIOR_LOG_SD).sum() / 2
    return float(fit + simplicity - surprise)


def _fit_sites(design: Floats, passed: Flags, link: Link, sweeps: int) -> _Sites:
    sites = _Sites(np.full(len(passed), 0.1), np.where(passed, 0.3, -0.3))
    for _ in range(sweeps):
        matched = _match_moments(*_cavities(design, sites), passed, link)
        sites = _Sites(
            sites.precision + _DAMPING * (matched.precision - sites.precision),
            sites.shift + _DAMPING * (matched.shift - sites.shift),
        )
    return sites


def _cavities(design: Floats, sites: _Sites) -> tuple[Floats, Floats]:
    """The latent mean and variance at each trial, as all the other trials predict them."""
    mean, variance = _Weights.given(design, sites).latent(design)
    without = variance / (1 - variance * sites.precision)
    return mean + without * (mean * sites.precision - sites.shift), without


def _sharpness(mean: Floats, variance: Floats, passed: Flags, link: Link) -> float:
    """How much steeper than the fit the real edge is, from 1 up.

    A target with no randomness fails at a cliff, which a smooth surface rounds off, and the
    coverage then comes out a few points low. The sign of it is that held-out predictions are
    underconfident. The slope that best corrects them understates a cliff, hence the power.
    """
    agreement = np.where(passed, mean, -mean) / np.sqrt(1 + variance)
    fits = np.log(link.likelihood(passed, np.outer(_SLOPES, agreement))).sum(axis=1)
    # With only passes or only failures, steeper always fits better and means nothing.
    mixed = min(passed.sum(), (~passed).sum()) >= _FEWEST_TO_SHARPEN
    return max(1.0, float(_SLOPES[fits.argmax()]) / _USUAL_SLOPE) ** 4 if mixed else 1.0


def _match_moments(mean: Floats, variance: Floats, passed: Flags, link: Link) -> _Sites:
    """The sites that move each cavity distribution as far as its trial's result does."""
    direction = np.where(passed, 1.0, -1.0) / np.sqrt(1 + variance)
    agreement = direction * mean
    likelihood = link.likelihood(passed, agreement)
    pull = link.span * np.exp(-np.square(agreement) / 2) / np.sqrt(2 * np.pi) / likelihood
    gradient = direction * pull
    # An outlier result would widen the posterior, which a site cannot do stably: clip at 0.
    curvature = np.square(direction) * np.clip(pull * (pull + agreement), 0, None)
    narrowing = 1 - variance * curvature
    return _Sites(curvature / narrowing, (gradient + mean * curvature) / narrowing)


def _root_of_inverse(matrix: Floats) -> Floats:
    """The upper triangular R for which R Rᵀ is the inverse of a positive definite matrix."""
    inverse, _ = linalg.lapack.dtrtri(linalg.cholesky(matrix, check_finite=False))
    return np.asarray(inverse)
