import argparse
import asyncio
import re

from registry.cli import options, reporting
from registry.engine.run import Options
from registry.engine.runner import shown_progress
from registry.features.bisect import bisect


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "range", type=_ends, metavar="GOOD..BAD", help="the case passed at GOOD (BAD: default HEAD)"
    )
    parser.add_argument("--prompt", required=True, metavar="ID", help="the prompt or chain")
    parser.add_argument("--case", required=True, help="one of its cases, from the work tree")
    options.add_output(parser)
    options.add_model(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = Options(
        "bisect",
        prompts=[arguments.prompt],
        cases=[arguments.case],
        model=arguments.model,
        no_cache=arguments.no_cache,
        allow_code=arguments.allow_code,
    )
    location = options.location(arguments)
    with shown_progress() as progress:
        report = asyncio.run(bisect(location, chosen, arguments.range, options.warn, progress))
    return reporting.show(report, arguments)


def _ends(text: str) -> tuple[str, str]:
    good, bad = [*re.split(r"\.{2,3}", text, maxsplit=1), ""][:2]
    if not good:
        raise argparse.ArgumentTypeError(f"'{text}' names no good commit. Write GOOD..BAD")
    return good, bad or "HEAD"
