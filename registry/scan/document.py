"""A file's text as its reader will get it, and the way back to the file's lines and columns."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from registry.scan.profiles import Profile

_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|U\w{8}|.)"
_QUOTED = r'"(?:[^"\\\n]|\\.)*+"?'
_LONG_QUOTED = r'"{3}(?:[^"\\]|\\.|"(?!""))*+"{0,3}'
_YAML_STRING = rf"(?:: |- )({_QUOTED})"
# Group 1 is a stretch in which escapes count. The other branches step over those where none do.
_ESCAPING_STRINGS = {
    "json": r"(?s)(.+)",
    "toml": rf"""(?s)'''.*?(?:'''|\Z)|'[^'\n]*+'?|#[^\n]*+|({_LONG_QUOTED}|{_QUOTED})""",
    "yaml": _YAML_STRING,
    "github-models": _YAML_STRING,
}
_SHORT_ESCAPES = {"n": "\n", "r": " ", "t": "\t", '"': '"', "/": "/", "\\": "\\"}
_WORDS_ONLY = bytes(
    c if c < 128 and (chr(c).isalnum() or chr(c) == "_") else 32 for c in range(256)
)


class Document:
    """Offsets count in `text`, where the escapes of JSON, TOML, YAML and CSV are resolved."""

    def __init__(self, source: str, profile: Profile) -> None:
        self.source, self.profile = source, profile
        self._offsets, self._source_offsets = [0], [0]
        escapes = _escapes(source, profile.syntax)
        if profile.syntax == "csv":
            source = _as_table(source)
        pieces, done = [], 0
        for start, end, character in escapes:
            pieces += [source[done:start], character]
            self._offsets.append(self._offsets[-1] + start - done + 1)
            self._source_offsets.append(done := end)
        self.text = "".join([*pieces, source[done:]])
        # One byte a character searches fastest, and str.lower() alone could shift offsets.
        lower = self.text.encode("ascii", "replace").lower()
        self.lower = lower.decode()
        self._spaced = f" {lower.translate(_WORDS_ONLY).decode()} "
        self._vocabulary = set(self._spaced.split())
        self._distinct = " ".join(self._vocabulary)  # shorter, so quicker to rule a word out

    def words(self, wanted: frozenset[str]) -> list[tuple[int, int]]:
        """The spans of these whole words, in order."""
        spans = (
            (start, start + len(word))
            for word in wanted & self._vocabulary
            for start in positions(self._spaced, f" {word} ")
        )
        return sorted(spans)

    def occurrences(self, *words: str) -> list[int]:
        """Where any of these lower-case ASCII words starts, whatever its case in the text."""
        present = (word for word in words if not word.isalpha() or word in self._distinct)
        return sorted({start for word in present for start in positions(self.lower, word)})

    def matches(self, pattern: str, *leads: str) -> Iterator[re.Match[str]]:
        """Matches in `lower` that start with a lead. Without one, nothing is even compiled."""
        done = 0
        for position in self.occurrences(*leads):
            if position >= done and (match := re.compile(pattern).match(self.lower, position)):
                done = match.end()
                yield match

    def before(self, offset: int, size: int) -> str:
        """At most `size` characters of the line, up to an offset."""
        return self.text[max(0, offset - size) : offset].rpartition("\n")[2]

    def after(self, offset: int, size: int) -> str:
        return self.text[offset : offset + size].partition("\n")[0]

    def starts_word(self, offset: int) -> bool:
        previous = self.lower[max(0, offset - 2) : offset]
        return not previous[-1:].isalnum() or previous in ("\\n", "\\t")

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column in the file."""
        piece = bisect_right(self._offsets, offset) - 1
        return self.source_place(self._source_offsets[piece] + offset - self._offsets[piece])

    def source_place(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line_start(self, line: int) -> int:
        """The offset at which a line of the file starts, or its last line if it has fewer."""
        start = self._line_starts[max(1, min(line, len(self._line_starts))) - 1]
        piece = bisect_right(self._source_offsets, start) - 1
        return self._offsets[piece] + start - self._source_offsets[piece]

    @cached_property
    def _line_starts(self) -> list[int]:
        lines = self.source.removesuffix("\n").split("\n")
        return [0, *accumulate(len(line) + 1 for line in lines[:-1])]


def positions(text: str, part: str) -> Iterator[int]:
    position = text.find(part)
    while position >= 0:
        yield position
        # Two words share the space between them.
        position = text.find(part, position + max(1, len(part) - 1))


def _as_table(source: str) -> str:
    """CSV with bars between its cells, as in Markdown, so that no value runs into the next."""
    separator = max(",;\t", key=source.lstrip().partition("\n")[0].count)
    pieces = source.split('"')
    pieces[::2] = [unquoted.replace(separator, "|") for unquoted in pieces[::2]]
    return '"'.join(pieces)


def _escapes(source: str, syntax: str) -> Iterator[tuple[int, int, str]]:
    if syntax == "csv":
        yield from ((*match.span(), '"') for match in re.finditer(r'(?<=[^,;\t\n])""', source))
    elif syntax in _ESCAPING_STRINGS and "\\" in source:
        escape = re.compile(_ESCAPE)
        for string in re.finditer(_ESCAPING_STRINGS[syntax], source):
            for match in escape.finditer(source, *string.span(1)) if string[1] else ():
                if character := _character(match[0]):
                    yield *match.span(), character


def _character(escape: str) -> str | None:
    if len(escape) == 2:
        return _SHORT_ESCAPES.get(escape[1])
    try:
        if escape[1] == "U":
            return bytes.fromhex(escape[2:]).decode("utf-32-be")
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be")
    except ValueError:
        return None
