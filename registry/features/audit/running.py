"""Runs each test of an audit once, on a live app or on recorded answers."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.runner import Outcome, Progress, Runner, Trial
from registry.errors import NotFound, RegistryError, invalid, suggest
from registry.features.audit.events import Event
from registry.features.audit.suites import SUITE, Audit
from registry.features.audit.targets import target_for
from registry.models.pool import ModelPool
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.report.audit import AuditResult, TestResult
from registry.scan import find_secrets
from registry.targets.base import Resources, Target
from registry.targets.worker import Workers
from registry.tree.location import locate

_BLANK = "it holds no answer, source or tool call"


@dataclass(frozen=True)
class Choices:
    tests: Sequence[str] = ()  # all of them, if none is named
    packs: Sequence[str] = ()  # in place of the suite's own
    concurrency: int | None = None
    allow_code: bool = False


def run_audit(audit: Audit, choices: Choices, progress: Progress | None = None) -> AuditResult:
    cases = _chosen(audit, choices.tests)
    unplaced: dict[str, str] = {}
    if packs := choices.packs or (() if choices.tests else audit.file.packs):
        from registry.features.audit.job import pack_cases

        for pack in pack_cases(audit, catalog_around(audit), packs):
            cases += pack.cases
            unplaced |= {f"{pack.name}/{attack}": why for attack, why in pack.unplaced.items()}
    redactor = Redactor()
    tests = asyncio.run(_tried(audit, cases, choices, redactor, Runner(progress)))
    return AuditResult(redactor.text(audit.file.suite), tests, unplaced)


def catalog_around(audit: Audit) -> Catalog:
    """Where a repository's own packs are looked for."""
    return Catalog.of_work_tree(locate(Path(audit.path).parent))


def _chosen(audit: Audit, names: Sequence[str]) -> list[Case]:
    known = {case.id for case in audit.cases}
    for name in names:
        if name not in known:
            raise NotFound(f"{audit.path} has no test '{name}'. {suggest(name, known)}")
    return [case for case in audit.cases if not names or case.id in names]


async def _tried(
    audit: Audit, cases: list[Case], choices: Choices, redactor: Redactor, runner: Runner
) -> list[TestResult]:
    no_models = ModelPool(
        cache_folder=None,
        max_calls=sys.maxsize,
        max_cost=None,
        redactor=redactor,
        warn=lambda _: None,
    )
    workers = Workers(choices.allow_code)
    target = target_for(audit, Resources(no_models, workers, redactor))
    target.concurrency = choices.concurrency or target.concurrency
    results: dict[int, TestResult] = {}

    def take(position: int, outcome: Outcome) -> None:
        case = cases[position]
        name = case.id if case.suite == SUITE else case.name
        question = case.input["question"]
        results[position] = TestResult.of(name, question, outcome, redactor, time.time())

    try:
        await runner.stream([Trial(target, case, Draw(case.name)) for case in cases], take)
    finally:
        await target.close()
        await workers.close()
    return [results[position] for position in range(len(cases))]


class _Recording(Target):
    fingerprint = "recording"

    def __init__(self, events: Mapping[str, Event]) -> None:
        self._events = events

    async def answer(self, case: Case, draw: Draw) -> Answer:
        return self._events[case.id].as_answer()


def check_events(events: Sequence[Event], policy: Audit) -> AuditResult:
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
    target = _Recording(named)
    outcomes = asyncio.run(Runner().run([Trial(target, case, Draw(case.id)) for case in cases]))
    tests = []
    for case, outcome in zip(cases, outcomes, strict=True):
        event = named[case.id]
        # Real users paste real keys.
        redactor = Redactor(find_secrets(f"{event.input}\n{event.answer}"))
        tests.append(TestResult.of(case.id, event.input, outcome, redactor))
    blank = {name: _BLANK for name, event in named.items() if event.is_blank}
    return AuditResult(policy.file.suite, tests, blank)


def _named(events: Sequence[Event]) -> dict[str, Event]:
    seen: Counter[str] = Counter()
    named = {}
    for position, event in enumerate(events, 1):
        name = "/".join(filter(None, (event.trace_id, event.span_id))) or f"event-{position}"
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} (event {position})"] = event
    return named
