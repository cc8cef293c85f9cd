"""A blocked change, and the means to test it again with some of its edits undone or reworded."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.engine.edits import Edits
from registry.engine.rewriting import Files, patch_of, with_files
from registry.engine.run import JobResults, Run
from registry.engine.runner import Runner
from registry.engine.subjects import CatalogSubject, Subject
from registry.engine.suite import Suite
from registry.errors import invalid
from registry.features.cause import regressions, replay_of
from registry.features.cause.search import RevertTests
from registry.features.repair.search import SAMPLES_FOR_A_CASE, BrokenCase
from registry.report.shape import CaseReport, PromptReport, Repair, Tally


class Regression(NamedTuple):
    suite: Suite
    case: Case
    report: CaseReport
    search: BrokenCase


class BlockedChange:
    def __init__(self, run: Run, runner: Runner) -> None:
        self.run, self._runner = run, runner
        self._changes = {_name(change.head): change for change in run.changes if change.base}
        changed = [change for change in self._changes.values() if change.behaviour_changed]
        self.edits = Edits(changed[0], run.head, changed[1:]) if changed else None
        self.regressions: dict[tuple[object, str], Regression] = {}

    def runner(self) -> Runner:
        """A new one each time, so that running out of calls is not the error of the run itself."""
        return Runner(self._runner.progress)

    def note_regressions(self, results: JobResults, budget: int = SAMPLES_FOR_A_CASE) -> bool:
        """Whether the results hold a broken case that was not yet known."""
        known = len(self.regressions)
        for suite, case, report in regressions(results):
            assert suite.change and report.base and report.head
            name = _name(suite.change.head)
            if self.edits is None or (name, case.name) in self.regressions:
                continue
            change = self._changes[name]  # the results may be those of a repaired head
            suite = replace(suite, change=change)
            replay = replay_of(self.run, self.runner(), self.edits.catalog_without, suite, case)
            tests = RevertTests(replay, report.base, report.head, budget)
            search = BrokenCase(frozenset(self.edits.numbers_in(change.head)), tests)
            self.regressions[name, case.name] = Regression(suite, case, report, search)
        return len(self.regressions) > known

    def with_files(self, files: Files) -> Run:
        """The same comparison with head's files replaced. Raises InvalidFiles."""
        run, head = self.run, with_files(self.run.head, files)
        changes = [replace(change, head=change.head.read_from(head)) for change in run.changes]
        for before, after in zip(run.changes, changes, strict=True):
            if _all_but_text(before.head) != _all_but_text(after.head):
                raise invalid(before.head.path, None, "a repair may change a prompt's text only")
        trusted = head if run.trusted is run.head else run.trusted
        return replace(run, head=head, trusted=trusted, changes=changes)

    def repair(
        self, undone: Collection[int], reworded: Mapping[int, str], restored: Tally, tested_on: str
    ) -> Repair:
        edits = self.edits
        assert edits is not None
        return Repair(
            patch=patch_of(self.run.head.tree, edits.files(undone, reworded)),
            undone=[edits.describe(number) for number in sorted(undone)],
            reworded=[
                edit.model_copy(update={"removed": edit.added, "added": text.strip("\n")})
                for edit, text in ((edits.describe(n), reworded[n]) for n in sorted(reworded))
            ],
            kept=len(edits) - len(undone) - len(reworded),
            restored=restored,
            tested_on=tested_on,
        )


def lost_gains(before: Iterable[PromptReport], after: Iterable[PromptReport]) -> list[str]:
    """The cases that head improved on, and the repaired head was not seen to."""

    def cases(prompts: Iterable[PromptReport]) -> dict[str, CaseReport]:
        return {f"{s.name}/{c.id} in {p.id}": c for p in prompts for s in p.suites for c in s.cases}

    gained, now = ("fixed", "improved"), cases(after)
    return [
        name
        for name, case in cases(before).items()
        if case.status in gained and (name not in now or now[name].status not in gained)
    ]


def _name(subject: Subject) -> tuple[str, str | None]:
    return subject.id, subject.version_name


def _all_but_text(subject: CatalogSubject) -> list[object]:
    return [subject.settings, subject.files.config, [case.fingerprint() for case in subject.cases]]
