"""The explore stage: the safe polytope of a prompt, an application or a function."""

from registry.catalog.catalog import Catalog
from registry.errors import Problem, collecting
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    return Plan()


def problems(catalog: Catalog) -> list[Problem]:
    from registry.catalog.dimensions import dimension_problems, explore_problems

    found = dimension_problems(catalog)
    for id in catalog.ids:
        with collecting([]):  # a prompt that does not load is reported by itself
            found += explore_problems(catalog, catalog.prompt(id))
    return found
