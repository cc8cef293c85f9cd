"""Which fields of the logged JSON answers are stable enough to assert on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from registry.checks.extraction import NoJson, parse_json, without_reasoning

Fields = dict[tuple[str, ...], Any]  # scalar values by their keys
_MOST_FIELDS, _MOST_VALUES, _MOST_INPUTS, _DEEPEST = 50, 30, 20_000, 3
_ENOUGH_ROWS = 10  # with fewer, a label may not have had the chance to repeat
_LABEL = re.compile(r"[^\W\d][^\W\d_]*(?:[ _-][^\W\d_]+){0,2}\d?")
_VARIES_BY_NAME = re.compile(
    r"(?i)(?:^|_|(?<=[a-z])(?=[A-Z]))(?:u?u?id|at|time\w*|confidence|score|probability|reason\w*|rationale"
    r"|explanation|summary|message|reply|answer|response|text|note|comment|thought)s?$"
)


def fields_of(answer: str) -> Fields | None:
    """None unless the answer is one JSON object, bare or in a code fence."""
    text = re.sub(r"\A```\w*\s*|\s*```\Z", "", without_reasoning(answer).strip())
    try:
        data = parse_json(text) if text.startswith("{") else None
    except NoJson:
        return None
    return dict(islice(_scalars(data, ()), _MOST_FIELDS)) if isinstance(data, dict) else None


def _scalars(
    table: Mapping[str, Any], above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if not re.fullmatch(r"[^\W\d]\w*", key):  # a case would read it as a path
            continue
        if isinstance(value, dict) and len(above) < _DEEPEST:
            yield from _scalars(value, (*above, key))
        elif isinstance(value, str | int | float):
            yield (*above, key), value


def labels_of(fields: Fields | None) -> Fields:
    """The fields that look like a decision: a truth value, or a word or three."""
    return {
        path: value
        for path, value in (fields or {}).items()
        if isinstance(value, bool)
        or (
            isinstance(value, str)
            and _LABEL.fullmatch(value)
            and not _VARIES_BY_NAME.search(path[-1])
        )
    }


class FieldStatistics:
    """Sees every matching row, in bounded memory."""

    def __init__(self, schema: Mapping[str, Any] | None) -> None:
        self._schema = schema or {}
        self._rows: Counter[tuple[str, ...]] = Counter()
        self._values: dict[tuple[str, ...], set[Any]] = defaultdict(set)
        self._repeats: Counter[tuple[str, ...]] = Counter()
        self._disagreements: Counter[tuple[str, ...]] = Counter()
        self._first_answers: dict[int, dict[int, int]] = {}

    def add(self, inputs: str, fields: Fields) -> None:
        hashed = {hash(path): hash(value) for path, value in fields.items()}
        first = self._first_answers.get(hash(inputs))
        if first is None and len(self._first_answers) < _MOST_INPUTS:
            self._first_answers[hash(inputs)] = hashed
        for path, value in fields.items():
            if path not in self._rows and len(self._rows) >= 10 * _MOST_FIELDS:
                continue
            self._rows[path] += 1
            if len(self._values[path]) <= _MOST_VALUES:
                self._values[path].add(hash(value))
            if first is not None:
                self._repeats[path] += 1
                self._disagreements[path] += first.get(hash(path)) != hash(value)

    def stable(self, fields: Fields, inputs: str) -> Fields:
        """Those that the schema lists, that take few values, or that are copied from the inputs."""
        labels = labels_of(fields)
        return {
            path: value
            for path, value in fields.items()
            if self._disagreements[path] * 10 <= self._repeats[path]
            and (
                self._is_listed(path)
                or isinstance(value, bool)
                or _is_copied(value, inputs)
                or (
                    path in labels
                    and (self._rows[path] < _ENOUGH_ROWS or self._repeats_values(path))
                )
                or (isinstance(value, int) and self._is_a_grade(path))
            )
        }

    def _is_listed(self, path: tuple[str, ...]) -> bool:
        node: Any = self._schema
        for key in path:
            node = node.get("properties", {}).get(key, {}) if isinstance(node, dict) else {}
        return isinstance(node, dict) and ("enum" in node or "const" in node)

    def _repeats_values(self, path: tuple[str, ...]) -> bool:
        return len(self._values[path]) <= min(_MOST_VALUES, self._rows[path] // 2)

    def _is_a_grade(self, path: tuple[str, ...]) -> bool:
        is_few = self._rows[path] >= _ENOUGH_ROWS and self._repeats_values(path)
        return is_few and not _VARIES_BY_NAME.search(path[-1])


def _is_copied(value: Any, inputs: str) -> bool:
    text = str(value)
    is_specific = len(text) >= 2 and len(text.split()) <= 4 and text in inputs
    return is_specific and re.search(rf"(?<![\w.]){re.escape(text)}(?!\w|\.\d)", inputs) is not None
