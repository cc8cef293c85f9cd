"""Follows a name in code through classes, functions and imports to its text, and runs nothing."""

import re
import string
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from registry import limits
from registry.errors import InvalidFiles, invalid, suggest
from registry.formats import CODE_ENDINGS
from registry.formats.code import expressions as e
from registry.formats.code import imports
from registry.formats.code.excerpts import CodeExcerpt
from registry.formats.excerpts import Excerpt
from registry.formats.values import Computed, Place, Reading, computed
from registry.tree.base import Tree

if TYPE_CHECKING:
    from registry.formats.code.format import CodeFormat

RUN_IT = (
    "Build it from strings, constants and parameters alone, or let registry run the code: "
    'source = { function = "FILE:NAME", paths = […] }, or command (see docs/sources.md).'
)
_MAYBE_NOT_TEXT = ("input", "item", "list", "len", "slice")


@dataclass(eq=False)
class Scope:
    module: e.Module
    top: str  # the top-level name whose definition this is
    names: dict[str, "Term"] = field(default_factory=dict)


class Term(NamedTuple):
    """An expression with what its names mean. A definition of its own also has a name."""

    node: e.Node
    scope: Scope
    name: str = ""

    def inner(self, node: e.Node, key: object = None) -> "Term":
        return Term(node, self.scope, f"{self.name}.{key}" if self.name and key is not None else "")

    @property
    def place(self) -> Place:
        return self.scope.module.path, self.scope.module.line_of(self.node)


@dataclass(eq=False)
class Given(e.Node):
    """An input, or a member of one."""

    value: Computed


@dataclass(eq=False)
class InputItems(e.Node):
    """Where a list takes in the items of an input, as `*history` does."""

    name: str


@dataclass(eq=False)
class Imported(e.Node):
    """A module of the repository, or else the dotted name of something installed."""

    name: str
    importer: str
    module: e.Module | None


