"""Python, read from its syntax tree. The file is never imported."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import decode_source
from itertools import accumulate

from registry.errors import invalid, suggest
from registry.formats.code import expressions as e
from registry.formats.code import python_strings
from registry.formats.code.format import CodeFormat
from registry.formats.code.mutation import Effects, changed_in_place
from registry.formats.strings import Literal
from registry.tree.base import Tree

_FUNCTIONS = {"textwrap.dedent": "dedent", "inspect.cleandoc": "cleandoc"}
_METHODS = (
    "strip",
    "lstrip",
    "rstrip",
    "upper",
    "lower",
    "title",
    "capitalize",
    "replace",
    "format",
)
_JSON_OPTIONS = {"indent": None, "ensure_ascii": True, "sort_keys": False}
_MUTATORS = {"append", "extend", "insert", "update", "pop", "remove", "clear", "reverse", "sort"}
# Decorators that leave a function's result, or a class's constants, as they are.
_HARMLESS = {"staticmethod", "classmethod", "cache", "lru_cache", "dataclass", "final", "unique"}
_HARMLESS |= {"property", "cached_property"}
_OWNERS = ("cls", "self")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Bindings = dict[str, list[ast.AST]]


class PythonModule(e.Module):
    to_text, opening = "python text", "{"
    needs_escape, escaped = re.compile("[{}]"), r"\{\{|\}\}"
    plain_placeholder = (
        r"""[^\W\d]\w*(?:\.\w+|\[(?:\d+|'\w+'|"\w+")\])*(?:![rsa])?(?::[\w.,<>^%]+)?"""
    )
    # A placeholder such as {input} or {type} means an input, and not the function of that name.
    predefined = frozenset({"__file__", *(name for name in dir(builtins) if name[0] == "_")})
    written = staticmethod(python_strings.written)
    open_imports_rebind = True

    def __init__(self, source: str, path: str) -> None:
        super().__init__(source, path)
        self._tree = _parsed(source, path)
        self._bindings = _bindings(self._tree.body)
        in_place = changed_in_place(_effects(self._tree.body), self._effects_of)
        for name, node in (*_changes_from_afar(self._tree), *in_place.items()):
            if name in self._bindings:
                self._bindings[name].append(node)
        self._nodes_of = _Converter(self, source, 0)
        for statement in self._bindings.pop("*", []):
            if isinstance(statement, ast.ImportFrom):
                at = self._nodes_of.bounds(statement)
                self.open_imports.append(e.Import(*at, _module_of(statement), None))

    def _effects_of(self, name: str) -> Effects[ast.AST] | None:
        function = self._bindings.get(name, [None])[-1]
        if not isinstance(function, ast.FunctionDef):
            return None
        effects, given = _effects(function.body), function.args
        effects.parameters = [p.arg for p in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
        effects.local = _bindings(function.body)
        return effects

    @property
    def names(self) -> Mapping[str, object]:
        return self._bindings

    def _definition(self, name: str) -> e.Node:
        return self._nodes_of.definition(name, self._bindings[name], self._tree.body)

    @staticmethod
    def escape(character: str) -> str:
        return character

    @classmethod
    def literal(cls, segments: Sequence[e.Segment], like: Literal | None = None) -> str:
        return python_strings.fresh_literal(segments, like)

    def signature(self, name: str) -> tuple[set[str], int]:
        """A top-level function's parameters, with "*" if it takes any, and its line."""
        if name not in self._bindings:
            raise invalid(
                self.path, None, f"there is no function {name}", suggest(name, self.names)
            )
        function = self._bindings[name][-1]
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            return {"*"}, getattr(function, "lineno", 1)  # such as one that is imported
        given = function.args
        names = {each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)}
        return names | {"*"} if given.kwarg else names, function.lineno

    def imported_name(self, node: ast.expr) -> str:
        """Such as "textwrap.dedent", however the file imports it. Empty for anything else."""
        if isinstance(node, ast.Attribute):
            return f"{self.imported_name(node.value)}.{node.attr}"
        match self._bindings.get(node.id) if isinstance(node, ast.Name) else None:
            case [ast.Import() | ast.ImportFrom() as statement]:
                return ".".join(filter(None, _imported(statement, ast.unparse(node))))
        return ""


class PythonFormat(CodeFormat):
    module_type = PythonModule

    def module(self, tree: Tree, path: str) -> e.Module:
        module = super().module(tree, path)
        with suppress(SyntaxError, ValueError):
            if decode_source(tree.read(path) or b"") == module.source:
                return module
        cause = "Python would not read this file in the encoding that it seems to have"
        raise invalid(path, 1, cause, "Save it as UTF-8, with no coding line that says otherwise.")


FORMAT = PythonFormat()


