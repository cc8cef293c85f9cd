"""A change to a prompt's text, split into edits that can be undone one by one."""

import difflib
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from registry.catalog.catalog import Catalog
from registry.engine.rewriting import patch_of, rewritten_files, with_files
from registry.engine.subjects import Change, Subject
from registry.formats import layout
from registry.formats.excerpts import Excerpt, whole_file
from registry.formats.version import Version
from registry.report.shape import Edit

_ALIKE = 0.5
_MOST_PAIRINGS = 2500  # past this, a hunk's lines are paired by position


_FILE_OF_MESSAGE = {**layout.TEMPLATE_FILES, "examples": layout.EXAMPLES_FILE}
_Place = tuple[str, int]  # of an excerpt: its file, with links resolved, and where it starts


@dataclass(frozen=True)
class _Piece:
    """Text that is the same on both sides, or one edit."""

    old: str
    new: str


class Edits:
    """Edits are numbered from 0, excerpt by excerpt and from the top."""

    def __init__(
        self, change: Change[Subject], catalog: Catalog, others: Sequence[Change[Subject]] = ()
    ) -> None:
        """An edit that `others` share with the change, in an include say, is counted once."""
        self._head, self._catalog = change.head, catalog
        self._excerpts: dict[_Place, Excerpt] = {}  # head's
        self._pieces: dict[_Place, list[_Piece]] = {}
        self._places: dict[str, set[_Place]] = {}  # by the folder of head's version
        self._old_texts: dict[_Place, str] = {}
        self._dropped_includes: dict[str, str] = {}  # for when the tag that names one comes back
        for base, head in (pair for each in (change, *others) for pair in each.step_pairs):
            self._split_version(base.version, head.version)
        self._edits = [
            (place, position)
            for place, pieces in self._pieces.items()
            for position, piece in enumerate(pieces)
            if piece.old != piece.new
        ]

    def _split_version(self, base: Version, head: Version) -> None:
        tree, before, after = self._catalog.tree, base.excerpts, head.excerpts
        shifted = _shifted_messages(before, after)
        for name in {**before, **after}:
            old, new = before.get(name), after.get(name)
            if new and name in shifted:
                place = tree.real_path(new.path), new.span.start
                self._note(head, place, new, shifted[name])
                continue
            old, new = new.beside(old) if old and new else (old, new)
            if new is None and old and not old.key and name in _FILE_OF_MESSAGE:
                new = whole_file(f"{head.folder}/{_FILE_OF_MESSAGE[name]}", "")
            if new and (old or name != new.path):  # a new include is undone with its tag
                place = tree.real_path(new.path), new.span.start
                self._note(head, place, new, old.units() if old else [])
            elif old and name == old.path and not tree.is_file(name):
                self._dropped_includes[name] = old.text

    def _note(self, head: Version, place: _Place, new: Excerpt, old: Sequence[str]) -> None:
        self._excerpts[place], self._old_texts[place] = new, "".join(old)
        self._places.setdefault(head.folder, set()).add(place)
        self._pieces[place] = list(_split(old, new.units()))

    def __len__(self) -> int:
        return len(self._edits)

    def describe(self, number: int) -> Edit:
        place, position = self._edits[number]
        pieces = self._pieces[place]
        line, _ = self._excerpts[place].place(sum(len(piece.new) for piece in pieces[:position]))
        piece = pieces[position]
        return Edit(
            path=place[0], line=line, removed=piece.old.strip("\n"), added=piece.new.strip("\n")
        )

    def without(self, undone: Collection[int]) -> Subject:
        """Head with these edits undone. Raises InvalidFiles if that breaks a template."""
        return self._head.read_from(self.catalog_without(undone))

    def catalog_without(self, undone: Collection[int]) -> Catalog:
        return with_files(self._catalog, {**self._dropped_includes, **self.files(undone)})

    def patch(self, undone: Collection[int]) -> str:
        """What `git apply` takes to undo these edits on head."""
        return patch_of(self._catalog.tree, self.files(undone))

    @property
    def sources(self) -> dict[str, str]:
        """The text that each file had when it was read."""
        return {path: excerpt.source for (path, _), excerpt in self._excerpts.items()}

    def worded_like(self, number: int, text: str) -> str:
        """A new text for an edit, ending in a line break or a space where the edit does."""
        place, position = self._edits[number]
        piece = self._pieces[place][position]
        model = piece.new or piece.old
        return text.rstrip() + model[len(model.rstrip()) :] if text.strip() else ""

    def numbers_in(self, subject: Subject) -> list[int]:
        """The edits to text that one of the subjects sends, or would send with them undone."""
        folders = (step.version.folder for step in subject.steps.values())
        places = {place for folder in folders for place in self._places.get(folder, ())}
        return [number for number, (place, _) in enumerate(self._edits) if place in places]

    def files(self, undone: Collection[int], reworded: Mapping[int, str] = {}) -> dict[str, str]:
        """The new text of each file that changes when these edits are undone or reworded."""
        wanted: dict[_Place, dict[int, str]] = {}
        for number in sorted({*undone, *reworded}):
            place, position = self._edits[number]
            text = reworded.get(number, self._pieces[place][position].old)
            wanted.setdefault(place, {})[position] = text
        texts = {self._excerpts[place]: self._text(place, each) for place, each in wanted.items()}
        files = rewritten_files(self._catalog.tree, texts)
        # A tag that comes back needs the file that it names.
        for path, text in self._dropped_includes.items():
            if any(posixpath.basename(path) in each for each in files.values()):
                files[path] = text
        return files

    def _text(self, place: _Place, wanted: Mapping[int, str]) -> str:
        pieces = self._pieces[place]
        if all(wanted.get(n, piece.new) == piece.old for n, piece in enumerate(pieces)):
            return self._old_texts[place]
        # A text's last line may lack its newline, and now have a line after it.
        last_old = max((n for n, piece in enumerate(pieces) if piece.old), default=None)
        last_new = max((n for n, piece in enumerate(pieces) if piece.new), default=None)
        text, was_last = "", False
        for n, piece in enumerate(pieces):
            if kept := wanted.get(n, piece.new):
                text += "\n" * (was_last and not text.endswith("\n")) + kept
                was_last = n in (last_old, last_new) if n in wanted else n == last_new
        return text


