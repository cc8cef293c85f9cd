"""Nunjucks templates in Jinja's sandbox. The syntax is shared; values behave as in JavaScript.

A filter, method or tag whose Nunjucks meaning is not reproduced here is refused by name.
"""

import html
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from registry import limits
from registry.formats.promptfoo import javascript as js
from registry.formats.sandbox import BoundedEnvironment, metered

_TAG = re.compile(
    r"\{%-?\s*(?:raw|verbatim)\s*-?%\}.*?(?:end(?:raw|verbatim)|\Z)|\{[{%][^{}]*", re.S
)
_REFUSED_NAMES = {
    "env": "a prompt's file never reads the environment",
    "_conversation": "each test runs alone",
}


class BadTemplate(ValueError):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


def _absent(value: Any) -> bool:
    return value is None or isinstance(value, jinja2.Undefined)


def _printed(value: Any) -> str:
    return "" if _absent(value) else js.string(value)


def _joined_text(value: Any) -> str:
    return "undefined" if isinstance(value, jinja2.Undefined) else js.string(value)


def _length(value: Any) -> Any:
    if isinstance(value, str):
        return len(js.units(value))
    return len(value) if isinstance(value, list | tuple | Mapping | range) else 0


def _default(value: Any, other: Any, or_falsy: bool = False) -> Any:
    missing = isinstance(value, jinja2.Undefined) or (or_falsy and not js.truthy(value))
    return other if missing else value


def _dump(value: Any, indent: int = 0) -> Any:
    return value if isinstance(value, jinja2.Undefined) else js.stringify(value, min(indent, 10))


def _split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


def _compared(left: Any, name: str, right: Any) -> bool:
    if name in ("in", "notin"):
        return (left in right if not isinstance(right, str) else js.string(left) in right) == (
            name == "in"
        )
    if name in ("eq", "ne") and (_absent(left) or _absent(right)):
        return (_absent(left) and _absent(right)) == (name == "eq")
    if not (isinstance(left, str) and isinstance(right, str)):
        left, right = (
            math.nan if isinstance(each, jinja2.Undefined) else js.number(each)
            for each in (left, right)
        )
    return bool(getattr(operator, name.replace("teq", "e"))(left, right))


def _looped(value: Any, unpacks: bool) -> Any:
    if isinstance(value, Mapping):
        return list(js.plain(value).items()) if unpacks else []
    return [] if _absent(value) else value


_FILTERS: dict[str, Callable[..., Any]] = {
    "capitalize": lambda value: _printed(value).capitalize(),
    "d": _default,
    "default": _default,
    "dump": _dump,
    "e": lambda value: _FILTERS["escape"](value),
    "escape": lambda v: html.escape(_printed(v)).replace("&#x27;", "&#39;").replace("\\", "&#92;"),
    "length": _length,
    "load": js.parse,
    "lower": lambda value: _printed(value).lower(),
    "safe": _printed,
    "string": js.string,
    "title": lambda value: " ".join(word.capitalize() for word in _printed(value).split(" ")),
    "trim": lambda value: value.strip(js.SPACE),
    "upper": lambda value: _printed(value).upper(),
    "urlencode": lambda value: quote(_printed(value), safe="!'()*"),
}
_AS_IN_JINJA = ("abs", "first", "last", "int", "float", "list", "replace", "sum")
_METHODS: dict[str, Callable[..., Any]] = {
    "endsWith": str.endswith,
    "includes": operator.contains,
    "slice": lambda value, start=0, end=None: value[start:end],
    "split": _split,
    "startsWith": str.startswith,
    "toLowerCase": str.lower,
    "toString": js.string,
    "toUpperCase": str.upper,
    "trim": _FILTERS["trim"],
}
_INNER: dict[str, Callable[..., Any]] = {
    "truthy": js.truthy,
    "compared": _compared,
    "looped": _looped,
    "text": _joined_text,
}


def _call(name: str, subject: nodes.Node, *arguments: nodes.Node) -> nodes.Expr:
    return nodes.Filter(subject, name, list(arguments), [], None, None, lineno=subject.lineno)


