"""Finding the prompt files that a repository already has, and registering them where they are."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from registry.authoring.starters import starter_cases
from registry.catalog.catalog import Catalog
from registry.catalog.chains import inputs_of
from registry.catalog.validation import prompt_problems
from registry.editing import quoted
from registry.errors import InvalidFiles, collecting
from registry.formats.layout import folder_of
from registry.formats.templates import Syntax, Templates
from registry.globs import matches_any
from registry.tree.base import within
from registry.tree.folder import OverlayTree

_JINJA = (".jinja", ".jinja2", ".j2")
_ENDINGS = (*_JINJA, ".md", ".markdown", ".txt", ".prompt")
_NOT_PROMPTS = re.compile(r"(readme|changelog|license|contributing|requirements)\b", re.IGNORECASE)
_ELSEWHERE = {"docs", "doc", "node_modules", "site-packages", "vendor"}
_ROLE_WORDS = {"system", "user"}
_COMMON_WORDS = {*_ROLE_WORDS, "prompt", "prompts", "template", "templates", "md", "txt"}
USER_INPUT = "message"


@dataclass(frozen=True)
class Adoption:
    """A prompt to register: the files that stay in place, and those that its new folder gets."""

    id: str
    sources: Sequence[str]
    folder: str
    files: dict[str, str]


def unregistered(catalog: Catalog, paths: Iterable[str]) -> list[str]:
    """Of some files, those that no prompt holds or names yet."""
    taken: set[str] = set()
    for id in catalog.ids:
        with collecting([]):
            prompt = catalog.prompt(id)
            taken.update(prompt.version(prompt.live).depends_on)
    roots = [root for root in catalog.settings.roots if root != catalog.settings.folder]
    return [
        path
        for path in paths
        if path not in taken and not any(within(path, root) for root in roots)
    ]


def looks_like_a_prompt(catalog: Catalog, path: str) -> bool:
    settings = catalog.settings
    if not within(path, settings.folder) or catalog.id_of(path):
        return False
    *folders, name = path[len(settings.folder) :].lstrip("/").lower().split("/")
    if not name.endswith(_ENDINGS) or _NOT_PROMPTS.match(name) or name.startswith((".", "_")):
        return False
    if any(folder.startswith(".") or folder in _ELSEWHERE for folder in folders):
        return False
    named = "prompt" in name or "system" in _words(name) or any("prompt" in f for f in folders)
    included = matches_any(path, settings.scan.include, settings.folder)
    return (named or included) and not matches_any(path, settings.scan.exclude, settings.folder)


def adoptions(catalog: Catalog, paths: Sequence[str]) -> Iterator[Adoption | InvalidFiles]:
    """One for each prompt, or why it cannot be registered. A system and a user file pair up."""
    taken = {id.casefold() for id in catalog.ids}
    for group in _paired(paths):
        id = _free_id(group[0], taken)
        try:
            yield _adoption(catalog, id, group)
            taken.add(id.casefold())
        except InvalidFiles as error:
            yield error


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", posixpath.splitext(name)[0].lower())


def _role(path: str) -> str | None:
    roles = _ROLE_WORDS.intersection(_words(posixpath.basename(path)))
    return roles.pop() if len(roles) == 1 else None


def _paired(paths: Sequence[str]) -> Iterator[list[str]]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for path in paths:
        folder, name = posixpath.split(path)
        rest = [word for word in _words(name) if word not in _ROLE_WORDS]
        groups.setdefault((folder, *rest), []).append(path)
    for group in groups.values():
        if len(group) == 2 and set(map(_role, group)) == _ROLE_WORDS:
            yield sorted(group, key=lambda path: _role(path) != "system")
        else:
            yield from ([path] for path in group)


def _free_id(path: str, taken: set[str]) -> str:
    """The file's name, with its folders' names in front until no other prompt has it."""
    *folders, name = path.split("/")
    parts = [_words(f"{folder}.") for folder in folders] + [_words(name)]
    telling = ["-".join(w for w in words if w not in _COMMON_WORDS) for words in parts]
    telling = [*filter(None, telling)] or ["assistant"]
    names = ["-".join(telling[start:]) for start in reversed(range(len(telling)))]
    names += (f"{names[0]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in names if name.casefold() not in taken)


def _adoption(catalog: Catalog, id: str, paths: Sequence[str]) -> Adoption:
    root = catalog.settings.roots[0]
    folder = folder_of(root, id)
    syntax, has_inputs = _syntax(catalog, paths)
    # A lone file with blanks to fill in is the question; one without is the instructions.
    roles = {_role(path) or ("user" if has_inputs else "system"): path for path in paths}
    home = catalog.settings.folder or "."
    source = [f"{role} = {quoted(posixpath.relpath(path, home))}" for role, path in roles.items()]
    lines = ["format = 1"]
    if "user" not in roles:
        lines.append(f"user_input = \"{USER_INPUT}\"  # a case's input that is the user's message")
        lines.append(f'untrusted = ["{USER_INPUT}"]  # where packs place their attacks')
    lines += ["", "[source]  # the text stays where the application reads it", *source]
    lines.append(f'syntax = "{syntax}"  # "jinja", "format" (Python\'s {{name}}) or "plain"')
    files = {"prompt.toml": "\n".join(lines) + "\n"}
    inputs = inputs_of(_tried(catalog, id, folder, files).prompt(id).version(None))
    with_cases = {**files, **starter_cases(sorted(inputs))}
    # A template that wants lists or tables cannot render the starter cases' plain text.
    with suppress(InvalidFiles):
        _tried(catalog, id, folder, with_cases)
        files = with_cases if inputs else files
    return Adoption(id, paths, folder, files)


def _tried(catalog: Catalog, id: str, folder: str, files: dict[str, str]) -> Catalog:
    """The catalog as it would be with these files. Raises InvalidFiles unless it is valid."""
    added = {f"{folder}/{name}": text.encode() for name, text in files.items()}
    after = Catalog(OverlayTree(catalog.tree, added), catalog.settings)
    if problems := prompt_problems(after.prompt(id)):
        raise InvalidFiles(problems)
    return after


def _syntax(catalog: Catalog, paths: Sequence[str]) -> tuple[Syntax, bool]:
    """The syntax in which the files have blanks to fill in, and whether there are any."""
    templates = Templates(catalog.tree, catalog.settings.roots[0])

    def has_inputs(syntax: Syntax) -> bool:
        loaded = [templates.load(path, syntax) for path in paths]
        return any(template.variables for template in loaded)

    if any(path.lower().endswith(_JINJA) for path in paths):
        return "jinja", has_inputs("jinja")
    guesses: tuple[Syntax, ...] = ("format", "jinja")
    for syntax in guesses:
        with suppress(InvalidFiles):
            if has_inputs(syntax):
                return syntax, True
    return "plain", False
