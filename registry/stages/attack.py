"""The attack stage. Not built yet."""

from registry.catalog.catalog import Catalog
from registry.errors import Problem
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    return Plan()


def problems(catalog: Catalog) -> list[Problem]:
    return []
