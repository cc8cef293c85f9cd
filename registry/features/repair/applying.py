"""Hands over a repair, as a patch or by writing it into the work tree, and loses nothing."""

import re

from registry import atomic
from registry.editing import saved_like
from registry.engine.rewriting import lines_like
from registry.engine.run import Run
from registry.errors import RegistryError
from registry.features.repair.fixing import Fix
from registry.formats.excerpts import LINE
from registry.tree.folder import FolderTree
from registry.tree.plumbing import IndexTree
from registry.wording import counted


def apply(run: Run, fix: Fix) -> None:
    """If one file is refused, none is written."""
    root = run.location.root
    work_tree = FolderTree(root)
    for path, text in fix.files.items():
        before = fix.tested.get(path, "")
        if (work_tree.text(path) or "") != before or work_tree.real_path(path) != path:
            raise RegistryError(
                f"{path} has uncommitted changes, or another branch is checked out, so nothing was "
                "written. Commit or stash them, or check out the branch, and run this again."
            )
        if lost := _uncommitted_lines(run, path, before, text):
            raise RegistryError(
                f"The repair removes {counted(lost, 'uncommitted line')} of {path}, so nothing was "
                "written. Commit or stage the file first, or leave out --apply to get a patch."
            )
    saved = {path: _as_saved(work_tree.read(path) or b"", text) for path, text in fix.files.items()}
    for path, content in saved.items():
        atomic.write(root / path, content)


def _uncommitted_lines(run: Run, path: str, before: str, after: str) -> int:
    """How many of the lines that would go are in neither the last commit nor the index."""
    assert run.history
    if run.history.head:
        return 0
    repository = run.history.repository
    copies = (repository.tree(repository.commit("HEAD")), IndexTree(run.location.root))
    kept = set("\n".join([after, *(tree.text(path) or "" for tree in copies)]).split("\n"))
    return sum(bool(line.strip()) and line not in kept for line in before.split("\n"))


def _as_saved(saved: bytes, text: str) -> bytes:
    if not _is_utf8(saved):
        return saved_like(saved, text)
    return "".join(lines_like(re.findall(LINE, saved.decode()), text)).encode()


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def refuse_unusable_patch(run: Run, fix: Fix, printed: bool) -> None:
    for path in fix.files:
        if not _is_utf8(run.head.tree.read(path) or b""):
            raise RegistryError(f"{path} is not UTF-8, so a patch would not apply. Use --apply.")
    if printed and fix.report.repair and fix.report.repair.patch != fix.patch:
        raise RegistryError(
            "The patch holds a secret, so it is not printed. Use --apply or -o FILE."
        )
