"""Cases that a model drafted: what they show in `diff`, and what `generate` did with them."""

from collections import Counter
from collections.abc import Sequence

from registry.report.blocks import Block, Heading, Paragraph, Span, Text, Verbatim, place
from registry.report.sections import cases
from registry.report.sections.cases import Entry
from registry.report.sections.wording import DisplayLimits, case_counts, left_out
from registry.report.shape import CaseReport, Report
from registry.wording import counted

_CONFIRMED = {"regressed": "Base passes and head fails", "improved": "Base fails and head passes"}
_UNCONFIRMED = {
    "passing": "passed on both sides",
    "failing": "failed on both sides",
    "error": "got no answer",
    "not_applicable": "could not be used",
}
_LONGEST_COMMAND = 4  # times the room for an answer
_UNCONFIRMED_SHOWN = 2


def entries(report: Report) -> list[Entry]:
    return [
        Entry(prompt, suite, case)
        for prompt in report.prompts
        for suite in prompt.suites
        if suite.is_drafted
        for case in suite.cases
    ]


def differences(report: Report) -> list[Entry]:
    """Those confirmed to differ between base and head, the losses first."""
    found = [entry for entry in entries(report) if entry.case.status in _CONFIRMED]
    return sorted(found, key=lambda entry: entry.case.status != "regressed")


def sentence(entry: Entry) -> str:
    """For formats that have one line for a case."""
    case = entry.case
    if case.status not in _CONFIRMED:
        return f"The drafted case {case.id} of {entry.prompt.id}: {_outcome(case)}."
    return (
        f"{_CONFIRMED[case.status]} a drafted case, which never blocks: {case_counts(case)}. "
        f"Input: {case.input}"
    )


def _outcome(case: CaseReport) -> str:
    if case.status == "error":
        return f"got no answer: {cases.why_unanswered(case).rstrip('.')}"
    return (case.note or _UNCONFIRMED.get(case.status, "gave mixed results")).rstrip(".")


def blocks(report: Report, room: DisplayLimits) -> list[Block]:
    if not (drafts := entries(report)):
        return []
    return _in_diff(report, drafts, room) if report.command == "diff" else _generated(drafts, room)


def _in_diff(report: Report, drafts: Sequence[Entry], room: DisplayLimits) -> list[Block]:
    confirmed = differences(report)
    others = [entry for entry in drafts if entry.case.status not in _CONFIRMED]
    lead = (
        f"A model drafted {counted(len(drafts), 'case')} for the untested lines, to run on "
        "both sides. They never block, and they are no evidence for a pass."
    )
    made: list[Block] = [Heading("What the change does to drafted cases"), Paragraph(lead)]
    for entry in confirmed[: room.cases]:
        result = Span(f"{_CONFIRMED[entry.case.status]}:", "strong")
        made.append(Paragraph((*_title(entry, room), ". ", result, f" {case_counts(entry.case)}.")))
        made += [*_evidence(entry.case, room), *_keep(entry.case, room)]
    made += left_out(len(confirmed) - room.cases, "confirmed difference")
    if others:
        kinds = Counter(_UNCONFIRMED.get(e.case.status, "gave mixed results") for e in others)
        counts = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
        lead = "Of the others" if confirmed else "No difference was confirmed"
        made.append(Paragraph(f"{lead}: {counts}."))
        unused = [e for e in others if e.case.status in ("error", "not_applicable")]
        causes = list(dict.fromkeys(_outcome(entry.case) for entry in unused))
        made += room.bullets(causes[:_UNCONFIRMED_SHOWN], room.clip, "cause")
    answered = [entry for entry in others if entry.case.samples and entry.case.status != "error"]
    for entry in () if confirmed else answered[: min(_UNCONFIRMED_SHOWN, room.cases)]:
        made.append(Paragraph((*_title(entry, room), f": {case_counts(entry.case)}.")))
        made += _evidence(entry.case, room)
    notes = dict.fromkeys((e.prompt.id, e.suite.note) for e in drafts if e.suite.note)
    return [*made, *(Paragraph(Span(f"{id}: {note}.", "muted")) for id, note in notes)]


def _title(entry: Entry, room: DisplayLimits) -> tuple[str | Span, ...]:
    case = entry.case
    line = f", for line {case.line}" if case.line else ""
    return (Span(room.clip(case.id), "code"), " in ", *cases.prompt_name(entry.prompt, room), line)


def _evidence(case: CaseReport, room: DisplayLimits) -> list[Block]:
    faults = (cases.what_failed(sample) for sample in reversed(case.samples))
    failed = [
        Paragraph((Span("Failed check:", "strong"), f" {room.clip(fault)}"))
        for fault in faults
        if fault
    ]
    return [*cases.answers(case, room), *failed[:1]]


def _keep(case: CaseReport, room: DisplayLimits) -> list[Block]:
    if case.keep is None:
        return []
    if len(case.keep) > _LONGEST_COMMAND * room.characters:  # half a command is of no use
        return [Paragraph(Span("The JSON report has the command that keeps this case.", "muted"))]
    return [Verbatim(case.keep, "Keep it", "sh")]


def _generated(drafts: Sequence[Entry], room: DisplayLimits) -> list[Block]:
    def saved_line(case: CaseReport) -> Text:
        rule = Span(room.clip(case.written_for or ""), "code")
        return (place(case.path or ""), " for ", rule, f": {room.clip(case.note or '')}")

    def dropped_line(case: CaseReport) -> Text:
        return (Span(room.clip(case.id), "code"), f": {room.clip(_outcome(case))}")

    every = [entry.case for entry in drafts]
    saved = [case for case in every if case.path]
    failing = [case for case in every if case.status == "failing"]
    dropped = [case for case in every if not case.path and case.status != "failing"]
    made: list[Block] = []
    if saved:
        made += [Heading("Saved"), *room.bullets(saved, saved_line, "case")]
        made.append(Paragraph("A model wrote these. Read them before you commit them."))
    if failing:
        made.append(Heading("Not saved: these fail on the prompt as it is"))
        made.append(Paragraph("Each has a wrong check, or has found a possible bug."))
    for case in failing[: room.cases]:
        rule = (" for ", Span(room.clip(case.written_for), "code")) if case.written_for else ()
        made.append(Paragraph((Span(room.clip(case.id), "code"), *rule)))
        made += [*_evidence(case, room), *_keep(case, room)]
    made += left_out(len(failing) - room.cases, "failing case")
    if dropped:
        made += [Heading("Not saved"), *room.bullets(dropped, dropped_line, "case")]
    return made
