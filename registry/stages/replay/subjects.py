"""Which cases of a prompt or a chain run under a change, and which of them may block."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import SUITES, Case
from registry.report.shape.common import Side, Skipped
from registry.report.shape.run import PromptReport, Reason
from registry.stages.contract import Plan, Scope
from registry.stages.expectations import CaseChanges, RetiredCasesJob, compare_cases
from registry.stages.suite import Suite, SuiteJob


class Subject(ABC):
    scope: Scope
    entry: PromptReport
    before: Sequence[Case]  # base's cases
    after: Sequence[Case]
    behaviour_changed: bool
    repairs: bool  # it is invalid on base
    has_model: bool
    needs_cases: bool  # without any, a change to it goes untested
    paths: Sequence[str]  # the files whose text it sends

    @abstractmethod
    def suite(self, name: str, cases: Sequence[Case], written_on: Side) -> Suite: ...

    def runnable(self) -> Sequence[Case]:
        return self.after

    def case_changes(self, name: str) -> CaseChanges:
        before, after = self._chosen(self.before, name), self._chosen(self.after, name)
        return compare_cases(self.entry.id, before, after)

    def plan(self, planned: Plan) -> None:
        whole = "replay" in self.scope.options.stages  # else `attack` wants the attack cases
        for name in SUITES if whole else ("attack",):
            self._plan_suite(planned, name)
        if whole and self.behaviour_changed and not self.after:
            text = f"{self.entry.id} has no cases"
            planned.known.skipped.append(Skipped(stage="replay", reason=text))
            if self.needs_cases and not self.scope.one_sided:
                planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
                planned.known.prompts.append(
                    self.entry.model_copy(update={"verdict": "inconclusive"})
                )

    def _plan_suite(self, planned: Plan, name: str) -> None:
        changed = self.case_changes(name)
        planned.known.excuses += changed.excuses
        # With one side nothing is new, and a repair must be able to merge.
        new = set() if self.scope.one_sided or self.repairs else changed.new
        cases = self._chosen(self.runnable(), name)
        if not self.behaviour_changed:
            cases = [case for case in cases if case.id in new]
        if (cases or changed.retired) and not (self.has_model or self.scope.one_sided):
            planned.needs_model.append(self.entry)
            return
        if cases:
            suite = self.suite(name, cases, "head")
            suite = replace(suite, new=new, known_failures=changed.known_failures)
            planned.jobs.append(SuiteJob(self.entry, suite, self.paths))
        if changed.retired:
            blocks = self.scope.policy.gate.changed_cases == "block"
            suite = self.suite(name, changed.retired, "base")
            planned.jobs.append(RetiredCasesJob(self.entry, suite, self.paths, blocks))

    def _chosen(self, cases: Sequence[Case], suite: str) -> list[Case]:
        wanted = set(self.scope.options.cases)
        return [c for c in cases if c.suite == suite and (not wanted or wanted & {c.id, c.name})]
