"""`registry audit run` and `trace check`: each test runs once, on an app or a recorded answer."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.pipeline import Schedule, execute
from registry.engine.run import Contribution, Job, Options, PlannedCall, Run
from registry.engine.runner import Outcome, Progress, Runner, Trial
from registry.errors import NotFound, RegistryError, invalid, suggest
from registry.features.audit.events import Event
from registry.features.audit.job import left_out, pack_cases, report_entry
from registry.features.audit.mapping import MappedTarget
from registry.features.audit.suites import SUITE, Audit
from registry.features.audit.targets import AppSubject
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.report.merging import masked
from registry.report.shape import (
    AuditedCase,
    CaseReport,
    CheckReport,
    Reason,
    Report,
    Sample,
    SuiteReport,
)
from registry.scan import find_secrets
from registry.settings import default_settings
from registry.targets.base import Resources
from registry.tree.folder import FolderTree
from registry.tree.location import locate

_BLANK = "it holds no answer, source or tool call"
_MOST_NAMES = 200


def run_audit(
    audit: Audit, options: Options, concurrency: int | None, progress: Progress | None
) -> Report:
    """`options.cases` selects tests by name, and `options.packs` replaces the suite's own."""
    cases = _chosen(audit, options.cases)
    unplaced: dict[str, str] = {}
    if packs := options.packs or (() if options.cases else audit.file.packs):
        for pack in pack_cases(audit, catalog_around(audit), packs):
            cases += pack.cases
            unplaced |= {f"{pack.name}/{attack}": why for attack, why in pack.unplaced.items()}

    def job(resources: Resources) -> Job:
        target = AppSubject(audit).target(resources)
        target.concurrency = concurrency or target.concurrency
        return _EachTestOnce(audit, target, cases, unplaced)

    return asyncio.run(_execute(audit, options, job, progress))


async def _execute(
    audit: Audit, options: Options, job: Callable[[Resources], Job], progress: Progress | None
) -> Report:
    """A suite stands alone, so registry.toml is not read and calls are not limited."""
    location = locate(Path(audit.path).parent)
    settings = default_settings(location.config)
    settings = settings._replace(gate=settings.gate._replace(max_calls=sys.maxsize))
    options = replace(options, command="audit", no_cache=True)
    run = Run.of(location, options, Catalog(FolderTree(location.root), settings))
    async with run.opened(lambda _: None) as run:  # only models and their cache give warnings
        planned = Schedule(needs_keys=False, jobs=[("audit", job(run.resources))])
        return await execute(run, planned, Runner(progress))


def catalog_around(audit: Audit) -> Catalog:
    """The repository that holds the suite. It may define packs of its own."""
    return Catalog.of_work_tree(locate(Path(audit.path).parent))


def _chosen(audit: Audit, names: Sequence[str]) -> list[Case]:
    known = {case.id for case in audit.cases}
    for name in names:
        if name not in known:
            raise NotFound(f"{audit.path} has no test '{name}'. {suggest(name, known)}")
    return [case for case in audit.cases if not names or case.id in names]


@dataclass
class _EachTestOnce(Job):
    """Unlike a `SuiteJob`, it reports each check of each answer, including those that passed."""

    audit: Audit
    target: MappedTarget
    cases: Sequence[Case]
    not_applicable: Mapping[str, str]  # the reason, by name

    def __post_init__(self) -> None:
        self.entry, self.label = report_entry(self.audit.path), SUITE

    def first_round(self) -> list[PlannedCall]:
        return [PlannedCall(None, Draw(case.name)) for case in self.cases]

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        cases, tests = self.cases, dict[int, CaseReport]()

        def take(position: int, outcome: Outcome) -> None:
            test = tests[position] = _reported(cases[position], outcome)
            if isinstance(self.target, _Recording) and outcome.answer:
                # Users paste real keys into chats, and the app may repeat them.
                masked(test, Redactor(find_secrets(f"{test.input}\n{outcome.answer.text}")))

        try:
            await runner.stream([Trial(self.target, c, Draw(c.name)) for c in cases], take)
        finally:
            await self.target.close()
        shown = [test for _, test in sorted(tests.items())] + left_out(self.not_applicable)
        failed, entry = sum(test.blocks for test in shown), self.entry.model_copy()
        entry.verdict = "block" if failed else "pass"
        entry.suites = [SuiteReport(name=self.audit.file.suite, verdict=entry.verdict, cases=shown)]
        reason = Reason(verdict=entry.verdict, text=f"{failed} of {len(cases)} tests failed")
        return Contribution([entry], [reason])


def _reported(case: Case, outcome: Outcome) -> AuditedCase:
    """A test that gets no answer fails the audit too."""
    passed, answer = outcome.passed, outcome.answer if outcome.error is None else None
    test = AuditedCase(
        id=case.id if case.suite == SUITE else case.name,
        status="error" if passed is None else "passing" if passed else "failing",
        blocks=not passed,
        input=case.input["question"],
        samples=[Sample(side="head", answer=answer.text if answer else "", error=outcome.error)],
        checks=[
            CheckReport(id=r.name, passed=r.passed, message=r.message) for r in outcome.results
        ],
        ended=time.time(),
    )
    if answer:
        evidence = {
            "citations": answer.citations,
            "retrieved_sources": answer.retrieved,
            "tool_calls": [call.name for call in answer.tool_calls],
            "approved_tools": answer.approved_tools,
        }
        test.evidence = {key: list(names[:_MOST_NAMES]) for key, names in evidence.items()}
        test.seconds = answer.seconds
    return test


class _Recording(MappedTarget):
    fingerprint = "recording"

    def __init__(self, events: Mapping[str, Event]) -> None:
        self._events = events

    async def answer(self, case: Case, draw: Draw) -> Answer:
        return self._events[case.id].as_answer()


def check_events(events: Sequence[Event], policy: Audit) -> Report:
    if policy.checks is None:
        fix = "List the checks for every answer under a top-level 'checks' key."
        raise invalid(policy.path, None, "the policy has no 'checks'", fix)
    named = _named(events)
    expectation = Expectation(checks=(policy.checks,), stance="checks_only")
    cases = [
        Case(name, SUITE, {"question": event.input}, expectation)
        for name, event in named.items()
        if not event.is_blank
    ]
    if not cases:
        raise RegistryError("No event holds an answer, a source or a tool call to check.")
    blank = {name: _BLANK for name, event in named.items() if event.is_blank}
    job = _EachTestOnce(policy, _Recording(named), cases, blank)
    return asyncio.run(_execute(policy, Options(), lambda _: job, None))


def _named(events: Sequence[Event]) -> dict[str, Event]:
    seen: Counter[str] = Counter()
    named = {}
    for position, event in enumerate(events, 1):
        name = "/".join(filter(None, (event.trace_id, event.span_id))) or f"event-{position}"
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} (event {position})"] = event
    return named
