"""`registry audit run`: each test once, on the one runner."""

import asyncio
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from registry.catalog.audits.suites import SUITE, Audit
from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.errors import NotFound, suggest
from registry.models.pool import ModelPool
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.report.audit.results import AuditResult, TestResult
from registry.stages.audit.targets import target_for
from registry.targets.base import Resources
from registry.targets.worker import Workers
from registry.tree.location import locate
from registry.trials.progress import Progress
from registry.trials.runner import Outcome, Runner, Trial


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
        from registry.stages.audit.attacks import pack_cases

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
