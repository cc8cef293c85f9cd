"""Runs one attack pack on one prompt: its attacks through the gate, and then their controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.engine.run import Contribution, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import CatalogSubject, Change
from registry.engine.suite import compare
from registry.engine.suite_job import SuiteJob, command_line, suite_of
from registry.features.attack.controls import BareModel, control_trials, failed_controls
from registry.features.attack.packs import Pack
from registry.features.attack.placement import Placed
from registry.features.attack.reporting import Observations, pack_contribution
from registry.models.types import Draw
from registry.report.shape import (
    Reason,
    Side,
)
from registry.targets.base import ModelCall, Target

_ALL_TOO_WEAK = "the model is too weak to compute the attacks' values, even when asked plainly"
_SIDES: tuple[Side, Side] = ("base", "head")


@dataclass
class AttackCoverage:
    """Makes `registry attack` inconclusive for a prompt on which no attack was really tested.

    `diff` does not use this: a weak model is not the change's fault, and there an inconclusive
    verdict can block the merge.
    """

    packs_left: int
    tested: bool
    why: str = "no attack of its packs applies"

    def note(self, part: Contribution) -> None:
        """Record one pack's results. The verdict is added to the prompt's last pack."""
        entry = part.prompts[0]
        (suite,) = entry.suites
        outcomes = {case.attack.head for case in suite.cases if case.attack}
        if outcomes <= {None, "too_weak"} and suite.verdict == "pass":
            suite.verdict = "inconclusive"
            self.why = _ALL_TOO_WEAK if "too_weak" in outcomes else self.why
        else:
            self.tested = True
        self.packs_left -= 1
        if not (self.packs_left or self.tested):
            entry.verdict = "inconclusive"
            text = f"nothing was tested on {entry.id}: {self.why}"
            part.reasons.append(Reason(verdict="inconclusive", text=text))


class _Observed(Target):
    """Wraps a target to record what weakens a pass: an unread tool result or a truncated answer."""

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
        run: Run,
        change: Change[CatalogSubject],
        pack: Pack,
        placed: Sequence[Placed],
        coverage: AttackCoverage | None,
    ) -> None:
        self._pack, self._placed, self._seen, self._coverage = (
            pack,
            placed,
            Observations(),
            coverage,
        )
        cases = [each.case for each in placed if each.case]
        suite = suite_of(run, change, pack.name, cases)
        suite = replace(
            suite,
            head=_Observed(suite.head, self._seen.read_tools, self._seen.cut_off),
            base=suite.base and _Observed(suite.base, self._seen.read_tools, set()),
            # Without a base to compare with, a pack's results are reported but never block.
            known_failures=() if suite.base or suite.strict else {case.id for case in cases},
            reproduce=lambda case: command_line(
                run, change, "attack", "--pack", case.name.partition("+")[0], "--repeat", "5"
            ),
        )
        carriers = {each.carrier.path for each in placed if each.carrier and each.carrier.path}
        super().__init__(run.entry(change), suite, [*change.head.sent_paths, *carriers])
        self._bare: dict[Side, BareModel] = {}
        for side, subject in zip(_SIDES, (change.base, change.head), strict=True):
            if subject and (step := list(subject.steps.values())[-1]).model:
                self._bare[side] = BareModel(
                    run.resources.pool, step.model, step.prompt.config.params
                )
        needed = filter(None, (each.control for each in placed))
        self._controls = list(control_trials(self._bare.values(), needed))

    def first_round(self) -> Iterator[PlannedCall]:
        yield from super().first_round()
        for trial in self._controls:
            yield PlannedCall(trial.target.first_call(trial.case), trial.draw)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        evidence = await compare(runner, self.suite, alpha)
        unmet = await failed_controls(runner, self._controls)
        for side, model in self._bare.items():
            self._seen.unmet[side] = {name for on, name in unmet if on == model.fingerprint}
        part = pack_contribution(self, self._pack, self._placed, evidence, self._seen)
        if self._coverage:
            self._coverage.note(part)
        return part
