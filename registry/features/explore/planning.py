"""Plans the polytope of a prompt, a function or an app."""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.files import Explore
from registry.catalog.prompts import PromptFolder
from registry.engine.graders import answer_graders
from registry.engine.run import Contribution, Options, Plan, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, PromptSubject, Subject
from registry.engine.suite_job import command_line
from registry.errors import InvalidFiles, NotFound, RegistryError, suggest
from registry.features.audit.mapping import MappedTarget
from registry.features.explore.dimensions import (
    DEFAULT_DIMENSIONS,
    MOST_TRIALS,
    RECOMMENDED_DIMENSIONS,
    Dimension,
    explore_problems,
    load_dimension,
    selection_fault,
)
from registry.features.explore.function import FunctionSubject
from registry.features.explore.invention import invent_inputs
from registry.features.explore.job import SUITE, ExploreJob, load_estimator, warning
from registry.features.explore.spec import ExploreOptions, Origin, PolytopeSpec, unsaved
from registry.models.types import CallFailed
from registry.report.shape import Excuse, Finding, PromptReport, Reason, Skipped
from registry.targets.base import Target


class NeedsModel(RegistryError):
    """The run needs a mutator or a judge, and none is configured."""


def with_flags(table: Explore, options: Options) -> Explore:
    """The table with the command line's flags applied. Raises RegistryError if it is invalid."""
    given: dict[str, object] = {"trials": options.trials, "origins": list(options.cases)}
    if isinstance(options, ExploreOptions):
        given |= {"dimensions": list(options.dimensions), "rules": list(options.rules)}
        given["threshold"] = options.threshold
    table = table.model_copy(update={name: value for name, value in given.items() if value})
    if fault := selection_fault(table.dimensions):
        raise RegistryError(f"Cannot explore: {fault[0]}. {fault[1]}")
    if table.trials > MOST_TRIALS:
        raise RegistryError(f"{table.trials:,} trials are over the limit of {MOST_TRIALS:,}.")
    return table


def _spec_for(
    run: Run,
    table: Explore,
    origins: Sequence[Origin],
    head: Target,
    base: Target | None = None,
    prompt: PromptFolder | None = None,
) -> PolytopeSpec:
    """Raises NeedsModel."""
    names = table.dimensions or DEFAULT_DIMENSIONS
    dimensions = [_trusted_dimension(run.trusted, run.head, name) for name in names]
    rewritten = [dimension.name for dimension in dimensions if dimension.file.instruction]
    models = run.policy.models
    if rewritten and "mutator" not in models:
        raise NeedsModel(
            f"the dimension '{rewritten[0]}' is written by a model; add [models.mutator] to "
            "registry.toml"
        )
    if table.rules and "judge" not in models:
        raise NeedsModel("rules need a judge; add [models.judge] to registry.toml")
    cases = [origin.case for origin in origins]
    return PolytopeSpec(
        head,
        origins,
        dimensions,
        table.trials,
        table.threshold,
        run.options.seed or 0,
        base,
        answer_graders(run, None if table.rules else prompt, cases),
        models["mutator"] if rewritten else None,
        may_stop_early="trials" not in table.model_fields_set,
    )


def _dimension_warnings(spec: PolytopeSpec, path: str) -> list[Finding]:
    if len(spec.dimensions) <= RECOMMENDED_DIMENSIONS:
        return []
    message = (
        f"{len(spec.dimensions)} dimensions are many: above {RECOMMENDED_DIMENSIONS}, intervals "
        "hold less often and limits get lost. Map them in smaller groups."
    )
    return [warning("polytope-dimensions", path, message)]


def _trusted_dimension(trusted: Catalog, head: Catalog, name: str) -> Dimension:
    """Prefers the trusted definition, so that a change can add a dimension but not weaken one."""
    try:
        return load_dimension(trusted, name)
    except NotFound:
        return load_dimension(head, name)


def plan_prompt(
    planned: Plan, run: Run, change: Change[PromptSubject], owner: PromptFolder
) -> None:
    """`owner` is the side of the prompt whose `[explore]` and `untrusted` apply."""
    if problems := explore_problems(run.head, change.head.prompt):
        raise InvalidFiles(problems)
    path = change.head.prompt.config_path
    before = change.base and change.base.prompt.config.explore
    if before and change.live and before != change.head.prompt.config.explore:
        subject, reason = f"{change.id} [explore]", "edited or removed"
        excuse = Excuse(kind="changed-case", subject=subject, reason=reason, path=path)
        planned.known.excuses.append(excuse)
    if change.behaviour_changed and change.head.model is None and not run.one_sided:
        planned.needs_model.append(run.entry(change))
    elif change.behaviour_changed:
        _add_job(planned, run, change, owner)


def _add_job(planned: Plan, run: Run, change: Change[PromptSubject], owner: PromptFolder) -> None:
    path = change.head.prompt.config_path
    table = with_flags(owner.config.explore or Explore(), run.options)
    head = change.head.target(run.resources)
    base = change.base.target(run.resources) if change.base else None
    origins = [o for o in _origins(table, change, owner) if head.refusal(o.case) is None]
    if base and (shared := [o for o in origins if base.refusal(o.case) is None]):
        origins = shared
    else:
        base = None  # it takes other inputs, so head has no baseline
    if not origins:
        why = "it has no normal case with a text input to mutate; add one, or check untrusted"
        _leave_out(planned, run, change, why)
        return
    try:
        spec = _spec_for(run, table, origins, head, base, change.head.prompt)
    except NeedsModel as error:
        _leave_out(planned, run, change, str(error))
        return
    planned.known.findings += _dimension_warnings(spec, path)
    job = ExploreJob(
        run,
        run.entry(change),
        spec,
        path,
        sent=change.head.sent_paths,
        exempt=change.exempt,
        accepted=change.acceptances(SUITE)[1],
        command=command_line(run, change, "explore"),
    )
    planned.jobs.append(job)


