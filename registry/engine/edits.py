"""A change to a prompt's text, split into edits that can be undone one by one."""

import codecs
import difflib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from registry.catalog.catalog import Catalog
from registry.engine.subjects import Change, Subject
from registry.formats.version import Version
from registry.report.shape import Edit
from registry.tree.folder import OverlayTree

_ALIKE = 0.5
_MOST_PAIRINGS = 2500  # past this, a hunk's lines are paired by position
_LINE = r"[^\n]*\n|[^\n]+"


@dataclass(frozen=True)
class _Piece:
    """Text that is the same on both sides, or one edit."""

    old: str
    new: str


class Edits:
    """Edits are numbered from 0, file by file and from the top."""

    def __init__(self, change: Change[Subject], catalog: Catalog) -> None:
        self._head, self._catalog = change.head, catalog
        self._pieces: dict[str, list[_Piece]] = {}
        self._dropped_includes: dict[str, str] = {}
        for base, head in change.step_pairs:
            self._split_version(base.version, head.version)
        self._places = [
            (path, position)
            for path, pieces in self._pieces.items()
            for position, piece in enumerate(pieces)
            if piece.old != piece.new
        ]

    def _split_version(self, base: Version, head: Version) -> None:
        before, after = base.files, head.files
        for role in {**before, **after}:
            if role in ("system", "examples", "user") or (role in before and role in after):
                old_path, old = before.get(role, ("", ""))
                beside = f"{head.folder}/{posixpath.basename(old_path)}"
                path, new = after.get(role, (beside, ""))
                pieces = _split_turns(old, new) if role == "examples" else _split_lines(old, new)
                self._pieces[self._catalog.tree.real_path(path)] = list(pieces)
            elif role in before and not self._catalog.tree.is_file(role):
                self._dropped_includes[role] = before[role][1]  # for when its tag comes back

    def __len__(self) -> int:
        return len(self._places)

    def describe(self, number: int) -> Edit:
        path, position = self._places[number]
        pieces = self._pieces[path]
        line = 1 + sum(piece.new.count("\n") for piece in pieces[:position])
        piece = pieces[position]
        return Edit(
            path=path, line=line, removed=piece.old.strip("\n"), added=piece.new.strip("\n")
        )

    def without(self, undone: Collection[int]) -> Subject:
        """Head with these edits undone. Raises InvalidFiles if that breaks a template."""
        texts = {**self._dropped_includes, **self._texts(undone)}
        tree = OverlayTree(
            self._catalog.tree, {path: text.encode() for path, text in texts.items()}
        )
        return self._head.read_from(Catalog(tree, self._catalog.settings))

    def patch(self, undone: Collection[int]) -> str:
        """What `git apply` takes to undo these edits on head."""
        lines: list[str] = []
        present = self._texts(())
        for path, text in self._texts(undone).items():
            saved = self._catalog.tree.read(path)
            start = "/dev/null" if saved is None else f"a/{path}"
            now, wanted = (_as_saved(version, saved or b"") for version in (present[path], text))
            lines += difflib.unified_diff(now, wanted, start, f"b/{path}")
        ending = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + ending for line in lines)

    def _texts(self, undone: Collection[int]) -> dict[str, str]:
        places = {self._places[number] for number in undone}
        texts = {}
        for path, pieces in self._pieces.items():
            chosen = [p.old if (path, n) in places else p.new for n, p in enumerate(pieces)]
            *early, last = [text for text in chosen if text] or [""]
            # A file's last line may lack its newline, and now have a line after it.
            texts[path] = "".join(t if t.endswith("\n") else f"{t}\n" for t in early) + last
        return texts


def _as_saved(text: str, saved: bytes) -> list[str]:
    text = text.replace("\n", "\r\n") if b"\r\n" in saved else text
    return re.findall(_LINE, f"\ufeff{text}" if saved.startswith(codecs.BOM_UTF8) else text)


def _split_turns(old: str, new: str) -> Iterator[_Piece]:
    """Half an example is not valid TOML, so the unit is a user turn with the replies to it."""

    def exchanges(text: str) -> list[str]:
        found: list[str] = []
        for turn in re.split(r"(?m)^(?=\[\[turns\]\])", text):
            if found and re.search(r"""(?m)^role\s*=\s*["']assistant""", turn):
                found[-1] += turn
            elif turn:
                found.append(turn)
        return found

    return _split(exchanges(old), exchanges(new))


def _split_lines(old: str, new: str) -> Iterator[_Piece]:
    return _split(re.findall(_LINE, old), re.findall(_LINE, new))


def _split(old: Sequence[str], new: Sequence[str]) -> Iterator[_Piece]:
    bare = ([unit.rstrip("\n") for unit in side] for side in (old, new))
    matcher = difflib.SequenceMatcher(None, next(bare), next(bare), autojunk=len(old) > 2000)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        removed, added = old[old_start:old_stop], new[new_start:new_stop]
        if tag == "equal":
            yield _Piece("".join(added), "".join(added))
        elif any(re.search(r"\{%[-+]?\s*end", unit) for unit in (*removed, *added)):
            yield _Piece("".join(removed), "".join(added))  # a block's tags go together
        else:
            yield from _paired(removed, added)


def _paired(removed: Sequence[str], added: Sequence[str]) -> Iterator[_Piece]:
    """Match each reworded line with its old form, so that a deletion among them stands alone."""
    if 1 < len(removed) * len(added) <= _MOST_PAIRINGS:
        likeness, old, new = max(
            (difflib.SequenceMatcher(None, a.split()[:200], b.split()[:200]).ratio(), i, j)
            for i, a in enumerate(removed)
            for j, b in enumerate(added)
        )
        if likeness >= _ALIKE:
            yield from _paired(removed[:old], added[:new])
            yield _Piece(removed[old], added[new])
            yield from _paired(removed[old + 1 :], added[new + 1 :])
            return
    if len(removed) == len(added):
        yield from map(_Piece, removed, added)
    else:
        yield from (_Piece(unit, "") for unit in removed)
        yield from (_Piece("", unit) for unit in added)
