"""The explore stage: how far inputs can be mutated before a prompt, app or function fails.

The range of mutation strengths in which it stays reliable is its safe polytope.
"""

from registry.catalog.catalog import Catalog
from registry.catalog.prompts import PromptFolder
from registry.engine.run import Plan, Run
from registry.engine.subjects import Change, PromptSubject
from registry.errors import Problem, collecting


def plan(run: Run) -> Plan:
    if getattr(run.options, "subject", None):
        from registry.features.explore.planning import plan_subject

        return plan_subject(run)
    planned = Plan()
    for change in run.prompt_changes:
        owner = _owner(run, change)
        if run.one_sided or owner.config.explore:
            from registry.features.explore.planning import plan_prompt

            plan_prompt(planned, run, change, owner)
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    from registry.features.explore.dimensions import dimension_problems, explore_problems

    found = dimension_problems(catalog)
    for id in catalog.ids:
        with collecting([]):  # another check reports a prompt that does not load
            found += explore_problems(catalog, catalog.prompt(id))
    return found


def _owner(run: Run, change: Change[PromptSubject]) -> PromptFolder:
    """The prompt whose `[explore]` applies: the trusted one if that is valid, or else head's."""
    if run.trusted is not run.head and change.base:
        with collecting([]):
            prompt = run.trusted.find(change.base.prompt.id) or change.base.prompt
            if prompt.config.explore and prompt.cases:
                from registry.features.explore.dimensions import explore_problems

                if not explore_problems(run.trusted, prompt):
                    return prompt
    return change.head.prompt
