"""What `registry judge` and `registry calibrate` run on, and the requests that judges would get."""

from typing import Any

from registry.catalog.catalog import Catalog
from registry.catalog.judged import JudgedText
from registry.catalog.judges import chosen_judges
from registry.diff.estimate import Estimate, estimate
from registry.diff.pipeline import Warn
from registry.diff.setups import Setup, one_side
from registry.diff.trust import DEFAULT, ModelChoice, named_model
from registry.report.shape.common import Part
from registry.stages.contract import Options
from registry.stages.judge.job import secrets_of
from registry.stages.judge.planning import to_review
from registry.tree.location import Location
from registry.trials.asking import ROLE
from registry.trials.reviewing import review_messages


class JudgeRequest(Part):
    prompt: str
    judge: str
    messages: list[dict[str, Any]]


class JudgePlan(Estimate):
    requests: list[JudgeRequest]


def judge_setup(location: Location, options: Options) -> Setup:
    return one_side(location, options, _with_judge_model(location, options.model))


def calibration_setup(location: Location, options: Options) -> Setup:
    catalog = _with_judge_model(location, options.model)
    settings = catalog.settings
    return Setup(location, options, catalog, catalog, ModelChoice(settings, settings, settings), [])


def judge_plan(setup: Setup, warn: Warn) -> JudgePlan:
    """Every request, with secrets masked. It needs no model, though the cost does."""
    judges = chosen_judges(setup.head, setup.options.judges)
    requests = []
    for change in to_review(setup.head, setup.changes, named=bool(setup.options.prompts)):
        text = JudgedText.of(change.head.version)
        mask = secrets_of(text)
        requests += [
            JudgeRequest(prompt=change.id, judge=j.id, messages=mask.data(review_messages(j, text)))
            for j in judges
        ]
    planned = JudgePlan(**dict(estimate(setup, warn)), requests=requests)
    if ROLE not in setup.trusted.settings.models:
        planned.calls, planned.cost = len(requests), None
    return planned


def _with_judge_model(location: Location, name: str | None) -> Catalog:
    """For these commands, --model names the judge."""
    catalog = Catalog.of_work_tree(location)
    if name is None:
        return catalog
    settings = catalog.settings
    model = named_model(name, settings, ROLE if ROLE in settings.models else DEFAULT)
    return Catalog(catalog.tree, settings._replace(models={**settings.models, ROLE: model}))
