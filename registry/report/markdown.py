"""Blocks as Markdown, and a report as a comment that fits a forge's limit.

Forges find mentions, references and addresses after parsing, so neither a backslash nor an
entity stops them. They all leave code alone, so a word that could come alive is set as code.
"""

import re
from collections.abc import Callable, Sequence
from typing import assert_never

from registry.escaping import for_terminal, visible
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
from registry.report.sections.wording import DisplayLimits
from registry.report.shape import Report

_ALIVE = re.compile(
    r"@|://|www\.|mailto:|xmpp:"  # mentions and addresses
    r"|[#!&^][0-9]|\bGH-[0-9]|(?<!\w)[~%][\w\"]"  # issues, epics, labels, milestones
    r"|\$[0-9]+(?![.,]?[0-9])"  # GitLab's snippets, but not our own prices
    r"|:[\w+-]{1,40}:|\[\[|\]\(",  # emoji, wiki links, links
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(r"[\\`*\[\]~|{}]|(?<![^\W_])_|_(?![^\W_])|\$(?![0-9])|^#")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A list, a rule, a GitLab quick action or a workflow command, when it starts a line.
_OPENER = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+=/:]))")
COMMENT_LIMIT = 65_536
Linker = Callable[[str, int | None], str]
_MARKS = {"pass": "✅", "block": "❌", "inconclusive": "⚠️", "error": "🛑"}
# Tried in turn. Details go first, then the length of answers, and broken cases last.
_ROOMS = (
    DisplayLimits(cases=5, rows=50, characters=1000, prompts=20),
    DisplayLimits(cases=5, rows=50, characters=1000, prompts=3),
    DisplayLimits(cases=5, rows=30, characters=600, prompts=0),
    DisplayLimits(cases=3, rows=15, characters=300, prompts=0),
    DisplayLimits(cases=1, rows=5, characters=150, prompts=0),
)


def words(text: str) -> str:
    """Running text, on one line."""
    return " ".join(map(_word, re.split(r"\s+", visible(text))))


def code(text: str, *, in_table: bool = False) -> str:
    text = for_terminal(" ".join(text.split("\n"))) or " "
    if in_table:  # parsers disagree on a backslash before an escaped bar
        text = text.replace("\\|", "\\ |").replace("|", "\\|")
    ticks = "`" * (_longest_run(text) + 1)
    space = " " if "`" in text or text.endswith("\\") else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def line(text: str) -> str:
    """Escaped text, made safe to start a line with."""
    return _OPENER.sub(r"\1\\", text.strip())


def fenced(text: str, language: str) -> str:
    text = for_terminal(text.removesuffix("\n"))
    fence = "`" * max(3, _longest_run(text) + 1)
    block = f"{fence}{language}\n{text}\n{fence}"
    # GitLab runs a line that starts with a slash as a command. Markdown takes this indent off.
    return re.sub("(?m)^", " ", block) if "\n/" in block else block


def html_text(text: str) -> str:
    """For use within raw HTML, on one line, and inside <code> if it may hold a mention."""
    escaped = visible(text).translate(_ENTITIES)
    return re.sub(r"[@`\[\]]|:(?=//)", lambda match: f"&#{ord(match[0])};", escaped)


def html_words(text: str) -> str:
    return " ".join(
        f"<code>{html_text(word)}</code>" if _ALIVE.search(word) else html_text(word)
        for word in text.split()
    )


def _word(word: str) -> str:
    if _ALIVE.search(word) and "|" not in word:
        return code(word)
    if _ALIVE.search(word):  # a bar would end a table's cell, even in code
        return "\\|".join(map(_word, word.split("|")))
    return _PUNCTUATION.sub(r"\\\g<0>", word).translate(_ENTITIES)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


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
                return line(self._text(text))
            case Bullets(items):
                return "\n".join(f"- {line(self._text(item))}" for item in items)
            case Table():
                return self._table(block)
            case Verbatim():
                return self._verbatim(block)
            case Beside(panes):
                return _beside(panes)
            case Folded(summary, blocks):
                opening = f"<details><summary>{html_words(summary)}</summary>"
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
            return fenced(block.text, block.language)
        label = self._text(Span(f"{block.label}:", "strong"))
        if "\n" in block.text:
            return f"{label}\n\n{fenced(block.text, block.language)}"
        return f"{label} {code(block.text)}"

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
            made = words(piece) if isinstance(piece, str) else self._span(piece, in_table)
            # Two code spans would run together, and "!" would turn our link into an image.
            touching = joined[-1:] + made[:1] in ("``", "![")
            joined += f" {made}" if touching else made
        return joined

    def _span(self, span: Span, in_table: bool) -> str:
        if span.style == "code":
            made = code(span.text, in_table=in_table)
            return f"[{made}]({self._link(*span.place)})" if span.place and self._link else made
        made = words(span.text)
        if span.style in ("strong", "bad") and made.strip():
            return made.replace(made.strip(), f"**{made.strip()}**", 1)
        return made


def _beside(panes: Sequence[Verbatim]) -> str:
    """Inline code wraps in a table's cell, where a code block would scroll."""
    head = f'<th align="left" width="{100 // max(1, len(panes))}%">'
    heads = "".join(f"{head}{html_words(pane.label)}</th>" for pane in panes)
    cells = "".join(f'<td valign="top">{_code_lines(pane.text)}</td>' for pane in panes)
    return f"<table><tr>{heads}</tr><tr>{cells}</tr></table>"


def _code_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").split("\n")
    return "<br>".join(f"<code>{html_text(line)}</code>" if line else "" for line in lines)
