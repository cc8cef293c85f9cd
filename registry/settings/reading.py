"""Parses and validates `registry.toml`."""

import math
import re
from typing import Any

from registry import limits, tomlfile
from registry.errors import InvalidFiles, Problem, suggest
from registry.settings.types import (
    AuditSettings,
    GateSettings,
    MaxGrowth,
    ModelSettings,
    Price,
    ScanPattern,
    ScanSettings,
    Settings,
    parameter_faults,
)
from registry.tree.base import Tree, join

FORMAT = 1
_SEVERITIES = ("error", "warning", "note")
_CREDENTIAL = r"api_key|secret|password|_token$|^token$"


class Table:
    """Typed access to a TOML table.

    Each getter returns None if the value is absent. If it is invalid, the getter also records a
    problem.
    """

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


def default_settings(path: str) -> Settings:
    folder = path.rpartition("/")[0]
    return Settings(path, exists=False, roots=(f"{folder}/data".lstrip("/"),))


def load_settings(tree: Tree, path: str) -> Settings:
    """Read a tree's settings. A missing file gives the defaults."""
    defaults = default_settings(path)
    folder, text = defaults.folder, tree.text(path)
    if text is None:
        return defaults
    problems: list[Problem] = []
    top = Table(tomlfile.parse(text, path), path, text, problems)
    if top.values.get("format", FORMAT) != FORMAT:
        cause = f"format {top.values['format']!r} is not one that this release reads"
        top.complain("format", cause, f"Upgrade registry, or write format = {FORMAT}.")
        raise InvalidFiles(problems)
    top.allow("format", "roots", "models", "gate", "scan", "audits")
    roots = tuple(_path(top, "roots", folder, root) for root in top.texts("roots") or ())
    models = top.table("models")
    settings = Settings(
        path,
        exists=True,
        roots=tuple(dict.fromkeys(roots)) or defaults.roots,
        models={key: _model(key, models.table(key)) for key in models.values},
        gate=_gate(top.table("gate")),
        scan=_scan(top.table("scan"), folder),
        audits=tuple(_audit(table, folder) for table in top.tables("audits")),
    )
    if problems:
        raise InvalidFiles(sorted(problems, key=lambda problem: problem.line or 0))
    return settings


def _stated(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _path(table: Table, name: str, folder: str, written: str) -> str:
    path = join(folder, written.replace("\\", "/"))
    if path is None:
        table.complain(name, f"'{written}' is outside the repository", "Write a relative path.")
    return path or ""


def _model(key: str, table: Table) -> ModelSettings:
    table.allow(*(field for field in ModelSettings._fields if field != "key"))
    table.require("name")
    params, provider, price = table.table("params"), table.table("provider"), table.table("price")
    for fault in parameter_faults(params.values):
        params.complain(*fault)
    for name in provider.values:
        if re.search(_CREDENTIAL, name):
            fix = "Keep it in the environment; api_key_env names the variable."
            provider.complain(name, f"'{name}' would put a credential in git", fix)
    if "price" in table.values:
        price.allow(*Price._fields)
        price.require("input", "output")
    input, output, *cached = (price.number(name, 0) for name in Price._fields)
    return ModelSettings(
        name=table.text("name") or "",
        key=key,
        base_url=_base_url(table),
        api_key_env=_variable_name(table),
        provider=provider.values,
        params=params.values,
        price=Price(input or 0.0, output or 0.0, *cached) if price.values else None,
        **_stated(
            concurrency=table.integer("concurrency", 1, 1024),
            timeout=table.number("timeout", 0.001, 3600),
            retries=table.integer("retries", 0, 20),
        ),
    )


def _base_url(table: Table) -> str | None:
    url = table.text("base_url")
    if url and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        fix = "Write it as http://host:port/v1, with any key in the variable api_key_env names."
        table.complain("base_url", "base_url is not a plain http or https address", fix)
    return url and url.rstrip("/")


def _variable_name(table: Table) -> str | None:
    name = table.text("api_key_env")
    if name and (not re.fullmatch(r"[A-Za-z_]\w*", name) or _looks_random(name)):
        fix = 'Write a name such as "OPENAI_API_KEY", never the key itself.'
        table.complain("api_key_env", "api_key_env is not the name of a variable", fix)
    return name


def _looks_random(name: str) -> bool:
    """Whether a name looks like a pasted API key: it has a long word of mixed case or digits."""
    words = re.findall(r"[A-Za-z0-9]{20,}", name)
    return any(not re.fullmatch("[A-Z]+|[a-z]+", word) for word in words)


def _gate(table: Table) -> GateSettings:
    table.allow(*GateSettings._fields)
    defaults = GateSettings().screen
    screen = table.table("screen")
    screen.allow(*defaults)
    growth = table.table("max_growth")
    growth.allow(*MaxGrowth._fields)
    return GateSettings(
        max_growth=MaxGrowth(*(growth.number(name, 0) for name in MaxGrowth._fields)),
        screen={suite: screen.integer(suite, 1, 100) or draws for suite, draws in defaults.items()},
        **_stated(
            false_block_rate=table.number("false_block_rate", 1e-9, 0.5),
            max_calls=table.integer("max_calls", 0, 10**9),
            max_cost=table.number("max_cost", 0),
            inconclusive=table.choice("inconclusive", "warn", "block"),
            changed_cases=table.choice("changed_cases", "warn", "block"),
            judges=table.choice("judges", "off", "warn", "block"),
            improvement_calls=table.integer("improvement_calls", 0, 10**9),
            untested=table.choice("untested", "off", "warn", "block"),
            repairs=table.choice("repairs", "warn", "block"),
            unevaluated=table.choice("unevaluated", "error", "warn"),
        ),
    )


def _scan(table: Table, folder: str) -> ScanSettings:
    table.allow(*ScanSettings._fields)
    severity, baseline = table.table("severity"), table.text("baseline")
    return ScanSettings(
        include=table.texts("include") or (),
        exclude=table.texts("exclude") or (),
        blocklist=table.texts("blocklist") or (),
        patterns=tuple(map(_pattern, table.tables("patterns"))),
        severity={
            rule: severity.choice(rule, *_SEVERITIES, "off") or "" for rule in severity.values
        },
        baseline=baseline and _path(table, "baseline", folder, baseline),
    )


def _pattern(table: Table) -> ScanPattern:
    table.allow(*ScanPattern._fields)
    table.require("id", "regex")
    name, regex = table.text("id") or "", table.text("regex") or ""
    try:
        if len(regex) > limits.REGEX_CHARACTERS:
            raise re.error(f"it is over {limits.REGEX_CHARACTERS} characters long")
        re.compile(regex)
    except (re.error, RecursionError, OverflowError) as error:
        table.complain("regex", f"invalid regular expression: {error}", "Correct it.")
    message = table.text("message") or f"Text matches the pattern '{name}'"
    return ScanPattern(name, regex, message, table.choice("severity", *_SEVERITIES) or "error")


def _audit(table: Table, folder: str) -> AuditSettings:
    table.allow(*AuditSettings._fields)
    table.require("file")
    file = _path(table, "file", folder, table.text("file") or "")
    return AuditSettings(file, table.texts("paths") or (), table.text("base_endpoint"))
