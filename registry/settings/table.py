"""Strict reading of one TOML table, collecting every problem."""

import math
from typing import Any

from registry import tomlfile
from registry.errors import Problem, suggest


class Table:
    """Each reader returns None for a value that is absent or, after noting it, wrong."""

    def __init__(
        self,
        values: dict[str, Any],
        path: str,
        source: str,
        problems: list[Problem],
        key: tomlfile.Key = (),
    ) -> None:
        self.values = values
        self._path, self._source, self._problems, self._key = path, source, problems, key

    def complain(self, name: str, cause: str, fix: str) -> None:
        line = tomlfile.line_of(self._source, (*self._key, name))
        self._problems.append(Problem(self._path, line, cause, fix))

    def allow(self, *known: str) -> None:
        for name in self.values:
            if name not in known:
                self.complain(name, f"unknown key '{self._dotted(name)}'", suggest(name, known))

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.values:
                self.complain(name, f"'{self._dotted(name)}' is missing", "Add it.")

    def text(self, name: str) -> str | None:
        value = self.values.get(name)
        valid = isinstance(value, str) and bool(value.strip())
        return value if self._accepts(name, valid, "text in quotes") else None

    def choice(self, name: str, *options: str) -> str | None:
        value = self.values.get(name)
        wanted = " or ".join(f'"{option}"' for option in options)
        return value if self._accepts(name, value in options, wanted) else None

    def integer(self, name: str, low: int, high: int) -> int | None:
        value = self.values.get(name)
        valid = type(value) is int and low <= value <= high
        wanted = f"a whole number from {low} to {high}"
        return value if self._accepts(name, valid, wanted) else None

    def number(self, name: str, low: float, high: float = math.inf) -> float | None:
        value: Any = self.values.get(name)
        valid = type(value) in (int, float) and low <= value <= high and value != math.inf
        wanted = f"a number from {low:g} " + ("up" if high == math.inf else f"to {high:g}")
        return float(value) if self._accepts(name, valid, wanted) else None

    def texts(self, name: str) -> tuple[str, ...] | None:
        value: Any = self.values.get(name)
        valid = isinstance(value, list) and all(isinstance(v, str) and v.strip() for v in value)
        return tuple(value) if self._accepts(name, valid, 'a list, as in ["a", "b"]') else None

    def table(self, name: str) -> "Table":
        value: Any = self.values.get(name)
        accepted = self._accepts(name, isinstance(value, dict), f"a table: [{self._dotted(name)}]")
        return self._child(value if accepted else {}, name)

    def tables(self, name: str) -> list["Table"]:
        value: Any = self.values.get(name)
        valid = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        if not self._accepts(name, valid, f"each entry under [[{self._dotted(name)}]]"):
            return []
        return [self._child(item, name, position) for position, item in enumerate(value)]

    def _child(self, values: dict[str, Any], *key: str | int) -> "Table":
        return Table(values, self._path, self._source, self._problems, (*self._key, *key))

    def _accepts(self, name: str, valid: bool, wanted: str) -> bool:
        if name in self.values and not valid:
            shown = repr(self.values[name])[:60]
            self.complain(name, f"'{self._dotted(name)}' cannot be {shown}", f"Write {wanted}.")
        return valid

    def _dotted(self, name: str) -> str:
        return ".".join(part for part in (*self._key, name) if isinstance(part, str))
