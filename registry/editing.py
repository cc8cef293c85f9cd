"""Edits users' files and folders atomically, keeping their formatting."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import tomlkit

from registry import atomic, tomlfile
from registry.decoding import decode, encoding_of
from registry.errors import RegistryError, invalid
from registry.tree.folder import FolderTree

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")


@contextmanager
def edited_toml(root: Path, path: str) -> Iterator[tomlkit.TOMLDocument]:
    """Edit a TOML file in place, or create it. Comments, encoding and line endings are kept."""
    saved = FolderTree(root).read(path) or b""
    before = decode(saved, path)
    tomlfile.parse(before, path)  # parse first with the parser whose errors name the line
    try:
        document = tomlkit.parse(before if before[-1:] in "\n" else f"{before}\n")
    except tomlkit.exceptions.ParseError as error:
        raise invalid(path, error.line, "this TOML cannot be edited", "Edit it by hand.") from error
    yield document
    after = document.as_string()
    tomlfile.parse(after, path)
    atomic.write(root / path, saved_like(saved, after, path))


def saved_like(saved: bytes, text: str, path: str = "the file") -> bytes:
    """Text in the encoding, byte order and line endings of `saved`. Raises InvalidFiles."""
    marked = next((name for name in _MARKED if saved.startswith("\ufeff".encode(name))), None)
    encoding = marked or ("utf-8" if saved.isascii() and b"\0" not in saved else encoding_of(saved))
    if "\r\n".encode(encoding) in saved:
        text = text.replace("\n", "\r\n")
    # An argument that is not valid Unicode arrives with lone surrogates.
    text = text.encode(errors="replace").decode()
    try:
        return (f"\ufeff{text}" if marked else text).encode(encoding)
    except UnicodeEncodeError as error:
        cause = f"its encoding, {encoding}, has no '{error.object[error.start]}'"
        raise invalid(path, None, cause, "Save it as UTF-8, and run this again.") from error


def create_folder(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Create a folder atomically, by renaming a hidden temporary one, which catalogs ignore."""
    draft = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}.tmp")
    try:
        for name, content in files.items():
            atomic.write(draft / name, content)
        draft.rename(folder)  # fails if the folder exists and is not empty
    except OSError as error:
        raise RegistryError(f"Cannot create {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def quoted(text: str) -> str:
    """Text as a TOML string that can be saved."""
    return tomlkit.string(text.encode(errors="replace").decode()).as_string()
