"""Cuts a prompt into the units that are tested, and writes it again without some of them.

A unit is a line, an example with its reply, or one sentence of a long line. Deleting it removes its
words and keeps its template tags, so inputs still reach the model and blocks stay balanced.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from registry.formats.built import BuiltVersion
from registry.formats.code.prose import QUOTING_ENDINGS, prose_in
from registry.formats.excerpts import ExamplesExcerpt, Excerpt, whole_file
from registry.formats.version import Version

LONG_LINE = 200  # characters
_WORDS, _TAG, _COMMENT = b"wtc"  # what each character of a template is

_COMMENTS = r"\{\{!--.{0,9999}?--\}\}|\{\{!.{0,9999}?\}\}|\{#.{0,9999}?#\}"
_RAW = r"(?P<open>\{%[-+]?\s*raw\s*[-+]?%\}).*?(?P<close>\{%[-+]?\s*endraw\s*[-+]?%\})"
_BRACES = rf"(?P<comment>{_COMMENTS})|{_RAW}|\{{\{{.{{0,9999}}?\}}\}}\}}?|\{{%.{{0,9999}}?%\}}"
# In a file that holds a whole conversation, these start and end its messages.
_ROLES = (
    r"^[ \t#]*(?i:system|user|assistant|developer|tool|function)(?:\[[^\n]*\])?[ \t]*:[ \t]*$"
    r"|</?(?:message|text|image)\b[^<>\n]*>|<!\[CDATA\[|\]\]>"
)
_FIELD = r"\$?\{(?P<field>\w+)[^{}\n]*\}"
_MARKUP = {
    "jinja": re.compile(_BRACES, re.DOTALL),
    "format": re.compile(r"(?P<escape>\{\{|\}\})|\{[^{}]*\}"),
    "plain": re.compile(r"(?!)"),
}
_ANY_MARKUP = re.compile(f"{_BRACES}|{_ROLES}|{_FIELD}", re.DOTALL | re.MULTILINE)
# A string in code shows its own placeholders, and may double the braces of a template inside it.
_PLACEHOLDERS = re.compile(
    r"\{{1,2}[%#].{0,9999}?[%#]\}{1,2}|\{{2,4}-?\s*(?P<field>\w+)[^{}]*\}{2,4}"
    r"|(?P<escape>\{\{|\}\})|\$?\{[^\W\d][^{}]*\}",
    re.DOTALL,
)
_PRINTS = re.compile(r"\{\{|\{%[-+]?\s*set\b")
_STRING = re.compile(r""""([^"\\\n]*)"|'([^'\\\n]*)'""")
_BLOCK_TAG = re.compile(r"\{%[-+]?\s*(?P<jinja>\w+)|\{\{~?\s*(?P<handlebars>[#/]|else\b)")
_OPENS, _TURNS, _CLOSES = ("if", "for", "#"), ("elif", "else"), ("endif", "endfor", "/")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\d)[.!?]['\")]?[ \t]+(?=[^a-z\s])|[。！？]")
_DELIMITER = re.compile(r"</?[\w-]+(?: [^<>\n]*)?>|```\w*")
_LABEL = re.compile(r"\W*(?:(?P<first>[\w'’]+)\W)?(?P<last>\w+)[*\s]*:\W*")
_LABEL_NOUNS = {"context", "data", "document", "documents", "input", "message", "query", "text"}


@dataclass(frozen=True, eq=False)
class Unit:
    excerpt: Excerpt
    start: int  # in the excerpt's text
    end: int
    text: str  # to show
    remainder: str  # what is left of it once deleted
    key: str  # equal on two sides unless its words, tags or enclosing conditions changed
    testable: bool  # False for blank lines, comments, and lines that only place an input

    @property
    def path(self) -> str:
        return self.excerpt.path

    @property
    def line(self) -> int:
        written = self.excerpt.text[self.start : self.end]
        indent = len(written) - len(written.lstrip()) if written.strip() else 0
        return self.excerpt.place(self.start + indent)[0]

    @property
    def is_example(self) -> bool:
        return isinstance(self.excerpt, ExamplesExcerpt)


def units_by_excerpt(version: Version) -> dict[str, list[Unit]]:
    """All of a version's text, under the names that pair its excerpts with base's."""
    parts = (part for message in version.messages for part in message.text_parts)
    syntaxes = {part.excerpt: part.template.syntax for part in parts}
    units, seen = {}, set()
    for name, excerpt in version.excerpts.items():
        if excerpt.span in seen:
            continue
        seen.add(excerpt.span)
        if isinstance(excerpt, ExamplesExcerpt):
            units[name] = list(_examples(excerpt))
        elif isinstance(version, BuiltVersion) and excerpt.path.lower().endswith(QUOTING_ENDINGS):
            units[name] = list(_strings(excerpt, version.variables))
        else:
            markup = _MARKUP.get(syntaxes.get(excerpt, ""), _ANY_MARKUP)
            markup = _PLACEHOLDERS if excerpt.has_placeholders else markup
            units[name] = list(_lines(excerpt, markup, version.variables))
    return units


def all_units(version: Version) -> list[Unit]:
    return [unit for units in units_by_excerpt(version).values() for unit in units]


def rewritten(texts: Mapping[Unit, str]) -> dict[Excerpt, str]:
    """The text of each excerpt with these of its units replaced."""
    by_excerpt: dict[Excerpt, list[Unit]] = {}
    for unit in sorted(texts, key=lambda unit: unit.start):
        by_excerpt.setdefault(unit.excerpt, []).append(unit)
    whole = {}
    for excerpt, units in by_excerpt.items():
        pieces, position = [], 0
        for unit in units:
            pieces += [excerpt.text[position : unit.start], texts[unit]]
            position = unit.end
        whole[excerpt] = "".join(pieces) + excerpt.text[position:]
    return whole


def _examples(excerpt: Excerpt) -> Iterator[Unit]:
    start = 0
    for written in excerpt.units():
        try:
            turns = tomllib.loads(written).get("turns", [])
        except tomllib.TOMLDecodeError:  # a turn's text holds a line that looks like a header
            turns = [{"role": "example", "content": written}]
        text = "\n".join(f"{t.get('role')}: {str(t.get('content')).strip()}" for t in turns)
        end = start + len(written)
        yield Unit(excerpt, start, end, text, "", " ".join(text.split()), bool(turns))
        start = end


def _strings(excerpt: Excerpt, inputs: Collection[str]) -> Iterator[Unit]:
    """Of code that builds a prompt, only the lines inside strings can go and leave it running."""
    for start, end in prose_in(excerpt.text, excerpt.path):
        for unit in _lines(
            whole_file(excerpt.path, excerpt.text[start:end]), _PLACEHOLDERS, inputs
        ):
            yield replace(unit, excerpt=excerpt, start=start + unit.start, end=start + unit.end)


def _lines(excerpt: Excerpt, markup: re.Pattern[str], inputs: Collection[str]) -> Iterator[Unit]:
    text = excerpt.text
    kinds, tags = _kinds(text, markup, inputs)
    spans = list(_spans(excerpt, kinds))
    words = [_only(text, kinds, span, _WORDS) for span in spans]
    has_words = [any(map(str.isalnum, _DELIMITER.sub("", each))) for each in words]
    places_input = [bool(_only(text, kinds, span, _TAG)) for span in spans]
    conditions: list[str] = []
    for n, (start, end) in enumerate(spans):
        while tags and tags[-1].start() < start:
            _follow_block(conditions, tags.pop()[0])
        before_input = n + 1 < len(spans) and places_input[n + 1] and not has_words[n + 1]
        is_label = (places_input[n] or before_input) and _is_label(words[n], inputs)
        sent = _only(text, kinds, (start, end), _WORDS, _TAG)
        yield Unit(
            excerpt,
            start,
            end,
            text[start:end].strip(),
            _remainder(text, kinds, start, end),
            " ".join([*sent.split(), *conditions]),
            testable=has_words[n] and not is_label,
        )


def _is_label(words: str, inputs: Collection[str]) -> bool:
    """Such as "Question:" or "Customer's message:", and unlike "In French:"."""
    if not (label := _LABEL.fullmatch(words.strip()[:99])):
        return False
    nouns = _LABEL_NOUNS.union(*(name.lower().split("_") for name in inputs))
    return not label["first"] or label["last"].lower() in nouns


def _kinds(
    text: str, markup: re.Pattern[str], inputs: Collection[str]
) -> tuple[bytearray, list[re.Match[str]]]:
    """What each character is, and the tags from last to first."""
    kinds = bytearray([_WORDS]) * len(text)
    tags = []

    def mark(start: int, end: int, kind: int) -> None:
        kinds[start:end] = bytes([kind]) * (end - start)

    for match in markup.finditer(text):
        found = match.groupdict()
        if found.get("comment"):
            mark(*match.span(), _COMMENT)
        elif found.get("open"):
            mark(*match.span("open"), _COMMENT)
            mark(*match.span("close"), _COMMENT)
        elif not found.get("escape") and (not found.get("field") or found["field"] in inputs):
            mark(*match.span(), _TAG)
            tags.append(match)
            # A rule is no less a rule for being written as a string inside a tag.
            strings = _STRING.finditer(text, *match.span()) if _PRINTS.match(match[0]) else ()
            for string in strings:
                if len(string[0].split()) > 2:
                    mark(string.start() + 1, string.end() - 1, _WORDS)
    return kinds, tags[::-1]


def _spans(excerpt: Excerpt, kinds: bytearray) -> Iterator[tuple[int, int]]:
    start = 0
    for written in excerpt.units():
        end = start + len(written)
        stops = _SENTENCE_END.finditer(excerpt.text, start, end) if end - start > LONG_LINE else ()
        last = start + len(written.rstrip())
        cuts = [stop.end() for stop in stops if kinds[stop.start()] == _WORDS and stop.end() < last]
        yield from pairwise([start, *cuts, end])
        start = end


def _only(text: str, kinds: bytearray, span: tuple[int, int], *wanted: int) -> str:
    return "".join(text[n] for n in range(*span) if kinds[n] in wanted)


def _remainder(text: str, kinds: bytearray, start: int, end: int) -> str:
    runs = groupby(range(start, end), key=lambda n: kinds[n] == _WORDS)
    kept = [" " if is_words else "".join(text[n] for n in run) for is_words, run in runs]
    remainder = "".join(kept).strip(" ")
    is_whole_line = start == 0 or text[start - 1] == "\n"
    ends_line = text[end - 1] == "\n" and not remainder.endswith("\n")
    return remainder + "\n" * (ends_line and bool(remainder or not is_whole_line))


def _follow_block(conditions: list[str], tag: str) -> None:
    """Keep `conditions` as the tags that decide whether the text after this tag is sent."""
    match = _BLOCK_TAG.match(tag)
    name = match and (match["jinja"] or match["handlebars"])
    written = "".join(tag.split())
    if name in _OPENS:
        conditions.append(written)
    elif name in _TURNS and conditions:
        conditions[-1] += written
    elif name in _CLOSES and conditions:
        conditions.pop()
