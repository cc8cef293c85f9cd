"""The units that a change adds, rewords or deletes. One that only moves is none of these."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from registry.engine.edits import paired
from registry.features.lines.units import Unit, units_by_excerpt
from registry.formats.version import Version
from registry.report.shape import LineReport

_MANY_LINES = 2000  # past this, difflib's shortcut for frequent lines keeps matching quick


class ChangedUnit(NamedTuple):
    old: Unit | None
    new: Unit | None
    path: str  # on head, also for a deleted unit
    line: int

    def as_untested(self) -> LineReport:
        old, new = self.old, self.new
        line = LineReport(path=self.path, line=self.line, status="untested")
        if old and new:
            line.change, line.text, line.was = "reworded", new.text, old.text
        elif new:
            line.change, line.text = "added", new.text
        elif old:
            line.change, line.text = "deleted", old.text
        return line


def changed_units(base: Version | None, head: Version) -> list[ChangedUnit]:
    before, after = units_by_excerpt(base) if base else {}, units_by_excerpt(head)
    edits = [
        edit
        for name in {**after, **before}
        for edit in _edits(before.get(name, []), after.get(name, []))
    ]
    gone = Counter(edit.old.key for edit in edits if edit.old)
    come = Counter(edit.new.key for edit in edits if edit.new)

    def unless_moved(unit: Unit | None, others: Counter[str]) -> Unit | None:
        if unit is None or not unit.testable:
            return None
        others[unit.key] -= 1
        return None if others[unit.key] >= 0 else unit

    edits = [
        e._replace(old=unless_moved(e.old, come), new=unless_moved(e.new, gone)) for e in edits
    ]
    return [edit for edit in edits if edit.old or edit.new]


def _edits(before: Sequence[Unit], after: Sequence[Unit]) -> Iterator[ChangedUnit]:
    def place(position: int, old: Unit | None) -> tuple[str, int]:
        if position < len(after):
            return after[position].path, after[position].line
        if after:
            return after[-1].path, after[-1].excerpt.place(after[-1].end)[0]
        assert old
        return old.path, old.line

    old_keys, new_keys = ([f"{unit.key}\n" for unit in side] for side in (before, after))
    matcher = SequenceMatcher(None, old_keys, new_keys, autojunk=len(before) > _MANY_LINES)
    for tag, i, old_stop, j, new_stop in matcher.get_opcodes():
        pieces = paired(old_keys[i:old_stop], new_keys[j:new_stop]) if tag != "equal" else ()
        for piece in pieces:
            old, new = before[i] if piece.old else None, after[j] if piece.new else None
            yield ChangedUnit(old, new, *place(j, old))
            i, j = i + bool(old), j + bool(new)
