"""Recovers a prompt's inputs from the messages that it once sent.

It renders the prompt with a marker in place of each input, and cuts the result at the markers. That
needs no knowledge of the template's language, so it works for every format.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice, product
from typing import Any, NamedTuple

from registry.catalog.chains import inputs_of
from registry.errors import InvalidFiles
from registry.features.logs.exchanges import Turn, Unusable
from registry.formats.version import Version

Path = tuple[str | int, ...]  # an input's name, then keys and positions inside it
MOST_ITEMS = 20  # of a list input
_MOST_EMPTY, _MOST_PATTERNS = 3, 2000
_MARKER = re.compile("\U000f0a01(\\d+)\U000f0a02")  # private-use characters, which filters keep


class Recovered(NamedTuple):
    inputs: dict[str, Any]
    history: list[Turn]


class _Pattern(NamedTuple):
    """One way that the prompt can render. A message alternates fixed text with inputs' paths."""

    messages: list[tuple[str, list[str], list[Path]]]  # role, fixed texts, the paths between them
    empty: Mapping[str, Any]  # the inputs that it has no place for
    fixed_length: int


class _Probe(dict[str, Any]):
    """Stands for a table or a list of any shape, and prints as a marker of where it was reached."""

    def __init__(self, paths: list[Path], path: Path, items: int) -> None:
        super().__init__()
        self._paths, self._path, self._items = paths, path, items

    def __missing__(self, key: str) -> "_Probe":
        return _Probe(self._paths, (*self._path, key), self._items)

    def __iter__(self) -> Iterator[Any]:
        return (_Probe(self._paths, (*self._path, n), self._items) for n in range(self._items))

    def __len__(self) -> int:
        return self._items

    def __str__(self) -> str:
        return _marker(self._paths, self._path)

    def __format__(self, spec: str) -> str:
        return str(self)


def _marker(paths: list[Path], path: Path) -> str:
    paths.append(path)
    return f"\U000f0a01{len(paths) - 1}\U000f0a02"


class Matcher:
    def __init__(self, versions: Sequence[Version]) -> None:
        found = [(pattern, version) for version in versions for pattern in _patterns(version)]
        # A pattern with less fixed text would also match, by taking that text for an input's.
        self._patterns = sorted(found, key=lambda each: -each[0].fixed_length)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def recover(self, turns: Sequence[Turn]) -> tuple[Recovered, Version]:
        """Raises Unusable."""
        furthest, why = -1, ""
        for pattern, version in self._patterns:
            own, history = _apart_from_history(turns, pattern)
            values: dict[Path, str] = {}
            matched = 0
            if [turn.role for turn in own] == [role for role, _, _ in pattern.messages]:
                for turn, (_, fixed, paths) in zip(own, pattern.messages, strict=True):
                    if not _fill(turn.text.strip(), fixed, paths, values):
                        break
                    matched += 1
                else:
                    return Recovered({**pattern.empty, **_nested(values)}, history), version
                if matched > furthest:
                    furthest, why = (
                        matched,
                        f"its {own[matched].role} message does not fit the template",
                    )
        raise Unusable(why or "its messages have other roles than the prompt's")


def sends_the_same(version: Version, found: Recovered, turns: Sequence[Turn]) -> bool:
    """The proof of a match: the recovered inputs render to the logged messages."""
    with suppress(InvalidFiles):
        history = [{"role": turn.role, "content": turn.text} for turn in found.history]
        sent = version.render(found.inputs, history)
        return [str(m["content"]).strip() for m in sent] == [turn.text.strip() for turn in turns]
    return False


def _apart_from_history(turns: Sequence[Turn], pattern: _Pattern) -> tuple[list[Turn], list[Turn]]:
    """Earlier turns stand just before the last user message."""
    count = len(pattern.messages)
    if len(turns) <= count or pattern.messages[-1][0] != "user":
        return list(turns), []
    history = list(turns[count - 1 : -1])
    if any(turn.role == "system" for turn in history):
        return list(turns), []
    return [*turns[: count - 1], turns[-1]], history


