"""In `diff`: runs drafted cases on both sides, to show what a change to untested lines does.

They never block, because the change may mean what it does, and they are no evidence for a pass,
because nobody has read their checks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from registry.engine.graders import answer_graders
from registry.engine.run import Contribution, FollowUp, PlannedCall, Run
from registry.engine.runner import Runner, together
from registry.engine.subjects import Change, PromptSubject
from registry.engine.suite import Suite, compare
from registry.engine.suite_report import contribution
from registry.errors import InvalidFiles, RegistryError
from registry.features.generate.command import keep_command
from registry.features.generate.writer import Offer, Writer, batches
from registry.features.lines.changes import ChangedUnit
from registry.features.lines.measuring import absent_key
from registry.report.shape import DRAFTED, CaseReport, LineReport, Skipped, SuiteReport
from registry.settings import ModelSettings

MOST_LINES = 10  # for each prompt


class DraftedCases(FollowUp):
    label = DRAFTED

    def __init__(
        self,
        run: Run,
        change: Change[PromptSubject],
        edits: Sequence[ChangedUnit],
        model: ModelSettings,
    ) -> None:
        self._run, self._change, self._edits = run, change, edits
        self._writer, self.entry = Writer(run, model, change.head), run.entry(change)
        self._tested_on = [side.model for side in (change.base, change.head) if side and side.model]
        self.models = [model, *self._tested_on]
        self.paths = [*change.head.sent_paths, *{c.path for c in change.head.cases if c.path}]

    def first_round(self) -> Iterator[PlannedCall]:
        lines = [edit.as_untested() for edit in self._edits]
        try:
            yield from self._writer.expected_calls(_most_urgent(lines), samples=2)
        except InvalidFiles:  # the run says so, and goes on without drafts
            return

    async def after_gate(self, runner: Runner, earlier: Sequence[Contribution]) -> Contribution:
        entries = (e for part in earlier for e in part.prompts if e.is_part_of(self.entry))
        untested = [line for entry in entries for line in entry.lines if line.status == "untested"]
        lines, offers = _most_urgent(untested), []
        why = absent_key(self._run, self._tested_on) if lines else None
        try:
            for batch in () if why else batches(lines):
                offers += await self._writer.offers(batch)
        except RegistryError as error:
            why = str(error)
        why = why or ("the writer offered none" if lines and not offers else None)
        # The drafts have a false-alarm budget of their own, as large as the gate's.
        alpha = self._run.policy.gate.false_block_rate / max(1, 2 * len(offers))
        cases = await together([self._on_both_sides(runner, offer, alpha) for offer in offers])
        part = Contribution()
        if why:
            reason = f"no more cases were drafted for {self.subject}: {why}"
            reason = reason if offers else reason.replace("no more", "no", 1)
            part.skipped.append(Skipped(stage="drafted cases", reason=reason))
        if cases:
            note = f"drafted for {len(lines)} of {len(untested)} untested lines"
            suite = SuiteReport(name=DRAFTED, verdict="pass", cases=cases)
            suite.note = note if len(lines) < len(untested) else None
            part.prompts.append(self.entry.model_copy(update={"suites": [suite]}))
        return part

    async def _on_both_sides(self, runner: Runner, offer: Offer, alpha: float) -> CaseReport:
        run, (base, head) = self._run, (self._change.base, self._change.head)
        assert base
        report = CaseReport(id=offer.id, status="not_applicable", note=offer.fault)
        if offer.case and offer.draft:
            suite = Suite(
                DRAFTED,
                [offer.case],
                head=head.target(run.resources),
                base=base.target(run.resources),
                graders=answer_graders(run, head.prompt, [offer.case]),
            )
            report = await self._through_the_gate(runner, suite, alpha)
            if report.status == "fixed" and suite.base:
                # The gate confirms only losses, and head's gain is base's loss.
                swapped = replace(suite, head=suite.base, base=suite.head)
                again = await self._through_the_gate(runner, swapped, alpha)
                report.base, report.head = again.head, again.base
                report.status = "improved" if again.status == "regressed" else "fixed"
            if report.status in ("regressed", "improved"):
                report.keep = keep_command(run, head, offer.draft)
        line = offer.line
        report.path, report.line = (line.path, line.line) if line else (None, None)
        report.written_for = line.text if line else None
        report.blocks = report.is_evidence = False
        return report

    async def _through_the_gate(self, runner: Runner, suite: Suite, alpha: float) -> CaseReport:
        part = contribution(self.entry, suite, await compare(runner, suite, alpha))
        return part.prompts[0].suites[0].cases[0]


def _most_urgent(lines: Sequence[LineReport]) -> list[LineReport]:
    """What the prompt no longer says comes before what it now says."""
    return sorted(lines, key=lambda line: line.change == "added")[:MOST_LINES]
