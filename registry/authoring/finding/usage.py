"""How the application's code uses a name: in which role, and how it fills it in.

It is read by pattern and only guides what `init` writes, which the user can see and correct.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from registry.errors import InvalidFiles
from registry.formats import CODE_ENDINGS, Locator
from registry.tree.base import Tree

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|e2e|fixtures|migrations)/|(^|/)(test_|conftest)[^/]*$"
    r"|[._](test|spec|mock|stories|min|d)\.\w+$"
)
_NAME = r"[\w$.]+"
_SENT = re.compile(
    r"""(?:role["']?\s*[:=]\s*["'](system|user)["']\s*,\s*["']?content["']?\s*[:=]"""
    r"|\b(System|Human)Message(?:PromptTemplate\.from_?[tT]emplate)?\(\s*(?:content\s*=)?"
    r"""|[(\[]\s*["'](system|user|human)["']\s*,"""
    r"|[(,{]\s*(system|instructions|system_prompt|system_instruction)\s*[:=])"
    rf"\s*({_NAME})"
)
_ASSIGNED = re.compile(rf"\b(\w+)\s*=\s*({_NAME})")
_FILLED = {
    "format": re.compile(
        rf"(?<![\w$.])({_NAME})\.format(?:_map)?\(|from_?[tT]emplate\(\s*({_NAME})"
    ),
    "jinja": re.compile(rf"\b(?:Template|from_string)\(\s*({_NAME})"),
    "other": re.compile(rf"(?<![\w$.])({_NAME})(?: % [\w({{]|\.(?:safe_)?substitute\()"),
}
_SAME_REQUEST = 300  # characters from a system message to its user message


class Use(NamedTuple):
    path: str
    position: int
    how: str  # a role, or a key of _FILLED


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


class Usage:
    def __init__(self, tree: Tree, paths: Iterable[str]) -> None:
        self._tree = tree
        self._uses: defaultdict[str, list[Use]] = defaultdict(list)
        for path in paths:
            if path.lower().endswith(CODE_ENDINGS) and not is_test(path):
                with suppress(InvalidFiles):
                    for name, position, how in _uses_in(tree.text(path) or ""):
                        self._uses[_last_name(name)].append(Use(path, position, how))

    def _of(self, place: Locator) -> list[Use]:
        """Another file means the same constant only if it names this one, or its package."""
        folder, name = posixpath.split(place.path)
        words = filter(None, (name.partition(".")[0], posixpath.basename(folder)))
        names_it = re.compile(
            rf"(?:import|from|require)\b.*\b(?:{'|'.join(map(re.escape, words))})\b"
        )
        return [
            use
            for use in self._uses.get(_last_name(place.key), ())
            if use.path == place.path or names_it.search(self._tree.text(use.path) or "")
        ]

    def role(self, place: Locator) -> str | None:
        return next((use.how for use in self._of(place) if use.how not in _FILLED), None)

    def filling(self, place: Locator) -> str | None:
        return next((use.how for use in self._of(place) if use.how in _FILLED), None)

    def sent_together(self, system: Locator, user: Locator) -> bool:
        return any(
            (first.path, first.how, second.how) == (second.path, "system", "user")
            and 0 < second.position - first.position < _SAME_REQUEST
            for first in self._of(system)
            for second in self._of(user)
        )


def _last_name(dotted: str) -> str:
    return re.sub(r"\.(format|format_map|replace|replaceAll|strip|trim)$", "", dotted).split(".")[
        -1
    ]


def _uses_in(source: str) -> Iterator[tuple[str, int, str]]:
    if not re.search(r"(?i)system|prompt|role", source):
        return
    for how, pattern in _FILLED.items():
        yield from (
            (match[match.lastindex or 0], match.start(), how) for match in pattern.finditer(source)
        )
    sent = list(_SENT.finditer(source))
    assigned = list(_ASSIGNED.finditer(source)) if sent else []
    for match in sent:
        word = next(filter(None, match.groups())).lower()
        role = "user" if word in ("user", "human") else "system"
        yield match[5], match.start(), role
        # It is often filled in first, and sent under another name.
        earlier = [a[2] for a in assigned if a[1] == match[5] and a.start() < match.start()]
        yield from ((name, match.start(), role) for name in earlier[-1:])
