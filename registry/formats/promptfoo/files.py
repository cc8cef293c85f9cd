"""The files of one suite: `file://` references, globs and `$ref`, all inside the repository."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from registry import jsonfile, limits
from registry.errors import InvalidFiles, Problem, invalid, suggest
from registry.tree.base import Tree, join
from registry.yamlcore import CoreDocument

FILE = "file://"
DATA = (".yaml", ".yml", ".json")
JAVASCRIPT = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
_SCRIPT = re.compile(r"(.*\.(?:[cm]?[jt]s|py|rb))(?::([\w.$]+))?")
_GLOB = re.compile(r"[*?]|\[.+\]|\{.*,.*\}")


class Place(NamedTuple):
    path: str
    line: int = 1

    def fault(self, cause: str, fix: str = "") -> InvalidFiles:
        return invalid(self.path, self.line, cause, fix)

    def warning(self, cause: str, fix: str = "") -> Problem:
        return Problem(self.path, self.line, cause, fix)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Item:
    """A value, and where it is written."""

    value: Any
    place: Place
    document: CoreDocument | None = None
    key: tuple[Any, ...] = ()

    def __getitem__(self, key: Any) -> "Item":
        """An absent key gives None, placed at its table."""
        held = self.value.get(key) if isinstance(self.value, dict) else None
        value = self.value[key] if isinstance(self.value, list) and type(key) is int else held
        path = (*self.key, key)
        line = self.document.line_of(path) if self.document else self.place.line
        return Item(value, self.place._replace(line=line), self.document, path)

    def each(self) -> list["Item"]:
        """The items of a list. Any other value counts as a list of one, and None as empty."""
        if isinstance(self.value, list):
            return [self[number] for number in range(len(self.value))]
        return [] if self.value is None else [self]

    def table(self, what: str) -> dict[str, "Item"]:
        if not isinstance(self.value, dict | None):
            raise self.place.fault(f"{what} cannot be {self.value!r:.60}", "Write keys and values.")
        return {str(key): self[key] for key in self.value or ()}


def script_of(written: str) -> tuple[str, str] | None:
    """The file and function in "file://checks.py:name", if that names code."""
    match = _SCRIPT.fullmatch(written.removeprefix(FILE))
    return (match[1], match[2] or "") if match else None


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_glob(written: str) -> bool:
    return _GLOB.search(written) is not None


class SuiteFiles:
    """Paths start at the config's folder."""

    def __init__(self, tree: Tree, config: str) -> None:
        self.tree, self.folder = tree, posixpath.dirname(config)
        self.read: dict[str, None] = {}  # the paths, in order
        self._documents: dict[str, Item] = {}
        self._texts: dict[str, str] = {}

    def path(self, written: str, at: Place, folder: str | None = None) -> str:
        """Of a file that exists. Raises InvalidFiles."""
        path = self._inside(written, at, folder)
        if not self.tree.is_file(path):
            parent, _, name = path.rpartition("/")
            fix = f"The path starts at {self.folder or '.'}/. "
            raise at.fault(
                f"there is no file {path}", fix + suggest(name, self.tree.entries(parent))
            )
        self.read[path] = None
        return path

    def paths(self, written: str, at: Place, folder: str | None = None) -> list[str]:
        """A path, or the files that a glob finds. Raises InvalidFiles if there are none."""
        if not is_glob(written):
            return [self.path(written, at, folder)]
        if not (found := self.matching(written, at, folder)):
            fix = f"The pattern starts at {self.folder or '.'}/."
            raise at.fault(f"no file matches {written}", fix)
        return found

    def matching(self, pattern: str, at: Place, folder: str | None = None) -> list[str]:
        patterns = _without_braces(self._inside(pattern, at, folder))
        found = sorted({path for each in patterns for path in self._walk("", each.split("/"))})
        self.read |= dict.fromkeys(found)
        return found

    def _walk(self, folder: str, parts: list[str]) -> Iterator[str]:
        part, *rest = parts
        if part == "**":
            yield from self._walk(folder, rest or ["*"])
        for name, kind in self.tree.entries(folder).items():
            path = posixpath.join(folder, name)
            if name.startswith(".") and not part.startswith("."):
                continue
            if part == "**":
                yield from self._walk(path, parts) if kind == "folder" else ()
            elif name == part or fnmatchcase(name, part):
                yield from self._walk(path, rest) if rest else [path] * self.tree.is_file(path)

    def _inside(self, written: str, at: Place, folder: str | None) -> str:
        name = written.removeprefix(FILE).replace("\\", "/")
        if "://" in name or "{{" in name:
            cause = f"'{written}' is not supported, as it is not a plain path"
            raise at.fault(cause, "Keep the file in the repository, and write its path out.")
        if (path := join(self.folder if folder is None else folder, name)) is None:
            fix = "Write a relative path that stays inside it."
            raise at.fault(f"'{written}' is outside the repository", fix)
        return path

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self.tree.text(path) or ""
            self.read[path] = None
        return self._texts[path]

    def data(self, path: str) -> Item:
        """A YAML or JSON file."""
        if path not in self._documents:
            try:
                document = CoreDocument(self.text(path), path)
                self._documents[path] = Item(document.data, Place(path), document)
            except InvalidFiles:
                if not path.endswith(".json"):
                    raise
                # YAML gives lines, but cannot read every JSON file.
                fix = "Check the commas, quotes and brackets."
                self._documents[path] = Item(
                    jsonfile.parse(self.text(path), path, fix), Place(path)
                )
        return self._documents[path]

    def followed(self, item: Item) -> Item:
        """What a `$ref`, or a `file://` that names data, stands for. Any other item is itself."""
        for _ in range(limits.SYMLINK_HOPS):
            if is_reference(item.value) and item.value.endswith(DATA) and not is_glob(item.value):
                item = self.data(self.path(item.value, item.place))
            elif isinstance(item.value, dict) and isinstance(item.value.get("$ref"), str):
                item = self._pointed_at(item)
            else:
                return item
        raise item.place.fault("these references lead in a circle", "Break it.")

    def _pointed_at(self, item: Item) -> Item:
        file, _, pointer = item.value["$ref"].partition("#")
        found = self.data(self.path(file, item.place) if file else item.place.path)
        for name in pointer.split("/")[1:]:
            listed = dict(enumerate(found.each())) if isinstance(found.value, list) else {}
            key = name.replace("~1", "/").replace("~0", "~")
            found = listed.get(int(key), found[key]) if key.isdecimal() else found[key]
        if found.value is None:
            raise item.place.fault(
                f"the $ref '{item.value['$ref']}' leads to nothing", "Correct it."
            )
        beside = {key: value for key, value in item.value.items() if key != "$ref"}
        mixed = beside and isinstance(found.value, dict)
        return replace(found, value=found.value | beside) if mixed else found

    def inlined(self, value: Any, at: Place) -> Any:
        """Data with each `file://` in it replaced by that file's data or text."""
        if isinstance(value, dict):
            return {key: self.inlined(item, at) for key, item in value.items()}
        if isinstance(value, list):
            return [self.inlined(item, at) for item in value]
        if not is_reference(value):
            return value
        if script_of(value):
            raise at.fault(f"{value} is not supported here, as it is code", "Write the data out.")
        path = self.path(value, at)
        return self.data(path).value if path.endswith(DATA) else self.text(path)


def _without_braces(pattern: str) -> list[str]:
    """One `{a,b}`, as in *.{yaml,yml}."""
    match = re.fullmatch(r"([^{]*)\{([^{}]*)\}(.*)", pattern)
    return [match[1] + each + match[3] for each in match[2].split(",")] if match else [pattern]