def _fill(text: str, fixed: Sequence[str], paths: Sequence[Path], values: dict[Path, str]) -> bool:
    if not paths:
        return text == fixed[0]
    # White space next to an empty input was trimmed from the logged message's ends.
    first = fixed[0] if text.startswith(fixed[0]) else fixed[0].rstrip()
    last = fixed[-1] if text.endswith(fixed[-1]) else fixed[-1].lstrip()
    position, end = len(first), len(text) - len(last)
    if not (text.startswith(first) and text.endswith(last) and position <= end):
        return False
    for number, path in enumerate(paths, 1):
        is_last = number == len(paths)
        stop = (
            end if is_last else text.find(fixed[number], position + len(values.get(path, "")), end)
        )
        if stop < 0 or values.setdefault(path, text[position:stop]) != text[position:stop]:
            return False
        position = stop + len(fixed[number])
    return True


def _nested(values: Mapping[Path, str]) -> dict[str, Any]:
    root: dict[Any, Any] = {}
    for (*above, last), value in values.items():
        table = root
        for key in above:
            table = table.setdefault(key, {})
        table[last] = value

    def with_lists(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if node and all(isinstance(key, int) for key in node):
            return [with_lists(node[key]) for key in sorted(node)]
        return {key: with_lists(item) for key, item in node.items()}

    return dict(with_lists(root))


def _patterns(version: Version) -> Iterator[_Pattern]:
    """One for each length of each list, and for each few inputs that a condition may find empty."""
    names = sorted(inputs_of(version))
    structured = [name for name in names if _is_structured(version, name, names)]
    lengths = product(range(1, MOST_ITEMS + 1), repeat=len(structured))
    emptied = [set(chosen) for n in range(_MOST_EMPTY + 1) for chosen in combinations(names, n)]
    seen = set()
    candidates = (
        (sizes, empty)
        for sizes in sorted(islice(lengths, _MOST_PATTERNS), key=sum)
        for empty in emptied
    )
    for sizes, empty in islice(candidates, _MOST_PATTERNS):
        pattern = _pattern(version, names, dict(zip(structured, sizes, strict=True)), empty)
        # Without an input's place, but with the same fixed text, it adds nothing.
        if (
            pattern
            and (key := tuple("".join(fixed) for _, fixed, _ in pattern.messages)) not in seen
        ):
            seen.add(key)
            yield pattern


def _is_structured(version: Version, name: str, names: Sequence[str]) -> bool:
    """Whether the template reaches inside an input, or loops over it."""
    others = {other: 1 for other in names if other != version.user_input}
    pattern = _pattern(version, names, others, set())
    paths = (path for _, _, each in (pattern.messages if pattern else ()) for path in each)
    return any(path[0] == name and len(path) > 1 for path in paths)


def _pattern(
    version: Version, names: Sequence[str], sizes: Mapping[str, int], empty: set[str]
) -> _Pattern | None:
    paths: list[Path] = []
    inputs: dict[str, Any] = {
        name: _Probe(paths, (name,), sizes[name]) if name in sizes else _marker(paths, (name,))
        for name in names
    }
    blanks = {name: [] if name in sizes else "" for name in empty}
    try:
        rendered = version.render(inputs | blanks)
    except InvalidFiles:
        return None
    messages = []
    for message in rendered:
        pieces = _MARKER.split(str(message["content"]).strip())
        role = "system" if message["role"] == "developer" else message["role"]
        messages.append((role, pieces[::2], [paths[int(number)] for number in pieces[1::2]]))
    placed = {path[0] for _, _, each in messages for path in each}
    # An input that only a condition reads was true.
    flags = {name: True for name in names if name not in placed}
    return _Pattern(
        messages, flags | blanks, sum(len(t) for _, fixed, _ in messages for t in fixed)
    )