def _parsed(source: str, path: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an unknown escape
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = f"this is not valid Python: {getattr(error, 'msg', None) or error}"
        fix = "Correct it. For newer syntax, install registry under that version of Python."
        raise invalid(path, getattr(error, "lineno", None), cause, fix) from error


class _Converter:
    """Python's nodes as ours, for `code` that stands at `offset` in the module."""

    def __init__(self, module: PythonModule, code: str, offset: int) -> None:
        self._module, self._lines = module, code.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=offset))

    def bounds(self, node: ast.AST) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            text = self._lines[line - 1]  # the parser counts columns in bytes of UTF-8
            width = column if text.isascii() else len(text.encode()[:column].decode())
            return self._starts[line - 1] + width

        at = vars(node)
        return offset(at["lineno"], at["col_offset"]), offset(
            at["end_lineno"], at["end_col_offset"]
        )

    def definition(self, name: str, bindings: list[ast.AST], body: list[ast.stmt]) -> e.Node:
        """What the one statement of `body` that sets a name gives it."""
        at = max(map(self.bounds, bindings))
        imports = {_imported(b, name) if _is_import(b) else b for b in bindings}
        if len(imports) > 1:
            return e.Unknown(*at, f"{name} is set more than once")
        match bindings[0]:
            case ast.Import() | ast.ImportFrom() as statement:
                return e.Import(*at, *_imported(statement, name))
            case ast.FunctionDef() | ast.AsyncFunctionDef() as function if function in body:
                return self._function(function, name)
            case ast.ClassDef() as kind if kind in body and _is_undecorated(kind):
                own = _bindings(kind.body)
                for owner, change in _changes_from_afar(ast.Module(kind.body, [])):
                    if owner in _OWNERS and (key := getattr(change, "attr", "")) in own:
                        own[key].append(change)
                members = {
                    key: self.definition(key, found, kind.body) for key, found in own.items()
                }
                return e.Class(*at, members, [self.node(base) for base in kind.bases])
            case ast.Name() as target if value := getattr(target, "assigned", None):
                return self.node(value)
        return e.Unknown(*at, f"{name} is not a top-level constant")

    def node(self, node: ast.expr) -> e.Node:
        at = self.bounds(node)
        match node:
            case ast.Constant(value=str()) | ast.JoinedStr():
                return python_strings.text_node(self._module.source, *at, self._placeholder)
            case ast.Constant(value=int() | float() | None as value):
                return e.Scalar(*at, value)
            case ast.Name():
                return e.Name(*at, node.id)
            case ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(str() | int() as key)):
                return e.Member(*at, self.node(node.value), key)
            case ast.BinOp(op=ast.Add()):
                return e.Sum(*at, [self.node(operand) for operand in _operands(node)])
            case ast.List() | ast.Tuple():
                return e.Items(*at, [self.node(item) for item in node.elts])
            case ast.Starred():
                return e.Spread(*at, self.node(node.value))
            case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
                pairs = zip(node.keys, node.values, strict=True)
                return e.Table(*at, {str(vars(k)["value"]): self.node(v) for k, v in pairs})
            case ast.Call() if all(keyword.arg for keyword in node.keywords):
                return self._call(node)
            case ast.Lambda():
                return self._function(node, "the lambda")
        return self._operation(node, at)

    def _operation(self, node: ast.expr, at: tuple[int, int]) -> e.Node:
        match node:
            case ast.BinOp(op=ast.Mult(), left=ast.Constant(value=str())):
                return e.Method(*at, "repeat", self.node(node.left), [self.node(node.right)])
            case ast.Subscript(slice=ast.Slice(lower=start, upper=stop, step=None)):
                ends = [self.node(end) if end else e.Scalar(*at, None) for end in (start, stop)]
                return e.Method(*at, "slice", self.node(node.value), ends)
        return e.Unknown(*at)

    def _placeholder(self, start: int, end: int) -> e.Node:
        """It is parsed again, because Python 3.11 gives wrong positions inside an f-string."""
        code = f"({self._module.source[start:end]})"
        (statement,) = _parsed(code, self._module.path).body
        assert isinstance(statement, ast.Expr)
        return _Converter(self._module, code, start - 1).node(statement.value)

    def _call(self, node: ast.Call) -> e.Node:
        at, given = self.bounds(node), [self.node(argument) for argument in node.args]
        named = {keyword.arg or "": self.node(keyword.value) for keyword in node.keywords}
        if (operation := _FUNCTIONS.get(self._module.imported_name(node.func))) and given:
            return e.Method(*at, operation, given[0])
        is_json = self._module.imported_name(node.func) == "json.dumps"
        if is_json and len(given) == 1 and set(named) <= set(_JSON_OPTIONS):
            options = [named.get(key) or e.Scalar(*at, v) for key, v in _JSON_OPTIONS.items()]
            return e.Method(*at, "python json", given[0], options)
        match node.func:
            case ast.Attribute(value=separator, attr="join") if len(given) == 1:
                return e.Method(*at, "join", given[0], [self.node(separator)])
            case ast.Attribute(value=subject, attr=method) if method in _METHODS:
                return e.Method(*at, method, self.node(subject), given, named)
            case ast.Name(id="str") if len(given) == 1 and "str" not in self._module.names:
                return e.Method(*at, "python text", given[0])
            case ast.Name(id="len") if len(given) == 1 and "len" not in self._module.names:
                return e.Method(*at, "len", given[0])
            case ast.Name(id="dict") if not given and "dict" not in self._module.names:
                return e.Table(*at, named)
        return e.Call(*at, self.node(node.func), given, named)

    def _function(self, node: _Function, name: str) -> e.Node:
        at, parameters = self.bounds(node), list(self._parameters(node.args))
        if isinstance(node, ast.Lambda):
            return e.Function(*at, parameters, {}, self.node(node.body))
        *steps, last = node.body[ast.get_docstring(node) is not None :] or [node]
        busy = [step for step in steps if not isinstance(step, ast.Assign | ast.AnnAssign)]
        if busy or not (isinstance(last, ast.Return) and last.value and _is_undecorated(node)):
            why = f"{name} does more than return a string"
            return e.Unknown(*self.bounds(busy[0] if busy else last), why)
        own = _bindings(steps)
        for key, change in _changes_from_afar(ast.Module(steps, [])):
            own.setdefault(key, [node]).append(change)
        taken = {parameter.name for parameter in parameters}
        constants = {
            key: self.definition(key, [*found, *[node] * (key in taken)], steps)
            for key, found in own.items()
        }
        is_method = bool(parameters) and parameters[0].name in _OWNERS
        owner = parameters.pop(0).name if is_method else ""
        for parameter in parameters if owner else ():
            parameter.position = parameter.position and parameter.position - 1
        return e.Function(*at, parameters, constants, self.node(last.value), owner)

    def _parameters(self, arguments: ast.arguments) -> Iterator[e.Parameter]:
        placed = [*arguments.posonlyargs, *arguments.args]
        defaults = [*[None] * (len(placed) - len(arguments.defaults)), *arguments.defaults]
        pairs = zip([*placed, *arguments.kwonlyargs], defaults + arguments.kw_defaults, strict=True)
        for number, (each, default) in enumerate(pairs):
            position = number if number < len(placed) else None
            value = self.node(default) if default else None
            yield e.Parameter(*self.bounds(each), each.arg, position, value)


