"""The page's content. Its policy lets it load nothing, and run no script but its own."""

import base64
import hashlib
import sys
from collections import Counter
from collections.abc import Iterable
from html import escape
from importlib import resources
from typing import NamedTuple, assert_never

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from registry.escaping import visible
from registry.report.blocks import (
    Beside,
    Block,
    Bullets,
    Folded,
    Heading,
    Headline,
    Paragraph,
    Span,
    Table,
    Text,
    Verbatim,
    diff_role,
    pieces,
)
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
    wording,
)
from registry.report.sections.cases import Entry
from registry.report.sections.wording import DisplayLimits, points
from registry.report.shape import CaseReport, Interval, PromptReport, Report
from registry.wording import counted

_AXIS_WIDTH, _AXIS_MARGIN = 240, 20
_ROOM = DisplayLimits(cases=sys.maxsize, rows=5000, characters=50_000, prompts=sys.maxsize)
_CASES_OF_A_PROMPT = 5000  # a browser slows down with many more
_OPEN_AT_FIRST = 5
_PAIR_STATUSES = {-1: "lost", None: "unjudged", 1: "won", 0: "tied"}
_LABELS = {**cases.STATUSES, **{s: preference.OUTCOMES[n] for n, s in _PAIR_STATUSES.items()}}
_WORST_FIRST = (
    *("regressed", "failing", "error", "suspect", "flaky"),
    *("improved", "fixed", "passing", "not_applicable"),
)


def blocks(items: Iterable[Block], level: int = 3) -> Markup:
    """`level` is that of the headings among them."""
    return Markup("\n".join(_block(block, level) for block in items))


def text(content: Text) -> Markup:
    return Markup("".join(map(_piece, pieces(content))))


def interval(change: Interval) -> Markup:
    """A change in pass rate, drawn from −100 to +100 points so that suites can be compared."""

    def x(share: float) -> str:
        half = _AXIS_WIDTH / 2
        return f"{half + max(-1.0, min(1.0, share)) * (half - _AXIS_MARGIN):.1f}"

    tone = "bad" if change.high < 0 else "good" if change.low > 0 else "level"
    ticks = "".join(
        f'<line class="tick" x1="{x(at)}" x2="{x(at)}" y1="2" y2="20"/>'
        f'<text x="{x(at)}" y="31">{label}</text>'
        for at, label in ((-1, "−100"), (0, "0"), (1, "+100"))
    )
    return Markup(
        f'<svg class="interval {tone}" role="img" aria-label="{points(change)}" '
        f'width="{_AXIS_WIDTH}" height="34" viewBox="0 0 {_AXIS_WIDTH} 34">{ticks}'
        f'<line class="range" x1="{x(change.low)}" x2="{x(change.high)}" y1="11" y2="11"/>'
        f'<circle cx="{x(change.estimate)}" cy="11" r="5"/></svg>'
    )


def _block(block: Block, level: int) -> str:
    match block:
        case Headline(verdict, word, reason):
            said = f"<strong>{text(word)}</strong>{text(f': {reason}' if reason else '')}"
            return f'<h1 class="{verdict}">{said}</h1>'
        case Heading(content):
            return f"<h{level}>{text(content)}</h{level}>"
        case Paragraph(content):
            return f"<p>{text(content)}</p>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{text(item)}</li>' for item in items)}</ul>"
        case Table():
            return _table(block)
        case Verbatim():
            return _verbatim(block)
        case Beside(panes):
            return f'<div class="beside">{"".join(map(_verbatim, panes))}</div>'
        case Folded(summary, inner):
            return f"<details><summary>{text(summary)}</summary>{blocks(inner, level)}</details>"
        case _:
            assert_never(block)


def _piece(piece: str | Span) -> str:
    if isinstance(piece, str):
        return escape(visible(piece))
    if piece.style in ("strong", "code"):
        return f"<{piece.style}>{_piece(piece.text)}</{piece.style}>"
    return f'<span class="{piece.style}">{_piece(piece.text)}</span>'


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{text(name)}</th>' for name in table.columns)
    rows = "".join(
        f"<tr>{''.join(f'<td>{text(cell)}</td>' for cell in row)}</tr>" for row in table.rows
    )
    return (
        '<div class="scroll" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )


def _verbatim(block: Verbatim) -> str:
    content = block.text.replace("\r\n", "\n").removesuffix("\n")
    if block.language == "diff":
        body = "".join(
            f'<span class="line {diff_role(line)}">{_piece(line)}\n</span>'
            for line in content.split("\n")
        )
    else:
        body = _piece(content)
    caption = f"<figcaption>{text(block.label)}</figcaption>" if block.label else ""
    return f'<figure>{caption}<pre class="{block.language}">{body}</pre></figure>'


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
    pairs: list[_Row]


def to_html(report: Report) -> str:
    script = _asset("page.js")
    sections = [_section(prompt) for prompt in summary.worst_first(report.prompts)]
    statuses = Counter(row.status for section in sections for row in section.rows + section.pairs)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(blocks=blocks, text=text, interval=interval)
    page = environment.from_string(_asset("page.html")).render(
        report=report,
        room=_ROOM,
        sections=sections,
        statuses={
            name: statuses[name]
            for name in (*_WORST_FIRST, *_PAIR_STATUSES.values())
            if statuses[name]
        },
        labels=_LABELS,
        preference=preference,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        counted=counted,
        cases=cases,
        details=details,
        drafted=drafted,
        findings=findings,
        lines=lines,
        repair=repair,
        summary=summary,
        verdict=verdict,
        wording=wording,
    )
    return f"{page}\n"


def _section(prompt: PromptReport) -> _Section:
    entries = [Entry(prompt, suite, case) for suite in prompt.own_suites for case in suite.cases]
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
    return _Section(prompt, rows, len(entries) - len(rows), _figures(prompt), _pairs(prompt))


def _pairs(prompt: PromptReport) -> list[_Row]:
    """Every judged pair. The clearest losses behind a "worse" start open."""
    if (found := prompt.preference) is None:
        return []
    opened = preference.clearest(found.pairs, -1) if found.verdict == "worse" else []
    return [
        _Row(
            pair.case,
            _PAIR_STATUSES[pair.score],
            "",
            preference.body(pair, _ROOM),
            index in opened,
        )
        for index, pair in enumerate(found.pairs)
    ]


def _rank(case: CaseReport) -> tuple[bool, int, bool]:
    return not case.blocks, _WORST_FIRST.index(case.status), not case.samples


def _body(case: CaseReport) -> list[Block]:
    case = case.model_copy(update={"samples": [*case.samples, *case.answers]})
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
    from registry.report.html.polytope import figures

    return Markup(figures(prompt.polytope))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
