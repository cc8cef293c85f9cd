"""A prompt with some of its text rewritten: as a subject to test, as files, and as a patch."""

import difflib
import re
from collections.abc import Mapping
from typing import TypeVar

from registry.catalog.catalog import Catalog
from registry.engine.subjects import Subject
from registry.formats.excerpts import LINE, Excerpt
from registry.tree.base import Tree
from registry.tree.folder import OverlayTree

S = TypeVar("S", bound=Subject)
Files = Mapping[str, str]  # whole texts with LF line ends, by path


def with_texts(subject: S, catalog: Catalog, texts: Mapping[Excerpt, str]) -> S:
    """The subject with these of its excerpts rewritten. Raises InvalidFiles if it then breaks."""
    return subject.read_from(with_files(catalog, rewritten_files(catalog.tree, texts)))


def with_files(catalog: Catalog, files: Files) -> Catalog:
    tree = OverlayTree(catalog.tree, {path: text.encode() for path, text in files.items()})
    return Catalog(tree, catalog.settings, catalog.code)


def rewritten_files(tree: Tree, texts: Mapping[Excerpt, str]) -> dict[str, str]:
    """The new text of each file that holds one of the excerpts, with links resolved."""
    placed = {(tree.real_path(excerpt.path), excerpt.span.start): excerpt for excerpt in texts}
    files = {path: excerpt.source for (path, _), excerpt in placed.items()}
    # From the end of each file, so that the spans before an edit stay where they are.
    for (path, _), excerpt in sorted(placed.items(), key=lambda item: item[0], reverse=True):
        files[path] = excerpt.format.replace(files[path], excerpt, texts[excerpt])
    return files


def patch_of(tree: Tree, files: Files) -> str:
    """What `git apply` takes to give the tree's files these texts."""
    lines: list[str] = []
    for path, text in files.items():
        saved = tree.read(path)
        before = re.findall(LINE, (saved or b"").decode(errors="replace"))
        start = "/dev/null" if saved is None else f"a/{path}"
        lines += difflib.unified_diff(before, lines_like(before, text), start, f"b/{path}")
    ending = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + ending for line in lines)


def lines_like(saved: list[str], text: str) -> list[str]:
    """Kept lines keep their own line ends, and new ones get the file's usual one."""
    mark = "\ufeff" if saved and saved[0].startswith("\ufeff") else ""
    plain = [line.replace("\r\n", "\n") for line in saved]
    usual = "\r\n" if 2 * sum(line.endswith("\r\n") for line in saved) >= len(saved) > 0 else "\n"
    wanted = re.findall(LINE, mark + text)
    lines = [line.replace("\n", usual) for line in wanted]
    for old, new, size in difflib.SequenceMatcher(None, plain, wanted).get_matching_blocks():
        lines[new : new + size] = saved[old : old + size]
    return lines
