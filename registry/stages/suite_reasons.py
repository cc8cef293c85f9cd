"""The grounds that a suite gives for a verdict."""

from collections.abc import Iterator, Sequence

from registry.report.shape.common import Verdict
from registry.report.shape.run import Reason
from registry.report.shape.suites import CaseReport
from registry.stages.suite import Evidence, Suite
from registry.trials.comparison import NEW_CASE_DRAWS
from registry.wording import counted, listed


def reasons_of(
    subject: str, suite: Suite, evidence: Evidence, cases: Sequence[CaseReport]
) -> Iterator[Reason]:
    def reason(verdict: Verdict, chosen: list[CaseReport], happened: str) -> Iterator[Reason]:
        if chosen:
            many = counted(len(chosen), f"{suite.name} case")
            names = listed(case.id for case in chosen)
            yield Reason(verdict=verdict, text=f"{many} {happened} in {subject} ({names})")

    blocking = [case for case in cases if case.blocks]
    if suite.strict:
        yield from reason("block", blocking, "failed")
    else:
        yield from reason("block", [c for c in blocking if c.id in evidence.broken], "broke")
        never = f"that the change adds or edits failed {NEW_CASE_DRAWS} of {NEW_CASE_DRAWS} draws"
        yield from reason("block", [c for c in blocking if c.id not in evidence.broken], never)
    excused = [c for c in cases if c.status == "regressed" and not c.blocks]
    yield from reason(
        "pass",
        excused,
        "broke and was accepted" if len(excused) == 1 else "broke and were accepted",
    )
    yield from _about_the_whole(subject, suite, evidence, cases)
    if unanswered := [case for case in cases if case.status == "error"]:
        cause = next(sample.error for sample in unanswered[0].samples if sample.error)
        (first,) = reason("error", unanswered, "got no answer")
        yield Reason(verdict="error", text=f"{first.text}: {cause}")
    stray = [c for c in cases if c.status != "error" and any(s.error for s in c.samples)]
    yield from reason("inconclusive", stray, "had a draw with no answer")


def _about_the_whole(
    subject: str, suite: Suite, evidence: Evidence, cases: Sequence[CaseReport]
) -> Iterator[Reason]:
    gate, where = evidence.gate, f"the {suite.name} suite of {subject}"
    if suite.exempt and (failing := sum(bool(case.head and case.head.failed) for case in cases)):
        failed = f"{counted(failing, f'{suite.name} case')} failed in {subject}"
        yield Reason(verdict="pass", text=f"{failed}, whose version is intentionally vulnerable")
    if suite.exempt or suite.strict:
        return
    if suite.accepted_whole:
        if gate.dropped:
            yield Reason(verdict="pass", text=f"{where} passes less often, which was accepted")
    elif gate.dropped:
        yield Reason(verdict="block", text=f"{where} passes less often")
    elif gate.undecided:
        yield Reason(
            verdict="inconclusive", text=f"a drop in {where} is neither shown nor ruled out"
        )
    elif suite.base and not any(case.base for case in cases):
        yield Reason(verdict="inconclusive", text=f"no case in {where} can run on both sides")
    elif not suite.base and any(c.status == "failing" and not c.note for c in cases):
        yield Reason(verdict="inconclusive", text=f"{where} has failures and no baseline")
