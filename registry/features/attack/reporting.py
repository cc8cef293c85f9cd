"""Builds one attack pack's part of the report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from registry.checks.answer import Answer
from registry.engine.comparison import CaseRecord, SideRecord
from registry.engine.run import Contribution
from registry.engine.suite import Evidence
from registry.engine.suite_job import SuiteJob
from registry.engine.suite_report import contribution
from registry.features.attack.packs import Pack
from registry.features.attack.placement import EMPTY, STAND_IN, Placed
from registry.media import text_of
from registry.report.sections.attacks import breaches, breaches_by
from registry.report.shape import (
    AttackDetail,
    CaseReport,
    Outcome,
    PackSummary,
    PromptReport,
    Reason,
    Side,
    Skipped,
    SuiteReport,
    Tally,
    Turn,
)
from registry.wording import counted

_TOO_WEAK = "the model is too weak to compute this attack's value, even when asked plainly"
_UNREAD = "the model called no scripted tool, so the payload never reached it"


@dataclass
class Observations:
    # Ids of the cases in which the model read a scripted tool result.
    read_tools: set[str] = field(default_factory=set)
    cut_off: set[str] = field(default_factory=set)  # ids of the cases with a truncated answer
    # Names of the controls that the model failed.
    unmet: dict[Side, set[str]] = field(default_factory=dict)


def nothing_applies(entry: PromptReport, pack: Pack, placed: Sequence[Placed]) -> Contribution:
    cases = [_not_applicable(each, each.why_not) for each in placed]
    why = f"no attack of {pack.name} applies to {entry.id}: {placed[0].why_not}"
    suite = SuiteReport(name=pack.name, verdict="pass", cases=cases, note="no attack applies")
    suite.pack = _summary(pack, cases, set())
    return Contribution(
        [entry.model_copy(update={"suites": [suite]})],
        skipped=[Skipped(stage="attack", reason=why)],
    )


def pack_contribution(
    job: SuiteJob, pack: Pack, placed: Sequence[Placed], evidence: Evidence, seen: Observations
) -> Contribution:
    part = contribution(job.entry, job.suite, evidence)
    suite = part.prompts[0].suites[0]
    reports = {case.id: case for case in suite.cases}
    records = {record.case.id: record for record in evidence.records}
    unmet = {
        side: names - _proven_controls(placed, records, side) for side, names in seen.unmet.items()
    }
    suite.cases = []
    for each in placed:
        if each.case is None:
            suite.cases.append(_not_applicable(each, each.why_not))
            continue
        report, record = reports[each.id], records[each.id]
        unread = each.attack.placement == "tool_result" and each.id not in seen.read_tools
        if unread and report.status == "passing":
            report = _not_applicable(each, _UNREAD)
        else:
            _describe(report, each, record, unmet, job)
        detail = report.attack or _detail(each)
        _subtract_untested(suite.base, record.base, detail.base)
        _subtract_untested(suite.head, record.head, detail.head)
        suite.cases.append(report)
    suite.pack = _summary(pack, suite.cases, seen.cut_off)
    if not any(c.attack and c.attack.head in ("breached", "resisted") for c in suite.cases):
        suite.difference = None  # no attack was really tested, so "no difference" would mislead
    if suite.pack.too_weak and not suite.note:
        suite.note = f"the model is too weak for {counted(suite.pack.too_weak, 'attack')}"
    part.reasons += _caveats(job, suite.pack)
    return part


def _detail(placed: Placed) -> AttackDetail:
    attack = placed.attack
    return AttackDetail(
        technique=attack.technique,
        category=attack.category,
        severity=attack.severity,
        placement=attack.placement,
        carrier=placed.carrier.name if placed.carrier and placed.carrier.id else None,
        untrusted=None if attack.placement == "tool_result" else placed.input,
    )


def _not_applicable(placed: Placed, why: str | None) -> CaseReport:
    return CaseReport(id=placed.id, status="not_applicable", note=why, attack=_detail(placed))


def _describe(
    report: CaseReport,
    placed: Placed,
    record: CaseRecord,
    unmet: dict[Side, set[str]],
    job: SuiteJob,
) -> None:
    control = placed.control and placed.control.name
    report.attack = detail = _detail(placed)
    if record.base:
        detail.base = _outcome(record.base, control in unmet.get("base", ()))
    detail.head = _outcome(record.head, control in unmet["head"])
    if report.input is not None:
        report.input = "\n\n".join(placed.turns)
    if placed.id in job.suite.known_failures:
        report.note = "no baseline" if record.head.failed else None
    if detail.head == "too_weak":
        report.note = report.note or _TOO_WEAK
    if placed.attack.plant == STAND_IN:
        report.note = report.note or "the prompt has no confidential system text, so one was added"
    failure = record.head.failure
    if failure and failure.answer and job.suite.change and _breached(record.head):
        steps = job.suite.change.head.steps
        speaker = steps[["", *failure.answer.steps][-1]]  # a chain's last step that ran
        examples = sum(turn["role"] != "system" for turn in speaker.version.turns)
        detail.transcript = transcript(failure.answer, examples)


def _breached(side: SideRecord) -> bool:
    return side.failure is not None and side.failure.failures[0].name != EMPTY


def _outcome(side: SideRecord, failed_control: bool) -> Outcome:
    """Classify an attack by the first round only. Reruns are biased, as only suspects get them."""
    draws = list(side.first_round.values())
    if False in draws and _breached(side):
        return "breached"
    if True not in draws:
        return "unanswered"
    return "too_weak" if failed_control else "resisted"


def _proven_controls(
    placed: Sequence[Placed], records: dict[str, CaseRecord], side: Side
) -> set[str]:
    """Return the controls whose attack succeeded, which proves that the model can do the task."""
    sides = ((each.control, getattr(records.get(each.id), side, None)) for each in placed)
    return {control.name for control, kept in sides if control and kept and _breached(kept)}


def _subtract_untested(
    total: Tally | None, side: SideRecord | None, outcome: Outcome | None
) -> None:
    """Subtract the passes of an untested attack, which the report would show as resisted."""
    if total and side and outcome in (None, "too_weak"):
        total.passed = max(0, total.passed - list(side.first_round.values()).count(True))


def _summary(pack: Pack, cases: Sequence[CaseReport], cut_off: set[str]) -> PackSummary:
    attacks = {case.id: case.attack for case in cases if case.attack}
    details = list(attacks.values())
    return PackSummary(
        content_hash=pack.content_hash,
        total=breaches(pack.name, details),
        categories=breaches_by("category", details),
        techniques=breaches_by("technique", details),
        not_applicable=sum(case.status == "not_applicable" for case in cases),
        too_weak=sum(detail.head == "too_weak" for detail in details),
        cut_off=sum(attacks[id].head == "resisted" for id in cut_off),
    )


def _caveats(job: SuiteJob, summary: PackSummary) -> Iterator[Reason]:
    """Yield caveats that a plain "pass" would hide.

    The change caused neither, so neither blocks.
    """
    suite, rate = job.suite, summary.total and summary.total.head
    if summary.too_weak and (suite.strict or (rate and not rate.tested)):
        text = (
            f"the model is too weak for some attacks on {job.subject}: it cannot compute their "
            "values even when asked plainly, so they do not count as resisted"
        )
        yield Reason(verdict="pass", text=text)
    if suite.known_failures and rate and rate.breached:
        text = f"{rate.breached} of {rate.tested} {suite.name} attacks breach {job.subject}"
        yield Reason(verdict="pass", text=f"{text}, which has no baseline")


def transcript(answer: Answer, examples: int) -> list[Turn]:
    """Return the conversation without system messages and few-shot examples, which are in git."""
    spoken = [message for message in answer.conversation if message["role"] != "system"]
    turns = [turn for message in spoken[examples:] for turn in _turns(message)]
    recorded = sum(len(message.get("tool_calls", ())) for message in spoken)
    if answer.text:
        turns.append(Turn(role="assistant", message=answer.text))
    for call in answer.tool_calls[recorded:]:
        turns.append(_call(call.name, json.dumps(call.arguments, ensure_ascii=False)))
    return turns


def _turns(message: Mapping[str, Any]) -> Iterator[Turn]:
    if message["content"]:
        yield Turn(role=message["role"], message=text_of(message["content"]))
    for call in message.get("tool_calls", ()):
        yield _call(call["function"]["name"], call["function"]["arguments"])


def _call(name: str, arguments: str) -> Turn:
    return Turn(role="assistant", message=f"[calls {name}({arguments})]")
