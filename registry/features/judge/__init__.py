"""The judge stage: a model reviews each prompt's text.

The rest of this package is imported only if a judge model is configured.
"""

from registry.catalog.catalog import Catalog
from registry.engine.run import Contribution, Plan, Run
from registry.errors import Problem
from registry.report.shape import Reason, Skipped


def plan(run: Run) -> Plan:
    if run.policy.gate.judges == "off" and not run.one_sided:
        off = Skipped(stage="judge", reason='gate.judges is "off"')
        return Plan(known=Contribution(skipped=[off]))
    if model := run.policy.models.get("judge"):
        if run.options.command == "calibrate":
            from registry.features.judge.calibration import plan_calibration

            return plan_calibration(run, model)
        from registry.features.judge.job import plan_reviews

        return plan_reviews(run, model)
    planned = Plan()
    why = "no judge model is configured"
    if run.one_sided:
        why += "; add [models.judge] to registry.toml, or pass --model"
    planned.known.skipped.append(Skipped(stage="judge", reason=why))
    changed = not run.one_sided and any(change.behaviour_changed for change in run.prompt_changes)
    if changed and run.policy.gate.judges == "block":
        text = f'not evaluated: gate.judges is "block", but {why}; add [models.judge]'
        planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    from registry.engine.judges import judge_problems
    from registry.features.judge.calibration import calibration_problems

    return [*judge_problems(catalog), *calibration_problems(catalog)]
