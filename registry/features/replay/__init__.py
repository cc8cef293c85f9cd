"""Replays the normal and attack cases of prompts and chains, and decides which may block."""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import SUITES, Case
from registry.catalog.catalog import Catalog
from registry.catalog.chain_validation import chain_problems
from registry.catalog.chains import chain_ids, find_chain
from registry.engine.code_checks import edited_checks
from registry.engine.graders import adds_judge, answer_graders
from registry.engine.run import Plan, Run
from registry.engine.subjects import Change, PromptSubject, Subject
from registry.engine.suite import Suite
from registry.engine.suite_job import SuiteJob, command_line, suite_of
from registry.errors import NotFound, Problem, collecting, suggest
from registry.features.replay.case_changes import CaseChanges, RetiredCasesJob, compare_cases
from registry.features.replay.growth import growth_jobs
from registry.features.replay.repairs import repairs_jobs
from registry.report.shape import Skipped


def plan(run: Run) -> Plan:
    planned = Plan()
    _refuse_unknown_cases(run)
    whole = "replay" in run.options.stages  # otherwise `attack` wants the attack cases alone
    for change in run.changes:
        for name in SUITES if whole else ("attack",):
            _plan_suite(planned, run, change, name)
        planned.known.excuses += edited_checks(run, change.head.cases) if change.live else ()
        planned.jobs += growth_jobs(run, change) if whole else ()
        for step in change.head.steps.values():
            left_out = (f"{part} is left out" for part in step.version.stated.not_run)
            planned.known.skipped += (Skipped(stage="replay", reason=text) for text in left_out)
        if whole and change.behaviour_changed and not change.cases:
            reason = f"{change.id} has no cases"
            planned.known.skipped.append(Skipped(stage="replay", reason=reason))
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    found: list[Problem] = []
    for id in chain_ids(catalog):
        with collecting(found):
            if chain := find_chain(catalog, id):
                found += chain_problems(chain)
    return found


def _refuse_unknown_cases(run: Run) -> None:
    cases = [case for change in run.changes for case in change.head.cases]
    for name in run.options.cases:
        if not any(name in (case.id, case.name) for case in cases):
            known = (case.name if "/" in name else case.id for case in cases)
            raise NotFound(f"There is no case '{name}'. {suggest(name, known)}")


def _plan_suite(planned: Plan, run: Run, change: Change[Subject], name: str) -> None:
    changed = _case_changes(run, change, name)
    planned.known.excuses += changed.excuses
    # With one side nothing is new, and the repair of an invalid prompt must be able to merge.
    new = set() if run.one_sided or change.invalid_on_base else changed.new
    cases = _chosen(run, change.cases, name)
    if not change.behaviour_changed:
        cases = [case for case in cases if case.id in new]
    entry, paths = run.entry(change), change.head.sent_paths
    if (cases or changed.retired) and not (change.head.has_model or run.one_sided):
        planned.needs_model.append(entry)
        return
    if cases:
        suite = _suite(run, change, name, cases, written_for=change.head)
        known = changed.known_failures | {c.id for c in change.merged_since if c.known_failure}
        suite = replace(suite, new=new, known_failures=known)
        planned.jobs.append(SuiteJob(entry, suite, paths))
        if run.policy.gate.repairs == "block" and name == _first_suite(change):
            planned.jobs += repairs_jobs(run, change, cases)
    if changed.retired:
        suite = _suite(run, change, name, changed.retired, written_for=change.base)
        blocks = run.policy.gate.changed_cases == "block"
        planned.jobs.append(RetiredCasesJob(entry, suite, paths, blocks))


def _first_suite(change: Change[Subject]) -> str:
    return min((case.suite for case in change.cases), key=SUITES.index)


def _chosen(run: Run, cases: Sequence[Case], suite: str) -> list[Case]:
    wanted = set(run.options.cases)
    return [c for c in cases if c.suite == suite and (not wanted or wanted & {c.id, c.name})]


def _case_changes(run: Run, change: Change[Subject], name: str) -> CaseChanges:
    before = _chosen(run, change.base.cases if change.base else (), name)
    changed = compare_cases(change.id, before, _chosen(run, change.head.cases, name))
    if change.retired or _has_next_version(run, change):
        return replace(changed, new=set(), retired=[])
    if adds_judge(run, change):
        return replace(changed, new={case.id for case in change.head.cases})
    return changed


def _has_next_version(run: Run, change: Change[Subject]) -> bool:
    """If a change adds a case and a version, that version must pass it. The live one need not."""
    others = (other for other in run.changes if other.id == change.id and not other.live)
    return not change.behaviour_changed and any(not (o.retired or o.exempt) for o in others)


def _suite(
    run: Run, change: Change[Subject], name: str, cases: Sequence[Case], written_for: Subject | None
) -> Suite:
    def reproduce(case: Case) -> str:
        if change.head.kind == "chain":  # `run` shows every step's output
            return command_line(run, change, "run", "--case", case.name)
        return command_line(run, change, "test", "--case", case.name, "--repeat", "5")

    prompt = written_for.prompt if isinstance(written_for, PromptSubject) else None
    graders = answer_graders(run, prompt, cases)
    return replace(suite_of(run, change, name, cases), graders=graders, reproduce=reproduce)
