"""Cases: what broke, what got no answer, what is unconfirmed, and the rest."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from registry.report.blocks import Beside, Block, Heading, Paragraph, Span, Text, Verbatim
from registry.report.sections import cause, verdict
from registry.report.sections.wording import (
    DisplayLimits,
    case_counts,
    fractions,
    suite_change,
    versions,
)
from registry.report.shape import CaseReport, PromptReport, Report, Sample, Side, SuiteReport
from registry.wording import counted

Group = Literal["broken", "unanswered", "unconfirmed", "other", "passing"]

STATUSES = {
    "passing": "passing",
    "failing": "failing",
    "flaky": "flaky",
    "suspect": "unconfirmed",
    "regressed": "regressed",
    "fixed": "possibly fixed, unconfirmed",
    "improved": "improved",
    "error": "no answer",
    "not_applicable": "not applicable",
}


class Entry(NamedTuple):
    prompt: PromptReport
    suite: SuiteReport
    case: CaseReport

    @property
    def name(self) -> str:
        """As `--case` takes it."""
        prefix = f"{self.suite.name}/"
        return self.case.id if self.case.id.startswith(prefix) else prefix + self.case.id


def sentence(entry: Entry) -> str:
    """A case's result in plain text, for formats that have one line for it."""
    case = entry.case
    note = f" ({case.note})" if case.note else ""
    said = f"{entry.name} in {entry.prompt.id}: {STATUSES[case.status]}, {case_counts(case)}{note}."
    if case.status == "error":
        return f"{said} {why_unanswered(case)}"
    sample = shown_sample(case, "head")
    return f"{said} Failed: {what_failed(sample)}" if sample and sample.failed_checks else said


def group_of(case: CaseReport) -> Group:
    if case.blocks or case.status == "regressed":
        return "broken"
    if case.status == "error":
        return "unanswered"
    if case.status == "suspect":
        return "unconfirmed"
    if case.base is None and case.status in ("failing", "flaky") and not case.note:
        return "broken"
    return "passing" if case.status == "passing" else "other"


def grouped(report: Report) -> dict[Group, list[Entry]]:
    """Passing cases are left out, but for the few that come with answers."""
    groups: dict[Group, list[Entry]] = defaultdict(list)
    for prompt in report.prompts:
        for suite in prompt.own_suites:
            for case in suite.cases:
                if case.status != "passing" or case.samples or case.blocks:
                    groups[group_of(case)].append(Entry(prompt, suite, case))
    groups["broken"].sort(key=lambda entry: (not entry.case.blocks, entry.case.cause is None))
    return groups


def in_full(entries: Sequence[Entry], room: DisplayLimits, noun: str) -> list[Block]:
    """The first cases with their answers and causes, and the others a line each."""
    made: list[Block] = []
    shown: set[str] = set()
    for entry in entries[: room.cases]:
        made += [Heading(title(entry, room)), *body(entry.case, room, shown)]
    if made and len(entries) > room.cases:
        made.append(Heading(f"And {counted(len(entries) - room.cases, f'more {noun}')}"))
    return [*made, *listed(entries[room.cases :], room, noun)]


def listed(entries: Sequence[Entry], room: DisplayLimits, noun: str) -> list[Block]:
    def describe(entry: Entry) -> Text:
        case = entry.case
        counts = f", {fractions(case.base, case.head)} pass" if case.head else ""
        note = f" ({room.clip(case.note)})" if case.note else ""
        return (*title(entry, room), f": {STATUSES[case.status]}{counts}{note}")

    return room.bullets(entries, describe, noun)


def title(entry: Entry, room: DisplayLimits) -> tuple[str | Span, ...]:
    return (Span(room.clip(entry.name), "code"), " in ", *prompt_name(entry.prompt, room))


def prompt_name(prompt: PromptReport, room: DisplayLimits) -> tuple[str | Span, ...]:
    name = Span(room.clip(prompt.id), "code")
    return (name, f" {room.clip(versions(prompt))}") if versions(prompt) else (name,)


