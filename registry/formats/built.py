"""A prompt that the application's own code builds: `source.function` and `source.command`.

Loading one reads its files and runs nothing. Rendering runs it, once a run has allowed that.
"""

import copy
import json
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from registry import limits
from registry.errors import InvalidFiles, RegistryError, invalid
from registry.formats import CODE_ENDINGS
from registry.formats.code import imports
from registry.formats.excerpts import Excerpt, whole_file
from registry.formats.rendered import History, with_history
from registry.formats.templates import EVERY_INPUT
from registry.formats.version import Message, Version
from registry.globs import matches_any
from registry.hashing import digest
from registry.media import BadMedia, Content, in_parts, with_media
from registry.settings.types import parameter_faults
from registry.tree.base import Tree, join

_ROLES = {"human": "user", "ai": "assistant"}  # LangChain's names
_KNOWN_ROLES = ("system", "developer", "user", "assistant", "tool")
_SHAPE = 'Give a list of {"role": …, "content": …}, or {"messages": […], "params": …, "tools": …}.'
INSTALLED = ("node_modules", ".venv", "venv")
_NEVER_SOURCE = {*INSTALLED, "__pycache__", ".pytest_cache", ".mypy_cache", ".DS_Store"}


class Program(NamedTuple):
    """What to run. `home` is its working folder, where its paths start."""

    tree: Tree
    home: str
    function: str | None  # FILE:NAME
    command: Sequence[str]

    def __str__(self) -> str:
        return self.function or " ".join(self.command)


class Builder(Protocol):
    def __call__(self, program: Program, inputs: Mapping[str, Any]) -> Any:
        """What the program gives, as JSON data. Raises RegistryError if it fails."""


