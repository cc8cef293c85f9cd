"""The order in which a comment and a terminal say things."""

from dataclasses import replace
from itertools import chain

from registry.report.blocks import Block, Folded, Heading, Paragraph
from registry.report.sections import (
    cases,
    details,
    drafted,
    findings,
    lines,
    preference,
    repair,
    summary,
    verdict,
)
from registry.report.sections.cases import Entry, Group
from registry.report.sections.wording import DisplayLimits, left_out
from registry.report.shape import PromptReport, Report

_TERMINAL = DisplayLimits(cases=20, rows=100, characters=2000, prompts=50)
_CHANGED_ANSWERS = 3
# A report longer than this scrolls its first line away, so the verdict is said again.
_BLOCKS_ON_A_SCREEN = 8

Groups = dict[Group, list[Entry]]


def comment_blocks(report: Report, room: DisplayLimits) -> list[Block]:
    """What needs attention is in the open, and the rest is in one fold."""
    if report.models:
        return _model_table(report, room)
    groups = cases.grouped(report)
    notes = [finding for finding in report.findings if finding.severity == "note"]
    serious = [finding for finding in report.findings if finding.severity != "note"]
    # Without a change to describe, a stage's own section is what was asked for.
    stages = [] if report.command == "diff" else _prompts(report, room, changes=False)
    folded = [
        *_changed_answers(groups, room),
        *_other_cases(report, groups, room),
        *findings.blocks("Notes", notes, room),
        *(_prompts(report, room) if report.command == "diff" else []),
    ]
    closing = [*verdict.confidence(report), verdict.run_line(report, room)]
    label, skipped = "Details", verdict.skipped(report, room)
    if skipped and folded and report.verdict == "pass":  # named in the open, explained inside
        label = f"Details (not run: {room.clip(verdict.skipped_stages(report))})"
        folded, skipped = [*folded, *skipped], []
    return [
        *_opening(report, room),
        *_trouble(report, groups, room),
        *findings.blocks("Findings", serious, room),
        *_untested(report, room),
        *summary.blocks(report, room),
        *stages,
        *lines.advice(report),
        *skipped,
        *([Folded(label, [*folded, *closing])] if folded else closing),
    ]


def terminal_blocks(report: Report) -> list[Block]:
    """A terminal has no folds, and its reader has not seen the diff: that comes first."""
    room = _TERMINAL
    if report.models:
        return _model_table(report, room)
    groups = cases.grouped(report)
    trouble = _trouble(report, groups, room)
    made = [
        *_opening(report, room),
        *_prompts(report, room, changes=report.command == "diff"),
        *([] if trouble or report.command != "diff" else _changed_answers(groups, room)),
        *_other_cases(report, groups, room),
        *(block for block in trouble if not isinstance(block, Folded)),  # patches are in the JSON
        *findings.blocks("Findings", report.findings, room),
        *_untested(report, room),
        *summary.blocks(report, room),
        *lines.advice(report),
        *verdict.skipped(report, room),
        verdict.run_line(report, room),
    ]
    return [*made, made[0]] if len(made) > _BLOCKS_ON_A_SCREEN else made


def least_blocks(report: Report, room: DisplayLimits) -> list[Block]:
    """The verdict and the totals, for when nothing else fits."""
    suites = [suite for prompt in report.prompts for suite in prompt.own_suites]
    counts = (
        f"Draws passed: {summary.totals(suites) or 'none run'}. Prompts: {len(report.prompts):,}. "
        f"Findings: {len(report.findings):,}. Excused by the change: {len(report.excuses):,}. "
        "Everything else is left out here. The JSON report has everything."
    )
    return [verdict.headline(report, room), Paragraph(counts), verdict.run_line(report, room)]


def _model_table(report: Report, room: DisplayLimits) -> list[Block]:
    """The answers behind it are in the HTML and JSON reports."""
    return [*_opening(report, room), *summary.blocks(report, room), verdict.run_line(report, room)]


def _opening(report: Report, room: DisplayLimits) -> list[Block]:
    return [
        verdict.headline(report, room),
        *repair.culprit_blocks(report.culprit, room),
        *verdict.other_reasons(report, room),
        *verdict.excuses(report, room),
    ]


def _trouble(report: Report, groups: Groups, room: DisplayLimits) -> list[Block]:
    noun = "broken case" if report.command in ("diff", "bisect") else "failed case"
    room = replace(room, case_patches=report.repair is None)
    made = [*cases.in_full(groups["broken"], room, noun), *cases.dropped_suites(report, room)]
    worse = [blocks for prompt in report.prompts if (blocks := preference.worse(prompt, room))]
    made += chain.from_iterable(worse[: room.cases])
    made += repair.blocks(report.repair, room)
    for prompt in [prompt for prompt in report.prompts if _shrank(report, prompt)][: room.cases]:
        title = ("The safe region shrank in ", *cases.prompt_name(prompt, room))
        made += [Heading(title), *details.polytope(prompt)]
    if _suspects_matter(report, groups):
        made += cases.in_full(groups["unconfirmed"], room, "unconfirmed case")
    return [*made, *cases.unanswered(report, groups["unanswered"], room)]


def _untested(report: Report, room: DisplayLimits) -> list[Block]:
    return [*lines.changed(report, room), *drafted.blocks(report, room)]


def _shrank(report: Report, prompt: PromptReport) -> bool:
    return report.command == "diff" and prompt.polytope is not None and prompt.polytope.blocks


def _suspects_matter(report: Report, groups: Groups) -> bool:
    """With no confirmed case to show, unconfirmed ones are the best account of a bad verdict."""
    return report.verdict != "pass" and not groups["broken"]


def _other_cases(report: Report, groups: Groups, room: DisplayLimits) -> list[Block]:
    suspects = [] if _suspects_matter(report, groups) else groups["unconfirmed"]
    placed = [entry for entry in groups["other"] if entry.case.status != "not_applicable"]
    listed = cases.listed([*suspects, *placed], room, "case")
    return [Heading("Other cases"), *listed] if listed else []


def _changed_answers(groups: Groups, room: DisplayLimits) -> list[Block]:
    changed = [entry for entry in groups["passing"] if _answers_differ(entry)]
    made: list[Block] = []
    for entry in changed[: min(_CHANGED_ANSWERS, room.cases)]:
        made += [Paragraph(cases.title(entry, room)), *cases.answers(entry.case, room)]
    return [Heading("Passing answers that changed most"), *made] if made else []


def _answers_differ(entry: Entry) -> bool:
    base, head = (cases.shown_sample(entry.case, side) for side in ("base", "head"))
    return base is not None and head is not None and base.answer != head.answer


def _prompts(report: Report, room: DisplayLimits, *, changes: bool = True) -> list[Block]:
    made: list[Block] = []
    for prompt in summary.worst_first(report.prompts)[: room.prompts]:
        body = [
            *(details.change(prompt, room) if changes else []),
            *details.suites(prompt, room),
            *lines.covered(report, prompt, room),
            *preference.other(prompt, room),
            *details.stages(prompt),
            *([] if _shrank(report, prompt) else details.polytope(prompt)),
        ]
        made += [Heading(cases.prompt_name(prompt, room)), *body] if body else []
    unshown = len(report.prompts) - room.prompts if changes or made or not room.prompts else 0
    return [*made, *left_out(unshown, "prompt section")]
