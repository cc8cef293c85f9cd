"""Blocks and intervals as HTML."""

from collections.abc import Iterable
from html import escape
from typing import assert_never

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
from registry.report.sections.wording import points
from registry.report.shape.common import Interval

_AXIS_WIDTH, _AXIS_MARGIN = 240, 20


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
