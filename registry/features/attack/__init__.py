"""The attack stage: puts attacks from packs into a prompt's untrusted inputs.

Most runs use no pack, so the rest of this package is imported only when needed.
"""

from registry.catalog.catalog import Catalog
from registry.engine.run import Plan, Run
from registry.errors import Problem


def plan(run: Run) -> Plan:
    sides = (side for change in run.changes for side in (change.base, change.head) if side)
    paths = run.history.changed_paths if run.history else ()
    if not (
        run.options.command == "attack"
        or run.options.packs
        or any(side.files.config.packs for side in sides)
        or any(change.on_tip and change.on_tip.config.packs for change in run.changes)
        or any("packs/" in path for path in paths)
    ):
        return Plan()
    from registry.features.attack.planning import plan_packs

    return plan_packs(run)


def problems(catalog: Catalog) -> list[Problem]:
    from registry.features.attack.planning import catalog_problems

    return catalog_problems(catalog)
