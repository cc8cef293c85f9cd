"""Blocks as Markdown, and a report as a comment that fits a forge's limit."""

from collections.abc import Callable, Sequence
from typing import assert_never

from registry.report import markdown_text as escape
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
    pieces,
)
from registry.report.document import comment_blocks, least_blocks
from registry.report.sections.room import Room
from registry.report.shape.run import Report

COMMENT_LIMIT = 65_536
Linker = Callable[[str, int | None], str]

_MARKS = {"pass": "✅", "block": "❌", "inconclusive": "⚠️", "error": "🛑"}
# Tried in turn. Details go first, then the length of answers, and broken cases last.
_ROOMS = (
    Room(cases=5, rows=50, characters=1000, prompts=20),
    Room(cases=5, rows=50, characters=1000, prompts=3),
    Room(cases=5, rows=30, characters=600, prompts=0),
    Room(cases=3, rows=15, characters=300, prompts=0),
    Room(cases=1, rows=5, characters=150, prompts=0),
)


def render_comment(report: Report, limit: int = COMMENT_LIMIT, link: Linker | None = None) -> str:
    """At most `limit` bytes, which is within the limit however a forge counts characters.

    A long report is built again with less in it, never cut, so its markup is always closed.
    """
    markdown = Markdown(link)
    for room in _ROOMS:
        text = markdown.document(comment_blocks(report, room))
        if len(text.encode()) <= limit:
            return text
    return markdown.document(least_blocks(report, _ROOMS[-1]))


class Markdown:
    def __init__(self, link: Linker | None = None) -> None:
        self._link = link

    def document(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(filter(None, map(self._block, blocks))) + "\n"

    def _block(self, block: Block) -> str:
        match block:
            case Headline():
                return self._headline(block)
            case Heading(text):
                return f"#### {self._text(text)}"
            case Paragraph(text):
                return escape.line(self._text(text))
            case Bullets(items):
                return "\n".join(f"- {escape.line(self._text(item))}" for item in items)
            case Table():
                return self._table(block)
            case Verbatim():
                return self._verbatim(block)
            case Beside(panes):
                return _beside(panes)
            case Folded(summary, blocks):
                opening = f"<details><summary>{escape.html_words(summary)}</summary>"
                return f"{opening}\n\n{self.document(blocks)}\n</details>"
            case _:
                assert_never(block)

    def _headline(self, headline: Headline) -> str:
        """Its first sentence is the heading, and any advice goes below."""
        reason, _, rest = headline.reason.partition(". ")
        said = f"{headline.word}: {reason}" if reason else headline.word
        heading = f"### {_MARKS[headline.verdict]} {self._text(said)}"
        return f"{heading}\n\n{self._block(Paragraph(rest))}" if rest else heading

    def _verbatim(self, block: Verbatim) -> str:
        if not block.label:
            return escape.fenced(block.text, block.language)
        label = self._text(Span(f"{block.label}:", "strong"))
        if "\n" in block.text:
            return f"{label}\n\n{escape.fenced(block.text, block.language)}"
        return f"{label} {escape.code(block.text)}"

    def _table(self, table: Table) -> str:
        header, *rows = (
            [self._text(cell, in_table=True) for cell in row]
            for row in (table.columns, *table.rows)
        )
        lines = (header, ["---"] * len(header), *rows)
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def _text(self, text: Text, *, in_table: bool = False) -> str:
        joined = ""
        for piece in pieces(text):
            made = escape.words(piece) if isinstance(piece, str) else self._span(piece, in_table)
            # Two code spans would run together, and "!" would turn our link into an image.
            touching = joined[-1:] + made[:1] in ("``", "![")
            joined += f" {made}" if touching else made
        return joined

    def _span(self, span: Span, in_table: bool) -> str:
        if span.style == "code":
            made = escape.code(span.text, in_table=in_table)
            return f"[{made}]({self._link(*span.place)})" if span.place and self._link else made
        made = escape.words(span.text)
        if span.style in ("strong", "bad") and made.strip():
            return made.replace(made.strip(), f"**{made.strip()}**", 1)
        return made


def _beside(panes: Sequence[Verbatim]) -> str:
    """Inline code wraps in a table's cell, where a code block would scroll."""
    head = f'<th align="left" width="{100 // max(1, len(panes))}%">'
    heads = "".join(f"{head}{escape.html_words(pane.label)}</th>" for pane in panes)
    cells = "".join(f'<td valign="top">{_code_lines(pane.text)}</td>' for pane in panes)
    return f"<table><tr>{heads}</tr><tr>{cells}</tr></table>"


def _code_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").split("\n")
    return "<br>".join(f"<code>{escape.html_text(line)}</code>" if line else "" for line in lines)
