"""A chain's end-to-end cases, replayed when its wiring, a step or a case changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from registry.catalog.acceptances import in_force
from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chain_changes import Chain, ChainChange
from registry.catalog.pipeline_validation import load_problems, pipeline_problems
from registry.catalog.pipelines import Pipeline, find_pipeline, pipeline_ids
from registry.errors import InvalidFiles, Problem, collecting
from registry.report.shape.common import Excuse, Side
from registry.report.shape.run import PromptReport
from registry.stages.contract import Contribution, Scope, no_baseline
from registry.stages.graders import answer_graders
from registry.stages.prompt_suites import first_round_draws, sent_paths, with_run_options
from registry.stages.replay.subjects import Subject
from registry.stages.suite import Suite
from registry.targets.chain import ChainTarget
from registry.tree.base import within


class ChainSubject(Subject):
    def __init__(self, scope: Scope, change: ChainChange) -> None:
        pipeline = change.head.pipeline
        self.scope, self._change = scope, change
        self.entry = PromptReport(
            id=pipeline.id, kind="chain", path=pipeline.folder, content_hash=pipeline.content_hash
        )
        if not scope.one_sided:
            self.entry.changes = change.described()
            self.entry.note = None if change.base else "no baseline"
        self.before = change.base.pipeline.cases if change.base else ()
        self.after = pipeline.cases
        self.behaviour_changed, self.repairs = change.behaviour_changed, change.repairs
        self.has_model = all(variant.model for variant in change.head.variants.values())
        self.needs_cases = False  # its steps have their own
        self.paths = [path for step in change.steps.values() for path in sent_paths(step)]

    def suite(self, name: str, cases: Sequence[Case], written_on: Side) -> Suite:
        scope, change, pipeline = self.scope, self._change, self._change.head.pipeline
        entries = () if scope.one_sided else pipeline.accepted
        accepted, whole = in_force(entries, pipeline.content_hash, name, change.spent)
        return Suite(
            name,
            cases,
            head=ChainTarget(change.head, scope.resources),
            base=ChainTarget(change.base, scope.resources) if change.base else None,
            graders=answer_graders(scope, None, cases),
            screen=first_round_draws(scope, name, change.steps.values()),
            strict=scope.one_sided,
            accepted={case.id: accepted[case.id] for case in cases if case.id in accepted},
            accepted_whole=whole,
            accepted_path=pipeline.accepted_path,
            # `run` shows every step's output, which is what a broken chain calls for.
            reproduce=lambda case: with_run_options(scope, "run", pipeline.id, "--case", case.name),
        )


def chain_subjects(scope: Scope, known: Contribution) -> list[ChainSubject]:
    pipelines = _selected(scope)
    if faults := [problem for pipeline in pipelines for problem in pipeline_problems(pipeline)]:
        raise InvalidFiles(faults)
    known.excuses += _removed(scope)
    return [ChainSubject(scope, _change(scope, pipeline, known)) for pipeline in pipelines]


def problems(catalog: Catalog) -> list[Problem]:
    found: list[Problem] = []
    for id in pipeline_ids(catalog):
        with collecting(found):
            if pipeline := find_pipeline(catalog, id):
                found += pipeline_problems(pipeline)
    return found


def _selected(scope: Scope) -> list[Pipeline]:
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
    known.findings.append(no_baseline(f"The chain {pipeline.id}", faults[0]))
    return ChainChange(None, head, repairs=True)


def _with_models(base: Chain, head: Chain) -> Chain:
    """A change that configures the first model has base run on it too."""
    fallback = next(iter(head.variants.values()))
    variants = {
        name: replace(variant, model=variant.model or head.variants.get(name, fallback).model)
        for name, variant in base.variants.items()
    }
    return Chain(base.pipeline, variants)


def _removed(scope: Scope) -> Iterator[Excuse]:
    if scope.base and scope.history:
        for id in sorted(set(pipeline_ids(scope.base)).difference(pipeline_ids(scope.head))):
            reason = "the chain was removed, so its cases no longer run"
            yield Excuse(kind="changed-case", subject=id, reason=reason)