def _operands(node: ast.expr) -> list[ast.expr]:
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        operands.append(node.right)
        node = node.left
    return [node, *reversed(operands)]


def _is_undecorated(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    written = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
    return all(name.rpartition(".")[2] in _HARMLESS for name in written)


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _module_of(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def _imported(statement: ast.AST, name: str) -> tuple[str, str | None]:
    """The module, and the name in it, that an import gives a name."""
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    alias = next(alias for alias in statement.names if _bound_by(alias) == name)
    if isinstance(statement, ast.ImportFrom):
        return _module_of(statement), alias.name
    return alias.name if alias.asname else name, None


def _bindings(body: list[ast.stmt]) -> _Bindings:
    """Each place that can give a name of this scope a value, or change the one that it has.

    The target of a plain assignment in `body` gets the attribute `assigned`, its expression.
    """
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            for target in vars(statement).get("targets") or [vars(statement)["target"]]:
                target.assigned = statement.value
    found: _Bindings = {}
    for node in _in_scope(body):
        names = []
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names = [node.id]
            case ast.Import() | ast.ImportFrom():
                names = [_bound_by(alias) for alias in node.names]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATORS:
                names = [name for name in [_root_name(owner)] if name in found]
        for name in names:
            found.setdefault(name, []).append(node)
    return found


def _in_scope(body: list[ast.stmt]) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [*reversed(body)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.AnnAssign) and node.value is None:
            continue
        yield node
        if not isinstance(node, _SCOPES):
            pending += reversed(list(ast.iter_child_nodes(node)))


def _effects(body: list[ast.stmt]) -> Effects[ast.AST]:
    found = Effects[ast.AST]()
    for node in _in_scope(body):
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATORS:
                found.changed[_root_name(owner)] = node
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                found.changed[_root_name(node)] = node
            case ast.Call(func=ast.Name(id=name)):
                given: dict[int | str, ast.expr] = dict(enumerate(node.args))
                given |= {keyword.arg or "": keyword.value for keyword in node.keywords}
                found.calls.append((name, {k: _shared(v) for k, v in given.items()}, node))
            case (
                ast.Assign(targets=[ast.Name(id=alias)], value=value)
                | ast.For(target=ast.Name(id=alias), iter=value)
            ):
                found.aliases.append((alias, _shared(value)))
    return found


def _shared(node: ast.expr) -> str:
    """The name that an expression's value belongs to. A slice is a copy."""
    is_copy = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)
    return "" if is_copy else _root_name(node)


def _root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _changes_from_afar(module: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    """`global` statements, and assignments to a member, in any function."""
    for node in ast.walk(module):
        match node:
            case ast.Global():
                yield from ((name, node) for name in node.names)
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                yield _root_name(node), node
