"""A Jinja environment that bounds time and memory, which Jinja's own sandbox does not.

Loops, calls and includes check the clock. Whatever builds a value is charged for its size, and
the few operations that turn a small value into a huge one are priced before they run.
"""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from types import BuiltinMethodType
from typing import Any, cast

from jinja2 import BaseLoader, StrictUndefined, TemplateRuntimeError, UndefinedError, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from registry import limits
from registry.formats import cells

_LARGEST = limits.TEMPLATE_OUTPUT_CHARACTERS
_LARGEST_INTEGER_BITS = 10_000
_PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"}
_PER_PIECE = {"indent", "expandtabs", "wordwrap", "tojson", "translate", "urlize"}
# What filters and tests take a spreadsheet's cell for. All others take its text.
_CELL_AS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(
        (
            *("join", "sort", "unique", "sum", "min", "max", "map", "batch", "slice"),
            *("select", "reject", "selectattr", "rejectattr", "groupby", "items", "dictsort"),
        ),
        cells.as_items,
    ),
    **dict.fromkeys(("length", "count", "first", "last", "reverse", "list"), cells.as_collection),
    **dict.fromkeys(("abs", "round", "odd", "even", "divisibleby"), cells.as_number),
    **dict.fromkeys(("string", "mapping"), cells.as_collection),
    **dict.fromkeys(("number", "integer", "float", "boolean", "true", "false"), cells.typed),
}
# Jinja's functions get this prefix where they are called, which leaves their names to inputs.
_BUILT_IN = "_built_in_"
_FUNCTIONS = ("range", "dict", "namespace", "cycler", "joiner")


class _Meter:
    def __init__(self) -> None:
        # CPU time, so that a busy machine cannot fail a sound template.
        self.deadline = time.thread_time() + limits.TEMPLATE_SECONDS
        self.allowance = 16 * _LARGEST


_meter: ContextVar[_Meter] = ContextVar("meter")


@contextmanager
def metered() -> Iterator[None]:
    token = _meter.set(_Meter())
    try:
        yield
    finally:
        _meter.reset(token)


def charge(size: int = 0) -> None:
    """Count text that is about to be built. Raises once the time or the size is over its limit."""
    meter = _meter.get()
    meter.allowance -= size
    if size > _LARGEST or meter.allowance < 0:
        raise TemplateRuntimeError(f"the template builds over {_LARGEST:,} characters of text")
    if time.thread_time() > meter.deadline:
        raise TemplateRuntimeError(f"the template runs for over {limits.TEMPLATE_SECONDS:g} s")


def size_of(value: object) -> int:
    """Roughly the length of a value's text. Counting stops at the limit."""
    total, pending = 0, [value]
    while pending and total <= _LARGEST:
        item = pending.pop()
        if isinstance(item, str | bytes):
            total += len(item)
        elif isinstance(item, dict | list | tuple):
            total += 8 * len(item)
            pending.extend(item.items() if isinstance(item, dict) else item)
        elif isinstance(item, range):
            total += 8 * len(item)
    return total


def charged(value: Any) -> Any:
    charge(size_of(value))
    return value


def _timed(items: Iterable[Any]) -> Iterator[Any]:
    for item in cells.as_items(items):
        charge()
        yield item


def _predicted_size(name: str, subject: Any, arguments: list[Any]) -> int:
    """An upper bound for the operations whose result can dwarf their operands."""
    if name != "replace":  # a width can come from a cell
        arguments = [int(a) if isinstance(a, str) and cells.is_number(a) else a for a in arguments]
    widest = max((abs(a) if isinstance(a, int) else size_of(a) for a in arguments), default=0)
    if name in _PADDING:
        return widest
    if name in _PER_PIECE and isinstance(subject, str):
        pieces = len(re.findall(r"\n|\t", subject)) if name != "translate" else len(subject)
        return (pieces + 1) * widest if name != "wordwrap" else 0
    if name in _PER_PIECE:
        return size_of(subject) * widest // 8
    if name == "replace" and isinstance(subject, str) and len(arguments) > 1:
        return (subject.count(str(arguments[0])) + 1) * size_of(arguments[1])
    if name in ("format", "format_map") and isinstance(subject, str):
        specs = re.findall(r"%[^A-Za-z%]*|\{[^{}]*\{?", subject)
        widths = sum(int(digits[:12]) for digits in re.findall(r"\d+", " ".join(specs)))
        takes_width = any("*" in spec or spec.count("{") > 1 for spec in specs)
        return widths + len(specs) * (widest if takes_width else max(map(size_of, [0, *arguments])))
    return 0


def _joined(pieces: Iterable[Any], separator: str = "") -> list[Any]:
    listed, total = [], 0
    for piece in pieces:
        listed.append(piece)
        total += size_of(piece) + len(separator)
        if total > _LARGEST:
            break
    charge(total)
    return listed


def _bounded_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Some filters take the environment or context before their subject.
    position = 1 if hasattr(function, "jinja_pass_arg") else 0

    @functools.wraps(function)
    def bounded(*arguments: Any, **options: Any) -> Any:
        subject, *rest = arguments[position:]
        if name in _CELL_AS and name not in ("string", "float"):  # those two mean the tests
            subject = _CELL_AS[name](subject)
        operands = [*rest, *options.values()]
        if name == "join":
            subject = _joined(subject, str(operands[0]) if operands else "")
        elif name in ("list", "sum", "sort"):
            subject = _joined(subject) if not isinstance(subject, Sized) else subject
        charge(_predicted_size(name, subject, operands))
        result = function(*arguments[:position], subject, *rest, **options)
        return _timed(result) if isinstance(result, Iterator) else charged(result)

    return bounded


