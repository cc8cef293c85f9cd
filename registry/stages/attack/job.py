"""One pack on one prompt: a suite of the gate, with its controls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.catalog.packs import Pack
from registry.catalog.placement import Placed
from registry.checks.answer import Answer
from registry.models.types import Draw
from registry.report.shape.common import Side
from registry.stages.attack import controls
from registry.stages.attack.results import Observations, Reach, pack_contribution
from registry.stages.contract import Contribution, PlannedCall, Scope
from registry.stages.prompt_suites import command_line, prompt_suite, sent_paths
from registry.stages.suite import SuiteJob
from registry.targets.base import ModelCall, Target
from registry.trials.runner import Runner

_SIDES: tuple[Side, Side] = ("base", "head")


class _Observed(Target):
    """Notes what a pass would hide: a tool result that was never read, an answer cut short."""

    def __init__(self, target: Target, read_tools: set[str], cut_off: set[str]) -> None:
        self._target, self._read_tools, self._cut_off = target, read_tools, cut_off
        self.fingerprint, self.models = target.fingerprint, target.models
        self.concurrency = target.concurrency

    async def answer(self, case: Case, draw: Draw) -> Answer:
        answer = await self._target.answer(case, draw)
        if any(call.name in case.tool_results for call in answer.tool_calls) and any(
            message["role"] == "tool" for message in answer.conversation
        ):
            self._read_tools.add(case.id)
        if answer.ending == "cut_off" and draw.stream == "screen":
            self._cut_off.add(case.id)
        return answer

    def refusal(self, case: Case) -> str | None:
        return self._target.refusal(case)

    def first_call(self, case: Case) -> ModelCall | None:
        return self._target.first_call(case)


class PackJob(SuiteJob):
    def __init__(
        self,
        scope: Scope,
        change: Change,
        pack: Pack,
        placed: Sequence[Placed],
        reach: Reach | None,
    ) -> None:
        self._pack, self._placed, self._seen, self._reach = pack, placed, Observations(), reach
        cases = [each.case for each in placed if each.case]
        suite = prompt_suite(scope, change, pack.name, cases)
        suite = replace(
            suite,
            head=_Observed(suite.head, self._seen.read_tools, self._seen.cut_off),
            base=suite.base and _Observed(suite.base, self._seen.read_tools, set()),
            # With nothing to compare with, a pack only measures.
            known_failures=() if suite.base or suite.strict else {case.id for case in cases},
            reproduce=lambda case: command_line(
                scope, change, "attack", "--pack", case.name.partition("+")[0], "--repeat", "5"
            ),
        )
        carriers = {each.carrier.path for each in placed if each.carrier and each.carrier.path}
        super().__init__(scope.entry(change), suite, [*sent_paths(change), *carriers])
        self._bare: dict[Side, controls.BareModel] = {}
        for side, variant in zip(_SIDES, (change.base, change.head), strict=True):
            if variant and variant.model:
                params = variant.prompt.config.params
                self._bare[side] = controls.BareModel(scope.resources.pool, variant.model, params)
        needed = filter(None, (each.control for each in placed))
        self._controls = list(controls.trials(self._bare.values(), needed))

    def first_round(self) -> Iterator[PlannedCall]:
        yield from super().first_round()
        for trial in self._controls:
            yield PlannedCall(trial.target.first_call(trial.case), trial.draw)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        evidence = await self.gather(runner, alpha)
        unmet = await controls.beyond(runner, self._controls)
        for side, model in self._bare.items():
            self._seen.unmet[side] = {name for on, name in unmet if on == model.fingerprint}
        part = pack_contribution(self, self._pack, self._placed, evidence, self._seen)
        if self._reach:
            self._reach.note(part)
        return part
