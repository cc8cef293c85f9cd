"""The page's content. Its policy lets it load nothing, and run no script but its own."""

import base64
import hashlib
import sys
from collections import Counter
from importlib import resources
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from registry.report.blocks import Beside, Block, Folded
from registry.report.html import elements
from registry.report.sections import cases, details, findings, summary, verdict, wording
from registry.report.sections.cases import Entry
from registry.report.sections.room import Room
from registry.report.shape.run import PromptReport, Report
from registry.report.shape.suites import CaseReport
from registry.wording import counted

_ROOM = Room(cases=sys.maxsize, rows=5000, characters=50_000, prompts=sys.maxsize)
_CASES_OF_A_PROMPT = 5000  # a browser slows down with many more
_OPEN_AT_FIRST = 5
_WORST_FIRST = (
    *("regressed", "failing", "error", "suspect", "flaky"),
    *("fixed", "passing", "not_applicable"),
)


class _Row(NamedTuple):
    name: str
    status: str
    counts: str
    body: list[Block]
    open: bool


class _Section(NamedTuple):
    prompt: PromptReport
    rows: list[_Row]
    left_out: int
    figures: Markup


def to_html(report: Report) -> str:
    script = _asset("page.js")
    sections = [_section(prompt) for prompt in summary.worst_first(report.prompts)]
    statuses = Counter(row.status for section in sections for row in section.rows)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        blocks=elements.blocks, text=elements.text, interval=elements.interval
    )
    page = environment.from_string(_asset("page.html")).render(
        report=report,
        room=_ROOM,
        sections=sections,
        statuses={name: statuses[name] for name in _WORST_FIRST if statuses[name]},
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        counted=counted,
        cases=cases,
        details=details,
        findings=findings,
        summary=summary,
        verdict=verdict,
        wording=wording,
    )
    return f"{page}\n"


def _section(prompt: PromptReport) -> _Section:
    entries = [Entry(prompt, suite, case) for suite in prompt.suites for case in suite.cases]
    entries.sort(key=lambda entry: _rank(entry.case))
    rows = [
        _Row(
            entry.name,
            entry.case.status,
            wording.fractions(entry.case.base, entry.case.head),
            _body(entry.case),
            index < _OPEN_AT_FIRST and cases.group_of(entry.case) == "broken",
        )
        for index, entry in enumerate(entries[:_CASES_OF_A_PROMPT])
    ]
    return _Section(prompt, rows, len(entries) - len(rows), _figures(prompt))


def _rank(case: CaseReport) -> tuple[bool, int, bool]:
    return not case.blocks, _WORST_FIRST.index(case.status), not case.samples


def _body(case: CaseReport) -> list[Block]:
    if case.status == "passing" and not case.samples and not case.note:
        return []
    shown = [cases.shown_sample(case, side) for side in ("base", "head")]
    others = [
        cases.pane(sample, _ROOM, sided=case.base is not None)
        for sample in case.samples
        if sample not in shown
    ]
    more = [Folded("Other answers", [Beside([pane]) for pane in others])] if others else []
    return [*cases.body(case, _ROOM, set()), *more]


def _figures(prompt: PromptReport) -> Markup:
    if prompt.polytope is None:
        return Markup()
    from registry.report.polytope_figures import figures

    return Markup(figures(prompt.polytope))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
