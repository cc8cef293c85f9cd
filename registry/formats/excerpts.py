"""A prompt's text that knows where it stands in its source file, and the `Format` that reads it.

A cause, an untested line and a repair are all edits of excerpts, so they work in every format.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

from registry.tree.base import Tree

LINE = r"[^\n]*\n|[^\n]+"  # not splitlines, which also breaks at form feeds


class Span(NamedTuple):
    """Offsets in a file's text, with its line ends read as LF."""

    path: str
    start: int
    end: int


class Format(Protocol):
    def read(self, tree: Tree, path: str, key: str) -> list["Excerpt"]:
        """The text that `key` names, as the application would get it. Raises InvalidFiles."""

    def replace(self, source: str, excerpt: "Excerpt", text: str) -> str:
        """`source` with the excerpt changed to `text`. It owns quoting and indentation.

        `source` is the excerpt's file, in which only text after the excerpt may have changed.
        """


class Excerpt:
    """A whole file, or a string inside one with its quotes and escapes resolved."""

    has_placeholders = False  # its text shows inputs or other constants as its language writes them

    def __init__(
        self,
        format: Format,
        source: str,
        span: Span,
        text: str,
        offsets: Sequence[int] = (),
        key: str = "",
    ) -> None:
        """`offsets` place each character of `text` in `source`, unless it stands there as it is."""
        self.format, self.source, self.span, self.text = format, source, span, text
        self.path, self.key, self._offsets = span.path, key, offsets

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column, from 1, of a character of the text. Its end counts as one."""
        if self._offsets:
            position = self._offsets[min(offset, len(self._offsets) - 1)]
        else:
            position = self.span.start + min(offset, len(self.text))
        line = bisect_right(self._source_lines, position)
        return line, position - self._source_lines[line - 1] + 1

    def source_line(self, line: int) -> int:
        """The line of the file on which a line of the text starts."""
        return self.place(self.offset_of(line))[0]

    def offset_of(self, line: int) -> int:
        return self._text_lines[max(1, min(line, len(self._text_lines))) - 1]

    def units(self) -> list[str]:
        """The text, cut into the smallest stretches that are edited or tested alone.

        A unit ends at each line break of the text, and at each line break of the file.
        """
        if not self._offsets:
            return re.findall(LINE, self.text)
        lines = [bisect_right(self._source_lines, position) for position in self._offsets]
        cuts = {n for n, (before, line) in enumerate(pairwise(lines), 1) if line != before}
        bounds = sorted({*cuts, *self._text_lines, len(self.text)})
        return [self.text[start:end] for start, end in pairwise(bounds)]

    def beside(self, old: "Excerpt") -> tuple["Excerpt", "Excerpt"]:
        """Base's excerpt and this one, in such a form that a line of the first fits the second."""
        return old, self

    @cached_property
    def _source_lines(self) -> list[int]:
        return _line_starts(self.source)

    @cached_property
    def _text_lines(self) -> list[int]:
        return _line_starts(self.text)


def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n")[:-1])]


class WholeFile:
    """The first format: the file is the text."""

    def read(self, tree: Tree, path: str, key: str) -> list[Excerpt]:
        return [whole_file(path, tree.text(path) or "")]

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        return text


WHOLE_FILE = WholeFile()


def whole_file(path: str, text: str) -> Excerpt:
    return Excerpt(WHOLE_FILE, text, Span(path, 0, len(text)), text)


class ExamplesExcerpt(Excerpt):
    """examples.toml. Half an example is not valid TOML, so a unit is a turn with its replies."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(WHOLE_FILE, text, Span(path, 0, len(text)), text)

    def units(self) -> list[str]:
        exchanges: list[str] = []
        for turn in re.split(r"(?m)^(?=\[\[turns\]\])", self.text):
            if exchanges and re.search(r"""(?m)^role\s*=\s*["']assistant""", turn):
                exchanges[-1] += turn
            elif turn:
                exchanges.append(turn)
        return exchanges


def unified_diff(old: Excerpt | None, new: Excerpt | None) -> Iterator[str]:
    """Of the two texts, with the line numbers of their files. None is a text that is absent."""
    import difflib

    sides = [side or whole_file("/dev/null", "") for side in (old, new)]
    before, after = ([u.removesuffix("\n") for u in re.findall(LINE, s.text)] for s in sides)

    def renumbered(start: re.Match[str]) -> str:
        side = sides[start[1] == "+"]
        return f"{start[1]}{side.source_line(int(start[2]))}" if side.key else start[0]

    for line in difflib.unified_diff(before, after, sides[0].path, sides[1].path, lineterm="", n=2):
        yield re.sub(r"([-+])(\d+)", renumbered, line) if line.startswith("@@") else line
