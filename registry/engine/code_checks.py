"""The `python` check: a function of the repository grades the answer, from base's copy."""

import ast
import asyncio
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.checks.answer import Answer, CheckResult
from registry.engine.run import Run
from registry.engine.runner import Grader
from registry.errors import InvalidFiles, invalid
from registry.formats.code.imports import reached_from
from registry.hashing import digest
from registry.media import Media
from registry.models.types import CallFailed, Draw, RunStopped
from registry.report.shape import Excuse
from registry.settings import ModelSettings
from registry.targets.function import Function, find_function
from registry.targets.worker import CodeFailed, CodeNotLoaded
from registry.tree.base import Tree, join

PYTHON = "python"
PROCESSES = 4


def python_checks(case: Case) -> list[str]:
    return list(dict.fromkeys(table.python for table in case.expectation.checks if table.python))


def grading_trees(run: Run) -> list[Tree]:
    """Where code that grades is looked for, in order. A change may add it, but not edit it."""
    if run.base is None or run.options.trust_head:
        return [run.head.tree]
    return [(run.base if run.trusted is run.head else run.trusted).tree, run.head.tree]


def grading_tree(run: Run, path: str) -> Tree:
    """The tree that supplies a file of code. With no path, the one that code may import from."""
    *earlier, last = grading_trees(run)
    return next((tree for tree in earlier if not path or tree.is_file(path)), last)


def edited_code(run: Run, tree: Tree, path: str) -> Iterator[Excuse]:
    """The override to show if a change edits a file that grades it from `tree`."""
    if not run.base or tree is run.head.tree:
        return
    if (after := run.head.tree.read(path)) != run.base.tree.read(path):
        reason = f"{'removed' if after is None else 'edited'}; base's copy grades until merged"
        yield Excuse(kind="changed-case", subject=f"the check {path}", reason=reason, path=path)


class _Check(NamedTuple):
    function: Function
    home: str  # the folder of registry.toml, where its path and its imports start


def _find(run: Run, written: str, case: Case) -> _Check:
    file, _, name = written.rpartition(":")
    home = run.head.settings.folder
    path = join(home, file.replace("\\", "/"))
    *earlier, last = grading_trees(run)
    for tree in earlier if path else ():
        with suppress(InvalidFiles):
            return _Check(find_function(tree, path or "", name), home)
    if path is None or not last.is_file(path):
        fix = f"Its path starts at {home or '.'}/, beside registry.toml."
        cause = f"the python check names {file}, which is not in the repository"
        raise invalid(case.path or case.name, case.line or 1, cause, fix)
    return _Check(find_function(last, path, name), home)


class PythonGrader:
    models: Sequence[ModelSettings] = ()
    paths: Sequence[str] = ()

    def __init__(self, run: Run, cases: Sequence[Case], defaults: Mapping[str, Any]) -> None:
        """Raises RegistryError without --allow-code, and where a function is missing."""
        named = {written: case for case in cases for written in python_checks(case)}
        self._resources, self._defaults = run.resources, defaults
        self._resources.workers.require(f"The check {next(iter(named))}")
        self._checks = {written: _find(run, written, case) for written, case in named.items()}
        self._slots = asyncio.Semaphore(PROCESSES)
        functions = [check.function for check in self._checks.values()]
        self.fingerprint = digest(PYTHON, [(f.name, f.tree.text(f.path)) for f in functions])

    def calls(self, case: Case) -> int:
        return 0

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        arguments = [answer.text, as_json({**self._defaults, **case.input})]
        return [await self._result(written, arguments) for written in python_checks(case)]

    async def _result(self, written: str, arguments: list[Any]) -> CheckResult:
        function, home = self._checks[written]
        request = {
            "file": posixpath.relpath(function.path, home or "."),
            "function": function.name,
            "args": arguments[: len(function.parameters) or None],
        }
        masked = self._resources.redactor.text
        try:
            async with self._slots:
                returned = await self._resources.workers.call(function.tree, home, request)
        except CodeNotLoaded as error:
            raise RunStopped(masked(f"{function.path} cannot be imported: {error}")) from error
        except CodeFailed as error:
            kind, _, said = masked(str(error)).partition(": ")
            if kind != "AssertionError":
                raise CallFailed(masked(f"the check {written} crashed: {error}")) from error
            return CheckResult(PYTHON, False, f"{function.name}: {said or 'an assertion failed'}")
        if returned is None and not _only_asserts(function):
            returned = False
        if returned not in (None, True, False):  # a score of 0.1, or find()'s -1, is no pass
            cause = f"the check {written} returned {masked(repr(returned))[:60]}"
            raise CallFailed(f"{cause}. Return True or False, or use assert")
        passed = returned is None or bool(returned)
        return CheckResult(PYTHON, passed, "" if passed else f"{function.name} returned false")


def code_graders(run: Run, prompt: PromptFolder | None, cases: Sequence[Case]) -> list[Grader]:
    if not any(map(python_checks, cases)):
        return []
    return [PythonGrader(run, cases, prompt.version(prompt.live).defaults if prompt else {})]


def _only_asserts(function: Function) -> bool:
    """Whether None means that it passed. From `return re.search(…)` it means the opposite."""

    def returns_a_value(node: ast.AST) -> bool:
        if isinstance(node, ast.Return):
            return node.value is not None
        inner = (ast.FunctionDef, ast.AsyncFunctionDef)
        children = (n for n in ast.iter_child_nodes(node) if not isinstance(n, inner))
        return any(map(returns_a_value, children))

    body = ast.parse(function.tree.read(function.path) or b"").body
    return not any(returns_a_value(n) for n in body if getattr(n, "name", "") == function.name)


def as_json(value: Any) -> Any:
    """Inputs for another process, with each image or PDF as its URL."""
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value.url if isinstance(value, Media) else value


def edited_checks(run: Run, cases: Sequence[Case]) -> list[Excuse]:
    """An override for each file of grading code that the change edits.

    Raises InvalidFiles where the change breaks a check, which would fail every run once merged.
    """
    files: dict[str, Tree] = {}
    for written, case in {w: each for each in cases for w in python_checks(each)}.items():
        try:
            function = _find(run, written, case).function
        except InvalidFiles:  # reported where the case runs
            continue
        if any(edited_code(run, function.tree, function.path)):
            if not run.head.tree.is_file(function.path):
                cause = f"the python check names {function.path}, which this change removes"
                raise invalid(case.path or case.name, case.line or 1, cause, "Update the check.")
            find_function(run.head.tree, function.path, function.name)
        files |= dict.fromkeys(reached_from(function.tree, function.path), function.tree)
    tests = (case.expectation.promptfoo for case in cases)
    scripts = {code.path for test in tests if test for code in test.code if code.path}
    files |= {path: grading_tree(run, path) for path in sorted(scripts)}
    return [found for path, tree in files.items() for found in edited_code(run, tree, path)]
