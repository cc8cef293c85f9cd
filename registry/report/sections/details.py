"""The rest of what is known about one prompt: its diff, its suites and each stage's section."""

from registry.report.blocks import Block, Paragraph, Span, Table, Text, Verbatim
from registry.report.sections.summary import totals
from registry.report.sections.wording import DisplayLimits, left_out, suite_change
from registry.report.shape import PromptReport
from registry.wording import listed


def change(prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    made: list[Block] = []
    notes = list(prompt.changes)
    if models := dict.fromkeys(filter(None, (prompt.base_model, prompt.head_model))):
        notes.append(f"model {' → '.join(models)}")
    if notes:
        made.append(Paragraph(Span(room.clip(" · ".join(notes)), "muted")))
    if prompt.text_diff:
        made.append(Verbatim(room.clip(prompt.text_diff, 8), language="diff"))
    return made


def suites(prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    """With one side, the summary's row has already said what this table would."""
    shown = prompt.own_suites[: room.rows]
    rows: list[list[Text]] = [
        [
            Span(room.clip(suite.name), "code"),
            f"{len(suite.cases):,}",
            totals([suite]),
            suite_change(suite),
        ]
        for suite in shown
    ]
    table = Table(("Suite", "Cases", "Draws passed", "Change"), rows)
    if not any(suite.difference for suite in shown):
        return suite_notes(prompt, room)
    return [
        table,
        *left_out(len(prompt.own_suites) - len(shown), "suite"),
        *suite_notes(prompt, room),
    ]


def suite_notes(prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    names: dict[str, list[str]] = {}
    for suite in prompt.own_suites[: room.rows]:
        if suite.note:
            names.setdefault(suite.note, []).append(suite.name)
    notes = (f"{listed(suites)} ({note})" for note, suites in names.items())
    return [Paragraph(Span(room.clip(f"Note on {note}"), "muted")) for note in notes]


def stages(prompt: PromptReport) -> list[Block]:
    """The sections of packs and judges, each imported only if it has data."""
    made: list[Block] = []
    if any(suite.pack or any(case.attack for case in suite.cases) for suite in prompt.suites):
        from registry.report.sections import attacks

        made += attacks.blocks(prompt)
    if prompt.judges or any(suite.matrix for suite in prompt.suites):
        from registry.report.sections import judges

        made += judges.blocks(prompt)
    return made


def polytope(prompt: PromptReport) -> list[Block]:
    if prompt.polytope is None:
        return []

    from registry.report.sections.polytope import blocks

    return blocks(prompt)
