"""An audit's tests, or one pack, on an app."""

import shlex
from collections.abc import Iterator, Mapping

from registry.catalog.audits.suites import SUITE, Audit
from registry.catalog.cases import Case
from registry.report.shape.run import PromptReport
from registry.report.shape.suites import CaseReport
from registry.stages.contract import Contribution, PlannedCall
from registry.stages.suite import Suite, SuiteJob
from registry.targets.mapping import MappedTarget
from registry.trials.runner import Runner


def report_entry(path: str) -> PromptReport:
    return PromptReport(id=path, kind="audit", path=path)


def command_line(audit: Audit, case: Case) -> str:
    """The command that tries one case again."""
    words = ["audit", "run", audit.path, "--test", case.id]
    if case.suite != SUITE:
        words = ["attack", audit.path, "--pack", case.name]
    return shlex.join(["registry", *words, *["--allow-code"] * (audit.file.mode == "function")])


class AuditJob(SuiteJob):
    def __init__(self, audit: Audit, suite: Suite, unplaced: Mapping[str, str]) -> None:
        super().__init__(report_entry(audit.path), suite, [audit.path])
        self._unplaced, self._sends = unplaced, audit.file.mode == "http"

    def first_round(self) -> Iterator[PlannedCall]:
        return super().first_round() if self._sends else iter(())

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        try:
            part = await super().run(runner, alpha)
        finally:
            for target in (self.suite.base, self.suite.head):
                if isinstance(target, MappedTarget):
                    await target.close()
        part.prompts[0].suites[0].cases += [
            CaseReport(id=id, status="not_applicable", note=why)
            for id, why in self._unplaced.items()
        ]
        return part
