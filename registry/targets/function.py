"""A Python function as a target. Its file is read, never imported, by this process."""

import ast
import json
import posixpath
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.errors import invalid, suggest
from registry.hashing import digest
from registry.models.types import CallFailed, Draw, RunStopped
from registry.targets.base import Resources, Target
from registry.targets.worker import CodeFailed, CodeNotLoaded
from registry.tree.base import Tree, join

SECONDS = 60.0
_PROCESSES = 4
_TEXT_TYPE = re.compile(r"(?:\w+\.)?(?:(?:Optional|Union|Annotated)\[)?(?:None[|,])?(?:str|Any)\b")
_TEXT_NAME = re.compile(r"(?:^|_)(?:input|message|msg|prompt|query|question|request|text)$")

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Parameter(NamedTuple):
    name: str
    annotation: str  # as written, or empty
    required: bool
    positional_only: bool = False

    @property
    def takes_text(self) -> bool:
        plain = self.annotation.strip("'\"").replace(" ", "")
        return not plain or _TEXT_TYPE.match(plain) is not None


@dataclass(frozen=True)
class Function:
    tree: Tree
    path: str
    name: str
    parameters: tuple[Parameter, ...]
    takes_any_keyword: bool
    docstring: str

    @property
    def text_parameter(self) -> str | None:
        """Where a user's text goes: in `answer(user_id, message)`, not to the first."""
        takers = [parameter for parameter in self.parameters if parameter.takes_text]
        takers.sort(key=lambda each: (not each.required, not _TEXT_NAME.search(each.name)))
        return takers[0].name if takers else None

    def arguments(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Inputs go by name. A lone input of another name goes to a lone parameter."""
        names = [parameter.name for parameter in self.parameters]
        required = [parameter.name for parameter in self.parameters if parameter.required]
        lone = required or names[:1]
        if len(inputs) == len(lone) == 1 and not set(inputs) & set(names):
            return dict(zip(lone, inputs.values(), strict=True))
        return {name: v for name, v in inputs.items() if name in names or self.takes_any_keyword}


def top_level_functions(tree: Tree, path: str) -> dict[str, Function]:
    """Raises InvalidFiles."""
    found = {}
    for node in _syntax(tree, path).body:
        if isinstance(node, _Definition):
            docstring = ast.get_docstring(node) or ""
            parameters, any_keyword = _parameters(node.args), node.args.kwarg is not None
            found[node.name] = Function(tree, path, node.name, parameters, any_keyword, docstring)
    return found


def find_function(tree: Tree, path: str, name: str) -> Function:
    """Raises InvalidFiles."""
    functions = top_level_functions(tree, path)
    if name not in functions:
        cause = f"there is no top-level function '{name}'"
        raise invalid(path, None, cause, suggest(name, functions))
    return functions[name]


class FunctionTarget(Target):
    """The file's folder is the working folder and the import root."""

    concurrency = _PROCESSES

    def __init__(self, function: Function, resources: Resources, seconds: float = SECONDS) -> None:
        self.function, self._resources, self._seconds = function, resources, seconds
        self.fingerprint = digest(function.name, _sources(function.tree, function.path), seconds)

    def refusal(self, case: Case) -> str | None:
        given = self.function.arguments(case.input)
        absent = [p.name for p in self.function.parameters if p.required and p.name not in given]
        if absent:
            return f"{self.function.name}() needs '{absent[0]}', which the input lacks"
        return None if given else f"no input matches a parameter of {self.function.name}()"

    async def call(self, inputs: Mapping[str, Any]) -> Any:
        """What the function returns, with keys masked. Raises CodeFailed or RunStopped."""
        function, keywords = self.function, self.function.arguments(inputs)
        folder, file = posixpath.split(function.path)
        by_position = [p.name for p in function.parameters if p.positional_only]
        positional = [keywords.pop(name) for name in by_position if name in keywords]
        request = {"file": file, "function": function.name, "args": positional, "kwargs": keywords}
        workers, redactor = self._resources.workers, self._resources.redactor
        try:
            return redactor.data(await workers.call(function.tree, folder, request, self._seconds))
        except CodeNotLoaded as error:
            raise RunStopped(f"{function.path} cannot be imported: {error}") from error

    async def answer(self, case: Case, draw: Draw) -> Answer:
        if refusal := self.refusal(case):
            raise CallFailed(refusal)
        started = time.monotonic()
        try:
            result = await self.call(case.input)
        except CodeFailed as error:
            crash = self._resources.redactor.text(f"{self.function.name}() crashed: {error}")
            return Answer("", malformed=crash, seconds=time.monotonic() - started)
        seconds = time.monotonic() - started
        if result is None or isinstance(result, str):
            return Answer(result or "", seconds=seconds)
        return Answer(json.dumps(result, ensure_ascii=False), data=result, seconds=seconds)


def _syntax(tree: Tree, path: str) -> ast.Module:
    if not path.endswith(".py"):
        fix = "Call it from a Python function, or serve it over HTTP and name it in an audit."
        raise invalid(path, None, "only Python functions can be run", fix)
    if (source := tree.read(path)) is None:
        raise invalid(path, None, "there is no such file", "Check the path.")
    try:
        return ast.parse(source, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = f"invalid Python: {getattr(error, 'msg', error)}"
        raise invalid(path, getattr(error, "lineno", None), cause, "Correct it.") from error


def _parameters(arguments: ast.arguments) -> tuple[Parameter, ...]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    return tuple(
        Parameter(
            argument.arg,
            ast.unparse(argument.annotation) if argument.annotation else "",
            required=default is None,
            positional_only=argument in arguments.posonlyargs,
        )
        for argument, default in zip(
            [*positional, *arguments.kwonlyargs], [*defaults, *arguments.kw_defaults], strict=True
        )
    )


def _sources(tree: Tree, path: str) -> list[str]:
    """The file, and the modules beside it that it imports."""
    folder, paths = posixpath.dirname(path), [path]
    for node in ast.walk(_syntax(tree, path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            for module in (package, *(f"{package}.{alias.name}" for alias in node.names)):
                stem = module.strip(".").replace(".", "/")
                paths += filter(None, (join(folder, stem + e) for e in (".py", "/__init__.py")))
    return [source.hex() for source in map(tree.read, dict.fromkeys(paths)) if source]
