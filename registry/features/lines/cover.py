"""`registry cover`: which lines of a whole prompt its cases test."""

from collections.abc import Iterator, Sequence

from registry.engine.run import Contribution, FollowUp, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, PromptSubject
from registry.features.lines.measuring import Measurement, Meter
from registry.features.lines.units import all_units
from registry.report.sections.lines import finding_of
from registry.report.shape import Reason, Skipped, SourceLine, worst
from registry.wording import counted, listed


class WholePrompt(FollowUp):
    label = "all lines"

    def __init__(self, run: Run, change: Change[PromptSubject]) -> None:
        self._units, self._fail_under = all_units(change.head.version), run.options.fail_under
        self._meter = Meter(run, change.head, [unit for unit in self._units if unit.testable])
        self.entry, self.models = run.entry(change), self._meter.models

    def first_round(self) -> Iterator[PlannedCall]:
        return self._meter.expected_calls()

    async def after_gate(self, runner: Runner, earlier: Sequence[Contribution]) -> Contribution:
        if not self._meter.units:
            why = f"{self.subject} has no lines of text that can be deleted"
            return Contribution(skipped=[Skipped(stage="lines", reason=why)])
        found = await self._meter.measure(runner)
        reasons = list(self._reasons(found))
        entry = self.entry.model_copy()
        entry.verdict, entry.lines = worst(reason.verdict for reason in reasons), found.lines
        entry.other_lines = [
            SourceLine(path=unit.path, line=unit.line, text=unit.text)
            for unit in self._units
            if unit.text and not unit.testable
        ]
        unused = {"failing": found.failing, "flaky": found.flaky}
        notes = [f"not counted, as {why}: {listed(ids)}" for why, ids in unused.items() if ids]
        entry.note = "; ".join(notes) or None
        untested = [line for line in found.lines if line.status == "untested"]
        return Contribution([entry], reasons, [finding_of(line, "note") for line in untested])

    def _reasons(self, found: Measurement) -> Iterator[Reason]:
        total = len(found.lines)
        tested = sum(line.status == "tested" for line in found.lines)
        unresolved = [line for line in found.lines if line.status == "unresolved"]
        if found.error:
            text = f"the lines of {self.subject} were not measured in full: {found.error}"
            yield Reason(verdict="error", text=text)
            return
        if unresolved:
            many = f"{counted(len(unresolved), 'line')} of {self.subject}"
            yield Reason(verdict="inconclusive", text=f"{many} unresolved: {unresolved[0].note}")
        elif not tested:
            yield Reason(verdict="inconclusive", text=self._nothing_tested(found))
        if self._fail_under is not None and 100 * tested < self._fail_under * total:
            share = f"{tested:,} of {counted(total, 'line')} ({100 * tested // total}%)"
            text = f"cases test {share} of {self.subject}, which is under {self._fail_under:g}%"
            yield Reason(verdict="block", text=text)

    def _nothing_tested(self, found: Measurement) -> str:
        cases = len(self._meter.testers)
        if not cases:
            return f"{self.subject} has no cases, so nothing tests it"
        if len(found.failing) + len(found.flaky) == cases:
            return f"the cases of {self.subject} test nothing: none of them passes reliably"
        return f"the cases of {self.subject} test nothing: no line's deletion makes one fail"
