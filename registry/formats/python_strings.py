"""Python's string literals: where each character of one was written, and how to write others."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from registry.formats.excerpts import LINE

_LITERAL_OR_COMMENT = re.compile(
    r"""(?s)#[^\n]*|(?P<prefix>[rRuU]?)(?P<quote>'{3}|"{3}|'|")(?P<body>(?:\\.|[^\\])*?)(?P=quote)"""
)
_ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv]|[0-7]{1,3}|x\w\w|u\w{4}|U\w{8}|N\{[^}]*\})""")


class Literal(NamedTuple):
    """One quoted string. Several in a row make one value."""

    start: int
    end: int
    prefix: str
    quote: str


class PlacedText(NamedTuple):
    """A string's value, with the stretch of the source that gave each character."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    literals: Sequence[Literal]
    margin: str = ""  # the indentation that was taken from each line

    def stripped(self, method: str, characters: str | None) -> "PlacedText":
        start = 0 if method == "rstrip" else len(self.text) - len(self.text.lstrip(characters))
        text = getattr(self.text, method)(characters)
        kept = slice(start, start + len(text))
        return self._replace(text=text, starts=self.starts[kept], ends=self.ends[kept])

    def dedented(self, text: str) -> "PlacedText":
        """`text` is this text with less white space. Its lines are matched up from their ends."""
        old = self.text.split("\n")
        old_ends = [end - 1 for end in accumulate(len(line) + 1 for line in old)]
        new = text.split("\n")
        skipped = max(0, _blank_lines_leading(old) - _blank_lines_leading(new))
        kept: list[int] = []
        margin = ""
        for before, line, end in zip(old[skipped:], new, old_ends[skipped:], strict=False):
            # cleandoc turns a tab into spaces, so a line can also grow.
            kept += (max(n, end - len(before)) for n in range(end - len(line), end + 1))
            if line.strip() and before.endswith(line):
                margin = before.removesuffix(line)
        kept = kept[: len(text)]
        starts, ends = [self.starts[n] for n in kept], [self.ends[n] for n in kept]
        return PlacedText(text, starts, ends, self.literals, margin + self.margin)


def _blank_lines_leading(lines: Sequence[str]) -> int:
    return next((n for n, line in enumerate(lines) if line.strip()), 0)


def placed(source: str, start: int, end: int) -> PlacedText:
    """The value of the adjacent literals between two offsets of valid Python."""
    characters: list[tuple[str, int, int]] = []
    literals = []
    for match in _LITERAL_OR_COMMENT.finditer(source, start, end):
        if match["quote"]:
            literals.append(Literal(*match.span(), match["prefix"], match["quote"]))
            characters += _characters(
                source, *match.span("body"), raw=match["prefix"].lower() == "r"
            )
    text, starts, ends = zip(*characters, strict=True) if characters else ((), (), ())
    return PlacedText("".join(text), starts, ends, literals)


def _characters(source: str, start: int, end: int, raw: bool) -> Iterator[tuple[str, int, int]]:
    for escape in () if raw else _ESCAPE.finditer(source, start, end):
        yield from ((source[n], n, n + 1) for n in range(start, escape.start()))
        yield from ((character, *escape.span()) for character in ast.literal_eval(f'"{escape[0]}"'))
        start = escape.end()
    yield from ((source[n], n, n + 1) for n in range(start, end))


def fresh_literal(text: str) -> str:
    return f'"""{_escaped(text, Literal(0, 0, "", chr(34) * 3))}"""' if "\n" in text else repr(text)


def _escaped(text: str, literal: Literal) -> str:
    if literal.prefix.lower() == "r":
        return text
    text, mark = text.replace("\\", "\\\\"), literal.quote[0]
    is_long = len(literal.quote) == 3
    # In triple quotes, only a mark that could join others to close the string needs an escape.
    text = re.sub(rf"{mark}(?={mark}|\Z)" if is_long else mark, rf"\\{mark}", text)
    plain = "\n\t" if is_long else ""
    return "".join(c if c.isprintable() or c in plain else repr(c)[1:-1] for c in text)


def rewritten(source: str, value: PlacedText, units: Sequence[str], text: str) -> str:
    """`source` with the units that differ from `text` rewritten, in the quoting that they have.

    A raw or dedented string cannot hold every text, so the caller must read the result again.
    """
    if not value.text:
        return source
    wanted = _cut_like(text, units)
    bounds = [0, *accumulate(map(len, units))]
    matcher = difflib.SequenceMatcher(None, units, wanted, autojunk=False)
    for tag, first, last, new_first, new_last in reversed(matcher.get_opcodes()):
        if tag != "equal":
            new = "".join(wanted[new_first:new_last])
            source = _spliced(source, value, bounds[first], bounds[last], new)
    return source


def _cut_like(text: str, units: Sequence[str]) -> list[str]:
    """Lines, cut again around each unit that is only part of a line, so that it stays in place."""
    partial = {unit for unit in units if not unit.endswith("\n") and unit.strip()}
    partial |= {b for a, b in pairwise(units) if not a.endswith("\n") and b.strip()}
    longest_first = sorted(partial, key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
    whole = set(units)
    lines = re.findall(LINE, text)
    return [u for line in lines for u in ([line] if line in whole else pattern.split(line)) if u]


def _spliced(source: str, value: PlacedText, start: int, end: int, new: str) -> str:
    """Replace value.text[start:end], which may run over several literals, by `new`."""
    at = value.starts[start] if start < len(value.text) else value.ends[-1]
    stop = value.ends[end - 1] if end > start else at
    if value.margin:  # whole lines move together with their indentation
        if source.endswith(f"\n{value.margin}", 0, at):
            at -= len(value.margin)
            stop = stop if end > start else at
        margin_here = source.startswith("\n", at - 1)
        new = re.sub(r"(?m)^(?=.)" if margin_here else r"(?<=\n)(?=.)", value.margin, new)
    for literal in reversed(value.literals):
        opened = literal.start + len(literal.prefix) + len(literal.quote)
        closed = literal.end - len(literal.quote)
        if opened <= stop and at <= closed:
            before, after = source[opened : max(at, opened)], source[min(stop, closed) : closed]
            lines = [_escaped(line, literal) for line in re.findall(LINE, new) if opened <= at]
            source = _with_body(source, literal, before, lines, after, len(value.literals) == 1)
    return source


def _with_body(
    source: str, literal: Literal, before: str, lines: list[str], after: str, is_only: bool
) -> str:
    """Among literals that each have a line of the file, a new line of text gets its own too."""
    indent = source[source.rfind("\n", 0, literal.start) + 1 : literal.start]
    has_own_line = not (is_only or indent.strip()) and source.startswith("\n", literal.end)
    bodies = ["".join([before, *lines, after])]
    if has_own_line and len(literal.quote) == 1:
        bodies = list(filter(None, [before, *lines, after]))
        if not bodies:
            return source[: literal.start - len(indent)] + source[literal.end + 1 :]
    quoted = (f"{literal.prefix}{literal.quote}{body}{literal.quote}" for body in bodies)
    return source[: literal.start] + f"\n{indent}".join(quoted) + source[literal.end :]
