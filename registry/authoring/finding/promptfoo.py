"""A promptfoo config gives one prompt for each of its own, each with the suite's tests."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from registry.authoring.finding.search import Candidate, Kind, Search
from registry.errors import InvalidFiles
from registry.formats import Locator
from registry.formats.conversations import format_of

_FORMAT = "promptfoo"


def _is_config(search: Search, place: Locator) -> bool:
    name = posixpath.basename(place.path).lower()
    if not name.endswith((".yaml", ".yml", ".json")):
        return False
    if name.startswith("promptfooconfig"):
        return True
    text = search.tree.text(place.path) or ""
    return all(
        re.search(rf"(?m)^{key}:", text) for key in ("prompts", "(providers|targets)", "tests")
    )


def _prompts(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    for place in places:
        from registry.formats.promptfoo.suite import prompt_keys

        try:
            keys = prompt_keys(search.tree, place.path)
        except InvalidFiles as error:
            yield error
            continue
        settings = {} if format_of(place.path) == _FORMAT else {"format": _FORMAT}
        stem = posixpath.splitext(posixpath.basename(place.path))[0]
        suite = stem.lower().removeprefix("promptfooconfig") or _FORMAT
        for key in [place.key] if place.key else keys:
            file = re.sub(r"^.*/|\.\w+$", "", key)
            name = f"{suite} {file}" if key.isdecimal() and len(keys) > 1 else file
            chosen = place if len(keys) == 1 else place._replace(key=key)
            yield Candidate({"file": chosen}, settings, suite if name.isdecimal() else name)


def _parts(search: Search, place: Locator) -> list[str]:
    from registry.formats.promptfoo.suite import named_files

    return named_files(search.tree, place.path)


PROMPTFOO = Kind(_is_config, _prompts, _parts)
