"""Parses Handlebars, and Mustache, which has the same blocks with no arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from registry import limits
from registry.errors import InvalidFiles
from registry.formats.excerpts import Excerpt
from registry.formats.files.body import fault_at

_AFTER = r"(?=[=~}\s/.)\]|])"
_SEGMENT = rf"""\.\.|\.{_AFTER}|\[[^\]]*+\]|[^\s!"#%-,./;->@\[-^`{{-~]++{_AFTER}"""
_WORD = re.compile(
    r"""\s*+(?:(?P<end>\}?~?\}\})|(?P<text>"(?:\\"|[^"])*+"|'(?:\\'|[^'])*+')"""
    r"|(?P<literal>(?:true|false|null|undefined|-?\d{1,30}(?:\.\d{1,30})?)(?=[~}\s)]))"
    rf"|as\s++\|(?P<names>[^|]*+)\||(?P<key>{_SEGMENT})\s*+="
    rf"|(?P<path>@?(?:{_SEGMENT})(?:[./](?:{_SEGMENT}))*+)|(?P<bracket>[()]))"
)
_OPEN = re.compile(r"\{\{(~?)(#>|#\*|[#/^>&{!]|\s*+else(?![\w-])|)")
_COMMENT = re.compile(r"--.*?--(~?)\}\}|(?!--).*?(~?)\}\}", re.DOTALL)
_MUSTACHE = re.compile(r"\{\{(?:(\{)(.*?)\}\}\}|([#/^>&!=]?)(.*?)\}\})", re.DOTALL)
_LITERALS = {"true": True, "false": False, "null": None, "undefined": None}


class Path(NamedTuple):
    parts: tuple[str, ...]
    written: str
    ups: int = 0  # how many `../`

    @property
    def is_data(self) -> bool:
        return self.written.startswith("@")

    @property
    def is_scoped(self) -> bool:
        """`this.name` and `./name` are never a helper or a block's parameter."""
        return bool(re.match(r"\.|this\b", self.written))


class Literal(NamedTuple):
    value: Any


class Call(NamedTuple):
    path: Path
    arguments: tuple["Expression", ...] = ()
    options: tuple[tuple[str, "Expression"], ...] = ()


Expression = Path | Literal | Call


@dataclass
class Tag:
    kind: str  # what follows the opening braces: "", "#", "/", ">", "else" and so on
    start: int
    end: int
    call: Call | None = None
    names: tuple[str, ...] = ()  # from `as |item index|`
    trims: tuple[bool, bool] = (False, False)  # `~` before and after
    indent: str = ""  # of a partial that stands alone on its line
    body: list["Node"] = field(default_factory=list)
    inverse: list["Node"] = field(default_factory=list)


Node = str | Tag


def parse(excerpt: Excerpt, mustache: bool = False, trimmed: bool = False) -> list[Node]:
    """`trimmed` leaves out the white space around the text. Raises InvalidFiles."""
    text = excerpt.text.rstrip() if trimmed else excerpt.text
    if text.count("{{") > limits.TEMPLATE_TAGS:
        cause = f"the template has over {limits.TEMPLATE_TAGS:,} tags"
        raise fault_at(excerpt, 0, cause, "Use a loop, or pass the text as an input.")
    start = len(text) - len(text.lstrip()) if trimmed else 0
    texts, tags = _Scanner(excerpt, text).scan(start, mustache)
    _strip_white_space(texts, tags)
    return _nested(excerpt, texts, tags)


def _broken(excerpt: Excerpt, offset: int, cause: str) -> InvalidFiles:
    return fault_at(excerpt, offset, f"broken template: {cause}", "Correct the tag.")


class _Scanner:
    def __init__(self, excerpt: Excerpt, text: str) -> None:
        self._excerpt, self._text, self._start = excerpt, text, 0

    def scan(self, position: int, mustache: bool) -> tuple[list[str], list[Tag]]:
        """The tags, and the text before, between and after them."""
        text, tags, texts, pending = self._text, [], [], []
        while (start := text.find("{{", position)) >= 0:
            before, self._start = text[position:start], start
            if not mustache and before.endswith("\\"):
                before = before[:-1]
                if not before.endswith("\\"):  # an escaped tag is text
                    pending += [before, "{{"]
                    position = start + 2
                    continue
            tags.append(self._mustache_tag() if mustache else self._tag())
            texts.append("".join([*pending, before]))
            position, pending = tags[-1].end, []
        return [*texts, "".join([*pending, text[position:]])], tags

    def _fault(self, cause: str = "this tag is malformed or never closed") -> InvalidFiles:
        return _broken(self._excerpt, self._start, cause)

    def _mustache_tag(self) -> Tag:
        if not (match := _MUSTACHE.match(self._text, self._start)):
            raise self._fault()
        kind, name = match[1] or match[3], (match[2] or match[4] or "").strip()
        if kind in ("=", ">"):
            raise self._fault("Mustache's partials and changed delimiters are not read")
        path = Path(() if name == "." else tuple(name.split(".")), name)
        return Tag(kind, *match.span(), Call(path))

    def _tag(self) -> Tag:
        opening = _OPEN.match(self._text, self._start)
        assert opening
        kind, position = opening[2].strip(), opening.end()
        if kind == "!":
            if not (comment := _COMMENT.match(self._text, position)):
                raise self._fault("this comment is never closed")
            trims = bool(opening[1]), bool(comment[1] or comment[2])
            return Tag(kind, self._start, comment.end(), trims=trims)
        words = []
        while (word := _WORD.match(self._text, position)) and not word["end"]:
            words.append(word)
            position = word.end()
        if not word or (kind == "{" and len(word["end"].replace("~", "")) < 3):
            raise self._fault()
        if kind != "{" and len(word["end"].replace("~", "")) > 2:
            raise self._fault("this tag ends with three braces. Put a space before the last")
        names = tuple(words.pop()["names"].split()) if words and words[-1]["names"] else ()
        kind = "else" if kind == "^" and not words else kind
        call = self._call(iter(words), 0) if words or kind != "else" else None
        return Tag(kind, self._start, word.end(), call, names, (bool(opening[1]), "~" in word[0]))

    def _call(self, words: Iterator[re.Match[str]], depth: int) -> Call:
        values: list[Expression] = []
        options: list[tuple[str, Expression]] = []
        while (word := next(words, None)) and word["bracket"] != ")":
            if word["key"]:
                options.append(
                    (word["key"].strip("[]"), self._value(next(words, None), words, depth))
                )
            elif options:
                raise self._fault()
            else:
                values.append(self._value(word, words, depth))
        if not values or bool(word) != bool(depth) or isinstance(values[0], Call):
            raise self._fault("this tag needs a name, and each bracket its pair")
        first = values[0]
        path = first if isinstance(first, Path) else Path((str(first.value),), str(first.value))
        return Call(path, tuple(values[1:]), tuple(options))

    def _value(
        self, word: re.Match[str] | None, words: Iterator[re.Match[str]], depth: int
    ) -> Expression:
        if word and word["bracket"] == "(" and depth < limits.NESTING:
            return self._call(words, depth + 1)
        if word and (text := word["text"]):
            return Literal(text[1:-1].replace(f"\\{text[0]}", text[0]))
        if word and (text := word["literal"]):
            number = float if "." in text else int
            return Literal(_LITERALS[text] if text in _LITERALS else number(text))
        if not (word and word["path"]):
            raise self._fault()
        segments = re.findall(r"\.\.|\[[^\]]*+\]|[^./]++", word["path"].removeprefix("@"))
        parts = (s[1:-1] if s[0] == "[" else s for s in segments if s not in ("..", "this"))
        return Path(tuple(parts), word["path"], segments.count(".."))


def _strip_white_space(texts: list[str], tags: list[Tag]) -> None:
    """Apply `~`, and drop the line of each tag that prints nothing and stands alone on it."""
    written = list(texts)
    for n, tag in enumerate(tags):
        _, line_before, before = written[n].rpartition("\n")
        after, line_after, _ = written[n + 1].partition("\n")
        is_alone = (
            tag.kind not in ("", "&", "{")
            and not (before + after).strip()
            and (line_before or n == 0)
            and (line_after or n == len(tags) - 1)
        )
        if tag.trims[0]:
            texts[n] = texts[n].rstrip()
        elif is_alone:
            kept = texts[n].rstrip(" \t")
            texts[n], tag.indent = kept, texts[n][len(kept) :]
        if tag.trims[1]:
            texts[n + 1] = texts[n + 1].lstrip()
        elif is_alone:
            texts[n + 1] = texts[n + 1].lstrip(" \t").removeprefix("\n")


def _nested(excerpt: Excerpt, texts: list[str], tags: list[Tag]) -> list[Node]:
    root: list[Node] = [texts[0]]
    # Each open block: its tag, the last `else` chained to it, and where its next nodes go.
    opened: list[tuple[Tag, Tag, list[Node]]] = []
    for tag, text in zip(tags, texts[1:], strict=True):
        if tag.kind == "/":
            if not opened or _name(opened.pop()[0]) != _name(tag):
                raise _broken(excerpt, tag.start, "this tag closes a block that is not open")
        elif tag.kind == "else":
            if not opened:
                raise _broken(excerpt, tag.start, "'else' is outside a block")
            first, last, _ = opened.pop()
            other = last.body if last.kind == "^" else last.inverse
            if tag.call:
                tag.kind = "#"
                other.append(tag)
            opened.append((first, tag, tag.body) if tag.call else (first, last, other))
        elif tag.kind != "!":
            (opened[-1][2] if opened else root).append(tag)
            if tag.kind.startswith(("#", "^")):
                opened.append((tag, tag, tag.inverse if tag.kind == "^" else tag.body))
        (opened[-1][2] if opened else root).append(text)
    if opened:
        raise _broken(excerpt, opened[-1][0].start, "this block is never closed")
    return root


def _name(tag: Tag) -> str:
    return tag.call.path.written if tag.call else ""
