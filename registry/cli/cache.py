"""`registry cache`: show or prune the cached answers and the files that `explore` caches."""

import argparse
import json

from registry.cli import options
from registry.escaping import for_terminal
from registry.models import cache_upkeep


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("show", "prune"), default="show", help="(default: show)"
    )
    age = parser.add_mutually_exclusive_group()
    age.add_argument(
        "--older-than",
        type=_days,
        default=30,
        metavar="DAYS",
        help="prune what no run has used for this long (default: %(default)s)",
    )
    age.add_argument(
        "--all", dest="older_than", action="store_const", const=0, help="prune entries of any age"
    )
    parser.add_argument(
        "--model", action=options.OneModel, metavar="NAME", help="only this model's answers"
    )
    options.add_output(parser, ("terminal", "json"))
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    folder = options.location(arguments).cache_folder()
    removed = None
    if arguments.action == "prune":
        removed = cache_upkeep.prune(folder, arguments.older_than, arguments.model)
    summary = cache_upkeep.summarise(folder, arguments.model, removed)
    if arguments.format == "json":
        text = json.dumps(summary.as_json(), indent=2)
    else:
        text = for_terminal(summary.as_text())
    options.write(f"{text}\n", arguments.output)
    return 0


def _days(text: str) -> int:
    days = text.removesuffix("d")
    if not days.isdecimal() or len(days) > 6:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of days, such as 30")
    return int(days)
