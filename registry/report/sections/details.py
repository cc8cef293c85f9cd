"""The rest of what is known about one prompt: its diff, its suites and each stage's section."""

from registry.report.blocks import Block, Paragraph, Span, Table, Text, Verbatim
from registry.report.sections.room import Room, left_out
from registry.report.sections.summary import totals
from registry.report.sections.wording import points
from registry.report.shape.run import PromptReport


def change(prompt: PromptReport, room: Room) -> list[Block]:
    made: list[Block] = []
    notes = list(prompt.changes)
    if models := dict.fromkeys(filter(None, (prompt.base_model, prompt.head_model))):
        notes.append(f"model {' → '.join(models)}")
    if notes:
        made.append(Paragraph(Span(room.clip(" · ".join(notes)), "muted")))
    if prompt.text_diff:
        made.append(Verbatim(room.clip(prompt.text_diff, 8), language="diff"))
    return made


def suites(prompt: PromptReport, room: Room) -> list[Block]:
    shown = prompt.suites[: room.rows]
    if not any(suite.difference or suite.note for suite in shown):
        return []
    columns: dict[str, list[Text]] = {
        "Suite": [Span(room.clip(suite.name), "code") for suite in shown],
        "Cases": [f"{len(suite.cases):,}" for suite in shown],
        "Draws passed": [totals([suite]) for suite in shown],
        "Change": [points(suite.difference) if suite.difference else "" for suite in shown],
        "Note": [room.clip(suite.note or "") for suite in shown],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(list(filled), list(zip(*filled.values(), strict=True)))
    return [table, *left_out(len(prompt.suites) - len(shown), "suite")]


def stages(prompt: PromptReport) -> list[Block]:
    """The sections of packs, judges and the polytope, each imported only if it has data."""
    made: list[Block] = []
    if any(suite.pack or any(case.attack for case in suite.cases) for suite in prompt.suites):
        from registry.report.sections import attacks

        made += attacks.blocks(prompt)
    if prompt.judges:
        from registry.report.sections import judges

        made += judges.blocks(prompt)
    if prompt.polytope:
        from registry.report.sections import polytope

        made += polytope.blocks(prompt)
    return made
