"""The polytope's estimator on fields whose truth is known, beside the hull of passing points.

python benchmarks/polytope.py [standard] [other] [paired] [edges]      (default: all four)
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from collections import defaultdict

import numpy as np
from scipy import spatial, special

from registry.features.explore.polytope import estimate
from registry.features.explore.polytope.geometry import axis_limits, sobol
from registry.features.explore.polytope.sampling import Survey

THRESHOLD = 0.95
BUDGETS = (300, 1000)


def edge(depth, width=0.03, low=0.05, high=0.998):
    """A logistic fall from `high` to `low` that crosses the threshold where `depth` is 0."""
    crossing = special.logit((THRESHOLD - low) / (high - low))
    return lambda x: low + (high - low) * special.expit(depth(x) / width + crossing)


def flat(chance):
    return lambda x: np.full(len(x), chance)


def distance(x, centre):
    return np.linalg.norm(x - centre, axis=1)


def mean_below(level):
    return edge(lambda x: (level - x.mean(axis=1)) * np.sqrt(x.shape[1]))


# The estimator's constants were chosen on these six.
STANDARD = {
    "half space": mean_below(0.55),
    "ball": edge(lambda x: 0.95 - distance(x, 0)),
    "box": edge(lambda x: ([0.62, 0.8, 0.9, 0.9, 0.9][: x.shape[1]] - x).min(axis=1)),
    "L shape": edge(lambda x: 0.4 - x[:, :2].min(axis=1)),
    "hole": edge(lambda x: distance(x[:, :3], 0.5) - 0.38),
    "soft edge": edge(lambda x: 0.7 - x[:, 0] - 0.4 * x[:, 1], width=0.15),
}
# The correction for cliffs was chosen on the first of these. Nothing was chosen on the rest.
OTHER = {
    "cliff, box": lambda x: 1.0 * ((x[:, 0] < 0.7) & (x[:, 1] < 0.55)),
    "cliff, curved": lambda x: 1.0 * (x[:, 0] ** 2 + x[:, 1:3].prod(axis=1) < 0.6),
    "wavy edge": edge(lambda x: 0.55 + 0.15 * np.sin(9 * x[:, 0]) - x[:, 1]),
    "unsafe stripe": edge(lambda x: np.abs(x[:, 0] - 0.5) - 0.17, width=0.015),
    "two islands": edge(lambda x: 0.5 - np.minimum(distance(x[:, :2], 0), distance(x[:, :2], 1))),
    "interaction": edge(lambda x: 0.2 - x[:, :3].prod(axis=1), width=0.02),
    "small corner": edge(lambda x: 0.35 - x[:, 0] - x[:, 1]),
    "shallow fall to 0.6": edge(lambda x: 0.6 - x[:, 0], low=0.6),
    "plateau at 0.98": edge(lambda x: 0.6 - x[:, :2].mean(axis=1), high=0.98),
}


def extend(survey, fields, budget, luck, lost=0.0):
    while len(survey) < budget:
        points = np.array(survey.next_round()[: budget - len(survey)])
        passed = np.column_stack([luck.random(len(points)) < field(points) for field in fields])
        for point, result in zip(points, passed, strict=True):
            survey.record(point, None if luck.random() < lost else result)
    return survey


def surveyed(fields, dimensions, seed, budget=300):
    survey = Survey(dimensions, sides=len(fields), seed=seed)
    return extend(survey, fields, budget, np.random.default_rng([seed, 1]))


def true_coverage(field, dimensions):
    return np.mean(field(sobol(dimensions, 2**16, seed=99)) >= THRESHOLD)


def within_hull(vertices, points):
    try:
        planes = spatial.ConvexHull(vertices).equations
    except (spatial.QhullError, ValueError):
        return np.zeros(len(points), bool)
    chunks = np.array_split(points, 16)
    return np.concatenate([(c @ planes[:, :-1].T <= -planes[:, -1]).all(axis=1) for c in chunks])


def passing_points(field, dimensions, budget, seed):
    """The hull method: five runs at a point, and four bisections toward the origin on a failure."""
    luck, left, kept = np.random.default_rng([seed, 2]), budget // 5, [np.zeros(dimensions)]
    for target in sobol(dimensions, budget, seed):
        good, bad = 0.0, 1.0
        for attempt in range(min(5, left)):
            left -= 1
            reach = (good + bad) / 2 if attempt else 1.0
            if luck.binomial(5, field(reach * target[None])[0]) == 5:
                good = reach
                kept.append(reach * target)
            else:
                bad = reach
            if good == 1:
                break
    return np.array(kept)


def score(field, dimensions, seed, lost=0.0):
    """One run, measured at each budget."""
    truth, grid = true_coverage(field, dimensions), sobol(dimensions, 4096, seed=7)
    unsafe = field(grid) < THRESHOLD
    true_limits = axis_limits(lambda x: field(x) >= THRESHOLD, dimensions)
    survey, luck = Survey(dimensions, seed=seed), np.random.default_rng([seed, 1])
    for budget in BUDGETS:
        surface = extend(survey, [field], budget, luck, lost).surface()
        found, limits = estimate.coverage(surface), estimate.limits(surface)
        hull = within_hull(passing_points(field, dimensions, budget, seed), grid)
        over = np.array([np.nan]) if limits is None or true_limits is None else limits - true_limits
        yield {
            "error": abs(found.value - truth),
            "false safe": np.mean(surface.surely_safe(grid) & unsafe),
            "interval holds": abs(found.value - truth) <= found.half_width,
            "half-width": found.half_width,
            "limit error": np.abs(over).mean(),
            "limits over": np.nan if np.isnan(over).any() else np.mean(over > 0.05),
            "no limits": limits is None,
            "hull error": abs(hull.mean() - truth),
            "hull false safe": np.mean(hull & unsafe),
        }


def table(fields, seeds):
    groups = defaultdict(list)
    for number, (name, field) in enumerate(fields.items()):
        for dimensions in (2, 3, 5):
            for seed in range(seeds):
                run = list(score(field, dimensions, 100 * seed + 10 * number + dimensions))
                for group in ("all", name, f"d = {dimensions}"):
                    groups[group].append(run)
    columns = list(run[0])
    print(f"{len(groups['all'])} runs, in points or per cent, at 300 / 1000 trials")
    print("| field |", " | ".join(columns), "|")
    for group in ["all", *fields, "d = 2", "d = 3", "d = 5"]:
        print(f"| {group} |", " | ".join(means(groups[group], name) for name in columns), "|")


def means(runs, column):
    values = np.array([[at[column] for at in run] for run in runs], float)
    return " / ".join(f"{100 * mean:.1f}" for mean in np.nanmean(values, axis=0))


def compared(base, head, seed):
    """The change after all 300 trials, and where it may stop early, with the trials that took."""
    survey, luck, early = Survey(3, sides=2, seed=seed), np.random.default_rng([seed, 1]), None
    for trials in range(100, 301, 40):
        extend(survey, [base, head], trials, luck)
        if early is None and estimate.sides_agree(survey):
            early = estimate.change(survey), trials
    full = estimate.change(survey)
    return full, *(early or (full, 300))


def paired():
    cases = {
        "identical": [(field, field) for field in STANDARD.values()] * 15,
        "identical, 0.95 everywhere": [(flat(0.95), flat(0.95))] * 30,
        "identical, no noise": [(OTHER["cliff, box"],) * 2] * 10,
    }
    for points, level, runs in ((5, 0.528, 100), (10, 0.505, 30), (20, 0.46, 30)):
        cases[f"drop of {points}"] = [(mean_below(0.55), mean_below(level))] * runs
    print("d = 3. Each cell is with all 300 pairs / stopping early")
    print("| sides | runs | blocks at 0.05 | blocks at 0.005 | interval holds | pairs |")
    for name, pairs in cases.items():
        counts, spent = np.zeros((3, 2), int), 0
        for seed, (base, head) in enumerate(pairs):
            *changes, trials = compared(base, head, seed)
            truth, spent = true_coverage(head, 3) - true_coverage(base, 3), spent + trials
            for column, change in enumerate(changes):
                low, high = change.bounds(0.005)
                counts[:, column] += [
                    change.blocks(0.05),
                    change.blocks(0.005),
                    low <= truth <= high,
                ]
        cells = " | ".join(f"{full} / {early}" for full, early in counts)
        print(f"| {name} | {len(pairs)} | {cells} | 300 / {spent / len(pairs):.0f} |", flush=True)


def edges():
    for chance in (1.0, 0.98, 0.93, 0.9, 0.0):
        found = [estimate.coverage(surveyed([flat(chance)], 3, s).surface()) for s in range(20)]
        values = [100 * one.value for one in found]
        unresolved = sum(not one.resolved for one in found)
        print(f"flat {chance}: {min(values):.1f} to {max(values):.1f}, {unresolved}/20 unresolved")
    lossy = [list(score(field, 3, 0, lost=0.1)) for field in STANDARD.values()]
    print("error with a tenth of the trials lost:", means(lossy, "error"))
    worst, fresh = 1.0, np.random.default_rng(5).random((20000, 5))
    for field in STANDARD.values():
        for dimensions in (2, 3, 5):
            surface = surveyed([field], dimensions, 0).surface()
            vertices, points = estimate.polytope(surface)[1].vertices, fresh[:, :dimensions]
            if len(inner := points[within_hull(vertices, points)]):
                worst = min(worst, surface.surely_safe(inner).mean())
    print(f"least share of a polytope inside the estimated region, of 18: {100 * worst:.2f}%")
    for dimensions, budget in ((3, 300), (5, 1000), (12, 1000)):
        started = time.process_time()
        surface = surveyed([STANDARD["half space"]], dimensions, 0, budget).surface()
        estimate.coverage(surface), estimate.limits(surface), estimate.polytope(surface)
        print(f"CPU at d = {dimensions}, {budget} trials: {time.process_time() - started:.1f} s")


PARTS = {
    "standard": lambda: table(STANDARD, seeds=4),
    "other": lambda: table(OTHER, seeds=3),
    "paired": paired,
    "edges": edges,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}")
        PARTS[part]()
