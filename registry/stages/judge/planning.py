"""Which texts the judges read."""

from collections.abc import Sequence

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change
from registry.catalog.judged import JudgedText
from registry.catalog.judges import Judge, chosen_judges, is_judge, prompt_judges
from registry.errors import Problem
from registry.report.shape.common import Skipped
from registry.settings import ModelSettings
from registry.stages.contract import Plan, Scope
from registry.stages.judge.job import ReviewJob


def plan_reviews(scope: Scope, model: ModelSettings) -> Plan:
    planned = Plan()
    named = scope.one_sided and bool(scope.options.prompts)
    changes = list(filter(_text_changed, to_review(scope.head, scope.changes, named)))
    judges = _judges(scope, planned) if changes else []
    if judges:
        planned.jobs += [ReviewJob(scope, change, judges, model) for change in changes]
    return planned


def to_review(catalog: Catalog, changes: Sequence[Change], named: bool) -> list[Change]:
    """Judges do not review each other, unless `registry judge` names one."""
    return [change for change in changes if named or not is_judge(catalog, change.head.prompt)]


def _text_changed(change: Change) -> bool:
    if change.base is None:
        return True
    sides = (change.base, change.head)
    return (
        change.behaviour_changed and len({JudgedText.of(s.version).fingerprint for s in sides}) > 1
    )


def _judges(scope: Scope, planned: Plan) -> Sequence[Judge]:
    if scope.trusted is scope.head:
        return chosen_judges(scope.head, scope.options.judges)
    problems: list[Problem] = []
    judges = prompt_judges(scope.trusted, problems)
    for problem in problems:  # no error, so that the repair can merge
        reason = f"a judge is invalid on base: {problem.path}: {problem.cause}"
        planned.known.skipped.append(Skipped(stage="judge", reason=reason))
    return judges