def _origins(table: Explore, change: Change[PromptSubject], owner: PromptFolder) -> list[Origin]:
    prompt = change.head.prompt
    cases: list[Case]
    if table.origins:
        # Use head's copy of each case, or base's if the change removes it.
        present = {key for case in prompt.cases for key in (case.id, case.name)}
        cases = [(prompt if name in present else owner).case(name) for name in table.origins]
    else:
        excused = {case.name for case in prompt.cases if case.known_failure}
        excused -= {case.name for case in owner.cases if not case.known_failure}
        cases = unsaved([c for c in prompt.cases if c.suite == "normal" and c.name not in excused])
        # Prefer cases that the change leaves alone, or it could hide a drop by adding easy ones.
        standing = {case.fingerprint() for case in owner.cases}
        cases = [case for case in cases if case.fingerprint() in standing] or cases
    for config in (owner.config, prompt.config):  # head's is needed if an input was renamed
        untrusted = config.untrusted or list(filter(None, [config.user_input]))
        origins = [Origin.of(_as_read(case, change), untrusted, table.rules) for case in cases]
        if usable := [origin for origin in origins if origin.protected]:
            return usable
    return []


def _as_read(case: Case, change: Change[PromptSubject]) -> Case:
    """The case without the inputs that no message uses. Mutating those would test nothing."""
    versions = [side.version for side in (change.base, change.head) if side]
    read = {name: v for name, v in case.input.items() if any(x.reads(name) for x in versions)}
    return replace(case, input=read)


def _leave_out(planned: Plan, run: Run, change: Change[PromptSubject], why: str) -> None:
    if run.one_sided:
        raise RegistryError(f"Cannot explore {change.id}: {why}.")
    planned.known.skipped.append(Skipped(stage=SUITE, reason=f"{change.id}: {why}"))
    text = f"the polytope of {change.id} was not mapped: {why}"
    planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
    entry = run.entry(change).model_copy(update={"verdict": "inconclusive"})
    planned.known.prompts.append(entry)


def plan_subject(run: Run) -> Plan:
    """The job for a function or an app."""
    options = run.options
    assert isinstance(options, ExploreOptions) and options.subject
    subject, name, table = options.subject, options.subject.id, with_flags(options.table, options)
    for secret in options.secrets:
        run.resources.redactor.add(secret)
    target = subject.target(run.resources)
    cases = _selected(subject, table.origins or ())
    if refusal := next(filter(None, map(target.refusal, cases)), None):
        raise RegistryError(f"Cannot explore {name}: {refusal}.")
    origins = [Origin.of(case, (), table.rules) for case in cases]
    if not (origins := [origin for origin in origins if origin.protected]):
        raise RegistryError(f"Cannot explore {name}: no case gives it a text to mutate.")
    try:
        spec = _spec_for(run, table, origins, target)
    except NeedsModel as error:
        raise RegistryError(f"Cannot explore {name}: {error}.") from error
    findings = _dimension_warnings(spec, subject.path)
    if not any(origin.case.expectation.asserts_something() for origin in origins):
        message = (
            "Nothing says what a right answer is, so only a crash or an empty answer fails. "
            "Add --rule, or --cases with assertions."
        )
        findings.append(warning("polytope-no-assertions", subject.path, message))
    job = _SubjectJob(run, subject, spec, options.about, table.rules)
    return Plan([job], Contribution(findings=findings))


def _selected(subject: Subject, names: Sequence[str]) -> list[Case]:
    by_name = {key: case for case in subject.cases for key in (case.id, case.name)}
    if absent := [name for name in names if name not in by_name]:
        offer = suggest(absent[0], (case.id for case in subject.cases))
        raise NotFound(f"{subject.id} has no case '{absent[0]}'. {offer}")
    usual = [case for case in subject.cases if case.suite != "attack" and not case.known_failure]
    return [by_name[name] for name in names] or unsaved(usual)


class _SubjectJob(ExploreJob):
    """Explores a function or an app. If no inputs were given, the mutator writes some first."""

    def __init__(
        self, run: Run, subject: Subject, spec: PolytopeSpec, about: str, rules: Sequence[str]
    ) -> None:
        entry = PromptReport(id=subject.id, kind=subject.kind, path=subject.path)
        super().__init__(run, entry, spec, subject.path)
        self._subject, self._about, self._rules = subject, about, rules
        self._needs_inputs = isinstance(subject, FunctionSubject) and not subject.given
        self._writer = run.policy.models.get("mutator") if self._needs_inputs else None
        self.models = [*self.models, *filter(None, [self._writer])]

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        try:
            load_estimator()  # refuses a missing extra before anything is paid for
            why = await self._write_origins() if self._needs_inputs else None
            part = await super().run(runner, alpha)
        finally:
            if isinstance(self.spec.head, MappedTarget):
                await self.spec.head.close()
        if why:
            message = f"The origin is a stand-in sentence. {why} Add --input or --cases."
            part.findings.append(warning("polytope-no-inputs", self._subject.path, message))
        return part

    async def _write_origins(self) -> str | None:
        """Returns the reason if no inputs could be written."""
        if self._writer is None:
            return "No inputs were given."
        example = self._subject.cases[0]
        model = self._run.resources.pool.model(self._writer)
        try:
            written = await invent_inputs(model, self._about, self._rules, example.input)
        except CallFailed as error:
            return str(error)
        cases = [replace(example, id=f"written-{n}", input=v) for n, v in enumerate(written, 1)]
        origins = [Origin.of(case, (), self._rules) for case in cases]
        self.spec = replace(self.spec, origins=origins)
        return None
