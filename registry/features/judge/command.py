"""Sets up `registry judge` and `registry calibrate`, and lists the requests for `judge --plan`."""

from typing import Any

from registry.catalog.catalog import Catalog
from registry.engine.asking import ROLE
from registry.engine.estimates import Estimate, estimate
from registry.engine.judges import chosen_judges
from registry.engine.run import Options, Run, Warn
from registry.engine.sides import one_side
from registry.engine.trust import DEFAULT, named_model
from registry.features.judge.job import secrets_of, to_review
from registry.features.judge.judged_text import JudgedText
from registry.features.judge.reviews import review_messages
from registry.report.shape import Part
from registry.tree.location import Location


class JudgeRequest(Part):
    prompt: str
    judge: str
    messages: list[dict[str, Any]]


class JudgePlan(Estimate):
    requests: list[JudgeRequest]


def judge_run(location: Location, options: Options) -> Run:
    return one_side(location, options, _with_judge_model(location, options.model))


def calibration_run(location: Location, options: Options) -> Run:
    return Run.of(location, options, _with_judge_model(location, options.model))


def judge_plan(run: Run, warn: Warn) -> JudgePlan:
    """List every judge request, with secrets masked. Only the cost estimate needs a model."""
    judges = chosen_judges(run.head, run.options.judges)
    requests = []
    for change in to_review(run.head, run.prompt_changes, named=bool(run.options.prompts)):
        text = JudgedText.of(change.head.version)
        mask = secrets_of(text)
        requests += [
            JudgeRequest(prompt=change.id, judge=j.id, messages=mask.data(review_messages(j, text)))
            for j in judges
        ]
    planned = JudgePlan(**dict(estimate(run, warn)), requests=requests)
    if ROLE not in run.trusted.settings.models:
        planned.calls, planned.cost = len(requests), None
    return planned


def _with_judge_model(location: Location, name: str | None) -> Catalog:
    """Load the catalog with --model as the judge model, which is its meaning in these commands."""
    catalog = Catalog.of_work_tree(location)
    if name is None:
        return catalog
    settings = catalog.settings
    model = named_model(name, settings, ROLE if ROLE in settings.models else DEFAULT)
    return Catalog(catalog.tree, settings._replace(models={**settings.models, ROLE: model}))