class _AsJavaScript(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        _refuse_unknown(node)
        node = super().generic_visit(node)
        match node:
            case nodes.If() | nodes.CondExpr():
                node.test = _call("truthy", node.test)
            case nodes.Not():
                node.node = _call("truthy", node.node)
            case nodes.Or() | nodes.And():
                return _call(type(node).__name__, node.left, node.right)
            case nodes.Compare(ops=[only]):
                return _call("compared", node.expr, nodes.Const(only.op), only.expr)
            case nodes.Concat():
                node.nodes = [_call("text", each) for each in node.nodes]
            case nodes.For():
                unpacks = nodes.Const(isinstance(node.target, nodes.Tuple))
                node.iter = _call("looped", node.iter, unpacks)
            case nodes.Name(name="null"):
                return nodes.Const(None, lineno=node.lineno)
            case nodes.Call(node=nodes.Getattr(attr=name, node=subject)):
                return _call(name if name == "join" else f"method_{name}", subject, *node.args)
        return node


def _refuse_unknown(node: nodes.Node) -> None:
    match node:
        case nodes.Include() | nodes.Import() | nodes.FromImport() | nodes.Extends():
            what = "including another template"
        case nodes.Filter(name=name) if name not in (*_FILTERS, *_AS_IN_JINJA, "join"):
            what = f"the filter '{name}'"
        case nodes.Call(node=nodes.Getattr(attr=name)) if name not in (*_METHODS, "join"):
            what = f"the method '{name}'"
        case _:
            return
    raise BadTemplate(f"{what} is not supported", node.lineno)


class _Translating(ImmutableSandboxedEnvironment):
    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(_TAG.sub(_in_jinja, source), name, filename)
        return cast(nodes.Template, _AsJavaScript().visit(tree))


class _Nunjucks(BoundedEnvironment, _Translating):
    """In this order, the sandbox's bounds apply to the translated template."""

    def __init__(self) -> None:
        super().__init__(jinja2.DictLoader({}))
        self.undefined, self.keep_trailing_newline = jinja2.ChainableUndefined, True
        self.finalize = _printed
        self.filters |= {name: self._metered(f) for name, f in (_FILTERS | _INNER).items()}
        self.filters |= {f"method_{name}": self._metered(f) for name, f in _METHODS.items()}
        self.filters["Or"] = lambda left, right: left if js.truthy(left) else right
        self.filters["And"] = lambda left, right: right if js.truthy(left) else left
        self.filters["join"] = partial(self._join, self.filters["join"])

    def _metered(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: self.filters["charged"](function(*arguments))

    def _join(self, bounded: Any, items: Any, between: str = "", key: Any = None) -> Any:
        texts = [_printed(item if key is None else self.getitem(item, key)) for item in items]
        return bounded(nodes.EvalContext(self), texts, between)

    def getattr(self, obj: Any, attribute: Any) -> Any:
        """Only data is reached, never a Python attribute."""
        if isinstance(obj, Mapping):
            return obj.get(attribute, obj.get(js.string(attribute), self.undefined()))
        if isinstance(obj, LoopContext):
            return super().getattr(obj, attribute)
        if isinstance(obj, str | list | tuple):
            if attribute == "length":
                return _length(obj)
            if type(attribute) is int and 0 <= attribute < len(obj):
                return obj[attribute]
        return self.undefined()

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.getattr(obj, argument)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and not all(isinstance(v, int | float) for v in (left, right)):
            return super().call_binop(context, "+", _joined_text(left), _joined_text(right))
        return super().call_binop(context, operator, js.number(left), js.number(right))


def _in_jinja(tag: re.Match[str]) -> str:
    """Spellings that only Nunjucks has."""
    if re.match(r"\{%-?\s*(?:raw|verbatim)", tag[0]):
        return re.sub(r"^(\{%-?\s*)verbatim|(end)verbatim$", r"\1\2raw", tag[0])
    return re.sub(r"^(\{%-?\s*)elseif\b", r"\1elif", re.sub(r" ([=!])== ", r" \1= ", tag[0]))


_ENVIRONMENT = _Nunjucks()


class Template(NamedTuple):
    text: str
    names: frozenset[str] = frozenset()
    compiled: jinja2.Template | None = None  # None for text without tags

    def render(self, values: Mapping[str, Any]) -> str:
        """Raises BadTemplate."""
        if self.compiled is None:
            return self.text
        try:
            with metered():
                return self.compiled.render({str(name): v for name, v in values.items()})
        except Exception as error:  # an expression can raise anything that Python can
            raise BadTemplate(f"cannot render: {error}") from error


@lru_cache(maxsize=1024)
def template(text: str) -> Template:
    """Raises BadTemplate."""
    if not re.search(r"\{[{%#]", text):
        return Template(text)
    tags = text.count("{{") + text.count("{%")
    if len(text) > limits.TEMPLATE_BYTES or tags > limits.TEMPLATE_TAGS:
        raise BadTemplate("the template is over the limit on its size or its number of tags")
    try:
        with metered():
            syntax = _ENVIRONMENT.parse(text)
            names = frozenset(meta.find_undeclared_variables(syntax))
            for node in syntax.find_all(nodes.Name):
                if node.name in names and (why := _REFUSED_NAMES.get(node.name)):
                    raise BadTemplate(f"'{node.name}' is not supported, as {why}", node.lineno)
            return Template(text, names, _ENVIRONMENT.from_string(syntax))
    except jinja2.TemplateSyntaxError as error:
        raise BadTemplate(f"broken template: {error.message}", error.lineno) from error
    except (RecursionError, SyntaxError, MemoryError) as error:
        raise BadTemplate("the template nests too deeply") from error


def prompt_template(text: str) -> Template:
    """As promptfoo reads a prompt or a variable: a tag left open on its line makes it all text."""
    is_raw = re.search(r"\{%\s*raw\s*%\}", text) and re.search(r"\{%\s*endraw\s*%\}", text)
    return (
        Template(text)
        if any(map(_is_left_open, text.split("\n"))) and not is_raw
        else template(text)
    )


def _is_left_open(line: str) -> bool:
    tags = (line.rpartition(mark)[0].endswith("{") for mark in "%#")
    return "{{" in line.rpartition("}")[2] or any(tags)
