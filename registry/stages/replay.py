"""The replay stage: a prompt's own normal and attack cases."""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import SUITES, Case
from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change
from registry.errors import NotFound, Problem, suggest
from registry.report.shape.common import Skipped
from registry.report.shape.run import Reason
from registry.stages import chains
from registry.stages.contract import Plan, Scope
from registry.stages.expectations import CaseChanges, RetiredCasesJob, compare_cases
from registry.stages.graders import adds_judge, answer_graders
from registry.stages.prompt_suites import command_line, prompt_suite, sent_paths
from registry.stages.suite import SuiteJob


def plan(scope: Scope) -> Plan:
    planned = chains.plan(scope)
    suites = SUITES if "replay" in scope.options.stages else ("attack",)
    _refuse_unknown_cases(scope)
    for change in scope.changes:
        for name in suites:
            _plan_suite(planned, scope, change, name)
        untested = change.behaviour_changed and not change.head.prompt.cases
        if untested and "replay" in scope.options.stages:
            text = f"{change.id} has no cases"
            planned.known.skipped.append(Skipped(stage="replay", reason=text))
            if not (scope.one_sided or change.exempt or change.head.prompt.config.packs):
                planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
                entry = scope.entry(change).model_copy(update={"verdict": "inconclusive"})
                planned.known.prompts.append(entry)
    return planned


def _plan_suite(planned: Plan, scope: Scope, change: Change, name: str) -> None:
    cases = _chosen(scope, change.cases, name)
    changed = _case_changes(scope, change, name)
    if change.live:
        planned.known.excuses += changed.excuses
    if not change.behaviour_changed:
        cases = [case for case in cases if case.id in changed.new]
    if not (cases or changed.retired):
        return
    if change.head.model is None and not scope.one_sided:
        planned.needs_model.append(change)
        return
    entry, paths = scope.entry(change), sent_paths(change)
    if cases:
        suite = replace(
            prompt_suite(scope, change, name, cases),
            graders=answer_graders(scope, change.head.prompt, cases),
            new=changed.new,
            known_failures=changed.known_failures,
            reproduce=lambda case: command_line(
                scope, change, "test", "--case", case.name, "--repeat", "5"
            ),
        )
        planned.jobs.append(SuiteJob(entry, suite, paths))
    if changed.retired:
        blocks = scope.policy.gate.changed_cases == "block"
        graders = answer_graders(scope, (change.base or change.head).prompt, changed.retired)
        retired = replace(prompt_suite(scope, change, name, changed.retired), graders=graders)
        planned.jobs.append(RetiredCasesJob(entry, retired, paths, blocks))


def _case_changes(scope: Scope, change: Change, name: str) -> CaseChanges:
    cases = _chosen(scope, change.head.prompt.cases, name)
    before = _chosen(scope, change.base.prompt.cases, name) if change.base else []
    changed = compare_cases(change.id, before, cases)
    if adds_judge(scope, change):
        changed = replace(changed, new={case.id for case in cases})
    if change.retired or _has_successor(scope, change):
        return replace(changed, new=set(), retired=[])
    # With one side nothing is new, and the repair of a broken prompt must be able to merge.
    return replace(changed, new=set()) if scope.one_sided or change.repairs else changed


def _has_successor(scope: Scope, change: Change) -> bool:
    """A case that comes with its fix in a staged version is held to that one, not the live one."""
    if change.behaviour_changed:
        return False
    others = (other for other in scope.changes if other.id == change.id and not other.live)
    return any(not (other.retired or other.exempt) for other in others)


def _chosen(scope: Scope, cases: Sequence[Case], suite: str) -> list[Case]:
    wanted = scope.options.cases
    return [
        case
        for case in cases
        if case.suite == suite and (not wanted or case.id in wanted or case.name in wanted)
    ]


def _refuse_unknown_cases(scope: Scope) -> None:
    cases = [case for change in scope.changes for case in change.head.prompt.cases]
    if scope.options.cases:
        cases += [case for pipeline in chains.selected(scope) for case in pipeline.cases]
    for name in scope.options.cases:
        if not any(name in (case.id, case.name) for case in cases):
            known = (case.name if "/" in name else case.id for case in cases)
            raise NotFound(f"There is no case '{name}'. {suggest(name, known)}")


def problems(catalog: Catalog) -> list[Problem]:
    return chains.problems(catalog)
