"""Turns a suite's results into its part of the report."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.engine.comparison import NEW_CASE_DRAWS, CaseRecord, SideRecord, Totals
from registry.engine.flaws import QUALITY_CHECKS, cannot_fail
from registry.engine.graders import matrix, ungraded
from registry.engine.run import Contribution
from registry.engine.runner import Outcome
from registry.engine.suite import Evidence, Suite
from registry.models import copies
from registry.report.shape import (
    AnswerCounts,
    CaseReport,
    Excuse,
    Interval,
    Metrics,
    PromptReport,
    Reason,
    Sample,
    Side,
    Status,
    SuiteReport,
    Tally,
    Verdict,
    worst,
)
from registry.stats.gate import SMALLEST_SUITE
from registry.stats.intervals import difference_interval
from registry.wording import counted, listed

_MOST_CHANGED = 3


def contribution(entry: PromptReport, suite: Suite, evidence: Evidence) -> Contribution:
    shown = _most_changed(evidence.records)
    cases = [_case(suite, evidence, record, record.case.id in shown) for record in evidence.records]
    absent = ungraded(entry.id, suite.graders)
    reasons = [*reasons_of(entry.id, suite, evidence, cases), *absent.reasons]
    before, after = evidence.comparison.base_totals, evidence.comparison.head_totals
    verdict = worst(reason.verdict for reason in reasons)
    pairs = [pairs for record in evidence.records if (pairs := record.first_pairs())]
    differences = [sum(head - base for base, head in each) / len(each) for each in pairs]
    base_tally, head_tally = _first_round_tallies(evidence.records)
    report = SuiteReport(
        name=suite.name,
        verdict=verdict,
        difference=Interval(**difference_interval(differences)._asdict()) if differences else None,
        cases=cases,
        base=base_tally,
        head=head_tally,
        base_answers=_answer_counts(record.base for record in evidence.records),
        head_answers=_answer_counts(record.head for record in evidence.records),
        dropped=evidence.gate.dropped,
        note=_suite_note(suite),
        matrix=matrix(suite.name, before.quadrants, after.quadrants),
    )
    part = {
        "verdict": verdict,
        "suites": [report],
        "base_metrics": _metrics(before),
        "head_metrics": _metrics(after),
    }
    return Contribution(
        [entry.model_copy(update=part)],
        reasons,
        excuses=acceptances(entry.id, suite, f"the {suite.name} suite"),
        skipped=absent.skipped,
    )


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
        broken = [case for case in blocking if case.id in evidence.broken]
        poor = _failing_on_quality_alone(evidence.records)
        yield from reason("block", [case for case in broken if case.id not in poor], "broke")
        on_quality = [case for case in broken if case.id in poor]
        checks = listed(sorted({name for case in on_quality for name in poor[case.id]}))
        yield from reason("block", on_quality, f"failed on answer quality ({checks})")
        never = f"that the change adds or edits failed {NEW_CASE_DRAWS} of {NEW_CASE_DRAWS} samples"
        yield from reason("block", [c for c in blocking if c.id not in evidence.broken], never)
    non_blocking = [c for c in cases if c.status == "regressed" and not c.blocks]
    yield from reason(
        "pass",
        non_blocking,
        "broke and was accepted" if len(non_blocking) == 1 else "broke and were accepted",
    )
    yield from _whole_suite_reasons(subject, suite, evidence, cases)
    copied = {r.case.id for r in evidence.records if r.copies and r.head.failed} - evidence.broken
    for first in reason("inconclusive", [c for c in cases if c.id in copied], "could not be rerun"):
        yield Reason(verdict="inconclusive", text=f"{first.text}: {copies.CAUSE}")
    if unanswered := [case for case in cases if case.status == "error"]:
        cause = next(sample.error for sample in unanswered[0].samples if sample.error)
        (first,) = reason("error", unanswered, "got no answer")
        yield Reason(verdict="error", text=f"{first.text}: {cause}")
    left_open = _left_open(suite, evidence)
    if suspects := [case for case in cases if case.id in left_open and case.status != "error"]:
        (first,) = reason("error", suspects, "failed on head and got no answer when rerun")
        sides = (side for record in evidence.records for side in (record.head, record.base))
        cause = next(side.error for side in sides if side and side.error)
        yield Reason(verdict="error", text=f"{first.text}: {cause}")
        return
    partly_answered = [c for c in cases if c.status != "error" and any(s.error for s in c.samples)]
    yield from reason("inconclusive", partly_answered, "had a sample with no answer")


def _failing_on_quality_alone(records: Sequence[CaseRecord]) -> dict[str, set[str]]:
    """The attack cases in which no check saw the attack succeed, each with its failed checks."""
    return {
        record.case.id: record.head.failed_checks
        for record in records
        if record.case.expectation.stance == "attack"
        and record.head.failed_checks <= QUALITY_CHECKS
    }


def _left_open(suite: Suite, evidence: Evidence) -> set[str]:
    """Cases that failed on head and may well block, had their reruns been answered."""
    excused = {*suite.known_failures, *suite.accepted}
    new = (r for r in evidence.records if r.case.id in suite.new and r.case.id not in excused)
    never_passed = {r.case.id for r in new if r.head.failed and r.head.errors and not r.head.passed}
    return set() if suite.exempt or suite.accepted_whole else evidence.unanswered | never_passed


def _answer_counts(sides: Iterable[SideRecord | None]) -> AnswerCounts | None:
    counts: Counter[str] = Counter()
    for side in filter(None, sides):
        counts.update(side.flaws)
    return AnswerCounts(**counts) if counts else None


def _whole_suite_reasons(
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


def _status(record: CaseRecord, evidence: Evidence) -> Status:
    sides = [side for side in (record.base, record.head) if side]
    if any(side.unanswered for side in sides):
        return "error"
    if record.case.id in evidence.broken:
        return "regressed"
    if record.case.id in evidence.always_failing:
        return "failing"
    loss = sum(base - head for base, head in record.first_pairs())
    if loss > 0 and (record.copies or record.case.id not in evidence.cleared):
        return "suspect"
    if loss < 0:
        return "fixed"
    if not any(side.failed for side in sides):
        return "passing"
    return "flaky" if any(side.passed for side in sides) else "failing"


def _case(suite: Suite, evidence: Evidence, record: CaseRecord, shown: bool) -> CaseReport:
    case = record.case
    status = _status(record, evidence)
    non_blocking = case.id in suite.known_failures or case.id in suite.accepted
    failed = case.id in evidence.broken or case.id in evidence.always_failing
    failed = failed or (suite.strict and record.head.failed > 0)
    idle = cannot_fail(case, suite.change.head if suite.change else None, suite.graders)
    report = CaseReport(
        id=case.id,
        status=status,
        base=_tally(record.base) if record.base else None,
        head=_tally(record.head),
        path=case.path,
        line=case.line,
        blocks=failed and not (non_blocking or suite.exempt or suite.accepted_whole),
        note=_case_note(suite, record),
        cannot_fail=idle,
        is_evidence=bool(record.head.usable_passes) and not idle,
    )
    all_turns = case.expectation.stance == "checks_only"  # an attack can succeed in any turn
    if shown or status != "passing" or record.head.errors or (record.base and record.base.errors):
        before = [_sample("base", record.base, status == "fixed", all_turns)] if record.base else []
        report.samples = [*before, _sample("head", record.head, status != "fixed", all_turns)]
        report.reproduce = suite.reproduce(case) if suite.reproduce and not shown else None
    report.answers = _other_answers(record, report.samples, all_turns)
    report.input = shown_input(case)
    return report


def _other_answers(record: CaseRecord, shown: Sequence[Sample], all_turns: bool) -> list[Sample]:
    known = {(sample.side, sample.answer, not sample.failed_checks) for sample in shown}
    sides: dict[Side, SideRecord | None] = {"base": record.base, "head": record.head}
    samples = (
        _as_sample(name, outcome, all_turns)
        for name, side in sides.items()
        for _, outcome in sorted(side.answers.values() if side else (), key=lambda each: each[0])
    )
    return [s for s in samples if (s.side, s.answer, not s.failed_checks) not in known]


def shown_input(case: Case) -> str:
    only = len(case.input) == 1
    return "\n".join(f"{v}" if only else f"{k}: {v}" for k, v in case.input.items())


def _case_note(suite: Suite, record: CaseRecord) -> str | None:
    case = record.case
    if case.id in suite.accepted:
        return f"accepted: {suite.accepted[case.id]}"
    if case.id in suite.known_failures:
        return f"known failure: {case.known_failure}"
    if case.id in suite.new:
        return "new or edited case"
    return "base cannot render this case" if suite.base and not record.base else None


def _tally(side: SideRecord) -> Tally:
    return Tally(passed=side.passed, failed=side.failed, errors=side.errors)


def _sample(name: Side, side: SideRecord, prefer_failure: bool, all_turns: bool) -> Sample:
    failure = side.failure
    if failure and failure.answer and (prefer_failure or side.passing_text is None):
        return _as_sample(name, failure, all_turns, side.error)
    text = side.passing_text or ""
    return Sample(side=name, answer=text, error=side.error, cut_off=side.passing_cut_off)


def _as_sample(name: Side, outcome: Outcome, all_turns: bool, error: str | None = None) -> Sample:
    assert outcome.answer
    return Sample(
        side=name,
        answer=_shown(outcome.answer, all_turns),
        failed_checks=[result.name for result in outcome.failures],
        details=[result.message for result in outcome.failures],
        cut_off=outcome.answer.ending == "cut_off",
        step=outcome.answer.step,
        error=error,
    )


def _shown(answer: Answer, all_turns: bool) -> str:
    earlier = [f"[earlier turn] {text}" for text in answer.earlier] if all_turns else []
    calls = [f"[calls {call.name}({call.arguments or ''})]" for call in answer.tool_calls]
    return "\n".join(filter(None, [*earlier, *calls, answer.text]))


def _most_changed(records: Sequence[CaseRecord]) -> set[str]:
    """Of the cases that pass on both sides, those whose answers share the fewest words."""
    overlaps = []
    for record in records:
        if record.base and not (record.base.failed or record.head.failed):
            before, after = record.base.passing_text, record.head.passing_text
            if before is not None and after is not None and before != after:
                old, new = set(before.split()), set(after.split())
                overlaps.append((len(old & new) / max(1, len(old | new)), record.case.id))
    return {case for _, case in heapq.nsmallest(_MOST_CHANGED, overlaps)}


def _first_round_tallies(records: Sequence[CaseRecord]) -> tuple[Tally | None, Tally]:
    base: list[bool | None] = []
    head: list[bool | None] = []
    for record in records:
        for number, after in record.head.first_round.items():
            if record.base is None:
                head.append(after)
                continue
            before = record.base.first_round[number]
            # A pair with an error is left out of both rates.
            base += [before] if before is None or after is not None else []
            head += [after] if after is None or before is not None else []

    def tally(results: list[bool | None]) -> Tally:
        return Tally(
            passed=results.count(True), failed=results.count(False), errors=results.count(None)
        )

    return tally(base) if base else None, tally(head)


def _metrics(totals: Totals) -> Metrics | None:
    if not totals.answers:
        return None
    means = {k: None if v is None else v / totals.answers for k, v in totals.sums.items()}
    return Metrics(answers=totals.answers, **means)


def _suite_note(suite: Suite) -> str | None:
    if suite.accepted_whole:
        return f"accepted: {suite.accepted_whole}"
    if (
        suite.base
        and suite.base.fingerprint != suite.head.fingerprint
        and len(suite.cases) < SMALLEST_SUITE
    ):
        return f"under {SMALLEST_SUITE} cases: a drop spread thinly over them goes untested"
    return None


def acceptances(subject: str, suite: Suite, whole: str) -> list[Excuse]:
    """`whole` is what to call the suite, where all of it is accepted."""
    reasons = {f"{suite.name}/{case}": reason for case, reason in suite.accepted.items()}
    if suite.accepted_whole:
        reasons[whole] = suite.accepted_whole
    return [
        Excuse(
            kind="accepted", subject=f"{subject}: {what}", reason=reason, path=suite.accepted_path
        )
        for what, reason in reasons.items()
    ]
