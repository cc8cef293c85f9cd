"""A case as a TOML file that a person can read and review."""

import re
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any

import tomlkit

from registry.tree.base import Tree


def free_case_name(tree: Tree, folder: str, stem: str, taken: Collection[str]) -> tuple[str, str]:
    """An id that is not `taken`, and its path in a suite's folder, where nothing is yet."""
    names = {name.lower() for name in tree.entries(folder)}  # a file system may ignore case
    ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    id = next(id for id in ids if id not in taken and f"{id}.toml".lower() not in names)
    return id, f"{folder}/{id}.toml"


def case_toml(tables: Mapping[str, Any]) -> str:
    """Empty tables are left out. Raises ValueError for a null, which TOML cannot hold."""
    text = tomlkit.dumps({name: _readable(table) for name, table in tables.items() if table})
    return re.sub(r"[^\n -~]", _visible, text)


def _readable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_readable(item) for item in value]
    # TOML drops a string's first line break, and editors and git rewrite a carriage return.
    if isinstance(value, str) and "\n" in value and "\r" not in value and value[0] != "\n":
        return tomlkit.string(value, multiline=True)
    return value


def _visible(character: re.Match[str]) -> str:
    """Escape an invisible character, so that a reviewer can see it."""
    return character[0] if character[0].isprintable() else f"\\U{ord(character[0]):08X}"
