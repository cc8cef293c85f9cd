"""A chain's end-to-end cases, replayed when its wiring, a step or a case changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from registry.catalog.acceptances import in_force
from registry.catalog.cases import SUITES, Case
from registry.catalog.catalog import Catalog
from registry.catalog.chain_changes import Chain, ChainChange
from registry.catalog.pipeline_validation import load_problems, pipeline_problems
from registry.catalog.pipelines import Pipeline, find_pipeline, pipeline_ids
from registry.errors import InvalidFiles, Problem, collecting
from registry.report.shape.common import Excuse, Finding, Skipped
from registry.report.shape.run import PromptReport, Reason
from registry.stages.contract import Contribution, Plan, PlannedCall, Scope
from registry.stages.expectations import RetiredCasesJob, compare_cases
from registry.stages.graders import answer_graders
from registry.stages.prompt_suites import NEW_MODEL_DRAWS, sent_paths, with_run_options
from registry.stages.suite import Suite, SuiteJob
from registry.targets.chain import ChainTarget
from registry.tree.base import within


class ChainJob(SuiteJob):
    def first_round(self) -> Iterator[PlannedCall]:
        """Only the first step's request is known beforehand, and each later step adds a call."""
        later = len(self.suite.head.models) - 1
        for planned in super().first_round():
            yield planned
            yield from [PlannedCall(None, planned.draw)] * (later if planned.call else 0)


def plan(scope: Scope) -> Plan:
    planned = Plan()
    pipelines = selected(scope)
    if faults := [problem for pipeline in pipelines for problem in pipeline_problems(pipeline)]:
        raise InvalidFiles(faults)
    for pipeline in pipelines:
        change = _change(scope, pipeline, planned.known)
        for name in SUITES if "replay" in scope.options.stages else ("attack",):
            _plan_suite(planned, scope, change, name)
        if change.behaviour_changed and not pipeline.cases and "replay" in scope.options.stages:
            reason = f"the chain {pipeline.id} has no cases"
            planned.known.skipped.append(Skipped(stage="replay", reason=reason))
    planned.known.excuses += _removed(scope)
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    found: list[Problem] = []
    for id in pipeline_ids(catalog):
        with collecting(found):
            if pipeline := find_pipeline(catalog, id):
                found += pipeline_problems(pipeline)
    return found


def selected(scope: Scope) -> list[Pipeline]:
    """The chains that the command names, or that the change may touch."""
    if not scope.one_sided and scope.history is None:
        return []  # two versions of one prompt are compared
    named = scope.options.prompts
    ids = [id for id in pipeline_ids(scope.head) if not (scope.one_sided and named) or id in named]
    pipelines = filter(None, (find_pipeline(scope.head, id) for id in ids))
    return [p for p in pipelines if scope.one_sided or p.id in named or _touched(scope, p)]


def _touched(scope: Scope, pipeline: Pipeline) -> bool:
    ids = {change.id for change in scope.changes}
    if scope.history and not scope.options.prompts:
        paths = scope.history.changed_paths
        if any(within(path, pipeline.folder) for path in paths):
            return True
        ids |= {id for path in paths if (id := scope.head.id_of(path))}  # removed prompts too
    with collecting([]):  # a broken chain that the change leaves alone is for `validate`
        return not ids.isdisjoint(pipeline.prompt_ids)
    return False


def _change(scope: Scope, pipeline: Pipeline, known: Contribution) -> ChainChange:
    head = Chain.of(pipeline, partial(scope.variant, "head"))
    faults: list[Problem] = []
    with collecting(faults):
        earlier = find_pipeline(scope.base, pipeline.id) if scope.base else None
        if earlier is None:
            return ChainChange(None, head)
        if not (faults := load_problems(earlier)):
            base = Chain.of(earlier, partial(scope.variant, "base"))
            return ChainChange(_with_models(base, head), head)
    first = faults[0]
    message = f"The chain {pipeline.id} is invalid on base, so it has no baseline: {first.cause}"
    known.findings.append(
        Finding(
            rule="no-baseline",
            severity="warning",
            path=first.path,
            line=first.line,
            message=message,
        )
    )
    return ChainChange(None, head, repairs=True)


