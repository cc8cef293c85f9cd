"""A target's own `[explore]` settings, under those of the command line."""

from collections.abc import Sequence

from registry.catalog.catalog import Catalog
from registry.catalog.dimensions import (
    DEFAULT_DIMENSIONS,
    MOST_TRIALS,
    RECOMMENDED_DIMENSIONS,
    Dimension,
    load_dimension,
    selection_fault,
)
from registry.catalog.files import Explore
from registry.catalog.prompts import Prompt
from registry.errors import NotFound, RegistryError
from registry.report.shape.common import Finding
from registry.stages.contract import Options, Scope
from registry.stages.explore.brief import Brief, ExploreOptions, Origin
from registry.stages.explore.job import warning
from registry.stages.graders import answer_graders
from registry.targets.base import Target


class NeedsModel(RegistryError):
    """The map needs a role that no model is configured for."""


def chosen(table: Explore, options: Options) -> Explore:
    """Raises RegistryError for settings that cannot be mapped."""
    given: dict[str, object] = {"trials": options.trials, "origins": list(options.cases)}
    if isinstance(options, ExploreOptions):
        given |= {"dimensions": list(options.dimensions), "rules": list(options.rules)}
        given["threshold"] = options.threshold
    table = table.model_copy(update={name: value for name, value in given.items() if value})
    if fault := selection_fault(table.dimensions):
        raise RegistryError(f"Cannot explore: {fault[0]}. {fault[1]}")
    if table.trials > MOST_TRIALS:
        raise RegistryError(f"{table.trials:,} trials are over the limit of {MOST_TRIALS:,}.")
    return table


def brief_for(
    scope: Scope,
    table: Explore,
    origins: Sequence[Origin],
    head: Target,
    base: Target | None = None,
    prompt: Prompt | None = None,
) -> Brief:
    """Raises NeedsModel."""
    names = table.dimensions or DEFAULT_DIMENSIONS
    dimensions = [_trusted_dimension(scope.trusted, scope.head, name) for name in names]
    rewritten = [dimension.name for dimension in dimensions if dimension.file.instruction]
    models = scope.policy.models
    if rewritten and "mutator" not in models:
        raise NeedsModel(
            f"the dimension '{rewritten[0]}' is written by a model; add [models.mutator] to "
            "registry.toml"
        )
    if table.rules and "judge" not in models:
        raise NeedsModel("rules need a judge; add [models.judge] to registry.toml")
    cases = [origin.case for origin in origins]
    return Brief(
        head,
        origins,
        dimensions,
        table.trials,
        table.threshold,
        scope.options.seed or 0,
        base,
        answer_graders(scope, None if table.rules else prompt, cases),
        models["mutator"] if rewritten else None,
    )


def cautions(brief: Brief, path: str) -> list[Finding]:
    if len(brief.dimensions) <= RECOMMENDED_DIMENSIONS:
        return []
    message = (
        f"{len(brief.dimensions)} dimensions are many: above {RECOMMENDED_DIMENSIONS}, intervals "
        "hold less often and limits get lost. Map them in smaller groups."
    )
    return [warning("polytope-dimensions", path, message)]


def _trusted_dimension(trusted: Catalog, head: Catalog, name: str) -> Dimension:
    """A change may add a dimension, and cannot weaken one that tests it."""
    try:
        return load_dimension(trusted, name)
    except NotFound:
        return load_dimension(head, name)
