"""How a change treats the cases that base has. It may not quietly lower the bar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from registry.catalog.cases import Case
from registry.engine.run import Contribution
from registry.engine.runner import Runner
from registry.engine.suite import Suite, compare
from registry.engine.suite_job import SuiteJob
from registry.report.shape import Excuse, Finding, PromptReport, Reason


@dataclass(frozen=True)
class CaseChanges:
    new: set[str]  # ids of head's cases that are added or edited
    retired: list[Case]  # base's form of those that are edited or removed
    known_failures: set[str]
    excuses: list[Excuse]


def compare_cases(subject: str, base: Sequence[Case], head: Sequence[Case]) -> CaseChanges:
    """For one suite. A case that only moves or is renamed is neither new nor retired."""
    if not base:
        known = {case.id for case in head if case.known_failure}
        return CaseChanges({case.id for case in head}, [], known, [])
    before = {case.id: case.fingerprint() for case in base}
    after = {case.id: case.fingerprint() for case in head}
    old_forms, new_forms = set(before.values()), set(after.values())
    retired = [case for case in base if before[case.id] not in new_forms]
    excuses = [
        _excuse(subject, case, "edited" if case.id in after else "removed") for case in retired
    ]
    held = {key for case in base if not case.known_failure for key in (case.id, before[case.id])}
    known = set()
    for case in head:
        if case.known_failure and held.isdisjoint((case.id, after[case.id])):
            known.add(case.id)
        elif case.known_failure:
            what = f"marked as a known failure, which counts once merged: {case.known_failure}"
            excuses.append(_excuse(subject, case, what))
    # A case that loses its known_failure mark claims to pass now, as a new one does.
    claimed = {c.id for c in head if not c.known_failure and held.isdisjoint((c.id, after[c.id]))}
    new = claimed | {id for id, form in after.items() if form not in old_forms}
    return CaseChanges(new, retired, known, excuses)


def _excuse(subject: str, case: Case, reason: str) -> Excuse:
    name = f"{subject}: {case.name}"
    return Excuse(kind="changed-case", subject=name, reason=reason, path=case.path, line=case.line)


class RetiredCasesJob(SuiteJob):
    """Runs base's form of edited and removed cases, and reports those that head now fails."""

    def __init__(
        self, entry: PromptReport, suite: Suite, paths: Sequence[str], blocks: bool
    ) -> None:
        refusals = {case.id: suite.head.refusal(case) for case in suite.cases}
        self._unrunnable = [case for case in suite.cases if refusals[case.id]]
        runnable = [case for case in suite.cases if not refusals[case.id]]
        super().__init__(entry, replace(suite, cases=runnable), paths)
        self.label = f"{suite.name}, as on base"
        self._blocks = blocks and not suite.exempt
        self.gated *= self._blocks

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        evidence = await compare(runner, self.suite, alpha)
        part = Contribution()
        for case in self._unrunnable:
            self._note(part, case, "can no longer be rendered", shown=True)
        for record in evidence.records:
            case, head = record.case, record.head
            if head.unanswered:
                text = f"base's form of {case.name} got no answer in {self.subject}: {head.error}"
                part.reasons.append(Reason(verdict="error", text=text))
            elif head.failure and (case.id in evidence.broken or not head.passed):
                draws = f"{head.failed} of {head.failed + head.passed} draws"
                what = f"fails {draws} on head: {head.failure.failures[0].message}"
                self._note(part, case, what, shown=case.id in evidence.broken)
        return part

    def _note(self, part: Contribution, case: Case, what: str, shown: bool) -> None:
        accepted = self.suite.accepted_whole or case.id in self.suite.accepted
        blocks = self._blocks and shown and not accepted
        part.findings.append(
            Finding(
                rule="changed-case",
                severity="error" if blocks else "warning",
                path=case.path or "",
                line=case.line or 1,
                message=f"The change edits or removes {case.name}, and its form on base {what}",
                fix="Check that the old expectation is meant to go.",
            )
        )
        text = f"{case.name} of {self.subject} was changed, and its form on base now fails"
        if blocks:
            part.reasons.append(Reason(verdict="block", text=text))
        elif shown and not accepted:
            part.reasons.append(Reason(verdict="pass", text=text, caveat=True))