def _with_models(base: Chain, head: Chain) -> Chain:
    """A change that configures the first model has base run on it too."""
    fallback = next(iter(head.variants.values()))
    variants = {
        name: replace(variant, model=variant.model or head.variants.get(name, fallback).model)
        for name, variant in base.variants.items()
    }
    return Chain(base.pipeline, variants)


def _plan_suite(planned: Plan, scope: Scope, change: ChainChange, name: str) -> None:
    pipeline = change.head.pipeline
    cases = _chosen(scope, pipeline, name)
    before = _chosen(scope, change.base.pipeline, name) if change.base else []
    changed = compare_cases(pipeline.id, before, cases)
    planned.known.excuses += changed.excuses
    if not change.behaviour_changed:
        cases = [case for case in cases if case.id in changed.new]
    if not (cases or changed.retired):
        return
    entry = _entry(scope, change)
    if not scope.one_sided and any(v.model is None for v in change.head.variants.values()):
        text = f"not evaluated: no model is configured for the chain {pipeline.id}"
        planned.known.skipped.append(Skipped(stage="replay", reason=text.partition(": ")[2]))
        planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
        planned.known.prompts.append(entry.model_copy(update={"verdict": "inconclusive"}))
        return
    paths = [path for step in change.steps.values() for path in sent_paths(step)]
    if cases:
        suite = replace(
            _suite(scope, change, name, cases),
            new=() if scope.one_sided or change.repairs else changed.new,
            known_failures=changed.known_failures,
            reproduce=partial(_command_line, scope, pipeline),
        )
        planned.jobs.append(ChainJob(entry, suite, paths))
    if changed.retired:
        blocks = scope.policy.gate.changed_cases == "block"
        retired = _suite(scope, change, name, changed.retired)
        planned.jobs.append(RetiredCasesJob(entry, retired, paths, blocks))


def _chosen(scope: Scope, pipeline: Pipeline, suite: str) -> list[Case]:
    wanted = set(scope.options.cases)
    cases = (case for case in pipeline.cases if case.suite == suite)
    return [case for case in cases if not wanted or wanted & {case.id, case.name}]


def _suite(scope: Scope, change: ChainChange, name: str, cases: Sequence[Case]) -> Suite:
    pipeline, screen = change.head.pipeline, scope.policy.gate.screen[name]
    if any(step.model_changed for step in change.steps.values()):
        screen = max(screen, NEW_MODEL_DRAWS)
    entries = () if scope.one_sided else pipeline.accepted
    accepted, whole = in_force(entries, pipeline.content_hash, name, change.spent)
    return Suite(
        name,
        cases,
        head=ChainTarget(change.head, scope.resources),
        base=ChainTarget(change.base, scope.resources) if change.base else None,
        graders=answer_graders(scope, None, cases),
        screen=(scope.options.repeat or 1) if scope.one_sided else screen,
        strict=scope.one_sided,
        accepted={case.id: accepted[case.id] for case in cases if case.id in accepted},
        accepted_whole=whole,
    )


def _entry(scope: Scope, change: ChainChange) -> PromptReport:
    pipeline = change.head.pipeline
    entry = PromptReport(
        id=pipeline.id, kind="chain", path=pipeline.folder, content_hash=pipeline.content_hash
    )
    if not scope.one_sided:
        entry.changes, entry.note = change.described(), None if change.base else "no baseline"
    return entry


def _command_line(scope: Scope, pipeline: Pipeline, case: Case) -> str:
    """`run` shows every step's output, which is what a broken chain calls for."""
    return with_run_options(scope, "run", pipeline.id, "--case", case.name)


def _removed(scope: Scope) -> Iterator[Excuse]:
    if scope.base and scope.history:
        for id in sorted(set(pipeline_ids(scope.base)).difference(pipeline_ids(scope.head))):
            reason = "the chain was removed, so its cases no longer run"
            yield Excuse(kind="changed-case", subject=id, reason=reason)
