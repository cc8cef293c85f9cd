"""A suite of cases, and `compare`, which runs one on base and head through the gate."""

from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from registry.catalog.cases import Case
from registry.engine.comparison import CaseRecord, Comparison, SideRecord
from registry.engine.runner import Grader, Runner, together
from registry.engine.subjects import Change, Subject
from registry.hashing import digest
from registry.stats.gate import Gate
from registry.targets.base import Target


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
    change: Change[Subject] | None = None  # whose edits the cause search undoes

    @cached_property
    def comparable(self) -> set[str]:
        """The ids of the cases that base can run too."""
        return {case.id for case in self.cases if self.base and self.base.refusal(case) is None}

    @property
    def sides_differ(self) -> bool:
        return self.base is not None and self.base.fingerprint != self.head.fingerprint

    @property
    def comparison_id(self) -> str:
        """Names all that the verdict depends on, so that other comparisons get fresh reruns."""
        if self.base is None or not self.sides_differ:
            return ""
        cases = [(case.id, case.fingerprint()) for case in self.cases]
        graders = [grader.fingerprint for grader in self.graders]
        sides = (self.base.fingerprint, self.head.fingerprint)
        return digest(sides, self.name, cases, graders, self.screen)[:24]


@dataclass
class Evidence:
    """What a suite's draws showed."""

    comparison: Comparison
    records: list[CaseRecord]
    gate: Gate  # over the cases that can block
    broken: set[str]  # confirmed as regressions, accepted ones included
    cleared: set[str]
    always_failing: set[str]


async def compare(runner: Runner, suite: Suite, alpha: float) -> Evidence:
    """Run the cases on base and head, and rerun the suspects until the gate has decided.

    A suite in which nothing changed is found broken with a chance of at most `alpha`.
    """
    comparison = Comparison(
        runner, suite.base, suite.head, suite.graders, suite.comparison_id, suite.screen
    )
    records = [
        CaseRecord(case, SideRecord() if case.id in suite.comparable else None)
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
