"""Blocks for a terminal or a log. Long lines are left whole, so that they can be searched."""

import io
import re
import shutil
from collections.abc import Sequence
from typing import assert_never

from rich.console import Console
from rich.text import Text as Styled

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
    diff_role,
    pieces,
)

_SPANS = {"strong": "bold", "code": "cyan", "good": "green", "bad": "bold red", "muted": "dim"}
_VERDICTS = {"pass": "green", "block": "red", "inconclusive": "yellow", "error": "magenta"}
_DIFF = {"added": "green", "removed": "red", "header": "dim"}
_STYLE_CODE = re.compile(r"(\x1b\[[0-9;]*m)")
_GAP = "  "


def to_terminal(blocks: Sequence[Block], *, color: bool, width: int | None) -> str:
    width = width or shutil.get_terminal_size((100, 24)).columns
    lines = _lines(blocks, width)
    if not color:
        return for_terminal("".join(f"{line.plain.rstrip()}\n" for line in lines))
    output = io.StringIO()
    console = Console(file=output, force_terminal=True, color_system="standard", no_color=False)
    for line in lines:
        line.rstrip()
        console.print(line, soft_wrap=True)
    parts = _STYLE_CODE.split(output.getvalue())
    return "".join(part if odd % 2 else for_terminal(part) for odd, part in enumerate(parts))


def _lines(blocks: Sequence[Block], width: int) -> list[Styled]:
    lines: list[Styled] = []
    for index, block in enumerate(blocks):
        if index and _starts_apart(blocks[index - 1], block):
            lines.append(Styled())
        lines += _block(block, width)
    return lines


def _starts_apart(before: Block, block: Block) -> bool:
    if isinstance(block, Headline | Heading | Folded):
        return True
    if isinstance(before, Beside) and isinstance(block, Paragraph):
        first = next(iter(pieces(block.text)), "")  # a name starts the next example
        return isinstance(first, Span) and first.style == "code"
    if isinstance(before, Headline):
        return not isinstance(block, Bullets)
    return not isinstance(before, Heading) and Table in (type(before), type(block))


def _block(block: Block, width: int) -> list[Styled]:
    match block:
        case Headline(verdict, word, reason):
            said = Styled(word, f"bold {_VERDICTS[verdict]}")
            return [Styled.assemble(said, _styled(Span(f": {reason}" if reason else "", "strong")))]
        case Heading(text):
            return [_styled(text, "bold")]
        case Paragraph(text):
            return [_styled(text)]
        case Bullets(items):
            return [Styled("- ") + _styled(item) for item in items]
        case Table():
            return _table(block, width)
        case Verbatim():
            return _verbatim(block)
        case Beside(panes):
            return [line for pane in panes for line in _verbatim(pane)]
        case Folded(summary, blocks):
            return _lines([Heading(summary), *blocks], width)
        case _:
            assert_never(block)


def _styled(text: Text, style: str = "") -> Styled:
    made = Styled(style=style)
    for piece in pieces(text):
        content, own = (piece, "") if isinstance(piece, str) else (piece.text, _SPANS[piece.style])
        made.append(re.sub(r"[\n\t]+", " ", visible(content)), own)
    return made


def _verbatim(block: Verbatim) -> list[Styled]:
    lines = visible(block.text.replace("\r\n", "\n").removesuffix("\n")).split("\n")
    label = [_styled(Span(f"{block.label}:", "strong"))] if block.label else []
    if label and len(lines) == 1:
        return [Styled.assemble(label[0], " ", lines[0])]
    # The bar keeps an answer from passing for a line of the report. A command is for copying.
    gutter = ("  " if block.language == "sh" else "  │ ", "dim")
    colors = _DIFF if block.language == "diff" else {}
    return label + [
        Styled.assemble(gutter, (line, colors.get(diff_role(line), ""))) for line in lines
    ]


def _table(table: Table, width: int) -> list[Styled]:
    header = [_styled(Span(name, "muted")) for name in table.columns]
    rows = [[_styled(cell) for cell in row] for row in table.rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(header, *rows, strict=True)]
    # The last column may run on. If the others leave it no room, rows are stacked.
    if sum(widths[:-1]) + len(_GAP) * (len(widths) - 1) + min(widths[-1], 20) > width:
        return [line for row in rows for line in _stacked(header, row)]
    for row in (header, *rows):
        for cell, wanted in zip(row[:-1], widths, strict=False):
            cell.pad_right(wanted - cell.cell_len)
    return [Styled(_GAP).join(row) for row in (header, *rows)]


def _stacked(header: list[Styled], row: list[Styled]) -> list[Styled]:
    widest = max(name.cell_len for name in header[1:] or header)
    return [row[0]] + [
        Styled.assemble(_GAP, name, " " * (widest - name.cell_len), _GAP, cell)
        for name, cell in zip(header[1:], row[1:], strict=True)
        if cell.plain
    ]
