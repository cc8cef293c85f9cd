"""Reruns the cases that did better on head, to tell an improvement from luck.

It runs last, on a budget of its own, and never alters the verdict.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.engine.run import JobResults, Run
from registry.engine.runner import Runner, Trial, together
from registry.engine.suite import Suite
from registry.engine.suite_job import SuiteJob
from registry.models.types import Draw
from registry.report.shape import CaseReport
from registry.stats.improvement import Improvements


class _Candidate(NamedTuple):
    suite: Suite
    case: Case
    report: CaseReport

    def trials(self, number: int) -> list[Trial]:
        suite, case, _ = self
        assert suite.base
        scope = suite.comparison_id
        return [
            Trial(
                target, case, Draw(case.name, "improved", number, f"{scope}/{side}"), suite.graders
            )
            for side, target in (("base", suite.base), ("head", suite.head))
        ]

    @property
    def calls(self) -> int:
        """What one pair takes."""
        gradings = sum(grader.calls(self.case) for grader in self.suite.graders)
        return sum(1 + trial.target.later_calls + gradings for trial in self.trials(0))


async def confirm_improvements(run: Run, runner: Runner, results: JobResults) -> None:
    """Turn "fixed" into "improved" where fresh samples agree."""
    # Each subject has its own budget, so that shards give what one machine would.
    by_subject: dict[str, list[_Candidate]] = defaultdict(list)
    for job, part in results:
        if isinstance(job, SuiteJob) and job.suite.sides_differ:
            cases = {case.id: case for case in job.suite.cases}
            reports = (c for entry in part.prompts for suite in entry.suites for c in suite.cases)
            by_subject[job.subject] += [
                _Candidate(job.suite, cases[report.id], report)
                for report in reports
                if report.status == "fixed" and report.id in cases and not report.blocks
            ]
    # A runner of its own, so that running out of calls here is not the run's error.
    await together([_confirm(run, Runner(runner.progress), each) for each in by_subject.values()])


async def _confirm(run: Run, runner: Runner, candidates: Sequence[_Candidate]) -> None:
    gate = run.policy.gate
    costs = [candidate.calls for candidate in candidates]
    test = Improvements(costs, gate.false_block_rate, gate.improvement_calls)
    fresh: dict[int, list[tuple[bool | None, bool | None]]] = defaultdict(list)
    while (wanted := test.next_round()) and not runner.stops:
        outcomes = await runner.run([t for at, n in wanted for t in candidates[at].trials(n)])
        passed = [outcome.passed for outcome in outcomes]
        pairs = list(zip(passed[::2], passed[1::2], strict=True))
        test.record(pairs)
        for (at, _), pair in zip(wanted, pairs, strict=True):
            fresh[at].append(pair)
    for at in test.confirmed:
        report = candidates[at].report
        report.status = "improved"
        for tally, results in zip(
            (report.base, report.head), zip(*fresh[at], strict=True), strict=True
        ):
            assert tally
            tally.passed += results.count(True)
            tally.failed += results.count(False)
