"""A prompt in a Python constant, read from the syntax tree. The file is never imported."""

import ast
import inspect
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source

from registry import limits
from registry.errors import InvalidFiles, invalid, suggest
from registry.formats.excerpts import Excerpt, Span
from registry.formats.python_strings import PlacedText, fresh_literal, placed, rewritten
from registry.tree.base import Tree

_DEDENTS: dict[str, Callable[[str], str]] = {
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
}
_STRIPS = ("strip", "lstrip", "rstrip")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_WRITE_A_LITERAL = "Write it as a string literal, with dedent or strip around it if you like."


class PythonFormat:
    def read(self, tree: Tree, path: str, key: str) -> list[Excerpt]:
        source = tree.text(path) or ""
        _require_same_encoding(tree.read(path) or b"", source, path)
        module = _parsed(source, path)
        node = module.value_of(key)
        value = module.evaluated(node, key)
        span = Span(path, *module.bounds(node))
        return [Excerpt(self, source, span, value.text, value.starts, key)]

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        """Changes only the lines that differ, unless the quoting cannot hold the new text."""

        def value_in(source: str) -> PlacedText:
            module = _parsed(source, excerpt.path)
            return module.evaluated(module.value_of(excerpt.key), excerpt.key)

        with suppress(InvalidFiles):
            edited = rewritten(source, value_in(source), excerpt.units(), text)
            # Around a stripped string, a blank line at either end is lost again.
            if value_in(edited).text in (text, text.strip("\n")):
                return edited
        return source[: excerpt.span.start] + fresh_literal(text) + source[excerpt.span.end :]


FORMAT = PythonFormat()


def _require_same_encoding(data: bytes, source: str, path: str) -> None:
    with suppress(SyntaxError, ValueError):
        if decode_source(data) == source:
            return
    cause = "Python would not read this file in the encoding that it seems to have"
    raise invalid(path, 1, cause, "Save it as UTF-8, with no coding line that says otherwise.")


@lru_cache(maxsize=16)  # one file usually holds many prompts
def _parsed(source: str, path: str) -> "_Module":
    return _Module(source, path)


class _Module:
    def __init__(self, source: str, path: str) -> None:
        self._source, self._path = source, path
        if len(source) > limits.SOURCE_FILE_BYTES:
            cause = f"the file is over the limit of {limits.SOURCE_FILE_BYTES // limits.MIB} MiB"
            raise invalid(path, None, cause, "Move the prompt to a smaller file.")
        try:
            with warnings.catch_warnings(action="ignore"):  # such as for an unknown escape
                self._tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = f"this is not valid Python: {getattr(error, 'msg', None) or error}"
            fix = "Correct it. For newer syntax, install registry under that version of Python."
            raise invalid(path, getattr(error, "lineno", None), cause, fix) from error
        self._lines = source.split("\n")
        self._line_starts = [0]
        for line in self._lines:
            self._line_starts.append(self._line_starts[-1] + len(line) + 1)
        self._bindings: dict[str, list[ast.AST]] = {}
        for name, node in _bindings(self._tree):
            self._bindings.setdefault(name, []).append(node)

    def bounds(self, node: ast.expr) -> tuple[int, int]:
        def offset(line: int | None, column: int | None) -> int:
            assert line and column is not None
            # The parser counts columns in bytes of UTF-8.
            return self._line_starts[line - 1] + len(
                self._lines[line - 1].encode()[:column].decode()
            )

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def value_of(self, name: str) -> ast.expr:
        """The expression of the one assignment that sets a name."""
        assigned = {
            target.id: statement.value
            for statement in self._tree.body
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
            for target in (
                statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            )
            if isinstance(target, ast.Name)
        }
        bindings = self._bindings.get(name, [])
        if not bindings:
            raise invalid(self._path, None, f"there is no constant {name}", suggest(name, assigned))
        if len(bindings) > 1 or name not in assigned:
            how = "set more than once" if len(bindings) > 1 else "not a top-level constant"
            cause = f"{name} is {how}, so its text is only known when the code runs"
            line = max(getattr(binding, "lineno", 1) for binding in bindings)
            raise invalid(self._path, line, cause, "Assign it once, at the top level of the file.")
        return assigned[name]

    def evaluated(self, node: ast.expr, name: str) -> PlacedText:
        match node:
            case ast.Constant(value=str()):
                return placed(self._source, *self.bounds(node))
            case ast.Call(
                func=ast.Attribute(value=inner, attr=method), args=given, keywords=[]
            ) if method in _STRIPS and len(given) <= 1 and all(map(_is_string, given)):
                characters = ast.literal_eval(given[0]) if given else None
                return self.evaluated(inner, name).stripped(method, characters)
            case ast.Call(func=function, args=[inner], keywords=[]) if dedent := _DEDENTS.get(
                self._imported_name(function)
            ):
                value = self.evaluated(inner, name)
                return value.dedented(dedent(value.text))
        cause = f"the text of {name} is only known when the code runs"
        raise invalid(self._path, node.lineno, cause, _WRITE_A_LITERAL)

    def _imported_name(self, node: ast.expr) -> str:
        """Such as "textwrap.dedent", however the file imports it. Empty for anything else."""
        if isinstance(node, ast.Attribute):
            return f"{self._imported_name(node.value)}.{node.attr}"
        match self._bindings.get(node.id) if isinstance(node, ast.Name) else None:
            case [ast.Import() | ast.ImportFrom() as statement]:
                alias = next(a for a in statement.names if _bound_by(a) == ast.unparse(node))
                module = getattr(statement, "module", None)
                return f"{module}.{alias.name}" if module else alias.name
        return ""


def _is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _bindings(module: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    """Each place that can give a name of the module a value."""
    pending: list[ast.AST] = list(module.body)
    while pending:
        match node := pending.pop():
            case ast.AnnAssign(value=None):
                continue
            case ast.Name(ctx=ast.Store() | ast.Del()):
                yield node.id, node
            case ast.Import() | ast.ImportFrom():
                yield from ((_bound_by(alias), node) for alias in node.names)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)
    for node in ast.walk(module):
        if isinstance(node, ast.Global):
            yield from ((name, node) for name in node.names)
