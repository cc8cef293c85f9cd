"""Files that each hold the text of one message."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from registry.authoring.finding.search import Candidate, Kind, Search, role_named, words_in
from registry.authoring.finding.usage import is_test
from registry.authoring.finding.wording import (
    holds_test_data,
    inputs_in,
    names_an_answer,
    reads_like_a_prompt,
    sets_a_role,
    syntax_of,
)
from registry.errors import InvalidFiles
from registry.formats import CODE_ENDINGS, Locator
from registry.formats.code.prose import OTHER_LANGUAGES
from registry.globs import matches_any
from registry.tree.base import join

_JINJA = (".jinja", ".jinja2", ".j2")
_ENDINGS = (*_JINJA, ".md", ".markdown", ".txt", ".prompt")
# Before the ending, as in main.py.j2.
_CODE_TEMPLATES = (*CODE_ENDINGS, *OTHER_LANGUAGES, ".html", ".css", ".sql", ".sh")
_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+["']([^"']+)["'][^%]*%\}""")
# Documentation, and instructions for coding assistants, which the application does not send.
_NOT_PROMPTS = re.compile(
    r"(?i)[._]|(readme|changelog|license|contributing|requirements|agents|claude|gemini|skill)\b"
)


def _is_text(search: Search, place: Locator) -> bool:
    if search.asked:
        return True
    settings, path = search.catalog.settings, place.path
    *folders, name = path[len(settings.folder) :].lstrip("/").lower().split("/")
    if not name.endswith(_ENDINGS) or _NOT_PROMPTS.match(name) or ".github" in folders:
        return False
    stem = posixpath.splitext(name)[0]
    if stem.endswith(_CODE_TEMPLATES) or _is_an_answer(search, place, folders):
        return False
    if "prompt" in name or "system" in words_in(name) or any("prompt" in f for f in folders):
        return True
    if matches_any(path, settings.scan.include, settings.folder):
        return True
    return not is_test(path) and sets_a_role((search.tree.text(path) or "")[:120])


def _is_an_answer(search: Search, place: Locator, folders: Sequence[str]) -> bool:
    """By its name, unless it gives orders or has blanks, as prompts/answer.txt would."""
    stem = _stem(place)
    if not (
        names_an_answer(stem) or any(holds_test_data(f) or names_an_answer(f) for f in folders)
    ):
        return False
    text = search.tree.text(place.path) or ""
    is_named = "prompt" in stem.lower() or role_named(stem)
    return not (is_named or reads_like_a_prompt(text) or syntax_of(search, [text]) != "plain")


def _texts(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    included = {
        posixpath.join(folder, name) for each in places for folder, name in _includes(search, each)
    }
    # A template that another includes or extends is tested with that one.
    for group in _paired([each for each in places if search.asked or each.path not in included]):
        try:
            texts = [search.tree.text(place.path) or "" for place in group]
        except InvalidFiles as error:
            yield error
            continue
        folders = [folder for place in group for folder, _ in _includes(search, place)]
        is_jinja = bool(folders) or any(place.path.lower().endswith(_JINJA) for place in group)
        syntax = "jinja" if is_jinja else syntax_of(search, texts)
        settings: dict[str, str] = {"syntax": syntax}
        if folders:
            settings["includes"] = posixpath.relpath(
                folders[0] or ".", search.catalog.settings.folder or "."
            )
        try:
            has_inputs = bool(inputs_in(search, _INCLUDE.sub("", texts[0]), syntax))
        except InvalidFiles:  # it is reported, with its file, when the prompt is tried
            has_inputs = False
        # A lone file with blanks to fill in is the question; one without is the instructions.
        roles = {_role(place) or ("user" if has_inputs else "system"): place for place in group}
        yield Candidate(roles, settings)


def _includes(search: Search, place: Locator) -> Iterator[tuple[str, str]]:
    """Each name that a template includes, with the nearest folder above that has such a file."""
    with suppress(InvalidFiles):
        for name in _INCLUDE.findall(search.tree.text(place.path) or ""):
            above = ("/".join(each.parts) for each in PurePosixPath(place.path).parents)
            having = (f for f in above if (path := join(f, name)) and search.tree.is_file(path))
            yield from ((folder, name) for folder in islice(having, 1))


def _stem(place: Locator) -> str:
    return posixpath.splitext(posixpath.basename(place.path))[0]


def _role(place: Locator) -> str | None:
    return role_named(_stem(place))


def _paired(places: Sequence[Locator]) -> Iterator[list[Locator]]:
    groups: dict[tuple[str, ...], list[Locator]] = {}
    for place in places:
        rest = [word for word in words_in(_stem(place)) if not role_named(word)]
        groups.setdefault((posixpath.dirname(place.path), *rest), []).append(place)
    for group in groups.values():
        if len(group) == 2 and set(map(_role, group)) == {"system", "user"}:
            yield sorted(group, key=lambda place: _role(place) != "system")
        else:
            yield from ([place] for place in group)


TEXT = Kind(_is_text, _texts)
