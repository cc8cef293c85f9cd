import argparse

from registry.authoring.versions import promote
from registry.catalog.prompts import LIVE_LABEL
from registry.cli import browsing, options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", metavar="ID", help="the prompt; or ID@VERSION, with no second argument"
    )
    parser.add_argument("version", nargs="?", metavar="VERSION", help="a version, or another label")
    parser.add_argument(
        "--label",
        default=LIVE_LABEL,
        metavar="NAME",
        help="the label to move (default: %(default)s)",
    )
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    browsing.say(promote(location, arguments.id, arguments.version, arguments.label))
    return 0
