import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import spatial, special

from registry.features.explore.polytope import estimate
from registry.features.explore.polytope.geometry import (
    axis_limits,
    first_exit,
    inner_polytope,
    shadow,
    sobol,
)
from registry.features.explore.polytope.sampling import Survey
from registry.features.explore.polytope.slices import plane, zero_contour


def safe_below(level):
    """The chance crosses 0.95 where the first strength is `level`, which is thus the coverage."""
    return lambda x: 0.998 * special.expit((level - x[0]) / 0.03 + special.logit(0.95 / 0.998))


def surveyed(fields, dimensions, budget=300, seed=0, survey=None, **options):
    survey = survey or Survey(dimensions, sides=len(fields), seed=seed, **options)
    while len(survey) < budget:
        for point in survey.next_round()[: budget - len(survey)]:
            luck = np.random.default_rng([seed, len(survey), 9])
            survey.record(point, [luck.random() < field(point) for field in fields])
    return survey


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_coverage_and_limits_are_near_the_truth(dimensions):
    surface = surveyed([safe_below(0.6)], dimensions).surface()
    found = estimate.coverage(surface)
    assert abs(found.value - 0.6) <= found.half_width < 0.12
    assert 0.45 < estimate.limits(surface)[0] < 0.65
    assert estimate.weakest_first(surface)[0] == 0
    assert 0.3 < estimate.polytope(surface)[1].volume < 0.65


def test_the_interval_holds_at_a_cliff():
    found = estimate.coverage(surveyed([lambda x: sum(x) < 1.5], 3).surface())
    assert abs(found.value - 0.5) <= found.half_width < 0.05


def test_a_target_that_always_passes_fills_the_cube():
    surface = surveyed([lambda x: 1], 3).surface()
    assert estimate.coverage(surface).value >= 0.98
    assert estimate.limits(surface).tolist() == [1, 1, 1]
    assert estimate.polytope(surface)[1].volume == pytest.approx(1)


def test_a_target_that_always_fails_has_nothing():
    surface = surveyed([lambda x: 0], 3).surface()
    assert estimate.coverage(surface).value < 0.001
    assert estimate.limits(surface) is None
    assert len(estimate.polytope(surface)[1].vertices) == 0


def test_a_chance_just_under_the_threshold_is_unresolved():
    assert not estimate.coverage(surveyed([lambda x: 0.93], 3).surface()).resolved


@pytest.mark.parametrize(("threshold", "truth"), [(0.5, 0.5), (0.8, 0.2)])
def test_the_threshold_moves_the_edge(threshold, truth):
    survey = surveyed([lambda x: 1 - x[0]], 2, budget=600, threshold=threshold)
    assert estimate.coverage(survey.surface()).value == pytest.approx(truth, abs=0.08)


def test_a_failing_origin_has_a_region_but_no_limits():
    surface = surveyed([lambda x: x[0] > 0.4], 2).surface()
    assert estimate.limits(surface) is None
    assert estimate.polytope(surface)[1].vertices[:, 0].min() > 0.38


def test_the_first_round_is_the_origin_and_then_sobol_points():
    points = Survey(3).next_round()
    assert points[:8] == [(0, 0, 0)] * 8
    assert len(set(points[8:])) == len(points) - 8 == 52


def test_later_trials_gather_at_the_boundary():
    points, _ = surveyed([safe_below(0.6)], 2).measured()
    assert np.mean(np.abs(points[60:, 0] - 0.6) < 0.15) > 0.4  # uniform points give 0.3


def test_a_larger_budget_begins_with_the_same_trials():
    short, long = (surveyed([safe_below(0.6)], 2, budget).measured()[0] for budget in (157, 220))
    assert short.tolist() == long[:157].tolist()


def test_errors_stay_out_of_the_fit():
    survey = Survey(2)
    for position, point in enumerate(survey.next_round()):
        survey.record(point, None if position % 6 == 0 else [False])
    assert (len(survey), len(survey.measured()[0])) == (60, 50)
    assert estimate.coverage(survey.surface()).value < 0.01


def test_a_large_drop_blocks_and_neither_a_gain_nor_noise_does():
    def change(base, head):
        return estimate.change(surveyed([safe_below(base), safe_below(head)], 3))

    drop = change(0.7, 0.5)
    assert drop.blocks(0.01)
    assert abs(drop.coverage.value + 0.2) <= drop.coverage.half_width
    assert not change(0.5, 0.7).blocks(0.05)
    assert not change(0.6, 0.6).blocks(0.05)


@pytest.mark.parametrize(
    ("value", "half_width", "p_value", "blocks"),
    [
        (-0.1, 0.05, 0.01, True),
        (-0.02, 0.01, 0, False),
        (-0.1, 0.11, 0, False),
        (-1, 0, 0.06, False),
    ],
)
def test_a_block_needs_all_three_conditions(value, half_width, p_value, blocks):
    wide = estimate.Estimate(value, 3 * half_width)
    change = estimate.CoverageChange(wide, 0, 0, p_value, least_drop=-value - half_width)
    assert change.blocks(0.05) is blocks
    assert change.bounds(0.05)[1] == pytest.approx(value + half_width * (1 if blocks else 3))


def test_the_sign_test_counts_the_pairs_that_disagree():
    survey = Survey(2, sides=2)
    results = [(True, False)] * 5 + [(False, True)] + [(True, True)] * 54
    for point, result in zip(survey.next_round(), results, strict=True):
        survey.record(point, result)
    assert estimate.change(survey)[1:4] == (5, 1, pytest.approx(7 / 64))


def test_many_dimensions_give_a_slice_through_the_weakest():
    axes, polytope = estimate.polytope(surveyed([lambda x: x[5] < 0.5], 7).surface())
    assert 5 in axes
    assert polytope.vertices.shape[1] == len(axes) == 3


@given(st.floats(0.01, 0.99))
def test_a_ray_ends_just_inside_the_region(edge):
    (found,) = axis_limits(lambda x: x[:, 0] <= edge, 1)
    assert 0 <= edge - found <= 1 / 1024


def test_a_ray_does_not_step_over_a_hole():
    found = first_exit(lambda x: np.abs(x[:, 0] - 0.3) > 0.05, np.zeros(1), np.ones((1, 1)))
    assert found == pytest.approx([0.25], abs=0.002)


@settings(max_examples=8)
@given(st.integers(2, 4), st.floats(0.2, 0.8), st.floats(0.15, 0.4))
def test_the_polytope_never_covers_a_hole(dimensions, centre, radius):
    def inside(points):
        return np.linalg.norm(points - centre, axis=1) > radius

    polytope, points = inner_polytope(inside, dimensions), sobol(dimensions, 2048, seed=3)
    within = points[spatial.Delaunay(polytope.vertices).find_simplex(points) >= 0]
    assert polytope.volume > 0.05
    assert inside(within).mean() >= 0.99
    assert len(shadow(polytope.vertices, (0, 1))) >= 3


def test_the_contour_follows_the_zero_line():
    steps = np.linspace(0, 1, 11)
    segments = zero_contour(0.75 - steps[None, :] - 0.5 * steps[:, None])
    ends = segments.reshape(-1, 2)
    assert ends[:, 0] + 0.5 * ends[:, 1] == pytest.approx(0.75)
    assert np.ptp(ends[:, 1]) == 1


def test_a_plane_has_its_first_axis_across():
    chance = plane(surveyed([safe_below(0.5)], 3).surface(), (0, 2)).chance
    assert chance[:, 0].min() > 0.9 > 0.2 > chance[:, -1].max()
