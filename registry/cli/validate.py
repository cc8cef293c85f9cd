import argparse

from registry.catalog.case_warnings import assertion_warnings
from registry.catalog.catalog import Catalog
from registry.catalog.chains import chain_ids, find_chain
from registry.catalog.fidelity import unfaithful
from registry.cli import options
from registry.engine.pipeline import validate_catalog
from registry.errors import RegistryError
from registry.models.providers import shutdown_notice
from registry.settings import load_settings
from registry.tree.plumbing import IndexTree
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
    for notice in filter(None, map(shutdown_notice, catalog.settings.models.values())):
        options.warn(notice)
    prompts = [catalog.prompt(id) for id in catalog.ids]
    chains = [chain for id in chain_ids(catalog) if (chain := find_chain(catalog, id))]
    for prompt in prompts:
        for warning in (*unfaithful(prompt), *assertion_warnings(prompt)):
            options.warn(str(warning))
    cases = sum(len(prompt.cases) for prompt in prompts) + sum(len(c.cases) for c in chains)
    also = f", {counted(len(chains), 'chain')}" if chains else ""
    print(f"Valid: {counted(len(prompts), 'prompt')}{also}, {counted(cases, 'case')}.")
    return 0
