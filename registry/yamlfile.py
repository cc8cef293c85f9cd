"""Reads YAML 1.1: records each key's line, rejects duplicates, and limits nesting and aliases.

It is built on libyaml's events. PyYAML's own composer is several times slower, silently keeps the
last of two equal keys, and overflows the C stack on deep nesting.
"""

from collections.abc import Sequence
from typing import Any

import yaml
from yaml import events

from registry import limits
from registry.errors import InvalidFiles, Problem, invalid

MOST_VALUES = 5_000_000  # counted with every alias expanded

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TEXT, _MERGE_TAG = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
_MERGE = object()


class Document:
    """A parsed YAML file. Raises InvalidFiles, never quoting the text, which may hold a token."""

    def __init__(self, text: str, path: str) -> None:
        self.path = path
        self._lines: dict[int, dict[Any, int]] = {}  # by the id of a list or table
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # a value, its size and its depth
        self._values = self._deepest = 0
        self._repeats: list[Problem] = []
        try:
            self._loader: Any = _Loader(text)
            self.data = self._document()
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = " ".join(filter(None, ["invalid YAML:", error.problem, error.context]))
            fix = "Indent with spaces, and put quotes around text that holds ': ', '#' or '{'."
            raise invalid(path, mark.line + 1 if mark else None, cause, fix) from error
        except (yaml.YAMLError, UnicodeError) as error:
            line = text.encode(errors="replace").count(b"\n", 0, getattr(error, "position", 0)) + 1
            raise invalid(path, line, "invalid YAML: a control character", "Remove it.") from error
        if self._repeats:
            raise InvalidFiles(self._repeats)

    def line_of(self, key: Sequence[str | int]) -> int:
        """The line of a key, or of the nearest one above it that is written."""
        line, value = 1, self.data
        for part in key:
            lines = self._lines.get(id(value), {})
            if part not in lines:
                break
            line, value = lines[part], value[part]
        return line

    def _document(self) -> Any:
        take = self._loader.get_event
        take()  # the stream's start
        documents = []
        while not isinstance(start := take(), events.StreamEndEvent):
            if (value := self._value(take(), 0)) is not None:
                documents.append(value)
            if len(documents) > 1:
                raise self._fault(start, "a second YAML document starts here", "Remove the '---'.")
            take()  # the document's end
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is events.AliasEvent:
            return self._alias(event, depth)
        before = self._values
        self._values += 1
        if kind is events.ScalarEvent:
            value, height = self._scalar(event), 0
        else:
            if event.tag not in (None, "!", "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq"):
                raise self._fault(event, "this YAML tag is not read", "Remove it.")
            outer, self._deepest = self._deepest, 0
            self._reach(event, depth + 1)
            read = self._table if kind is events.MappingStartEvent else self._list
            value = read(depth + 1)
            height, self._deepest = self._deepest - depth, max(outer, self._deepest)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, height
        return value

    def _reach(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > limits.NESTING:
            raise self._fault(event, f"values nest over {limits.NESTING} deep", "Flatten them.")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            fix = "Define the anchor above it, or put quotes around text that starts with '*'."
            raise self._fault(event, "this alias names no complete anchor", fix)
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._values += size
        if self._values > MOST_VALUES:
            cause = f"the aliases stand for over {MOST_VALUES:,} values"
            raise self._fault(event, cause, "Nest fewer of them.")
        return value

    def _scalar(self, event: Any) -> Any:
        tag = event.tag
        if tag in (None, "!"):
            tag = self._loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag == _TEXT:
            return event.value
        if tag == _MERGE_TAG:
            return _MERGE
        try:
            return self._loader.yaml_constructors[tag](
                self._loader, yaml.ScalarNode(tag, event.value)
            )
        except (KeyError, ValueError, TypeError, AttributeError, IndexError) as error:
            cause = "YAML cannot read this value as the date, number or tag that it looks like"
            raise self._fault(event, cause, "Put quotes around it.") from error

    def _list(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self._lines[id(items)] = {}
        while type(event := self._loader.get_event()) is not events.SequenceEndEvent:
            lines[len(items)] = event.start_mark.line + 1
            items.append(self._value(event, depth))
        return items

    def _table(self, depth: int) -> dict[Any, Any]:
        table: dict[Any, Any] = {}
        lines = self._lines[id(table)] = {}
        take = self._loader.get_event
        while type(event := take()) is not events.MappingEndEvent:
            key, line = self._value(event, depth), event.start_mark.line + 1
            if isinstance(key, dict | list):
                fix = "Put quotes around text that starts with '{' or '['."
                raise self._fault(event, "a key cannot be a list or a table", fix)
            value = self._value(take(), depth)
            if key is _MERGE:
                self._merge(table, value, event)
                continue
            if key in lines:
                cause = f"the key '{key}' is already given on line {lines[key]}"
                self._repeats.append(Problem(self.path, line, cause, "Join the two."))
            table[key], lines[key] = value, line
        return table

    def _merge(self, table: dict[Any, Any], value: Any, event: Any) -> None:
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._fault(event, "'<<' merges tables only", "Give it a table's alias.")
            for key, item in source.items():
                table.setdefault(key, item)

    def _fault(self, event: Any, cause: str, fix: str) -> InvalidFiles:
        return invalid(self.path, event.start_mark.line + 1, cause, fix)
