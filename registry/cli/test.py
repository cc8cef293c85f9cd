import argparse

from registry.cli import options, reporting
from registry.engine.sides import one_side


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="ID or ID@VERSION (default: all)")
    parser.add_argument(
        "--case", action="append", default=[], metavar="ID", help="only this case; repeatable"
    )
    parser.add_argument(
        "--repeat",
        type=options.positive,
        default=1,
        metavar="N",
        help="how many times to run each case",
    )
    parser.add_argument(
        "--warm-cache",
        action="store_true",
        help="take the first samples of cases and packs that diff will need of this commit as base",
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments,
        stages=["replay", "attack"] if arguments.warm_cache else ["replay"],
        warm_cache=arguments.warm_cache,
        prompts=arguments.ids,
        cases=arguments.case,
        repeat=arguments.repeat,
    )
    return reporting.finish(one_side(options.location(arguments), chosen), arguments)
