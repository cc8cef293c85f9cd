"""Plans the polytope of a function or an application."""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.errors import NotFound, RegistryError, suggest
from registry.models.types import CallFailed
from registry.stages.contract import Contribution, Plan, Scope
from registry.stages.explore.brief import Brief, Origin, Subject, unsaved
from registry.stages.explore.choices import NeedsModel, brief_for, cautions, chosen
from registry.stages.explore.invention import invent_inputs
from registry.stages.explore.job import ExploreJob, load_estimator, warning
from registry.targets.mapping import MappedTarget
from registry.trials.runner import Runner


def plan_subject(scope: Scope, subject: Subject) -> Plan:
    table, name = chosen(subject.table, scope.options), subject.entry.id
    for secret in subject.secrets:
        scope.resources.redactor.add(secret)
    target = subject.target(scope.resources)
    cases = _selected(subject, table.origins or ())
    if refusal := next(filter(None, map(target.refusal, cases)), None):
        raise RegistryError(f"Cannot explore {name}: {refusal}.")
    origins = [Origin.of(case, (), table.rules) for case in cases]
    if not (origins := [origin for origin in origins if origin.protected]):
        raise RegistryError(f"Cannot explore {name}: no case gives it a text to mutate.")
    try:
        brief = brief_for(scope, table, origins, target)
    except NeedsModel as error:
        raise RegistryError(f"Cannot explore {name}: {error}.") from error
    findings = cautions(brief, subject.path)
    if not any(origin.case.expectation.asserts_something() for origin in origins):
        message = (
            "Nothing says what a right answer is, so only a crash or an empty answer fails. "
            "Add --rule, or --cases with assertions."
        )
        findings.append(warning("polytope-no-assertions", subject.path, message))
    return Plan([_SubjectJob(scope, subject, brief, table.rules)], Contribution(findings=findings))


def _selected(subject: Subject, names: Sequence[str]) -> list[Case]:
    by_name = {key: case for case in subject.cases for key in (case.id, case.name)}
    if absent := [name for name in names if name not in by_name]:
        offer = suggest(absent[0], (case.id for case in subject.cases))
        raise NotFound(f"{subject.entry.id} has no case '{absent[0]}'. {offer}")
    usual = [case for case in subject.cases if case.suite != "attack" and not case.known_failure]
    return [by_name[name] for name in names] or unsaved(usual)


class _SubjectJob(ExploreJob):
    """Where nobody gave inputs, it first has the mutator write some."""

    def __init__(self, scope: Scope, subject: Subject, brief: Brief, rules: Sequence[str]) -> None:
        super().__init__(scope, subject.entry, brief, subject.path)
        self._subject, self._rules = subject, rules
        self._writer = scope.policy.models.get("mutator") if subject.placeholder else None
        self.models = [*self.models, *filter(None, [self._writer])]

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        try:
            load_estimator()  # refuses a missing extra before anything is paid for
            excuse = await self._write_origins() if self._subject.placeholder else None
            part = await super().run(runner, alpha)
        finally:
            if isinstance(self.brief.head, MappedTarget):
                await self.brief.head.close()
        if excuse:
            message = f"The origin is a stand-in sentence. {excuse} Add --input or --cases."
            part.findings.append(warning("polytope-no-inputs", self._subject.path, message))
        return part

    async def _write_origins(self) -> str | None:
        """Gives the reason if it cannot."""
        if self._writer is None:
            return "No inputs were given."
        subject, example = self._subject, self._subject.cases[0]
        model = self._scope.resources.pool.model(self._writer)
        try:
            written = await invent_inputs(model, subject.about, self._rules, example.input)
        except CallFailed as error:
            return str(error)
        cases = [replace(example, id=f"written-{n}", input=v) for n, v in enumerate(written, 1)]
        origins = [Origin.of(case, (), self._rules) for case in cases]
        self.brief = replace(self.brief, origins=origins)
        return None