def body(case: CaseReport, room: DisplayLimits, shown: set[str]) -> list[Block]:
    status = Span(f"{STATUSES[case.status].capitalize()}:", "strong")
    note = f" ({room.clip(case.note)})" if case.note else ""
    made: list[Block] = [Paragraph((status, f" {case_counts(case)}{note}."))]
    made += answers(case, room)
    if (sample := shown_sample(case, "head")) and (fault := what_failed(sample)):
        made.append(Paragraph((Span("Failed check:", "strong"), f" {room.clip(fault)}")))
    made += cause.blocks(case, room, shown)
    if case.reproduce:
        made.append(Verbatim(room.clip(case.reproduce, 2), "Reproduce", "sh"))
    return made


def answers(case: CaseReport, room: DisplayLimits) -> list[Block]:
    made: list[Block] = []
    if case.input:
        made.append(Paragraph((Span("Input:", "strong"), " ", Span(room.clip(case.input), "code"))))
    samples = [sample for side in ("base", "head") if (sample := shown_sample(case, side))]
    panes = [pane(sample, room, sided=case.base is not None) for sample in samples]
    return [*made, Beside(panes)] if panes else made


def shown_sample(case: CaseReport, side: Side) -> Sample | None:
    """The answer that shows the change: one that passes before a break, one that fails after."""
    should_fail = (side == "head") != (case.status in ("fixed", "improved"))
    return min(
        (sample for sample in case.samples if sample.side == side),
        key=lambda sample: (not _answered(sample), bool(sample.failed_checks) != should_fail),
        default=None,
    )


def what_failed(sample: Sample) -> str:
    faults = [
        ": ".join(filter(None, pair)) for pair in zip_longest(sample.failed_checks, sample.details)
    ]
    step = f"in step {sample.step}, " if sample.step and faults else ""
    return step + "; ".join(faults)


def why_unanswered(case: CaseReport) -> str:
    errors = (sample.error for sample in case.samples if sample.error)
    return next(errors, case.note or "no cause was recorded")


def unanswered(report: Report, entries: Sequence[Entry], room: DisplayLimits) -> list[Block]:
    """One line for each cause, since a dead endpoint takes every case with it."""
    by_cause: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_cause[why_unanswered(entry.case)].append(entry)

    def describe(reason: str) -> Text:
        first, *others = by_cause[reason]
        more = f" and {counted(len(others), 'other case')}" if others else ""
        return (*title(first, room), f"{more}: {room.clip(reason)}")

    if all(verdict.is_said(report, reason) for reason in by_cause):
        return []
    lead = Heading(f"No answer for {counted(len(entries), 'case')}")
    return [lead, *room.bullets(list(by_cause), describe, "cause")]


def dropped_suites(report: Report, room: DisplayLimits) -> list[Block]:
    def describe(pair: tuple[PromptReport, SuiteReport]) -> Text:
        prompt, suite = pair
        change = f", {suite_change(suite)}" if suite.difference else ""
        counts = f": {fractions(suite.base, suite.head)} pass{change}"
        return (Span(room.clip(suite.name), "code"), " in ", *prompt_name(prompt, room), counts)

    dropped = [(p, suite) for p in report.prompts for suite in p.suites if suite.dropped]
    if not dropped:
        return []
    lead = Heading("Suites that pass less often as a whole, confirmed on fresh draws")
    return [lead, *room.bullets(dropped, describe, "suite")]


def pane(sample: Sample, room: DisplayLimits, *, sided: bool) -> Verbatim:
    side = sample.side.capitalize() if sided else "Answer"
    if not _answered(sample):
        return Verbatim(room.clip(sample.error or ""), f"{side} (error)")
    outcome = ("fails" if sample.failed_checks else "passes") + ", cut off" * sample.cut_off
    return Verbatim(room.clip(sample.answer.strip() or "(empty)"), f"{side} ({outcome})")


def _answered(sample: Sample) -> bool:
    """A sample can carry the error of one draw beside the answer of another."""
    return bool(sample.answer or sample.failed_checks) or sample.error is None
