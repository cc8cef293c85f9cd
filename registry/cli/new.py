import argparse

from registry.authoring.versions import create
from registry.cli import browsing, options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id",
        metavar="ID",
        help="a new prompt's id, or an existing ID or ID@VERSION to copy to a new version",
    )
    parser.add_argument(
        "-d", "--description", default="", metavar="TEXT", help="a description of the new version"
    )
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    browsing.say(create(options.location(arguments), arguments.id, arguments.description))
    return 0
