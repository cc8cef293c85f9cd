"""The part of Python and JavaScript that can be understood without running it.

Each language's parser gives these nodes, so one reader and one editor serve both.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from registry.formats.strings import Literal, PlacedText


@dataclass(eq=False)
class Node:
    start: int
    end: int

    def walk(self) -> Iterator["Node"]:
        """This node, and then all that it holds, in the order of their fields."""
        yield self
        for each in fields(self):
            held = getattr(self, each.name)
            held = list(held.values()) if isinstance(held, dict) else held
            for child in held if isinstance(held, list) else [held]:
                if isinstance(child, Node):
                    yield from child.walk()


@dataclass(eq=False)
class Unknown(Node):
    """Code whose value only a run would tell."""

    why: str = ""


@dataclass(eq=False)
class Slot(Node):
    """A placeholder. `code` is all that stands between its braces."""

    code: str
    value: Node
    conversion: str = ""
    spec: str = ""


@dataclass(eq=False)
class Text(Node):
    runs: list[PlacedText | Slot]
    literals: Sequence[Literal]


@dataclass(eq=False)
class Scalar(Node):
    value: Any  # a number, a truth value or None


@dataclass(eq=False)
class Name(Node):
    name: str


@dataclass(eq=False)
class Member(Node):
    owner: Node
    key: str | int


@dataclass(eq=False)
class Sum(Node):
    operands: list[Node]


@dataclass(eq=False)
class Items(Node):
    items: list[Node]


@dataclass(eq=False)
class Spread(Node):
    items: Node


@dataclass(eq=False)
class Table(Node):
    """A dict or an object."""

    members: dict[str, Node]


@dataclass(eq=False)
class Class(Table):
    bases: list[Node]


@dataclass(eq=False)
class Call(Node):
    function: Node
    arguments: list[Node]
    keywords: dict[str, Node] = field(default_factory=dict)

    @property
    def named(self) -> dict[str, Node]:
        """Python's keyword arguments, or the members of JavaScript's object of options."""
        tables = (each.members for each in self.arguments if isinstance(each, Table))
        return {key: node for table in (*tables, self.keywords) for key, node in table.items()}


@dataclass(eq=False)
class Method(Node):
    """A string operation that `values.OPERATIONS` has, or `format`."""

    operation: str
    subject: Node
    arguments: list[Node] = field(default_factory=list)
    keywords: dict[str, Node] = field(default_factory=dict)


@dataclass(eq=False)
class Parameter(Node):
    name: str
    position: int | None
    default: Node | None = None
    key: str | None = None  # in `({key: name}) =>`, the member of the argument that it takes


@dataclass(eq=False)
class Function(Node):
    parameters: list[Parameter]
    constants: dict[str, Node]
    result: Node
    owner: str = ""  # what a method calls its class, such as `cls`


@dataclass(eq=False)
class Import(Node):
    module: str
    name: str | None  # None for the module itself


class Placeholder(NamedTuple):
    code: str


Segment = str | Placeholder


class Module(ABC):
    """One parsed file. The class also says how its language writes a string."""

    to_text: str  # the operation that turns a placeholder's value into text
    opening: str  # of a placeholder
    # For showing text beside placeholders: what needs an escape, and how the escapes read back.
    needs_escape: re.Pattern[str]
    escaped: str
    plain_placeholder: str  # the code that new text may put in a placeholder
    predefined: frozenset[str]  # names that are never inputs
    open_imports_rebind = False  # whether one replaces a name that is set above it

    def __init__(self, source: str, path: str) -> None:
        """Raises InvalidFiles."""
        self.source, self.path = source, path
        self.open_imports: list[Import] = []  # `import *` and `export *`
        self._nodes: dict[str, Node | None] = {}

    @property
    @abstractmethod
    def names(self) -> Mapping[str, object]:
        """Its top-level names, from the top of the file."""

    @abstractmethod
    def _definition(self, name: str) -> Node: ...

    @staticmethod
    @abstractmethod
    def escape(character: str) -> str:
        """What goes before a character that `needs_escape`."""

    @staticmethod
    @abstractmethod
    def written(segments: Sequence[Segment], literal: Literal) -> str:
        """As it must stand between a literal's quotes."""

    @classmethod
    @abstractmethod
    def literal(cls, segments: Sequence[Segment], like: Literal | None = None) -> str:
        """A new string, in the quotes of `like` where they can hold it."""

    def definition(self, name: str) -> Node | None:
        if name not in self._nodes:
            self._nodes[name] = self._definition(name) if name in self.names else None
        return self._nodes[name]

    def exported_as(self, name: str) -> str:
        """The top-level name behind the one that other files import."""
        return name

    def line_of(self, node: Node) -> int:
        return self.source.count("\n", 0, node.start) + 1
