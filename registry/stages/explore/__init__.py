"""The explore stage: the safe polytope of a prompt, an application or a function."""

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change
from registry.catalog.prompts import Prompt
from registry.errors import Problem, collecting
from registry.stages.contract import Plan, Scope


def plan(scope: Scope) -> Plan:
    if subject := getattr(scope.options, "subject", None):
        from registry.stages.explore.subjects import plan_subject

        return plan_subject(scope, subject)
    planned = Plan()
    for change in scope.changes:
        owner = _owner(scope, change)
        if scope.one_sided or owner.config.explore:
            from registry.stages.explore.prompts import plan_prompt

            plan_prompt(planned, scope, change, owner)
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    from registry.catalog.dimensions import dimension_problems, explore_problems

    found = dimension_problems(catalog)
    for id in catalog.ids:
        with collecting([]):  # a prompt that does not load is reported by itself
            found += explore_problems(catalog, catalog.prompt(id))
    return found


def _owner(scope: Scope, change: Change) -> Prompt:
    """The trusted form of the prompt if that has a sound `[explore]`, and else head's."""
    if scope.trusted is not scope.head and change.base:
        with collecting([]):
            prompt = scope.trusted.find(change.base.prompt.id) or change.base.prompt
            if prompt.config.explore and prompt.cases:
                from registry.catalog.dimensions import explore_problems

                if not explore_problems(scope.trusted, prompt):
                    return prompt
    return change.head.prompt
