import argparse

from registry.authoring.accepting import accept
from registry.cli import browsing, options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", metavar="ID", help="a prompt or chain; without @VERSION, the version that changed"
    )
    parser.add_argument(
        "--case", action="append", default=[], metavar="ID", help="accept this case; repeatable"
    )
    parser.add_argument(
        "--suite",
        metavar="NAME",
        help="accept a whole suite: normal, attack, explore, judges, prefer, growth or a pack",
    )
    parser.add_argument(
        "--reason",
        required=True,
        metavar="TEXT",
        help="why the regression is intended; shown to reviewers",
    )
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    browsing.say(accept(location, arguments.id, arguments.case, arguments.suite, arguments.reason))
    return 0
