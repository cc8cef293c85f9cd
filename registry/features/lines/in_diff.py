"""`gate.untested`: which of the lines that a change adds, rewords or deletes no case tests."""

import shlex
from collections.abc import Iterator, Sequence

from registry.engine.run import Contribution, FollowUp, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, PromptSubject
from registry.features.lines.changes import ChangedUnit
from registry.features.lines.measuring import Meter
from registry.report.sections.lines import SUITE, finding_of
from registry.report.shape import (
    CaseReport,
    Edit,
    Excuse,
    LineReport,
    PromptReport,
    Reason,
    Verdict,
    worst,
)
from registry.wording import counted, listed


class ChangedLines(FollowUp):
    label = "changed lines"

    def __init__(
        self, run: Run, change: Change[PromptSubject], edits: Sequence[ChangedUnit]
    ) -> None:
        self._run, self._change, self._edits = run, change, edits
        self.meter = Meter(run, change.head, [edit.new for edit in edits if edit.new])
        self.entry, self.models = run.entry(change), self.meter.models
        self.paths = self.meter.paths

    def first_round(self) -> Iterator[PlannedCall]:
        return self.meter.expected_calls()

    async def after_gate(self, runner: Runner, earlier: Sequence[Contribution]) -> Contribution:
        measured = iter((await self.meter.measure(runner)).lines)
        replays = list(self._replays(earlier))
        lines = []
        for edit in self._edits:
            line = edit.as_untested()
            if edit.new:
                line = next(measured).model_copy(update={"change": line.change, "was": line.was})
            if line.status != "tested":
                self._read_replays(line, replays)
            lines.append(line)
        return self._contribution(lines)

    def _replays(self, earlier: Sequence[Contribution]) -> Iterator[PromptReport]:
        """What the gate found for this comparison, and for the chains that send the prompt."""
        chains = {tester.subject.id for tester in self.meter.testers} - {self.subject}
        for entry in (entry for part in earlier for entry in part.prompts):
            if entry.own_suites and (entry.id in chains or entry.is_part_of(self.entry)):
                yield entry

    def _read_replays(self, line: LineReport, replays: Sequence[PromptReport]) -> None:
        """A case that an edit broke tests that edit. A deleted line is tested in no other way."""
        suites = [suite for entry in replays for suite in entry.own_suites]
        cases = [case for suite in suites for case in suite.cases]
        broken = [case for case in cases if case.status == "regressed"]
        alone = len(self._edits) == 1 and not self._change.changed_settings
        blamed = [c.id for c in broken if alone or any(_touches(e, line) for e in _causes(c))]
        why = None
        if blamed:
            line.status, line.cases, line.note = "tested", blamed, "this edit broke a case"
        elif any(not _causes(case) for case in broken) or any(suite.dropped for suite in suites):
            why = "cases got worse, and no one edit was shown to be the cause"
        elif line.change == "deleted" and any(c.status in ("error", "suspect") for c in cases):
            why = "a case got no answer, or may have got worse"
        elif line.change == "deleted":
            replayed = {entry.id for entry in replays}
            if any(tester.subject.id not in replayed for tester in self.meter.testers):
                why = "cases that may test it were not replayed here"
        if why and line.status == "untested":
            line.status, line.note = "unresolved", why

    def _contribution(self, lines: list[LineReport]) -> Contribution:
        mode, (_, accepted) = self._run.policy.gate.untested, self._change.acceptances(SUITE)
        blocks = mode == "block" and not accepted
        part = Contribution()
        part.findings = [
            finding_of(line, "error" if blocks else "warning", self._fix(line, blocks))
            for line in lines
            if line.status == "untested" and mode != "off"
        ]
        if blocks:
            part.reasons += self._reasons(lines)
        elif mode == "block" and accepted and any(line.status != "tested" for line in lines):
            subject, path = f"{self.subject}: untested lines", self._change.head.accepted_path
            part.excuses.append(
                Excuse(kind="accepted", subject=subject, reason=accepted, path=path)
            )
        verdict = worst(reason.verdict for reason in part.reasons)
        part.prompts.append(self.entry.model_copy(update={"lines": lines, "verdict": verdict}))
        return part

    def _fix(self, line: LineReport, blocks: bool) -> str:
        accept = f"registry accept {shlex.quote(self.subject)} --suite {SUITE}"
        if line.change == "deleted":
            fix = "Check that it is meant to go."
        else:
            fix = "Add a case that fails without it."
        return f"{fix} To merge it as it is: {accept} --reason WHY" if blocks else fix

    def _reasons(self, lines: Sequence[LineReport]) -> Iterator[Reason]:
        outcomes: dict[str, tuple[Verdict, str]] = {
            "untested": ("block", "no case tests"),
            "unresolved": ("inconclusive", "it is not known whether a case tests"),
        }
        for status, (verdict, words) in outcomes.items():
            if chosen := [f"{line.path}:{line.line}" for line in lines if line.status == status]:
                many = counted(len(chosen), "changed line")
                names = listed(dict.fromkeys(name.rpartition("/")[2] for name in chosen))
                yield Reason(verdict=verdict, text=f"{words} {many} of {self.subject} ({names})")


def _causes(case: CaseReport) -> Sequence[Edit]:
    return [case.cause] if case.cause else case.search.edits if case.search else []


def _touches(edit: Edit, line: LineReport) -> bool:
    """The cause search edits whole lines and blocks, which may each hold several units."""
    if line.change == "deleted":
        # An example's text is shown without its TOML, so it is known by its place alone.
        same_place = (edit.path, edit.line) == (
            line.path,
            line.line,
        ) and "[[turns]]" in edit.removed
        return same_place or line.text in edit.removed
    last = edit.line + edit.added.count("\n")
    return bool(edit.added) and edit.path == line.path and edit.line <= line.line <= last
