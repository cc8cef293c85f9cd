"""The repository's own catalog, and what a report says of its cases."""

from registry.catalog.catalog import Catalog
from registry.settings import load_settings
from registry.tree.folder import FolderTree
from tests.support.project import CHECKOUT
from tests.support.shop import cases

_TREE = FolderTree(CHECKOUT)
CATALOG = Catalog(_TREE, load_settings(_TREE, "registry.toml"))
TESTED = [id for id in CATALOG.ids if not id.endswith("-judge")]


def statuses(report):
    return {name: case["status"] for name, case in cases(report).items()}


def failed_checks(case):
    return {name for sample in case["samples"] for name in sample["failed_checks"]}
