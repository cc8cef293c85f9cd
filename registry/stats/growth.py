"""Whether a mean that varies from sample to sample, such as of tokens, is shown to be above 0."""

from collections.abc import Sequence
from math import expm1, sqrt
from statistics import NormalDist, fmean, variance


def is_positive(by_case: Sequence[Sequence[float]], alpha: float) -> bool:
    """A one-sided t test of the mean over cases, each of which has the same two or more samples.

    The cases are the whole suite, so only the variation within a case is noise.
    """
    cases, samples = len(by_case), len(by_case[0])
    variances = [variance(values) for values in by_case]
    mean = fmean(value for values in by_case for value in values)
    if not any(variances):
        return mean > 0
    # Welch and Satterthwaite's degrees of freedom, since one case can hold most of the noise.
    freedom = (samples - 1) * sum(variances) ** 2 / sum(each**2 for each in variances)
    z = -NormalDist().inv_cdf(alpha)
    critical = sqrt(freedom * expm1(z**2 / (freedom - 0.5)))  # Wallace's bound on Student's t
    return mean > critical * sqrt(sum(variances) / samples) / cases
