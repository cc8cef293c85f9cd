"""Prompts in code, told from other strings by their names, their use and their wording."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from registry.authoring.finding import named_texts
from registry.authoring.finding.named_texts import NamedText
from registry.authoring.finding.search import Candidate, Kind, Search, words_in
from registry.authoring.finding.usage import is_test
from registry.authoring.finding.wording import may_hold_a_prompt, reads_like_a_prompt
from registry.errors import InvalidFiles
from registry.formats import CODE_ENDINGS, Locator
from registry.formats.code import expressions as e
from registry.formats.code.format import CodeFormat
from registry.formats.values import outline

_INSTRUCTIONS = ("instructions", "instruction", "system", "systemprompt", "systemmessage")


def _claims(search: Search, place: Locator) -> bool:
    if not place.path.lower().endswith(CODE_ENDINGS):
        return False
    return search.asked or (
        not is_test(place.path) and may_hold_a_prompt(search.tree.text(place.path) or "")
    )


def _candidates(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    by_file = [
        list(_in_file(search, path, [place.key for place in group]))
        for path, group in groupby(sorted(places), lambda place: place.path)
    ]
    # A constant that is only a piece of another prompt is tested with that one.
    pieces = {piece for found in by_file for each in found for piece in _pieces(search, each)}
    for found in by_file:
        texts = [
            each
            for each in found
            if isinstance(each, NamedText) and (each.place in places or each.place not in pieces)
        ]
        yield from named_texts.candidates(search, texts)
        yield from (each for each in found if not isinstance(each, NamedText))


_Found = NamedText | Candidate | InvalidFiles


def _pieces(search: Search, found: _Found) -> set[Locator]:
    excerpts = []
    if isinstance(found, NamedText) and found.is_likely:
        excerpts = found.reading.excerpts[1:]
    elif isinstance(found, Candidate):
        excerpts = named_texts.message_excerpts(search, found.places["file"])
    return {Locator(excerpt.path, excerpt.key) for excerpt in excerpts}


def _in_file(search: Search, path: str, keys: Sequence[str]) -> Iterator[_Found]:
    if all(keys):
        yield from (_read(search, Locator(path, key), chosen=True) for key in keys)
        return
    format = Locator(path).format
    assert isinstance(format, CodeFormat)
    try:
        module = format.module(search.tree, path)
        definitions = list(_definitions(module))
    except InvalidFiles as error:
        if search.asked or "prompt" in path.lower():
            yield error
        return
    is_empty = True
    for key, node in definitions:
        found = _read(search, Locator(path, key), chosen=False)
        if isinstance(found, InvalidFiles) and not _is_missed(search, Locator(path, key), node):
            continue
        is_empty = is_empty and isinstance(found, NamedText) and not found.is_likely
        yield found
    if is_empty and search.asked:
        yield named_texts.nothing_in(path, "constant")


def _definitions(module: e.Module) -> Iterator[tuple[str, e.Node]]:
    """Top-level names, and the members of classes and objects."""
    for name in module.names:
        node = None
        with suppress(RecursionError):
            node = module.definition(name)
        name = name.removeprefix("export ")
        if isinstance(node, e.Table):
            members = node.members.items()
            yield from ((f"{name}.{key}", member) for key, member in members if key.isidentifier())
        elif isinstance(node, e.Call) and (keys := _instructions_in(node)):
            yield from ((f"{name}.{key}", node.named[key]) for key in keys)
        elif node and not isinstance(node, e.Import | e.Name) and not name.startswith("__"):
            yield name, node


def _instructions_in(call: e.Call) -> list[str]:
    """As agent libraries take them. One that is a constant is found under its own name."""
    return [
        key
        for key, node in call.named.items()
        if "".join(words_in(key)) in _INSTRUCTIONS and isinstance(node, e.Text | e.Sum | e.Method)
    ]


def _read(search: Search, place: Locator, chosen: bool) -> _Found:
    try:
        reading = place.format.reading(search.tree, *place)
    except InvalidFiles as error:
        try:
            return named_texts.as_messages(search, place)
        except InvalidFiles as other:
            is_list = "is not a string" in error.problems[0].cause
            return other if is_list else error
    text = outline(reading.value)
    is_likely = chosen or bool(reading.syntax) or reads_like_a_prompt(text, place.key, place.path)
    is_sent = len(text.split()) > 2 and search.usage.role(place) == "system"
    return NamedText(place, reading, is_likely or is_sent)


def _is_missed(search: Search, place: Locator, node: e.Node) -> bool:
    """Whether the user would want to know why a name that cannot be read was left out."""
    if isinstance(node, e.Scalar) or (isinstance(node, e.Call) and "." in place.key):
        return False  # a setting, or a field of a model
    words = words_in(place.key.rpartition(".")[2])
    is_verb = isinstance(node, e.Function | e.Unknown) and "prompt" not in place.path.lower()
    if is_verb and not search.usage.role(place):
        return words[-2:] == ["system", "prompt"]
    return words[-1:] in (["prompt"], ["instructions"])


CODE = Kind(_claims, _candidates)
