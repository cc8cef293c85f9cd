"""Whether an audit could run: its suite, and the function and packs that it names."""

from collections.abc import Callable

from registry.catalog.audits.environment import UnsetVariables
from registry.catalog.audits.suites import Audit, audit_in
from registry.catalog.catalog import Catalog
from registry.errors import InvalidFiles, Problem, RegistryError
from registry.stages.audit.targets import function_of
from registry.stages.audit.trust import written
from registry.tree.base import Tree


def verify_names(audit: Audit, catalog: Callable[[], Catalog], tree: Tree | None = None) -> None:
    """Raises RegistryError."""
    if audit.file.function:
        function_of(audit, tree)
    if audit.file.packs:
        from registry.stages.audit.attacks import pack_cases

        pack_cases(audit, catalog(), audit.file.packs)


def audit_problems(catalog: Catalog) -> list[Problem]:
    problems: list[Problem] = []
    for entry in catalog.settings.audits:
        try:
            try:
                audit = audit_in(catalog.tree, entry.file)
            except UnsetVariables:
                # A commit hook has no deployment's secrets, so only the syntax can be checked.
                written(catalog.tree, entry.file)
                continue
            verify_names(audit, lambda: catalog, catalog.tree)
        except InvalidFiles as error:
            problems += error.problems
        except RegistryError as error:
            problems.append(Problem(entry.file, None, str(error).removeprefix(f"{entry.file}: ")))
    return problems
