"""Registers a prompt where the application keeps it, once it is known to be sent faithfully."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from registry.authoring.finding.search import Candidate, words_in
from registry.authoring.starters import starter_attack
from registry.catalog.catalog import Catalog
from registry.catalog.chains import inputs_of
from registry.catalog.fidelity import unfaithful
from registry.catalog.prompts import PromptFolder
from registry.catalog.validation import prompt_problems
from registry.editing import quoted
from registry.errors import InvalidFiles, collecting
from registry.formats import Locator
from registry.formats.layout import folder_of
from registry.formats.version import Version
from registry.tree.folder import OverlayTree

USER_INPUT = "message"
_COMMON_WORDS = {"system", "user", "prompt", "prompts", "template", "templates", "md", "txt"}
_SYNTAXES = """  # "jinja", "format" (Python's {name}) or "plain\""""
_OUTPUT = """
[output]
attempts = 1  # the application does not ask again after a malformed answer
format = "auto"  # plain text, or JSON once schema is set
"""


@dataclass(frozen=True)
class Adoption:
    """A prompt to register: the text that stays in place, and the files of its new folder."""

    id: str
    sources: Sequence[str]
    inputs: Sequence[str]
    folder: str
    files: dict[str, str]
    own_cases: int  # that its source holds


def registered(catalog: Catalog) -> set[Locator]:
    """The files, constants and keys that some prompt already sends."""
    taken: set[Locator] = set()
    for id in catalog.ids:
        with collecting([]):
            prompt = catalog.prompt(id)
            version = prompt.version(prompt.live)
            taken.update(Locator(each.path, each.key) for each in version.excerpts.values())
            taken.update(Locator(path) for path in prompt.stated.paths)
            taken.update(prompt.source_places)
    return taken


def adoptions(
    catalog: Catalog, candidates: Iterable[Candidate | InvalidFiles]
) -> Iterator[Adoption | InvalidFiles]:
    """One for each prompt, or why it cannot be registered."""
    taken = {id.casefold() for id in catalog.ids}
    for candidate in candidates:
        try:
            if isinstance(candidate, InvalidFiles):
                raise candidate
            yield (adoption := _adoption(catalog, _free_id(candidate, taken), candidate))
            taken.add(adoption.id.casefold())
        except InvalidFiles as error:
            yield error


def _free_id(candidate: Candidate, taken: set[str]) -> str:
    """Its name, with its file's and folders' names in front until no other prompt has it."""
    path, key = next(iter(candidate.places.values()))
    *folders, file = path.split("/")
    own = [candidate.name] if candidate.name else [posixpath.splitext(file)[0], key]
    telling = [
        "-".join(word for word in words_in(name) if word not in _COMMON_WORDS)
        for name in (*folders, *own)
    ]
    telling = [*filter(None, telling)] or ["assistant"]
    names = ["-".join(telling[start:]) for start in reversed(range(len(telling)))]
    names += (f"{names[0]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in names if name.casefold() not in taken)


def _manifest(catalog: Catalog, candidate: Candidate) -> str:
    lines = ["format = 1"]
    if set(candidate.places) == {"system"}:
        lines.append(f"user_input = \"{USER_INPUT}\"  # a case's input that is the user's message")
        lines.append(f'untrusted = ["{USER_INPUT}"]  # where packs place their attacks')
    lines += ["", "[source]  # the text stays where the application reads it"]
    for key, place in candidate.places.items():
        path = posixpath.relpath(place.path, catalog.settings.folder or ".")
        lines.append(f"{key} = {quoted(str(place._replace(path=path)))}")
    for key, value in candidate.settings.items():
        lines.append(f"{key} = {quoted(value)}{_SYNTAXES * (key == 'syntax')}")
    return "\n".join(lines) + "\n" + _OUTPUT


def _adoption(catalog: Catalog, id: str, candidate: Candidate) -> Adoption:
    folder = folder_of(catalog.settings.roots[0], id)
    files = {"prompt.toml": _manifest(catalog, candidate)}
    prompt = _tried(catalog, id, folder, files)
    if problems := list(unfaithful(prompt)):
        raise InvalidFiles(problems)
    inputs = sorted(inputs_of(prompt.version(None)))
    if inputs and not prompt.cases:
        with_cases = files | starter_attack(_needed(prompt.version(None), inputs))
        # A template that wants lists or tables cannot render the starter case's plain text.
        with suppress(InvalidFiles):
            _tried(catalog, id, folder, with_cases)
            files = with_cases
    sources = [str(place) for place in candidate.places.values()]
    return Adoption(id, sources, inputs, folder, files, len(prompt.cases))


def _needed(version: Version, inputs: Sequence[str]) -> Sequence[str]:
    """The inputs that have no default. If all have one, a case must still give some."""
    optional = {*version.defaults}
    for part in (part for message in version.messages for part in message.text_parts):
        optional |= part.optional
    return [name for name in inputs if name not in optional] or inputs


def _tried(catalog: Catalog, id: str, folder: str, files: dict[str, str]) -> PromptFolder:
    """The prompt as it would be with these files. Raises InvalidFiles unless it is valid."""
    added = {f"{folder}/{name}": text.encode() for name, text in files.items()}
    prompt = Catalog(OverlayTree(catalog.tree, added), catalog.settings).prompt(id)
    if problems := prompt_problems(prompt):
        raise InvalidFiles(problems)
    return prompt