def _shifted_messages(
    before: Mapping[str, Excerpt], after: Mapping[str, Excerpt]
) -> dict[str, list[str]]:
    """Base's units for each message that only took another's place in a list, or made one move.

    Messages are named by position, so a removed one would look like an edit of the next. It is
    undone into the start of that message instead.
    """
    if before.keys() == after.keys():
        return {}
    old_texts, new_texts = (
        {(name.partition(" ")[0], each.text) for name, each in side.items()}
        for side in (before, after)
    )
    shifted = {}
    for name in before.keys() & after.keys():
        old, new, role = before[name], after[name], name.partition(" ")[0]
        if new.key and old.text != new.text:
            moved_here, moved_away = (role, new.text) in old_texts, (role, old.text) in new_texts
            if moved_here and not moved_away:
                *units, last = new.beside(old)[0].units() or [""]
                shifted[name] = [*units, last.removesuffix("\n") + "\n", *new.units()]
            elif moved_away:
                shifted[name] = new.units() if moved_here else []
    for name in after.keys() - before.keys():
        if after[name].key and " " in name and (name.split()[0], after[name].text) in old_texts:
            shifted[name] = after[name].units()
    return shifted


def _split(old: Sequence[str], new: Sequence[str]) -> Iterator[_Piece]:
    bare = ([unit.rstrip("\n") for unit in side] for side in (old, new))
    matcher = difflib.SequenceMatcher(None, next(bare), next(bare), autojunk=len(old) > 2000)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        removed, added = old[old_start:old_stop], new[new_start:new_stop]
        if tag == "equal":
            yield _Piece("".join(added), "".join(added))
        elif any(re.search(r"\{%[-+]?\s*end|\{\{~?/", unit) for unit in (*removed, *added)):
            yield _Piece("".join(removed), "".join(added))  # a block's tags go together
        else:
            yield from paired(removed, added)


def paired(removed: Sequence[str], added: Sequence[str]) -> Iterator[_Piece]:
    """Match each reworded line with its old form, so that a deletion among them stands alone."""
    if 1 < len(removed) * len(added) <= _MOST_PAIRINGS:
        likeness, old, new = max(
            (difflib.SequenceMatcher(None, a.split()[:200], b.split()[:200]).ratio(), i, j)
            for i, a in enumerate(removed)
            for j, b in enumerate(added)
        )
        if likeness >= _ALIKE:
            yield from paired(removed[:old], added[:new])
            yield _Piece(removed[old], added[new])
            yield from paired(removed[old + 1 :], added[new + 1 :])
            return
    if len(removed) == len(added):
        yield from map(_Piece, removed, added)
    else:
        yield from (_Piece(unit, "") for unit in removed)
        yield from (_Piece("", unit) for unit in added)
