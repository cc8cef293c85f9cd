"""The edit that broke a case, with the evidence and the patch that undoes it."""

from collections.abc import Sequence

from registry.escaping import for_terminal
from registry.report.blocks import Block, Folded, Paragraph, Span, Verbatim, place
from registry.report.sections.wording import DisplayLimits, left_out, passes
from registry.report.shape import CaseReport, Cause, CauseSearch, Edit, Preference

NOT_LOST = "pairs are not lost"  # what "pass" means in the search behind worse answers
_LEADS = {
    "several": "Causes:",
    "weak": "No confirmed cause.",
    "not_text": "No line to blame.",
    "not_searched": "Cause not known.",
}


def blocks(case: CaseReport | Preference, room: DisplayLimits, shown: set[str]) -> list[Block]:
    """`shown` remembers edits, so that those which broke many cases are printed once."""
    passing = NOT_LOST if isinstance(case, Preference) else "pass"
    if case.cause:
        return _one_edit(case.cause, room, _seen([case.cause], shown), passing)
    if case.search:
        return _search(case.search, room, _seen(case.search.edits, shown), passing)
    return []


def _seen(edits: Sequence[Edit], shown: set[str]) -> bool:
    key = repr([(edit.path, edit.line, edit.removed, edit.added) for edit in edits])
    seen = key in shown
    shown.add(key)
    return seen


def _one_edit(cause: Cause, room: DisplayLimits, again: bool, passing: str) -> list[Block]:
    where = place(room.clip(cause.path, 2), cause.line)
    same = ", the same edit as above" if again else ""
    lead = Paragraph(
        (Span("Cause:", "strong"), " ", where, f"{same}. {evidence(cause, passing)}".rstrip())
    )
    return [lead] if again else [lead, *_lines(cause, room), *_patch(cause.patch, room)]


def _search(search: CauseSearch, room: DisplayLimits, again: bool, passing: str) -> list[Block]:
    note = f" {room.clip(search.note)}"
    if search.edits and search.restored:
        which = "same edits as above" if again else "edits below"
        note += f" With the {which} undone: {passes(search.restored, passing)}."
    made: list[Block] = [Paragraph((Span(_LEADS[search.outcome], "strong"), note))]
    if again:
        return made
    for edit in search.edits[: room.rows]:
        made += [Paragraph(place(room.clip(edit.path, 2), edit.line)), *_lines(edit, room)]
    return [*made, *left_out(len(search.edits) - room.rows, "edit"), *_patch(search.patch, room)]


def evidence(cause: Cause, passing: str = "pass") -> str:
    if not cause.restored.passed + cause.restored.failed:
        return ""
    subject = "these lines" if len((cause.removed or cause.added).splitlines()) > 1 else "this line"
    action = "restored" if cause.removed or not cause.added else "removed"
    return f"With {subject} {action}: {passes(cause.restored, passing)}."


def edit_lines(edit: Edit) -> str:
    signed = (("-", edit.removed), ("+", edit.added))
    return "\n".join(f"{sign} {line}" for sign, text in signed for line in text.splitlines())


def _lines(edit: Edit, room: DisplayLimits) -> list[Block]:
    text = edit_lines(edit)
    return [Verbatim(room.clip(text, 2), language="diff")] if text else []


def _patch(patch: str, room: DisplayLimits) -> list[Block]:
    if not (patch and room.case_patches):
        return []
    if for_terminal(room.clip(patch, 4)) != patch:  # shortened or escaped, it would not apply
        return [Paragraph(Span("The patch is left out here. The JSON report has it.", "muted"))]
    return [Folded("Patch that undoes it, for git apply", [Verbatim(patch, language="diff")])]
