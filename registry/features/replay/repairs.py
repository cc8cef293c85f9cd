"""`gate.repairs = "block"`: blocks a change after which more first attempts are invalid.

It is a suite of its own. If a repair failed the case itself, a case that needed one on base could
never show a regression.
"""

from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.checks.answer import Answer, CheckResult
from registry.checks.expectation import Expectation
from registry.engine.run import Contribution, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, Subject
from registry.engine.suite_job import SuiteJob, suite_of
from registry.models.types import Draw
from registry.report.shape import REPAIRS, Reason
from registry.settings import ModelSettings


class _FirstAttempt:
    fingerprint = REPAIRS
    models: Sequence[ModelSettings] = ()
    paths: Sequence[str] = ()

    def calls(self, case: Case) -> int:
        return 0

    async def grade(self, case: Case, answer: Answer, draw: Draw) -> Sequence[CheckResult]:
        steps = (answer, *answer.steps.values())
        valid = not any(step.repaired or step.malformed for step in steps)
        return [CheckResult(REPAIRS, valid, "the first attempt was invalid")]


class _RepairsJob(SuiteJob):
    async def run(self, runner: Runner, alpha: float) -> Contribution:
        part = await super().run(runner, alpha)
        (entry,) = part.prompts
        (suite,) = entry.suites
        entry.base_metrics = entry.head_metrics = None  # the cases' own suite has these answers
        if not (suite.dropped or any(case.status == "regressed" for case in suite.cases)):
            return part if entry.verdict != "pass" else Contribution(excuses=part.excuses)
        before, after = (c.repaired if c else 0 for c in (suite.base_answers, suite.head_answers))
        total = suite.head_answers.total if suite.head_answers else 0
        text = (
            f"{after:,} of {total:,} answers needed repair in {self.subject} ({before:,} on base)"
        )
        if entry.verdict == "block":
            part.reasons = [Reason(verdict="block", text=f"{text}, a confirmed rise")]
        elif entry.verdict == "pass":
            part.reasons = [Reason(verdict="pass", text="a rise in repairs was accepted")]
        return part


def repairs_jobs(run: Run, change: Change[Subject], cases: Sequence[Case]) -> list[SuiteJob]:
    """The first round asks what the cases' own suite asks, so the cache answers it."""
    steps = change.head.steps.values()
    may_repair = any(s.prompt.validates_answers and s.prompt.output.attempts > 1 for s in steps)
    if not (change.base and change.behaviour_changed and may_repair) or change.exempt:
        return []
    unchecked = [replace(case, expectation=Expectation(stance="checks_only")) for case in cases]
    suite = replace(suite_of(run, change, REPAIRS, unchecked), graders=[_FirstAttempt()])
    if not suite.comparable:
        return []
    return [_RepairsJob(run.entry(change), suite, change.head.sent_paths)]
