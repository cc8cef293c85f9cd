"""Checks every file of a catalog, with no model."""

import importlib

from registry.catalog.catalog import Catalog
from registry.catalog.validation import prompt_problems
from registry.diff.trust import ModelChoice
from registry.errors import InvalidFiles, Problem, collecting
from registry.stages.contract import STAGES


def validate_catalog(catalog: Catalog) -> None:
    """Raises InvalidFiles with every problem."""
    settings = catalog.settings
    models = ModelChoice(settings, settings, settings)
    problems: list[Problem] = []
    for id in catalog.ids:
        with collecting(problems):
            problems += prompt_problems(catalog.prompt(id))
            models.model("head", catalog.prompt(id))
    for stage in STAGES[1:]:
        # Packs, judges, dimensions, chains and audits are each read by their own stage.
        with collecting(problems):
            problems += importlib.import_module(f"registry.stages.{stage}").problems(catalog)
    if problems:
        raise InvalidFiles(problems)