class Reader:
    """Reads one name. Every method raises InvalidFiles for what only a run would tell."""

    def __init__(self, format: "CodeFormat", tree: Tree, path: str, key: str) -> None:
        self._format, self._tree, self._path, self.key = format, tree, path, key
        self._modules: dict[str, e.Module] = {}
        self._scopes: dict[tuple[e.Module, str], Scope] = {}
        self._values: dict[tuple[e.Node, Scope], Any] = {}
        self._definitions: dict[e.Node, Term] = {}
        self._placeholders: set[e.Node] = set()
        self._settings_read: list[str] = []
        self._steps = 0

    @contextmanager
    def bounded(self) -> Iterator[None]:
        try:
            yield
        except RecursionError as error:
            raise self._endless() from error

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._modules, *self._settings_read]))

    def root(self) -> Term:
        """What the key names. A function stands for its result, with inputs as its arguments."""
        module = self._module(self._path)
        first, *rest = self.key.split(".")
        term = self._exported(module, first)
        if term is None:
            cause = f"there is no constant {first}"
            raise invalid(self._path, None, cause, suggest(first, module.names))
        for key in rest:
            term = self._named_argument(term, key) or self._member(term, key, term)
        trail: list[Term] = []
        found = self.followed(term, trail)
        term = next(filter(_is_written, trail), term)
        return self._result(found, None) if isinstance(found.node, e.Function) else term

    def _named_argument(self, term: Term, key: str) -> Term | None:
        """`agent.instructions`, for `agent = Agent(instructions="…")`."""
        node = term.node
        if not (isinstance(node, e.Call) and key in node.named) or self._called(term, node):
            return None  # a function of the repository is followed to its result
        return term.inner(node.named[key], key)

    def installed_name(self, term: Term) -> str:
        """Such as "langchain_core.prompts.PromptTemplate". Empty for the repository's own."""
        node = self.followed(term).node
        return node.name if isinstance(node, Imported) and not node.module else ""

    def reading(self, term: Term) -> Reading:
        """The text of a term, with an excerpt for it and for each definition that it uses."""
        self._definitions, self._placeholders, self._values = {}, set(), {}
        term = term._replace(name=term.name or self.key)
        if isinstance(self.followed(term).node, e.Items | e.Table):
            raise self.not_text(term)
        value = self.value(term)
        if isinstance(value, Computed) and value.operation in ("input", "item"):
            value = computed(term.scope.module.to_text, [value], term.place)
        self._definitions = {term.node: term, **self._definitions}
        if not isinstance(value, str | Computed):
            raise self.not_text(term)
        if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            raise invalid(*term.place, "an escape gives half a character", "Complete or remove it.")
        excerpts = [self._excerpt(each) for each in self._definitions.values() if _is_written(each)]
        return Reading(excerpts, value, bool(self._placeholders), self.paths)

    def _excerpt(self, term: Term) -> Excerpt:
        scope = term.scope
        excerpt = CodeExcerpt(self._format, scope.module, scope.top, term.node, term.name)
        values = ((s.code, self._values.get((s.value, scope))) for s in excerpt.written.slots)
        excerpt.constants = {code: str(v) for code, v in values if isinstance(v, str | int)}
        return excerpt

    def refusal(self, term: Term, why: str = "") -> InvalidFiles:
        why = why or getattr(term.node, "why", "")
        cause = f"the text of {self.key} is only known when the code runs"
        return invalid(*term.place, f"{why}, so {cause}" if why else cause, RUN_IT)

    def not_text(self, term: Term) -> InvalidFiles:
        fix = f'For a list of messages, write source = {{ file = "{self._path}#{self.key}" }}.'
        return invalid(*term.place, f"{term.name or self.key} is not a string", fix)

    def _endless(self) -> InvalidFiles:
        cause = f"{self.key} is built from itself, or in over {limits.CODE_STEPS:,} steps"
        return invalid(self._path, None, cause, RUN_IT)

    # What a name stands for

    def followed(self, term: Term, trail: list[Term] | None = None) -> Term:
        """The term behind any names, members, imports and calls. `trail` gets each definition."""
        while True:
            self._steps += 1
            if self._steps > limits.CODE_STEPS:
                raise self._endless()
            node = term.node
            if trail is not None and term.name:
                trail.append(term)
            if isinstance(node, e.Name):
                term = self._named(term, node.name)
            elif isinstance(node, e.Member):
                term = self._member(term.inner(node.owner), node.key, term)
            elif isinstance(node, e.Import) and not node.module:  # `export { a as b }`
                term = self._named(term, node.name or "")
            elif isinstance(node, e.Import):
                module = self._imported(term, node.module)
                term = self._member(module, node.name, term) if node.name else module
            elif isinstance(node, e.Call) and (function := self._called(term, node)):
                term = self._result(function, term)
            elif isinstance(node, e.Unknown):
                raise self.refusal(term)
            else:
                return term

    def _called(self, term: Term, call: e.Call) -> Term | None:
        """The function, if it is one of the repository's."""
        if isinstance(call.function, e.Member) and call.function.key == "partial":  # LangChain's
            return None
        function = self.followed(term.inner(call.function))
        return function if isinstance(function.node, e.Function) else None

    def _module(self, path: str) -> e.Module:
        if path not in self._modules:
            self._modules[path] = self._format.module(self._tree, path)
        return self._modules[path]

    def _top_level(self, module: e.Module, name: str) -> Term | None:
        if node := module.definition(name):
            scope = self._scopes.setdefault((module, name), Scope(module, name))
            for later in module.open_imports if module.open_imports_rebind else ():
                if later.start > node.start and self._sets(Term(later, scope), later.module, name):
                    raise self.refusal(Term(later, scope), f"this import sets {name} again")
            return Term(node, scope, name.removeprefix("export "))
        return None

    def _sets(self, at: Term, module: str, name: str) -> bool:
        other = self._imported(at, module).node
        own = isinstance(other, Imported) and other.module and other.module.definition(name)
        return bool(own) and not isinstance(own, e.Import)

    def _exported(self, module: e.Module, name: str) -> Term | None:
        own = self._top_level(module, module.exported_as(name))
        return own or self._from_open_imports(module, name)

    def _from_open_imports(self, module: e.Module, name: str) -> Term | None:
        for node in reversed(module.open_imports):
            other = self._imported(Term(node, Scope(module, "")), node.module).node
            imported = other.module if isinstance(other, Imported) else None
            if found := imported and self._exported(imported, name):
                return found
        return None

    def _named(self, term: Term, name: str) -> Term:
        module = term.scope.module
        found = term.scope.names.get(name)
        if found is None or found.node is term.node:  # in a class, `RULES = RULES`
            found = self._top_level(module, name) or self._from_open_imports(module, name)
        if found:
            return found
        if term.node not in self._placeholders or name in module.predefined:
            raise self.refusal(term, f"{name} is not a constant of the repository")
        return _given(term, Computed("input", (name,), term.place))

    def _imported(self, term: Term, name: str, importer: str = "") -> Term:
        importer = importer or term.scope.module.path
        files = imports.files_for(self._tree, importer, name, self._settings_read)
        if len(files) > 1:
            raise self.refusal(term, f"{name} could be {files[0]} or {files[1]}")
        if files and not files[0].lower().endswith(CODE_ENDINGS):
            raise self.refusal(term, f"{files[0]} is not code")
        module = self._module(files[0]) if files else None
        return term.inner(Imported(term.node.start, term.node.end, name, importer, module))

    def _member(self, owner: Term, key: str | int, at: Term) -> Term:
        written, owner = owner, self.followed(owner)
        match node := owner.node:
            case e.Text() | e.Sum() | e.Method() if key == "value":  # of an enum's member
                return written
            case Given():
                whole = self._evaluated(owner, at)
                return _given(at, computed("item", [whole, key], at.place))
            case Imported():
                found = self._exported(node.module, str(key)) if node.module else None
                # In a package's own __init__.py, `from . import x` means the submodule.
                if found and found.node is not at.node:
                    return found
                return self._imported(at, imports.submodule(node.name, str(key)), node.importer)
            case e.Class():
                if found := self._attribute(owner, node, str(key), owner):
                    return found
            case e.Table() if str(key) in node.members:
                return owner.inner(node.members[str(key)], key)
            case e.Items() if str(key).isdecimal() and int(key) < len(items := self.items(owner)):
                return items[int(key)]
        if isinstance(node, e.Table) and not isinstance(at.node, e.Member):
            cause = f"{owner.name or 'it'} has no constant {key}"
            raise invalid(*at.place, cause, suggest(str(key), node.members))
        raise self.refusal(at)

    def _attribute(self, term: Term, node: e.Class, key: str, asked: Term) -> Term | None:
        """`asked` is the class through which it is read, which may be a subclass."""
        member = node.members.get(key)
        if isinstance(member, e.Function):
            names = {member.owner: asked} if member.owner else {}
            return Term(
                member, Scope(term.scope.module, term.scope.top, names), f"{term.name}.{key}"
            )
        if member:
            scope = Scope(term.scope.module, term.scope.top)
            scope.names = {k: Term(v, scope, f"{term.name}.{k}") for k, v in node.members.items()}
            return scope.names[key]
        bases = [self.followed(term.inner(base)) for base in node.bases]
        found = [
            inherited
            for base in bases
            if isinstance(base.node, e.Class)
            and (inherited := self._attribute(base, base.node, key, asked))
        ]
        if len({each.node for each in found}) > 1:
            raise self.refusal(term, f"several base classes set {key}")
        return next(iter(found), None)

    def _result(self, function: Term, call: Term | None) -> Term:
        node, outer = function.node, function.scope
        assert isinstance(node, e.Function)
        scope = Scope(outer.module, outer.top, dict(outer.names))
        inside = Term(node.result, scope, function.name)
        for parameter in node.parameters:
            default = inside.inner(parameter.default, parameter.name) if parameter.default else None
            if call is None:
                scope.names[parameter.name] = inside.inner(_Input.of(parameter, default))
            elif given := self._argument(call, parameter) or default:
                scope.names[parameter.name] = given
            else:
                raise self.refusal(call, f"the call gives no {parameter.name}")
        scope.names |= {name: inside.inner(value, name) for name, value in node.constants.items()}
        return inside

    def _argument(self, call: Term, parameter: e.Parameter) -> Term | None:
        assert isinstance(call.node, e.Call)
        placed = dict(enumerate(call.node.arguments))
        node = call.node.keywords.get(parameter.name) or placed.get(
            -1 if parameter.position is None else parameter.position
        )
        if node is None or parameter.key is None:
            return call.inner(node) if node else None
        owner = self.followed(call.inner(node))
        is_absent = isinstance(owner.node, e.Table) and parameter.key not in owner.node.members
        return None if is_absent else self._member(owner, parameter.key, call)

    def items(self, term: Term, with_inputs: bool = False) -> list[Term]:
        """The items of a list, with those of the lists that it is added up or spread from.

        `with_inputs` lets such a list be a parameter, which is then given as an `InputItems`.
        """
        term = self.followed(term)
        if isinstance(term.node, e.Sum):
            operands = map(term.inner, term.node.operands)
            return [item for each in operands for item in self.items(each, with_inputs)]
        if with_inputs and isinstance(given := term.node, _Input):
            if given.default and self.value(given.default):
                raise self.refusal(given.default)
            return [term.inner(InputItems(given.start, given.end, given.value.operands[0]))]
        if not isinstance(term.node, e.Items):
            raise self.refusal(term)
        items: list[Term] = []
        for number, node in enumerate(term.node.items):
            is_spread = isinstance(node, e.Spread)
            inner = (
                term.inner(node.items) if isinstance(node, e.Spread) else term.inner(node, number)
            )
            items += self.items(inner, with_inputs) if is_spread else [inner]
        return items

    # What a term comes to

    def value(self, term: Term) -> Any:
        """Text, a number, a list, or a `Computed`."""
        key = term.node, term.scope
        if key not in self._values:
            trail: list[Term] = []
            found = self.followed(term, trail)
            self._definitions |= {t.node: t for t in trail if t.node not in self._definitions}
            self._values[key] = self._evaluated(found, term)
        return self._values[key]

    def _evaluated(self, term: Term, use: Term) -> Any:
        match node := term.node:
            case _Input() if node.default:
                return Computed(
                    "input", (node.value.operands[0], self.value(node.default)), use.place
                )
            case Given(value=value) if value.operation == "input":
                return Computed("input", value.operands, use.place)
            case e.Scalar() | Given():
                return node.value
            case e.Text():
                return computed("concat", [self._run(term, run) for run in node.runs], term.place)
            case e.Sum():
                return self._sum(term, [self.value(term.inner(each)) for each in node.operands])
            case e.Items():
                return computed("list", [self.value(term.inner(n)) for n in node.items], term.place)
            case e.Method():
                return self._method(term, node)
            case Imported():
                raise self.refusal(term, f"{node.name} is not a constant of the repository")
        raise self.refusal(term)

    def _run(self, term: Term, run: Any) -> Any:
        if not isinstance(run, e.Slot):
            return run.text
        self._placeholders.update(run.value.walk())
        style = [run.conversion, run.spec] if run.conversion or run.spec else []
        inner = term.inner(run.value)
        return computed(term.scope.module.to_text, [self.value(inner), *style], inner.place)

    def _sum(self, term: Term, values: list[Any]) -> Any:
        # Two inputs might be numbers, which would be added and not put side by side.
        if not any(isinstance(value, str) or _is_text(value) for value in values[:2]):
            raise self.refusal(term)
        place, to_text = term.place, term.scope.module.to_text
        return computed("concat", [computed(to_text, [value], place) for value in values], place)

    def _method(self, term: Term, node: e.Method) -> Any:
        subject, *given = (self.value(term.inner(n)) for n in (node.subject, *node.arguments))
        named = {name: self.value(term.inner(n)) for name, n in node.keywords.items()}
        if node.operation != "format" and not named:
            return computed(node.operation, [subject, *given], term.place)
        if not (node.operation == "format" and isinstance(subject, str)):
            raise self.refusal(term)
        self._placeholders.add(node)
        values = {**{str(number): value for number, value in enumerate(given)}, **named}
        try:
            return computed("concat", list(_formatted(subject, values, term.place)), term.place)
        except (KeyError, ValueError) as error:
            raise self.refusal(term, f"format() has no plain value for {error}") from error


@dataclass(eq=False)
class _Input(Given):
    """A parameter of the function that is the prompt. Its default is read only if it is used."""

    default: Term | None

    @classmethod
    def of(cls, parameter: e.Parameter, default: Term | None) -> "_Input":
        value = Computed("input", (parameter.key or parameter.name,), ("", 0))
        return cls(parameter.start, parameter.end, value, default)


def _is_written(term: Term) -> bool:
    """Not an import or an input, which only stand for text."""
    return not isinstance(term.node, e.Import | Given)


def _given(term: Term, value: Computed) -> Term:
    return term.inner(Given(term.node.start, term.node.end, value))


def _is_text(value: Any) -> bool:
    return isinstance(value, Computed) and value.operation not in _MAYBE_NOT_TEXT


def _formatted(template: str, values: Mapping[str, Any], place: Place) -> Iterator[Any]:
    unnamed = 0
    for text, name, spec, conversion in string.Formatter().parse(template):
        yield text
        if name is not None:
            value = values[name or str(unnamed)]
            unnamed += not name
            style = [conversion or "", spec] if conversion or spec else []
            yield computed("python text", [value, *style], place)
