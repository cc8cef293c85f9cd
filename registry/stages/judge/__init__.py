"""The judge stage: models review a prompt's text. Without a judge model, nothing more is loaded."""

from registry.catalog.catalog import Catalog
from registry.errors import Problem
from registry.report.shape.common import Skipped
from registry.report.shape.run import Reason
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    if model := scope.policy.models.get("judge"):
        if scope.options.command == "calibrate":
            from registry.stages.judge.calibration import plan_calibration

            return plan_calibration(scope, model)
        from registry.stages.judge.planning import plan_reviews

        return plan_reviews(scope, model)
    planned = Plan()
    why = "no judge model is configured"
    if scope.one_sided:
        why += "; add [models.judge] to registry.toml, or pass --model"
    planned.known.skipped.append(Skipped(stage="judge", reason=why))
    changed = not scope.one_sided and any(change.behaviour_changed for change in scope.changes)
    if changed and scope.policy.gate.judges == "block":
        text = f'not evaluated: gate.judges is "block", but {why}; add [models.judge]'
        planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    from registry.catalog.calibration import calibration_problems
    from registry.catalog.judges import judge_problems

    return [*judge_problems(catalog), *calibration_problems(catalog)]
