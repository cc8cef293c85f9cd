"""Which lists and tables a file changes in place as it loads, under whatever name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Node = TypeVar("Node")  # of the language's own syntax tree


@dataclass
class Effects(Generic[Node]):
    """What the statements of one scope do. A member counts under its owner's name."""

    parameters: Sequence[str] = ()
    local: Collection[str] = ()
    changed: dict[str, Node] = field(default_factory=dict)
    aliases: list[tuple[str, str]] = field(default_factory=list)  # a name, and what it is part of
    # A function's name, the names that it is given by position or keyword, and the call.
    calls: list[tuple[str, Mapping[int | str, str], Node]] = field(default_factory=list)


def changed_in_place(
    top: Effects[Node], effects_of: Callable[[str], Effects[Node] | None]
) -> dict[str, Node]:
    """Each name whose value changes, with the place. `effects_of` reads the file's functions.

    A function that is not called as the file loads is left out: appending a user's turn to a list
    of messages does not change the prompt.
    """
    functions: dict[str, Effects[Node] | None] = {}

    def complete(scope: Effects[Node]) -> None:
        for name, given, call in scope.calls:
            if name not in functions:
                functions[name] = unread = effects_of(name)
                if unread:
                    complete(unread)
            function = functions[name] or Effects()
            for changed in list(function.changed):
                if changed in function.parameters:
                    position = function.parameters.index(changed)
                    scope.changed.setdefault(given.get(changed) or given.get(position, ""), call)
                elif changed not in function.local:
                    scope.changed.setdefault(changed, call)
        for alias, owner in reversed(scope.aliases):
            if alias in scope.changed:
                scope.changed.setdefault(owner, scope.changed[alias])

    complete(top)
    return top.changed
