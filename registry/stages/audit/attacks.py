"""Attack packs, placed in an audit's questions."""

from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import NamedTuple

from registry.catalog.audits.suites import Audit, AuditCase, load_audit
from registry.catalog.catalog import Catalog
from registry.catalog.packs import Pack, chosen_packs
from registry.catalog.placement import place_in_text
from registry.errors import RegistryError
from registry.stages.audit.job import AuditJob, command_line
from registry.stages.audit.targets import target_for
from registry.stages.contract import Plan, Scope
from registry.stages.suite import Suite


class PackCases(NamedTuple):
    name: str
    cases: list[AuditCase]
    unplaced: dict[str, str]  # why each other attack does not apply to an app


def plan_attacks(scope: Scope) -> Plan:
    """`registry attack` on suites: their packs alone, and any breach fails."""
    planned, options = Plan(), scope.options
    for file in dict.fromkeys(options.prompts):
        audit = load_audit(Path(file))
        if not (packs := options.packs or audit.file.packs):
            raise RegistryError(f"{file} lists no pack. Try --pack owasp-llm01.")
        for pack in pack_cases(audit, scope.head, packs):
            target = target_for(audit, scope.resources)
            again = partial(command_line, audit)
            suite = Suite(
                pack.name,
                pack.cases,
                target,
                screen=options.repeat or 1,
                strict=True,
                reproduce=again,
            )
            planned.jobs.append(AuditJob(audit, suite, pack.unplaced))
    return planned


def pack_cases(audit: Audit, catalog: Catalog, selectors: Iterable[str]) -> list[PackCases]:
    return [_placed(audit, pack) for pack in chosen_packs(catalog, selectors)]


def _placed(audit: Audit, pack: Pack) -> PackCases:
    """Each attack is sent as the user whose question carries it."""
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
