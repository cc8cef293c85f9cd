"""The target that an audit's mode names."""

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from registry.catalog.audits.suites import Audit
from registry.errors import invalid
from registry.redaction import Redactor
from registry.targets.base import Resources
from registry.targets.mapping import MappedTarget
from registry.targets.mock import MockTarget
from registry.tree.base import Tree, join
from registry.tree.folder import FolderTree

if TYPE_CHECKING:
    from registry.targets.function import Function


def target_for(
    audit: Audit, resources: Resources, tree: Tree | None = None, endpoint: str | None = None
) -> MappedTarget:
    """`tree` holds the suite, unless its path is one on disk. `endpoint` replaces its own."""
    audit.mask_secrets(resources.redactor, endpoint)
    suite = audit.file
    if suite.mode == "mock":
        return MockTarget(suite.response_mapping)
    if suite.mode == "function":
        from registry.targets.app_function import AppFunction

        # Checks must see a token that the function gives away. Reports mask it afterwards.
        return AppFunction(suite, function_of(audit, tree), replace(resources, redactor=Redactor()))
    from registry.targets.app import AppTarget

    return AppTarget(suite, endpoint or suite.endpoint or "", resources)


def function_of(audit: Audit, tree: Tree | None = None) -> "Function":
    """Raises InvalidFiles."""
    from registry.targets.function import find_function

    file, _, name = (audit.file.function or "").rpartition(":")
    if tree is None:
        on_disk = (Path(audit.path).parent / file).resolve()
        return find_function(FolderTree(on_disk.parent), on_disk.name, name)
    if (path := join(posixpath.dirname(audit.path), file)) is None:
        raise invalid(audit.path, None, f"'{file}' is outside the repository", "Move it in.")
    return find_function(tree, path, name)
