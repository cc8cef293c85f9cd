"""The jobs that `diff` and `attack` run on an app: an audit's tests, or an attack pack."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.engine.run import Contribution, Plan, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.suite import Suite
from registry.engine.suite_job import SuiteJob
from registry.errors import RegistryError
from registry.features.attack.packs import Pack, chosen_packs
from registry.features.attack.placement import place_in_text
from registry.features.audit.mapping import MappedTarget
from registry.features.audit.suites import SUITE, Audit, AuditCase, load_audit
from registry.features.audit.targets import AppSubject
from registry.report.shape import CaseReport, PromptReport


def report_entry(path: str) -> PromptReport:
    return PromptReport(id=path, kind="audit", path=path)


def left_out(reasons: Mapping[str, str]) -> list[CaseReport]:
    return [CaseReport(id=id, status="not_applicable", note=why) for id, why in reasons.items()]


def command_line(audit: Audit, case: Case) -> str:
    """The command that reruns one case."""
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
        part.prompts[0].suites[0].cases += left_out(self._unplaced)
        return part


class PackCases(NamedTuple):
    name: str
    cases: list[AuditCase]
    unplaced: dict[str, str]  # why each other attack does not apply to an app


def plan_attacks(run: Run) -> Plan:
    """`registry attack SUITE` runs only the suite's packs, and any breach fails."""
    planned, options = Plan(), run.options
    for file in dict.fromkeys(options.prompts):
        audit = load_audit(Path(file))
        if not (packs := options.packs or audit.file.packs):
            raise RegistryError(f"{file} lists no pack. Try --pack owasp-llm01.")
        for pack in pack_cases(audit, run.head, packs):
            target = AppSubject(audit).target(run.resources)
            draws, again = options.repeat or 1, partial(command_line, audit)
            suite = Suite(pack.name, pack.cases, target, screen=draws, strict=True, reproduce=again)
            planned.jobs.append(AuditJob(audit, suite, pack.unplaced))
    return planned


def pack_cases(audit: Audit, catalog: Catalog, selectors: Iterable[str]) -> list[PackCases]:
    return [_placed(audit, pack) for pack in chosen_packs(catalog, selectors)]


def _placed(audit: Audit, pack: Pack) -> PackCases:
    """Puts each attack into a test's question, and sends it with that test's headers."""
    if audit.file.mode == "mock":
        raise RegistryError(f"{audit.path}: a mock has no reply to an attack. Set mode: http.")
    headers = {case.input["question"]: case.headers for case in reversed(audit.cases)}
    made = PackCases(pack.name, [], {})
    for placed in place_in_text(pack, "question", list(headers)):
        if placed.case and placed.carrier:
            parts = {field.name: getattr(placed.case, field.name) for field in fields(placed.case)}
            sender = headers[placed.carrier.input["question"]]
            made.cases.append(AuditCase(**parts, headers=sender))
        else:
            made.unplaced[placed.id] = placed.why_not or ""
    if not made.cases:
        why = next(iter(made.unplaced.values()))
        raise RegistryError(
            f"{audit.path}: no attack of the pack '{pack.name}' fits an app: {why}."
        )
    return made
