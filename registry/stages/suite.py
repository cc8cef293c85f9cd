"""The job that runs one suite of cases, for every stage that has cases."""

from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.hashing import digest
from registry.models.types import Draw
from registry.report.shape.run import PromptReport
from registry.stages.contract import Contribution, Job, PlannedCall
from registry.stats.gate import Gate
from registry.targets.base import Target
from registry.trials.comparison import Comparison
from registry.trials.records import CaseRecord, SideRecord
from registry.trials.runner import Grader, Runner, together


@dataclass(frozen=True)
class Suite:
    """Cases, the targets to run them on, and what may block. Cases are named by their ids."""

    name: str
    cases: Sequence[Case]
    head: Target
    base: Target | None = None  # None: no baseline
    graders: Sequence[Grader] = ()
    screen: int = 1  # first-round draws
    strict: bool = False  # with one side only: any failed draw blocks
    new: Collection[str] = ()  # added or edited: these block if they always fail
    known_failures: Collection[str] = ()  # reported, and outside the gate
    accepted: Mapping[str, str] = field(default_factory=dict)  # the reason, by case
    accepted_whole: str | None = None
    accepted_path: str | None = None
    exempt: bool = False  # weak on purpose: reported, and never blocks
    reproduce: Callable[[Case], str] | None = None  # a shell command
    change: Change | None = None  # lets the pipeline search its edits for a cause


@dataclass
class Evidence:
    """What a suite's draws showed."""

    comparison: Comparison
    records: list[CaseRecord]
    gate: Gate  # over the cases that can block
    broken: set[str]  # convicted by their own test, accepted ones included
    cleared: set[str]
    always_failing: set[str]


class SuiteJob(Job):
    def __init__(self, entry: PromptReport, suite: Suite, paths: Sequence[str] = ()) -> None:
        self.entry, self.suite = entry, suite
        self.label = suite.name
        self.paths = [*paths, *{case.path for case in suite.cases if case.path}]
        self.paths += [path for grader in suite.graders for path in grader.paths]
        self.models = [*suite.head.models, *(suite.base.models if suite.base else ())]
        self.models += [model for grader in suite.graders for model in grader.models]
        self._comparable = {
            case.id for case in suite.cases if suite.base and suite.base.refusal(case) is None
        }
        self._differs = suite.base is not None and suite.base.fingerprint != suite.head.fingerprint
        self.gated = int(self._differs and bool(self._comparable) and not suite.exempt)

    def first_round(self) -> Iterator[PlannedCall]:
        suite = self.suite
        for case in suite.cases:
            both = suite.base and self._differs and case.id in self._comparable
            gradings = sum(grader.calls(case) for grader in suite.graders)
            for target in filter(None, (suite.base if both else None, suite.head)):
                call = target.first_call(case)
                for number in range(suite.screen):
                    draw = Draw(case.name, "screen", number)
                    yield PlannedCall(call, draw)
                    yield from [PlannedCall(None, draw)] * (target.later_calls + gradings)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        from registry.stages.suite_report import contribution

        return contribution(self.entry, self.suite, await self.gather(runner, alpha))

    async def gather(self, runner: Runner, alpha: float) -> Evidence:
        suite = self.suite
        comparison = Comparison(
            runner, suite.base, suite.head, suite.graders, self._id(), suite.screen
        )
        records = [
            CaseRecord(case, SideRecord() if case.id in self._comparable else None)
            for case in suite.cases
        ]
        judged: list[CaseRecord] = []
        accepted: list[CaseRecord] = []  # confirmed like any other, but apart, so as not to block
        watched: list[CaseRecord] = []
        for record in records:
            if record.base is None or record.case.id in suite.known_failures or suite.exempt:
                watched.append(record)
            else:
                (accepted if record.case.id in suite.accepted else judged).append(record)
        work: list[Coroutine[Any, Any, Any]] = [
            comparison.gated(judged, alpha),
            comparison.gated(accepted, alpha),
            comparison.first_round(watched),
        ]
        gates: list[Gate] = (await together(work))[:2]
        excused = {*suite.known_failures, *suite.accepted}
        new = [r for r in records if r.case.id in suite.new and r.case.id not in excused]
        groups = list(zip((judged, accepted), gates, strict=True))
        broken = {group[n].case.id for group, gate in groups for n in gate.broken}
        unproven = [record for record in new if record.case.id not in broken and not suite.exempt]
        return Evidence(
            comparison,
            records,
            gates[0],
            broken,
            cleared={group[n].case.id for group, gate in groups for n in gate.cleared},
            always_failing={r.case.id for r in await comparison.always_failing(unproven)},
        )

    def _id(self) -> str:
        suite = self.suite
        if not self._differs or suite.base is None:
            return ""
        cases = [(case.id, case.fingerprint()) for case in suite.cases]
        graders = [grader.fingerprint for grader in suite.graders]
        sides = (suite.base.fingerprint, suite.head.fingerprint)
        return digest(sides, suite.name, cases, graders, suite.screen)[:24]
