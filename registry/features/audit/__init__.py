"""Audits of RAG apps and agents. Every diff imports this module, so its own imports are lazy."""

from registry.catalog.catalog import Catalog
from registry.engine.run import Plan, Run
from registry.errors import Problem


def plan(run: Run) -> Plan:
    if run.options.command == "attack":
        from registry.features.audit.job import plan_attacks

        return plan_attacks(run)
    if not (run.policy.audits or run.head.settings.audits):
        return Plan()
    from registry.features.audit.planning import plan_audits

    return plan_audits(run)


def problems(catalog: Catalog) -> list[Problem]:
    if not catalog.settings.audits:
        return []
    from registry.features.audit.planning import audit_problems

    return audit_problems(catalog)
