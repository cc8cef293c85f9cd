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
    """Cases, the targets to run them on, and the rules for blocking. Collections hold case ids."""

    name: str
    cases: Sequence[Case]
    head: Target
    base: Target | None = None  # None: no baseline
    graders: Sequence[Grader] = ()
    screen: int = 1  # samples of each case in the first round
    strict: bool = False  # for a run without a base: any failed sample blocks
    new: Collection[str] = ()  # added or edited: these block if they always fail
    known_failures: Collection[str] = ()  # reported, but they never block
    accepted: Mapping[str, str] = field(default_factory=dict)  # the reason, by case
    accepted_whole: str | None = None
    accepted_path: str | None = None
    exempt: bool = False  # an intentionally vulnerable version: reported, but it never blocks
    reproduce: Callable[[Case], str] | None = None  # gives a shell command that reruns a case
    # The cause search reverts its edits to find the guilty one.
    change: Change[Subject] | None = None

    @cached_property
    def comparable(self) -> set[str]:
        """The ids of the cases that base can run too."""
        return {case.id for case in self.cases if self.base and self.base.refusal(case) is None}

    @property
    def sides_differ(self) -> bool:
        return self.base is not None and self.base.fingerprint != self.head.fingerprint

    @property
    def comparison_id(self) -> str:
        """A hash of all that the verdict depends on, so no other comparison reuses these reruns."""
        if self.base is None or not self.sides_differ:
            return ""
        cases = [(case.id, case.fingerprint()) for case in self.cases]
        graders = [grader.fingerprint for grader in self.graders]
        sides = (self.base.fingerprint, self.head.fingerprint)
        return digest(sides, self.name, cases, graders, self.screen)[:24]


@dataclass
class Evidence:
    """The results of running a suite."""

    comparison: Comparison
    records: list[CaseRecord]
    gate: Gate  # over the cases that can block
    broken: set[str]  # confirmed as regressions, accepted ones included
    cleared: set[str]
    always_failing: set[str]
    unanswered: set[str]  # suspects whose reruns got no answer


async def compare(runner: Runner, suite: Suite, alpha: float) -> Evidence:
    """Run the cases on base and head, and rerun the suspects until the gate has decided.

    If nothing got worse, the chance of reporting a regression is at most `alpha`.
    """
    comparison = Comparison(
        runner, suite.base, suite.head, suite.graders, suite.comparison_id, suite.screen
    )
    records = [
        CaseRecord(case, SideRecord() if case.id in suite.comparable else None)
        for case in suite.cases
    ]
    gating: list[CaseRecord] = []
    # Rerun like the others, but in a separate gate that cannot block.
    accepted: list[CaseRecord] = []
    report_only: list[CaseRecord] = []
    for record in records:
        if record.base is None or record.case.id in suite.known_failures or suite.exempt:
            report_only.append(record)
        else:
            (accepted if record.case.id in suite.accepted else gating).append(record)
    work: list[Coroutine[Any, Any, Any]] = [
        comparison.gated(gating, alpha),
        comparison.gated(accepted, alpha),
        comparison.first_round(report_only),
    ]
    gates: list[Gate] = (await together(work))[:2]
    non_blocking = {*suite.known_failures, *suite.accepted}
    new = [r for r in records if r.case.id in suite.new and r.case.id not in non_blocking]
    groups = list(zip((gating, accepted), gates, strict=True))
    broken = {group[n].case.id for group, gate in groups for n in gate.broken}
    unconfirmed = [record for record in new if record.case.id not in broken and not suite.exempt]
    return Evidence(
        comparison,
        records,
        gates[0],
        broken,
        cleared={group[n].case.id for group, gate in groups for n in gate.cleared},
        always_failing={r.case.id for r in await comparison.always_failing(unconfirmed)},
        unanswered={gating[n].case.id for n in gates[0].unanswered},
    )
