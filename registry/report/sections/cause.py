"""The edit that broke a case, with the evidence and the patch that undoes it."""

from registry.report.blocks import Block, Folded, Paragraph, Span, Verbatim, place
from registry.report.sections.room import Room
from registry.report.sections.wording import passes
from registry.report.shape.suites import CaseReport, Cause, Edit

_LEADS = {
    "several": "Cause: several edits together.",
    "weak": "Cause: not confirmed.",
    "not_text": "Cause: not one line of text.",
    "not_searched": "Cause: not searched for.",
}


def blocks(case: CaseReport, room: Room, shown: set[tuple[object, ...]]) -> list[Block]:
    """`shown` remembers edits, so that one which broke many cases is printed once."""
    if cause := case.cause:
        where = place(room.clip(cause.path, 2), cause.line)
        key = (cause.path, cause.line, cause.removed, cause.added)
        again = ", the same edit as above" if key in shown else ""
        lead = Paragraph((Span("Cause:", "strong"), " ", where, f"{again}. {evidence(cause)}"))
        shown.add(key)
        return [lead] if again else [lead, *_lines(cause, room), *_patch(cause.patch, room)]
    if (search := case.search) is None:
        return []
    undone = f" With the edits below undone: {passes(search.restored)}." if search.restored else ""
    note = f" {room.clip(search.note)}{undone if search.edits else ''}"
    key = tuple((edit.path, edit.line) for edit in search.edits)
    if key and key in shown:
        note = note.replace("edits below", "same edits as above")
        return [Paragraph((Span(_LEADS[search.outcome], "strong"), note))]
    shown.add(key)
    made: list[Block] = [Paragraph((Span(_LEADS[search.outcome], "strong"), note))]
    for edit in search.edits[: room.rows]:
        made += [Paragraph(place(room.clip(edit.path, 2), edit.line)), *_lines(edit, room)]
    return [*made, *_patch(search.patch, room)]


def evidence(cause: Cause) -> str:
    if not cause.restored.passed + cause.restored.failed:
        return ""
    subject = "these lines" if len((cause.removed or cause.added).splitlines()) > 1 else "this line"
    action = "restored" if cause.removed or not cause.added else "removed"
    return f"With {subject} {action}: {passes(cause.restored)}."


def edit_lines(edit: Edit) -> str:
    signed = (("-", edit.removed), ("+", edit.added))
    return "\n".join(f"{sign} {line}" for sign, text in signed for line in text.splitlines())


def _lines(edit: Edit, room: Room) -> list[Block]:
    text = edit_lines(edit)
    return [Verbatim(room.clip(text, 2), language="diff")] if text else []


def _patch(patch: str, room: Room) -> list[Block]:
    if not patch:
        return []
    if room.clip(patch, 4) != patch:  # half a patch would not apply
        return [Paragraph(Span("The patch is left out here. The JSON report has it.", "muted"))]
    return [Folded("Patch that undoes it, for git apply", [Verbatim(patch, language="diff")])]
