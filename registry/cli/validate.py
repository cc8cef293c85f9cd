import argparse

from registry.catalog.catalog import Catalog
from registry.cli import options
from registry.diff.validation import validate_catalog
from registry.errors import RegistryError
from registry.settings import load_settings
from registry.tree.index import IndexTree
from registry.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--staged", action="store_true", help="check what is staged for commit")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    if not arguments.staged:
        catalog = Catalog.of_work_tree(location)
    elif location.in_git:
        tree = IndexTree(location.root)
        catalog = Catalog(tree, load_settings(tree, location.config))
    else:
        raise RegistryError("--staged reads git's index, and this folder is not in a repository.")
    validate_catalog(catalog)
    if not catalog.ids:
        options.warn(f"there are no prompts under {' or '.join(catalog.settings.roots)}/")
    cases = sum(len(catalog.prompt(id).cases) for id in catalog.ids)
    print(f"Valid: {counted(len(catalog.ids), 'prompt')}, {counted(cases, 'case')}.")
    return 0
