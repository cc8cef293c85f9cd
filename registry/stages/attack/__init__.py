"""The attack stage: packs, placed in a prompt's untrusted inputs. Most runs list none."""

from registry.catalog.catalog import Catalog
from registry.errors import Problem
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    sides = (side for change in scope.changes for side in (change.base, change.head) if side)
    paths = scope.history.changed_paths if scope.history else ()
    if not (
        scope.options.command == "attack"
        or scope.options.packs
        or any(side.prompt.config.packs for side in sides)
        or any("packs/" in path for path in paths)
    ):
        return Plan()
    from registry.stages.attack.planning import plan_packs

    return plan_packs(scope)


def problems(catalog: Catalog) -> list[Problem]:
    from registry.stages.attack.validation import catalog_problems

    return catalog_problems(catalog)
