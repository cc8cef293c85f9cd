"""The settings that a prompt file states, in its front matter or as YAML, with their lines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from registry import limits
from registry.errors import InvalidFiles, Problem, invalid
from registry.formats.sandbox import size_of
from registry.formats.stated import Gap, Stated, StatedModel
from registry.settings.types import SAMPLING_PARAMETERS, parameter_faults
from registry.tree.base import Tree
from registry.yamlfile import Document

T = TypeVar("T")
Key = tuple[str | int, ...]

_KINDS: dict[type, str] = {dict: "a table of keys", list: "a list", str: "text"}
# These say how a request travels or is logged, and cannot change its answer.
_TRANSPORT = {"stream", "stream_options", "user", "store", "metadata", "timeout", "service_id"}
_SUPPLY = {
    "tools": "List the tools in a JSON file, and name that as tools in prompt.toml. ",
    "schema": "Set schema and native = true under [output] in prompt.toml. ",
}
_ONE_ANSWER = {"n", "candidateCount", "number_of_responses", "results_per_prompt"}


def text_of_file(tree: Tree, path: str) -> str:
    text = tree.text(path) or ""
    if len(text) > limits.TEMPLATE_BYTES:
        cause = f"the file is over the limit of {limits.TEMPLATE_BYTES // limits.MIB} MiB"
        raise invalid(path, None, cause, "Pass long documents as inputs.")
    return text


class Header:
    """Raises InvalidFiles unless the document is a table of keys."""

    def __init__(self, document: Document) -> None:
        self.path, self._document = document.path, document
        self.data: dict[Any, Any] = {} if document.data is None else document.data
        if not isinstance(self.data, dict):
            raise self.fault((), "the settings are not a table of keys", "Write `key: value`.")
        if size_of(self.data) > limits.TEMPLATE_OUTPUT_CHARACTERS:
            raise self.fault((), "the YAML's aliases stand for too much text", "Use fewer.")

    @classmethod
    def within(cls, text: str, start: int, end: int, path: str, kind: type = Document) -> "Header":
        """From part of a file's text. Its lines keep their numbers."""
        return cls(kind("\n" * text.count("\n", 0, start) + text[start:end], path))

    def line(self, key: Key) -> int:
        return self._document.line_of(key)

    def problem(self, key: Key, cause: str, fix: str) -> Problem:
        return Problem(self.path, self.line(key), cause, fix)

    def fault(self, key: Key, cause: str, fix: str) -> InvalidFiles:
        return InvalidFiles([self.problem(key, cause, fix)])

    def raw(self, key: Key) -> Any:
        """None where the key is absent."""
        value: Any = self.data
        for depth, part in enumerate(key):
            if isinstance(value, list) and isinstance(part, int):
                value = self._resolved(value[part], key[: depth + 1])
            elif isinstance(value, dict):
                value = self._resolved(value.get(part), key[: depth + 1])
            else:
                return None
        return value

    def whole(self, key: Key) -> Any:
        """As `raw`, with any references inside the value followed."""
        return self.raw(key)

    def get(self, kind: type[T], *key: str | int) -> T:
        """An absent or empty key gives an empty value of its kind."""
        value = self.raw(key)
        if value is not None and not isinstance(value, kind):
            name = ".".join(map(str, key))
            raise self.fault(key, f"'{name}' is not {_KINDS[kind]}", "Correct it.")
        return kind() if value is None else value

    def items(self, *key: str | int) -> Iterator[Key]:
        """The key of each item of a list."""
        return ((*key, position) for position in range(len(self.get(list, *key))))

    def _resolved(self, value: Any, key: Key) -> Any:
        return value


@dataclass
class Request:
    """Collects what a file adds to its messages, as `Stated` holds it."""

    params: dict[str, Any] = field(default_factory=dict)
    tools: list[dict[str, Any]] = field(default_factory=list)
    tool_names: list[str] = field(default_factory=list)
    model: StatedModel | None = None
    gaps: dict[str, Gap] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)

    def name_model(self, header: Header, *keys: Key) -> None:
        """The first of these keys that holds a name."""
        for key in keys:
            if isinstance(name := header.raw(key), str) and name:
                self.model = StatedModel(name, header.path, header.line(key))
                return

    def add_parameters(self, header: Header, key: Key, names: Mapping[str, str] = {}) -> None:
        """Each entry of a table. `names` gives OpenAI's name where the format has its own."""
        for written in header.get(dict, *key):
            name = names.get(written, str(written))
            self.add_parameter(header, (*key, written), name, header.whole((*key, written)))

    def add_parameter(self, header: Header, key: Key, name: str, value: Any) -> None:
        if value in (None, [], {}) or name in _TRANSPORT or (name in _ONE_ANSWER and value == 1):
            return
        if name not in SAMPLING_PARAMETERS:
            if name:
                self.add_gap(header, key, name, value, f"'{name}' is not a parameter that is sent")
        elif fault := next(parameter_faults({name: value}), None):
            fix = f"{fault[2]} Or set params.{name} in prompt.toml."
            self.gaps[name] = Gap(header.problem(key, fault[1], fix), value)
        else:
            self.params[name] = value

    def add_gap(self, header: Header, key: Key, name: str, value: Any, cause: str) -> None:
        fix = f'To test without it, add ignore = ["{name}"] to source in prompt.toml.'
        fix = _SUPPLY.get(name, "") + fix
        self.gaps[name] = Gap(header.problem(key, cause, fix), value)

    def stated(self, **others: Any) -> Stated:
        """Answers are checked against the schema that the request asks for."""
        match self.params.get("response_format"):
            case {"json_schema": {"schema": dict(schema)}}:
                others["schema"] = schema
        return Stated(
            self.params,
            self.tools,
            model=self.model,
            warnings=self.warnings,
            gaps=self.gaps,
            tool_names=self.tool_names,
            **others,
        )


def function_tool(header: Header, key: Key, function: Any) -> dict[str, Any]:
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise header.fault(key, "this tool has no name", "Give each tool a function with a name.")
    return {"type": "function", "function": function}
