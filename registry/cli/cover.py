import argparse
import math

from registry.cli import options, reporting
from registry.features.lines import prompts_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="ID or ID@VERSION (default: all)")
    parser.add_argument(
        "--fail-under",
        type=_percent,
        metavar="PERCENT",
        help="exit with status 1 if cases test less than this share of a prompt's lines",
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments, stages=[], prompts=arguments.ids, fail_under=arguments.fail_under
    )
    return reporting.finish(prompts_run(options.location(arguments), chosen), arguments)


def _percent(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent <= 100:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage from 0 to 100")
    return percent
