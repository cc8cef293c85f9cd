"""What every kind of prompt shares while `init` looks for it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from registry.authoring.finding.usage import Usage
from registry.catalog.catalog import Catalog
from registry.errors import InvalidFiles
from registry.formats import Locator
from registry.globs import matches_any
from registry.tree.base import Tree, within

_ELSEWHERE = {"docs", "doc", "node_modules", "site-packages", "vendor", "venv", "dist"}


@dataclass(frozen=True)
class Search:
    catalog: Catalog
    asked: bool  # the user named the files, so they need not look like prompts
    files: Callable[[], Iterable[str]]  # all of the repository's

    @property
    def tree(self) -> Tree:
        return self.catalog.tree

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.tree, filter(self.is_application, self.files()))

    def is_application(self, path: str) -> bool:
        """Not documentation, an installed package, a hidden folder or the registry's own."""
        settings = self.catalog.settings
        if not within(path, settings.folder) or self.catalog.id_of(path):
            return False
        *folders, _ = path[len(settings.folder) :].lstrip("/").lower().split("/")
        if any(name in _ELSEWHERE or (name[0] == "." and name != ".github") for name in folders):
            return False
        return not matches_any(path, settings.scan.exclude, settings.folder)


@dataclass(frozen=True)
class Candidate:
    """A prompt to register."""

    places: Mapping[str, Locator]  # by key of `[source]`: "system" and "user", or "file"
    settings: Mapping[str, str] = field(default_factory=dict)  # its other keys: syntax, format
    name: str = ""  # for its id, where the file's or the constant's name will not do


class Kind(NamedTuple):
    claims: Callable[[Search, Locator], bool]
    # It gets all the files that it claimed at once, so that it can pair them up.
    candidates: Callable[[Search, Sequence[Locator]], Iterable[Candidate | InvalidFiles]]
    # The other files that are part of one that it claimed, and so are no prompts of their own.
    parts: Callable[[Search, Locator], Iterable[str]] = lambda *_: ()


def words_in(name: str) -> list[str]:
    """Of a name in any style: SYSTEM_PROMPT, systemPrompt or system-prompt."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower())


def role_named(name: str) -> str | None:
    words = {"user" if word == "human" else word for word in words_in(name)} & {"system", "user"}
    return words.pop() if len(words) == 1 else None


def without_role(name: str) -> tuple[str, ...]:
    """Equal for the names of a system message and its user message."""
    common = {"system", "user", "human", "prompt", "prompts", "template", "message", "msg"}
    return tuple(word for word in words_in(name) if word not in common)
