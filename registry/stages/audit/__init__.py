"""Audits of RAG apps and agents. Every diff imports this module, so it imports the rest late."""

from registry.catalog.catalog import Catalog
from registry.errors import Problem
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    if scope.options.command == "attack":
        from registry.stages.audit.attacks import plan_attacks

        return plan_attacks(scope)
    if not (scope.policy.audits or scope.head.settings.audits):
        return Plan()
    from registry.stages.audit.planning import plan_audits

    return plan_audits(scope)


def problems(catalog: Catalog) -> list[Problem]:
    if not catalog.settings.audits:
        return []
    from registry.stages.audit.validation import audit_problems

    return audit_problems(catalog)
