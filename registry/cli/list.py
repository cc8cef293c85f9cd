import argparse

from registry.catalog.lookup import catalog_at
from registry.catalog.summaries import Summary, listing
from registry.cli import browsing, options
from registry.errors import InvalidFiles, Problem
from registry.report.blocks import Block, Table
from registry.wording import shortened

_DESCRIPTION = 60


def configure(parser: argparse.ArgumentParser) -> None:
    browsing.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    catalog = catalog_at(options.location(arguments), arguments.ref)
    problems: list[Problem] = []
    prompts, chains = listing(catalog, problems)
    if arguments.format == "json":
        browsing.write_json({"format": 1, "prompts": prompts, "chains": chains}, arguments)
    else:
        browsing.write_blocks(_tables(prompts, chains), arguments)
    if problems:
        raise InvalidFiles(problems)
    if not prompts:
        roots = " or ".join(catalog.settings.roots)
        options.warn(f"there are no prompts under {roots}/. Start with: registry init")
    return 0


def _tables(prompts: list[Summary], chains: list[Summary]) -> list[Block]:
    prompt_rows = [
        (
            prompt["id"],
            prompt["live"] or "-",
            str(len(prompt["versions"]) or "-"),
            " ".join(f"{label}={name}" for label, name in prompt["labels"].items()),
            shortened(prompt["description"], _DESCRIPTION),
        )
        for prompt in prompts
    ]
    chain_rows = [(chain["id"], " → ".join(chain["steps"])) for chain in chains]
    tables = [
        Table(("Prompt", "Live", "Versions", "Labels", "Description"), prompt_rows),
        Table(("Chain", "Steps"), chain_rows),
    ]
    return [table for table in tables if table.rows]
