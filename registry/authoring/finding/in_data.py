"""Prompts under the keys of TOML, YAML and JSON files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from registry.authoring.finding import named_texts
from registry.authoring.finding.named_texts import NamedText
from registry.authoring.finding.search import Candidate, Kind, Search, role_named
from registry.authoring.finding.usage import is_test
from registry.authoring.finding.wording import (
    holds_test_data,
    may_hold_a_prompt,
    reads_like_a_prompt,
)
from registry.errors import InvalidFiles
from registry.formats import Locator
from registry.formats.data.keys import KeyFormat, Steps, dotted, steps_to, strings_in, value_at
from registry.formats.strings import source_text
from registry.formats.values import Reading

_ENDINGS = (".toml", ".yaml", ".yml", ".json")
# Translations, tools' own settings and recorded data hold sentences that no model is sent.
_OTHER_DATA = re.compile(
    r"(?i)(^|/)(\.github|locales?|i18n|translations|cassettes|snapshots|datasets?)/"
    r"|(^|/)(\.|package|pyproject|openapi|swagger|mkdocs)[^/]*$|lock\.\w+$|schema\.json$"
)
_ANSWERS = re.compile(r"(?i)(^|[._])(expected|outputs?|answers?|tests?|examples?|responses?)(\.|$)")
_MOST_IN_A_FILE = 100  # more make a data set


def _claims(search: Search, place: Locator) -> bool:
    path = place.path
    if not path.lower().endswith(_ENDINGS):
        return False
    if search.asked or is_test(path) or _OTHER_DATA.search(path):
        return search.asked
    return path != search.catalog.settings.path and may_hold_a_prompt(search.tree.text(path) or "")


def _candidates(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    for path, group in groupby(sorted(places), lambda place: place.path):
        try:
            found = list(_in_file(search, path, [place.key for place in group]))
            if search.asked and not found:
                raise named_texts.nothing_in(path, "key")
            yield from found
        except InvalidFiles as error:
            if search.asked or "prompt" in path.lower():
                yield error


def _in_file(search: Search, path: str, keys: Sequence[str]) -> Iterator[Candidate | InvalidFiles]:
    """A key that names a table stands for the prompts in it."""
    format, source = Locator(path).format, source_text(search.tree, path)
    assert isinstance(format, KeyFormat)
    data = format.parse(source, path)
    starts = [steps_to(data, key, path) if key else () for key in keys]
    strings = dict(found for at in starts for found in strings_in(value_at(data, at), at))
    lists = {at[:-2] for at in strings if _is_message(strings, at) and at not in starts}
    likely = {
        at
        for at, text in strings.items()
        if at in starts or (at[:-2] not in lists and _is_likely(text, dotted(at), path))
    }
    if len(likely) + len(lists) > _MOST_IN_A_FILE:
        return
    for at in sorted(filter(None, lists), key=dotted):
        if search.asked or not _is_test_data(dotted(at)):
            yield named_texts.as_messages(search, Locator(path, dotted(at)))
    tables = {at[:-1] for at in likely}
    wanted = [
        at for at in strings if at in likely or (at[:-1] in tables and role_named(dotted(at[-1:])))
    ]
    excerpts = {at: format.excerpt(source, path, data, at) for at in wanted if at}
    texts = [
        NamedText(Locator(path, each.key), Reading([each], each.text), at in likely)
        for at, each in excerpts.items()
    ]
    yield from named_texts.candidates(search, texts)


def _is_message(strings: Mapping[Steps, str], at: Steps) -> bool:
    is_listed = at[-1:] == ("content",) and len(at) > 1 and isinstance(at[-2], int)
    return is_listed and (*at[:-1], "role") in strings


def _is_test_data(key: str) -> bool:
    return bool(_ANSWERS.search(key)) or any(map(holds_test_data, key.split(".")[:-1]))


def _is_likely(text: str, key: str, path: str) -> bool:
    return not _is_test_data(key) and reads_like_a_prompt(text, key.rpartition(".")[2], path)


DATA = Kind(_claims, _candidates)