class Built(NamedTuple):
    messages: list[Message]
    params: dict[str, Any]
    tools: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class BuiltVersion(Version):
    name: None = None
    messages: tuple[()] = ()
    program: Program
    place: tuple[str, int | None]  # for errors: the function, or the line that sets the command
    parameters: frozenset[str]
    files: Mapping[str, bytes]  # all that it is built from
    builder: Callable[[], Builder | None]
    read_tools: Callable[[str, str], list[dict[str, Any]]]
    example: Callable[[], Mapping[str, Any]]  # inputs on which judges are shown the prompt
    _results: dict[str, Built | InvalidFiles] = field(default_factory=dict)

    @cached_property
    def excerpts(self) -> dict[str, Excerpt]:
        """Whole files, so that a cause is a changed line of the code or of what it reads."""
        texts = {}
        for path in (path for path, data in self.files.items() if b"\0" not in data):
            with suppress(InvalidFiles):
                texts[path] = whole_file(path, self.program.tree.text(path) or "")
        return texts

    @property
    def depends_on(self) -> list[str]:
        return list(self.files)

    @cached_property
    def _in_templates(self) -> frozenset[str]:
        return self.parameters | self.media

    @cached_property
    def fingerprint(self) -> str:
        program = self.program
        files = {
            posixpath.relpath(path, program.home or "."): data.replace(b"\r\n", b"\n").hex()
            for path, data in self.files.items()
        }
        return digest(
            program.function, program.command, files, dict(self.defaults), sorted(self.media)
        )

    @property
    def can_render(self) -> bool:
        return self.builder() is not None

    def render(self, inputs: Mapping[str, Any], history: History = ()) -> list[Message]:
        messages, values = self.built(inputs).messages, self.values(inputs)
        try:
            for message in (each for each in messages if isinstance(each["content"], list)):
                message["content"] = in_parts(message["content"], values)
        except BadMedia as error:
            fix = "Give the input as the part's whole URL."
            raise invalid(*self.place, f"{self.program} failed: {error}", fix) from error
        return with_media(with_history(messages, history), values)

    def user_message(self, inputs: Mapping[str, Any]) -> Content | None:
        sent = (m["content"] for m in reversed(self.render(inputs)) if m["role"] == "user")
        return next(sent, None)

    def request_settings(self, inputs: Mapping[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        return self.built(inputs)[1:]

    def built(self, inputs: Mapping[str, Any]) -> Built:
        """It runs once for each set of inputs. Raises InvalidFiles if it fails."""
        if (builder := self.builder()) is None:
            raise RegistryError(
                f"{self.folder} is built by running {self.program}, which is code from the "
                "repository. If you trust it, add --allow-code."
            )
        values = {name: v for name, v in self.values(inputs).items() if self.reads(name)}
        key = json.dumps(values, default=str)
        if key not in self._results:
            try:
                self._results[key] = self._checked(builder(self.program, json.loads(key)))
            except InvalidFiles as error:
                self._results[key] = error
            except RegistryError as error:
                fix = "Correct the code, or the case's inputs."
                self._results[key] = invalid(*self.place, f"{self.program} failed: {error}", fix)
        if isinstance(result := self._results[key], InvalidFiles):
            raise InvalidFiles(result.problems)
        return copy.deepcopy(result)

    def _checked(self, result: Any) -> Built:
        request = result if isinstance(result, dict) else {"messages": result}
        listed, params = request.get("messages"), request.get("params") or {}
        if unknown := sorted(set(request) - {"messages", "params", "tools"}):
            cause = f"{self.program} gave '{unknown[0]}', which would not be sent"
            raise invalid(*self.place, cause, _SHAPE)
        messages = [_message(each) for each in listed] if isinstance(listed, list) else []
        if not (messages and all(messages) and isinstance(params, dict)):
            raise invalid(*self.place, f"{self.program} gave no list of messages", _SHAPE)
        for _, cause, fix in parameter_faults(params):
            raise invalid(*self.place, f"in the params of {self.program}, {cause}", fix)
        tools = self.read_tools(json.dumps(request.get("tools") or []), self.place[0])
        return Built(messages, params, tools)


def _message(given: Any) -> Message:
    """Empty for anything that is not a message."""
    if isinstance(given, list) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    elif isinstance(given, dict) and "role" not in given and not given.get("tool_calls"):
        given = {"role": given.get("type"), "content": given.get("content")}  # LangChain's
    if not isinstance(given, dict):
        return {}
    role = _ROLES.get(str(given.get("role")), given.get("role"))
    content = given.get("content")
    is_parts = isinstance(content, list) and all(
        isinstance(p, dict) and "type" in p for p in content
    )
    has_content = isinstance(content, str) or is_parts or given.get("tool_calls")
    return (
        {**given, "role": role, "content": content or ""}
        if role in _KNOWN_ROLES and has_content
        else {}
    )


def files_behind(
    program: Program, patterns: Sequence[str], is_own: Callable[[str], bool]
) -> dict[str, bytes]:
    """What `paths` matches, the files that the program names, and all that those import.

    `is_own` tells the registry's own files, such as cases, which are no part of a prompt.
    """
    tree, home = program.tree, program.home
    words = [program.function.rpartition(":")[0]] if program.function else program.command
    named = [path for word in words if (path := join(home, word)) and tree.is_file(path)]
    modules = (module for flag, module in pairwise(words) if flag == "-m")  # python -m
    for name in (name for module in modules for name in (module, f"{module}.__main__")):
        named += imports.files_for(tree, posixpath.join(home, "__main__.py"), name, [])
    reached = [
        each
        for path in named
        for each in (imports.reached_from(tree, path) if path.endswith(CODE_ENDINGS) else [path])
    ]
    matched = (path for pattern in patterns for path in matching(tree, home, pattern))
    paths = sorted({*reached, *(path for path in matched if not is_own(path))})
    files = {path: data for path in paths if (data := tree.read(path)) is not None}
    if sum(map(len, files.values())) > limits.FILE_BYTES:
        cause = f"the files behind {program} are over {limits.FILE_BYTES // limits.MIB} MiB"
        raise invalid(max(files, key=lambda path: len(files[path])), None, cause, "Narrow paths.")
    return files


def matching(tree: Tree, home: str, pattern: str) -> Iterator[str]:
    """Only the folder that the pattern starts with is listed."""
    names = pattern.replace("\\", "/").rstrip("/").split("/")
    fixed = next((n for n, name in enumerate(names) if set(name) & set("*?[")), len(names))
    start = join(home, "/".join(names[:fixed]))
    if start is None:
        return
    if fixed == len(names):
        yield from [start] if tree.is_file(start) else _sources_under(tree, start)
    else:
        rest = ["/".join(["."] * bool(fixed) + names[fixed:])]
        yield from (p for p in _sources_under(tree, start) if matches_any(p, rest, start))


def _sources_under(tree: Tree, folder: str) -> Iterator[str]:
    """Without what running or installing leaves in a work tree, so that it equals its commit."""
    for name, kind in tree.entries(folder).items():
        path = posixpath.join(folder, name)
        if name not in _NEVER_SOURCE:
            yield from _sources_under(tree, path) if kind == "folder" else [path]


def parameters_of(program: Program) -> tuple[frozenset[str], tuple[str, int | None] | None]:
    """The inputs that it takes, and where a function is defined. Raises InvalidFiles."""
    if not program.function:
        return frozenset({EVERY_INPUT}), None
    from registry.formats.code.python import FORMAT, PythonModule

    file, _, name = program.function.rpartition(":")
    module = FORMAT.module(program.tree, join(program.home, file) or file)
    assert isinstance(module, PythonModule)
    names, line = module.signature(name)
    return frozenset(names), (module.path, line)
