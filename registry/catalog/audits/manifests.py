"""A corpus manifest: one JSON line for each document that an app may cite."""

import posixpath
import re
from typing import NamedTuple

from registry.catalog.audits.records import objects
from registry.errors import Problem

_RISKY = re.compile("secret|credential|password|token|api_key|apikey", re.IGNORECASE)


class Entry(NamedTuple):
    path: str
    size_bytes: int
    extension: str
    tenant_id: str | None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def risky(self) -> bool:
        return bool(_RISKY.search(self.stem))


def read_manifest(text: str, path: str) -> list[Entry]:
    """Only `path` is required. Raises InvalidFiles."""
    entries = []
    problems: list[Problem] = []
    for line, row in objects(text, path, problems):
        source, size, tenant = row.get("path"), _size(row.get("size_bytes")), row.get("tenant_id")
        if not (isinstance(source, str) and source):
            fix = 'Write it as {"path": "folder/file.md"}.'
            problems.append(Problem(path, line, f"line {line} has no 'path' with text in it", fix))
        else:
            extension = str(row.get("extension") or posixpath.splitext(source)[1].lower())
            entries.append(Entry(source, size, extension, None if tenant is None else str(tenant)))
    return entries


def _size(written: object) -> int:
    """An unknown size counts as 0: it only serves the statistics."""
    whole = re.fullmatch(r"([0-9]{1,18})(?:\.0*)?", str(written))
    return int(whole[1]) if whole else 0
