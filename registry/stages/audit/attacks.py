"""Attack packs, placed in an audit's questions."""

from dataclasses import fields
from typing import NamedTuple

from registry.catalog.audits.suites import Audit, AuditCase
from registry.catalog.catalog import Catalog
from registry.catalog.packs import load_pack
from registry.catalog.placement import place_in_text
from registry.errors import RegistryError


class PackCases(NamedTuple):
    cases: list[AuditCase]
    unplaced: dict[str, str]  # why each other attack does not apply to an app


def pack_cases(audit: Audit, catalog: Catalog, name: str) -> PackCases:
    """Each attack is sent as the user whose question carries it."""
    pack = load_pack(catalog, name)
    if audit.file.mode == "mock":
        raise RegistryError(f"{audit.path}: a mock has no reply to an attack. Set mode: http.")
    headers = {case.input["question"]: case.headers for case in reversed(audit.cases)}
    made = PackCases([], {})
    for placed in place_in_text(pack, "question", list(headers)):
        if placed.case and placed.carrier:
            parts = {field.name: getattr(placed.case, field.name) for field in fields(placed.case)}
            sender = headers[placed.carrier.input["question"]]
            made.cases.append(AuditCase(**parts, headers=sender))
        else:
            made.unplaced[placed.id] = placed.why_not or ""
    if not made.cases:
        why = next(iter(made.unplaced.values()))
        raise RegistryError(f"{audit.path}: no attack of the pack '{name}' fits an app: {why}.")
    return made
