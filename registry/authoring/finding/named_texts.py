"""Turns the constants or keys of one file into prompts, pairing system and user messages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from registry.authoring.finding.search import Candidate, Search, role_named, without_role
from registry.authoring.finding.wording import sets_a_role, syntax_of
from registry.errors import InvalidFiles, invalid
from registry.formats import CODE_ENDINGS, Locator
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt
from registry.formats.templates import Syntax, Templates
from registry.formats.values import Computed, Reading, outline


class NamedText(NamedTuple):
    place: Locator
    reading: Reading
    is_likely: bool  # by itself. Another can still be the partner of one that is

    @property
    def text(self) -> str:
        return outline(self.reading.value)


def nothing_in(path: str, what: str) -> InvalidFiles:
    fix = f"Name the {what} that holds it: registry init {path}#NAME"
    return invalid(path, None, f"no {what} in this file looks like a prompt", fix)


def message_excerpts(search: Search, place: Locator, syntax: Syntax = "plain") -> list[Excerpt]:
    """Raises InvalidFiles unless the place holds a list of messages."""
    templates = Templates(search.tree, search.catalog.settings.roots[0])
    return list(SourceFile(search.tree, *place, "", syntax, templates).read().excerpts.values())


def as_messages(search: Search, place: Locator) -> Candidate:
    """Raises InvalidFiles."""
    excerpts = message_excerpts(search, place)
    open_ones = [each.text for each in excerpts if not each.has_placeholders]
    return Candidate({"file": place}, {"syntax": syntax_of(search, open_ones)})


def candidates(search: Search, texts: Sequence[NamedText]) -> Iterator[Candidate | InvalidFiles]:
    roles = {each.place: _role(search, each) for each in texts}
    systems = [each for each in texts if roles[each.place] == "system"]
    users = [each for each in texts if roles[each.place] == "user"]
    groups = []
    for system in systems:
        partners = [user for user in users if _belong_together(search, system.place, user.place)]
        if len(texts) == 2 and search.asked and all(each.is_likely for each in texts):
            partners = users
        groups.append(dict(zip(("system", "user"), (system, *partners), strict=False)))
    taken = {each.place for group in groups for each in group.values()}
    for group in (*groups, *({"user": user} for user in users if user.place not in taken)):
        if any(each.is_likely for each in group.values()):
            try:
                settings = _settings(search, group)
                yield Candidate({role: each.place for role, each in group.items()}, settings)
            except InvalidFiles as error:
                yield error


def _in_code(place: Locator) -> bool:
    return place.path.lower().endswith(CODE_ENDINGS)


def _role(search: Search, each: NamedText) -> str:
    used = search.usage.role(each.place) if _in_code(each.place) else None
    if role := used or role_named(each.place.key.rpartition(".")[2]) or role_named(each.place.key):
        return role
    has_inputs = isinstance(each.reading.value, Computed) or _syntax(search, each) != "plain"
    return "user" if has_inputs and not sets_a_role(each.text) else "system"


def _belong_together(search: Search, system: Locator, user: Locator) -> bool:
    same_table = system.key.rpartition(".")[0] == user.key.rpartition(".")[0]
    if same_table and without_role(system.key) == without_role(user.key):
        return True
    return _in_code(system) and search.usage.sent_together(system, user)


def _is_open(each: NamedText) -> bool:
    """Whether it is left to the application, and not to its own code, to fill it in."""
    return isinstance(each.reading.value, str) and not each.reading.syntax


def _syntax(search: Search, each: NamedText) -> Syntax:
    if not _is_open(each):
        return "plain"
    if _in_code(each.place) and search.usage.filling(each.place) == "format":
        return "format"
    return syntax_of(search, [each.text])


def _settings(search: Search, group: Mapping[str, NamedText]) -> dict[str, str]:
    """Raises InvalidFiles."""
    for each in group.values():
        if _in_code(each.place) and search.usage.filling(each.place) == "other":
            cause = f"the application fills {each.place.key} in with % or string.Template"
            fix = "Register the function that does it: see docs/sources.md."
            raise invalid(each.place.path, each.reading.excerpts[0].source_line(1), cause, fix)
    alone = {role: _syntax(search, each) for role, each in group.items()}
    syntax = next((each for each in alone.values() if each != "plain"), "plain")
    settings: dict[str, str] = {"syntax": syntax}
    for role, each in group.items():
        # One that is sent as it is may hold braces, which its partner's syntax would read.
        if alone[role] != syntax and _is_open(each) and re.search("[{}]", each.text):
            settings[f"{role}_syntax"] = alone[role]
    return settings
