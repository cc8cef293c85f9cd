"""Renders Handlebars and Mustache within the limits on time and size, and finds their inputs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from registry import limits
from registry.errors import InvalidFiles
from registry.formats.excerpts import Excerpt
from registry.formats.files.body import fault_at
from registry.formats.files.handlebars_syntax import (
    Call,
    Expression,
    Literal,
    Node,
    Path,
    Tag,
    parse,
)
from registry.formats.sandbox import charge, charged, metered
from registry.formats.templates import EVERY_INPUT

_BLOCKS = ("if", "unless", "with", "each")
_LOOP_DATA = ("index", "key", "first", "last", "partial-block")
_PARTIAL_BLOCK = "@partial-block"
_ABSENT = object()


class Invocation(NamedTuple):
    """What a helper gets."""

    arguments: list[Any]
    options: dict[str, Any]
    context: Any
    root: dict[str, Any]  # the inputs, for this rendering only
    body: Callable[[], str]
    inverse: Callable[[], str]
    lacks_argument: bool  # JavaScript tells a name that is missing from one that is null


@dataclass(frozen=True)
class Dialect:
    """Where the runtimes differ."""

    show: Callable[[Any], str]
    is_true: Callable[[Any], bool] = bool
    is_empty: Callable[[Any], bool] = lambda value: not value  # so `with` and sections skip it
    escapes: Mapping[int, str] = field(default_factory=dict)
    helpers: Mapping[str, Callable[[Invocation], Any]] = field(default_factory=dict)
    has_length: bool = False  # lists and text, as in JavaScript
    is_mustache: bool = False  # it has no helpers, and looks a name up in each enclosing context


class _Program(NamedTuple):
    excerpt: Excerpt
    nodes: list[Node]


@dataclass(frozen=True)
class _Scope:
    excerpt: Excerpt
    contexts: tuple[Any, ...]
    frames: tuple[Mapping[str, Any], ...]  # what `@name` reads
    partials: Mapping[str, _Program]
    names: Mapping[str, Any] = field(default_factory=dict)  # from `as |item|`

    def entering(self, context: Any, tag: Tag, *values: Any) -> "_Scope":
        contexts = self.contexts if context is self.contexts[-1] else (*self.contexts, context)
        names = {**self.names, **dict(zip(tag.names, values, strict=False))}
        return replace(self, contexts=contexts, names=names)


@contextmanager
def _errors_at(excerpt: Excerpt, offset: int) -> Iterator[None]:
    try:
        yield
    except InvalidFiles:
        raise
    except RecursionError as error:
        cause = "the template nests too deeply, or includes itself without end"
        raise fault_at(excerpt, offset, cause, "Simplify it.") from error
    except Exception as error:  # a helper can raise anything that Python can
        cause = f"cannot render: {error}"
        raise fault_at(excerpt, offset, cause, "Correct the template or the input.") from error


class HandlebarsTemplate:
    def __init__(
        self,
        excerpt: Excerpt,
        dialect: Dialect,
        find_partial: Callable[[str], Excerpt | None] = lambda _: None,
        trimmed: bool = False,
    ) -> None:
        """Raises InvalidFiles, also for a helper or a partial that only the application has."""
        self._dialect, self._find_partial = dialect, find_partial
        self._program = _Program(excerpt, parse(excerpt, dialect.is_mustache, trimmed))
        self._partials: dict[str, _Program] = {}
        self._inline: set[str] = {_PARTIAL_BLOCK}
        self._surveyed: set[tuple[str, str | None]] = set()
        self.variables: set[str] = set()
        # Each use of a helper, with the input that each of its options comes from.
        self.calls: list[tuple[Excerpt, Tag, dict[str, str | None]]] = []
        with _errors_at(excerpt, 0):
            self._survey(excerpt, self._program.nodes, (EVERY_INPUT,), {})

    @property
    def partials(self) -> dict[str, Excerpt]:
        return {name: program.excerpt for name, program in self._partials.items()}

    def render(self, values: Mapping[str, Any], data: Mapping[str, Any] = {}) -> str:
        (excerpt, nodes), values = self._program, dict(values)
        scope = _Scope(excerpt, (values,), ({**data, "root": values},), self._partials)
        with metered(), _errors_at(excerpt, 0):
            return self._nodes(nodes, scope)

    # Before rendering, a context is known only by the input that it is: "*" for all, else None.

    def _survey(
        self,
        excerpt: Excerpt,
        nodes: list[Node],
        contexts: tuple[str | None, ...],
        names: Mapping[str, str | None],
    ) -> None:
        tags = [node for node in nodes if isinstance(node, Tag)]
        self._inline |= {_inline_name(tag) for tag in tags if tag.kind == "#*"}
        for tag in tags:
            assert tag.call
            call, inner, inner_names = tag.call, contexts, names
            found = [self._input(excerpt, tag, each, contexts, names) for each in call.arguments]
            options = {k: self._input(excerpt, tag, v, contexts, names) for k, v in call.options}
            if tag.kind in (">", "#>"):
                self._survey_partial(excerpt, tag, found[0] if found else contexts[-1])
            elif self._is_helper(call.path):
                self.calls.append((excerpt, tag, options))
                if call.path.written in ("with", "each") and found:
                    inner = (*contexts, found[0])
                    inner_names = {**names, **dict.fromkeys(tag.names, found[0])}
            elif tag.kind != "#*":
                self._input(excerpt, tag, call if found or options else call.path, contexts, names)
            self._survey(excerpt, tag.body, inner, inner_names)
            self._survey(excerpt, tag.inverse, contexts, names)

    def _survey_partial(self, excerpt: Excerpt, tag: Tag, context: str | None) -> None:
        assert tag.call
        name = tag.call.path.written
        if name not in self._partials and (found := self._find_partial(name)):
            self._partials[name] = _Program(found, parse(found))
        if name in self._partials and (name, context) not in self._surveyed:
            self._surveyed.add((name, context))
            self._survey(*self._partials[name], (context,), {})
        elif name not in self._partials and name not in self._inline and tag.kind == ">":
            fix = f"Save it as _{name}.prompt beside this file. One defined in code is not read."
            raise fault_at(excerpt, tag.start, f"there is no partial '{name}'", fix)

    def _input(
        self,
        excerpt: Excerpt,
        tag: Tag,
        value: Expression,
        contexts: tuple[str | None, ...],
        names: Mapping[str, str | None],
    ) -> str | None:
        """Records the inputs that an expression reads, and gives the one that it is."""
        if isinstance(value, Literal):
            return None
        if isinstance(value, Call):
            if not self._is_helper(value.path):
                cause = f"'{value.path.written}' is a helper of the application, which is not run"
                fix = "Pass its result as an input, or use source.function in prompt.toml."
                raise fault_at(excerpt, tag.start, cause, fix)
            for each in (*value.arguments, *dict(value.options).values()):
                self._input(excerpt, tag, each, contexts, names)
            return None
        parts, context = value.parts, contexts[max(-1 - value.ups, -len(contexts))]
        if value.is_data and parts[:1] != ("root",):
            self.variables |= {f"@{name}" for name in parts[:1] if name not in _LOOP_DATA}
            return None
        if value.is_data:
            parts, context = parts[1:], EVERY_INPUT
        elif parts and parts[0] in names and not value.is_scoped:
            parts, context = parts[1:], names[parts[0]]
        if context == EVERY_INPUT:
            parts, context = parts[1:], parts[0] if parts else EVERY_INPUT
            if context != EVERY_INPUT or not self._dialect.is_mustache:
                self.variables.add(context)
        return None if parts else context

    def _is_helper(self, path: Path) -> bool:
        known = path.written in self._dialect.helpers or path.written in (*_BLOCKS, "lookup", "log")
        return known and not self._dialect.is_mustache

    def _nodes(self, nodes: list[Node], scope: _Scope) -> str:
        inline = {
            _inline_name(node): _Program(scope.excerpt, node.body)
            for node in nodes
            if isinstance(node, Tag) and node.kind == "#*"
        }
        scope = replace(scope, partials={**scope.partials, **inline}) if inline else scope
        return _joined(n if isinstance(n, str) else self._tag(n, scope) for n in nodes)

    def _tag(self, tag: Tag, scope: _Scope) -> str:
        assert tag.call
        with _errors_at(scope.excerpt, tag.start):
            if tag.kind == "#*":
                return ""
            if tag.kind in (">", "#>"):
                return self._partial(tag, tag.call, scope)
            path = tag.call.path
            is_helper = self._is_helper(path) and path.written not in scope.names
            value = self._call(tag.call, scope, tag) if is_helper else self._value(path, scope)
            if tag.kind in ("#", "^") and not is_helper:
                return self._section(value, tag, scope)
            text = self._dialect.show(charged(value))
            return text if tag.kind else text.translate(self._dialect.escapes)

    def _section(self, value: Any, tag: Tag, scope: _Scope) -> str:
        if self._dialect.is_empty(value):
            return self._nodes(tag.inverse, scope)
        if isinstance(value, list | tuple):
            is_mustache = self._dialect.is_mustache
            return self._each([*filter(None, value)] if is_mustache else value, tag, scope)
        return self._nodes(tag.body, scope if value is True else scope.entering(value, tag))

    def _each(self, items: Any, tag: Tag, scope: _Scope) -> str:
        if not (items and isinstance(items, Mapping | list | tuple)):
            return self._nodes(tag.inverse, scope)

        def rendered(index: int, key: Any) -> str:
            ends = {"first": index == 0, "last": index == len(items) - 1}
            frame = {**scope.frames[-1], "index": index, "key": key, **ends}
            inner = scope.entering(items[key], tag, items[key], key)
            return self._nodes(tag.body, replace(inner, frames=(*scope.frames, frame)))

        keys = items if isinstance(items, Mapping) else range(len(items))
        return _joined(rendered(index, key) for index, key in enumerate(keys))

    def _call(self, call: Call, scope: _Scope, tag: Tag) -> Any:
        name = call.path.written
        arguments = [self._value(each, scope) for each in call.arguments]
        options = {key: self._value(each, scope) for key, each in call.options}
        if name in self._dialect.helpers:
            blocks = (lambda: self._nodes(tag.body, scope), lambda: self._nodes(tag.inverse, scope))
            contexts = scope.contexts[-1], scope.frames[0]["root"]
            charged([arguments, options])
            absent = [
                self._found(each, scope) is _ABSENT
                for each in call.arguments
                if isinstance(each, Path)
            ]
            return self._dialect.helpers[name](
                Invocation(arguments, options, *contexts, *blocks, any(absent))
            )
        if name not in _BLOCKS:
            found = self._member(arguments[0], arguments[1]) if name == "lookup" else None
            return None if found is _ABSENT else found
        if len(arguments) != 1 or tag.kind not in ("#", "^"):
            raise ValueError(f"'{name}' opens a block, and takes one argument")
        value = arguments[0]
        if name == "each":
            return self._each(value, tag, scope)
        if name == "with" and not (value == "" or self._dialect.is_empty(value)):
            return self._nodes(tag.body, scope.entering(value, tag, value))
        holds = self._dialect.is_true(value) or bool(options.get("includeZero") and value == 0)
        return self._nodes(tag.body if holds != (name == "unless") else tag.inverse, scope)

    def _partial(self, tag: Tag, call: Call, scope: _Scope) -> str:
        name, frame = call.path.written, scope.frames[-1]
        context = self._value(call.arguments[0], scope) if call.arguments else scope.contexts[-1]
        if call.options:
            given = {key: self._value(each, scope) for key, each in call.options}
            context = {**context, **given} if isinstance(context, Mapping) else given
        if name == _PARTIAL_BLOCK and _PARTIAL_BLOCK in frame:
            body, outer = frame[_PARTIAL_BLOCK]
            return self._nodes(body, outer.entering(context, tag))
        if name not in scope.partials:
            if tag.kind == ">":
                raise ValueError(f"there is no partial '{name}'")
            return self._nodes(tag.body, scope.entering(context, tag))
        partials = dict(scope.partials)
        if tag.kind == "#>":
            frame = {**frame, _PARTIAL_BLOCK: (tag.body, scope)}
            inline = (node for node in tag.body if isinstance(node, Tag) and node.kind == "#*")
            partials |= {_inline_name(each): _Program(scope.excerpt, each.body) for each in inline}
        excerpt, nodes = scope.partials[name]
        text = self._nodes(nodes, _Scope(excerpt, (context,), (*scope.frames, frame), partials))
        if not (tag.indent and tag.kind == ">"):
            return text
        charge(len(tag.indent) * text.count("\n"))
        *lines, last = text.split("\n")
        return "\n".join([*(tag.indent + line for line in lines), last and tag.indent + last])

    def _value(self, value: Expression, scope: _Scope) -> Any:
        if isinstance(value, Literal):
            return value.value
        if isinstance(value, Call):
            return self._call(value, scope, Tag("", 0, 0))
        found = self._found(value, scope)
        return None if found is _ABSENT else found

    def _found(self, value: Path, scope: _Scope) -> Any:
        parts = value.parts
        stack = scope.frames if value.is_data else scope.contexts
        found = stack[-1 - value.ups] if value.ups < len(stack) else _ABSENT
        if parts and parts[0] in scope.names and not (value.is_scoped or value.is_data):
            found = scope.names
        starts = reversed(scope.contexts) if self._dialect.is_mustache else [found]
        for found in starts:
            for part in parts:
                found = self._member(found, part)
            if found is not _ABSENT:
                break
        return found

    def _member(self, owner: Any, name: Any) -> Any:
        """Only keys and positions, so a template reaches no Python attribute."""
        if isinstance(owner, Mapping):
            return owner.get(name, owner.get(str(name), _ABSENT))
        if not isinstance(owner, list | tuple | str):
            return _ABSENT
        if name == "length" and self._dialect.has_length:
            return len(owner)
        is_position = str(name).isdecimal() and int(name) < len(owner)
        return owner[int(name)] if is_position else _ABSENT


def _inline_name(tag: Tag) -> str:
    match tag.call:
        case Call(Path(written="inline"), (Literal(name),)):
            return str(name)
    raise ValueError('the one decorator that is read is {{#*inline "name"}}')


def _joined(pieces: Iterator[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        size += len(piece)
        charge(size if size > limits.TEMPLATE_OUTPUT_CHARACTERS else len(piece))
    return "".join(kept)
