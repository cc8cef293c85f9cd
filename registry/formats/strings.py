"""Quoted strings in any language: where each character was written, and how to edit them."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from registry import limits
from registry.errors import invalid
from registry.formats.excerpts import LINE
from registry.tree.base import Tree

Character = tuple[str, int, int]  # with the offsets between which the source gives it


class Literal(NamedTuple):
    """One quoted string."""

    start: int
    end: int
    prefix: str
    quote: str
    in_a_row: bool = False  # in Python, literals side by side make one value


Write = Callable[[str, Literal], str]  # gives text as it must stand between a literal's quotes


class PlacedText(NamedTuple):
    """A string's value, with the stretch of the source that gave each character."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    literals: Sequence[Literal] = ()
    margin: str = ""  # the indentation that was taken from each line

    @classmethod
    def of(cls, characters: Iterable[Character], literals: Sequence[Literal] = ()) -> "PlacedText":
        columns = list(zip(*characters, strict=True)) or [(), (), ()]
        return cls("".join(columns[0]), columns[1], columns[2], literals)

    def characters(self) -> Iterator[Character]:
        return zip(self.text, self.starts, self.ends, strict=True)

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


def source_text(tree: Tree, path: str) -> str:
    """A file that is about to be parsed. Raises InvalidFiles."""
    source = tree.text(path) or ""
    if len(source) > limits.SOURCE_FILE_BYTES:
        cause = f"the file is over the limit of {limits.SOURCE_FILE_BYTES // limits.MIB} MiB"
        raise invalid(path, None, cause, "Move the prompt to a smaller file.")
    return source


def as_written(source: str, start: int, end: int) -> Iterator[Character]:
    return zip(source[start:end], range(start, end), range(start + 1, end + 1), strict=True)


def unescaped(
    source: str, start: int, end: int, escapes: re.Pattern[str], meaning: Callable[[str], str]
) -> Iterator[Character]:
    for escape in escapes.finditer(source, start, end):
        yield from as_written(source, start, escape.start())
        yield from ((character, *escape.span()) for character in meaning(escape[0]))
        start = escape.end()
    yield from as_written(source, start, end)


def with_unicode_escapes(text: str, kept: str = "") -> str:
    """Control characters as JSON, TOML, YAML and JavaScript all write them, except those `kept`."""

    def escape(match: re.Match[str]) -> str:
        short = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}.get(match[0])
        return match[0] if match[0] in kept else short or f"\\u{ord(match[0]):04x}"

    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", escape, text)


def rewritten(
    source: str,
    value: PlacedText,
    units: Sequence[str],
    text: str,
    write: Write,
    quoted: Write | None = None,
) -> str:
    """`source` with the units that differ from `text` rewritten, in the quoting that they have.

    `quoted` gives a line as a whole literal like another, where literals stand in a row.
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
            source = _spliced(source, value, bounds[first], bounds[last], new, write, quoted)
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


def _spliced(
    source: str,
    value: PlacedText,
    start: int,
    end: int,
    new: str,
    write: Write,
    quoted: Write | None,
) -> str:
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
        opening, quote = literal.prefix + literal.quote, literal.quote
        opened, closed = literal.start + len(opening), literal.end - len(quote)
        if not (opened <= stop and at <= closed):
            continue
        before, after = source[opened : max(at, opened)], source[min(stop, closed) : closed]
        lines = re.findall(LINE, new) if opened <= at else []
        start, end = literal.start, literal.end
        indent = source[source.rfind("\n", 0, start) + 1 : start]
        has_own_line = not indent.strip() and source.startswith("\n", end) and len(quote) == 1
        if quoted and literal.in_a_row and has_own_line:  # then a new line of text gets its own
            kept = [[opening + body + quote] if body else [] for body in (before, after)]
            code = f"\n{indent}".join([*kept[0], *(quoted(x, literal) for x in lines), *kept[1]])
            start, end = (start, end) if code else (start - len(indent), end + 1)
        else:
            code = "".join([opening, before, *(write(x, literal) for x in lines), after, quote])
        source = source[:start] + code + source[end:]
    return source
