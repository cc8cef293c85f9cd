"""A pair of a prompt's versions, as replay sees it."""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.catalog.judges import is_judge
from registry.report.shape.common import Side
from registry.stages.contract import Scope
from registry.stages.expectations import CaseChanges
from registry.stages.graders import adds_judge, answer_graders
from registry.stages.prompt_suites import command_line, prompt_suite, sent_paths
from registry.stages.replay.subjects import Subject
from registry.stages.suite import Suite


class PromptSubject(Subject):
    def __init__(self, scope: Scope, change: Change) -> None:
        self.scope, self.entry, self._change = scope, scope.entry(change), change
        self.before = change.base.prompt.cases if change.base else ()
        self.after = change.head.prompt.cases
        self.behaviour_changed, self.repairs = change.behaviour_changed, change.repairs
        self.has_model = change.head.model is not None
        prompt = change.head.prompt
        self.needs_cases = not (
            change.exempt or prompt.config.packs or is_judge(scope.head, prompt)
        )
        self.paths = sent_paths(change)

    def runnable(self) -> Sequence[Case]:
        return self._change.cases

    def case_changes(self, name: str) -> CaseChanges:
        changed = super().case_changes(name)
        if self._change.retired or self._has_successor():
            return replace(changed, new=set(), retired=[])
        if adds_judge(self.scope, self._change):
            return replace(changed, new={case.id for case in self.after})
        return changed

    def suite(self, name: str, cases: Sequence[Case], written_on: Side) -> Suite:
        scope, change = self.scope, self._change
        owner = change.base if written_on == "base" and change.base else change.head
        return replace(
            prompt_suite(scope, change, name, cases),
            graders=answer_graders(scope, owner.prompt, cases),
            reproduce=lambda case: command_line(
                scope, change, "test", "--case", case.name, "--repeat", "5"
            ),
        )

    def _has_successor(self) -> bool:
        """A case that comes with its fix in a staged version is held to that, not the live one."""
        if self.behaviour_changed:
            return False
        others = (c for c in self.scope.changes if c.id == self.entry.id and not c.live)
        return any(not (other.retired or other.exempt) for other in others)