def _test_of_cells(name: str, test: Any) -> Callable[..., Any]:
    return lambda value, *rest, **options: test(_CELL_AS[name](value), *rest, **options)


def _printable(value: Any) -> Any:
    if isinstance(value, BuiltinMethodType):  # `data.items`, where no input has that name
        raise UndefinedError(f"'{value.__name__}' is undefined")
    return value


def _free_reserved_names(tree: nodes.Template) -> None:
    """Let `range`, `self` and the like be inputs, wherever they are not used as Jinja's own."""
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    for imported in tree.find_all(nodes.FromImport):
        own |= {name if isinstance(name, str) else name[1] for name in imported.names}
    for call in tree.find_all(nodes.Call):
        called = call.node
        if isinstance(called, nodes.Getattr) and called.attr == "fromkeys":
            called = called.node
        if isinstance(called, nodes.Name) and called.name in set(_FUNCTIONS) - own:
            called.name = _BUILT_IN + called.name
    if "self" not in own and not (tree.find(nodes.Block) or tree.find(nodes.Extends)):
        _SelfAsInput().visit(tree)


class _SelfAsInput(NodeTransformer):
    def visit_Name(self, node: nodes.Name) -> nodes.Node:
        inputs = nodes.Name("data", "load", lineno=node.lineno)
        return (
            nodes.Getattr(inputs, "self", "load", lineno=node.lineno)
            if node.name == "self"
            else node
        )


class _OpaqueNamespace(Namespace):
    def __repr__(self) -> str:
        return "<namespace>"  # namespaces that hold each other could print without end


class _Instrument(NodeTransformer):
    """Routes loops, `~` and literals, which the sandbox has no hook for, through filters."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("timed", cast(nodes.Expr, node.iter))
        elif isinstance(node, nodes.Concat):
            return _through("join", nodes.List(node.nodes, lineno=node.lineno))
        elif isinstance(node, nodes.List | nodes.Dict) or (
            isinstance(node, nodes.Tuple) and node.ctx == "load"
        ):
            return _through("charged", node)
        return node


def _through(name: str, node: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    """Compile and render inside `metered()`."""

    intercepted_binops = frozenset({"*", "**", "+", "%", "-", "/", "//"})
    intercepted_unops = frozenset({"-"})

    def __init__(self, loader: BaseLoader) -> None:
        super().__init__(
            loader=loader,
            undefined=StrictUndefined,
            extensions=["jinja2.ext.loopcontrols"],
            optimized=False,
            auto_reload=False,
            finalize=_printable,
        )
        # Random text would make every run a cache miss.
        del self.filters["random"], self.globals["lipsum"]
        self.globals["namespace"] = _OpaqueNamespace
        self.globals = {_BUILT_IN + name: self.globals[name] for name in _FUNCTIONS}
        self.tests |= {n: _test_of_cells(n, self.tests[n]) for n in self.tests.keys() & _CELL_AS}
        self.filters = {name: _bounded_filter(name, f) for name, f in self.filters.items()}
        self.filters.update(timed=_timed, charged=charged)
        self.concat = lambda pieces: "".join(_joined(pieces))  # type: ignore[method-assign]

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        _free_reserved_names(tree)
        _Instrument().visit(tree)
        tree.set_environment(self)
        return tree

    def join_path(self, template: str, parent: str) -> str:
        charge()
        return template

    def getattr(self, obj: Any, attribute: str) -> Any:
        table = cells.typed(obj)
        if isinstance(table, dict) and (attribute in table or not hasattr(str, attribute)):
            obj = table
        # An input called "items" or "values" must win over the dictionary's method.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(cells.as_collection(obj), argument)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return super().call_unop(context, operator, cells.as_number(arg))

    def unsafe_undefined(self, obj: Any, attribute: str) -> Any:
        raise TemplateRuntimeError(f"the sandbox does not allow the attribute '{attribute}'")

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        method = getattr(function, "__wrapped__", function)
        name, subject = getattr(method, "__name__", ""), getattr(method, "__self__", None)
        if name == "join" and isinstance(subject, str) and arguments:
            arguments = (_joined(cells.as_items(arguments[0]), subject), *arguments[1:])
        stated = [value for key, value in options.items() if not key.startswith("_")]
        charge(_predicted_size(name, subject, [*arguments, *stated]))
        return charged(super().call(context, function, *arguments, **options))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left, right = cells.operands(operator, left, right)
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length()
            if bits + right.bit_length() > _LARGEST_INTEGER_BITS:
                raise TemplateRuntimeError("the template computes a number that is too large")
        elif operator == "*" and (isinstance(left, int) or isinstance(right, int)):
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            charge(max(count, 0) * size_of(repeated))
        elif operator == "%":
            operands = list(right) if isinstance(right, tuple) else [right]
            charge(_predicted_size("format", left, operands))
        return charged(super().call_binop(context, operator, left, right))
