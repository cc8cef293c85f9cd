"""Reads the images and PDFs that cases and default inputs name, and names them in saved cases."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from registry import tomlfile
from registry.catalog.cases import Case
from registry.errors import InvalidFiles, Problem, collecting, invalid, suggest
from registry.media import EXTENSIONS, BadMedia, Media, as_media
from registry.tree.base import Tree, join


def read_media(tree: Tree, folder: str, written: str) -> Media:
    """The file at a path that starts at `folder`. Raises BadMedia."""
    path = join(folder, written.replace("\\", "/"))
    if path is None:
        raise BadMedia(f"'{written}' is outside the repository")
    if (data := tree.read(path)) is None:
        parent, _, name = path.rpartition("/")
        offer = suggest(name, (n for n in tree.entries(parent) if n.lower().endswith(EXTENSIONS)))
        raise BadMedia(f"there is no file {path}. The path starts at {folder or '.'}/. {offer}")
    return Media.of_bytes(data, path, path)


class Attachments:
    """Loads the inputs called `names`. A file that many cases name is read and held once."""

    def __init__(self, tree: Tree, names: Collection[str]) -> None:
        self._tree, self._names = tree, names
        self._read: dict[tuple[str, str], Media] = {}

    def of_cases(self, cases: list[Case]) -> list[Case]:
        """Raises InvalidFiles with every problem."""
        if not self._names:
            return cases
        loaded = []
        problems: list[Problem] = []
        for case in cases:
            with collecting(problems):
                path, line = case.path or "", case.line
                inputs = self.of_table(case.input, path, ("input",), line)
                later = [self.of_table(t, path, ("follow_ups",), line) for t in case.follow_ups]
                loaded.append(replace(case, input=inputs, follow_ups=tuple(later)))
        if problems:
            raise InvalidFiles(problems)
        return loaded

    def of_table(
        self, inputs: Mapping[str, Any], path: str, key: tomlfile.Key, line: int | None = None
    ) -> dict[str, Any]:
        """`inputs` are written under `key` in the file `path`. Raises InvalidFiles."""
        loaded = dict(inputs)
        for name in (name for name in inputs if name in self._names):
            try:
                loaded[name] = attached(inputs[name], partial(self._file, posixpath.dirname(path)))
            except BadMedia as error:
                line = line or tomlfile.line_of(self._tree.text(path) or "", (*key, name))
                cause, _, fix = str(error).partition(". ")
                fix = fix.strip() or 'Name an image or a PDF, as in { file = "receipt.png" }.'
                raise invalid(path, line, f"'{name}': {cause}", fix) from error
        return loaded

    def _file(self, folder: str, written: str) -> Media:
        if (folder, written) not in self._read:
            self._read[folder, written] = read_media(self._tree, folder, written)
        return self._read[folder, written]


def attached(value: Any, read: Callable[[str], Media]) -> Any:
    """A media input as a user writes it, with each file read. Raises BadMedia."""

    def one(item: Any) -> Any:
        if isinstance(item, dict) and list(item) == ["file"] and isinstance(item["file"], str):
            return read(item["file"])
        is_path = isinstance(item, str) and not item.startswith(("data:", "http:", "https:"))
        return read(item) if is_path and item else item

    return as_media(list(map(one, value)) if isinstance(value, list) else one(value))


def as_written(value: Any, folder: str) -> Any:
    """Inputs as a case file in `folder` states them."""
    if isinstance(value, Media):
        return {"file": posixpath.relpath(value.path, folder)} if value.path else value.url
    if isinstance(value, Mapping):
        return {key: as_written(item, folder) for key, item in value.items()}
    return [as_written(v, folder) for v in value] if isinstance(value, list | tuple) else value


def unlisted_media(cases: Sequence[Case]) -> Iterator[Problem]:
    """Inputs that look like a picture's file, but that the prompt sends as text."""
    for case in cases:
        for name, value in case.input.items():
            match value:
                case {"file": str(file)} if len(value) == 1 and file.lower().endswith(EXTENSIONS):
                    cause = f"'{name}' is sent as text, and the model never sees {file}"
                    fix = f'Add media = ["{name}"] to prompt.toml.'
                    yield Problem(case.path or case.name, case.line or 1, cause, fix)
