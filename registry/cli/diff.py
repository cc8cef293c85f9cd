import argparse
import re

from registry.cli import options, reporting
from registry.engine.run import STAGES
from registry.engine.sides import two_revisions, two_versions
from registry.errors import RegistryError, suggest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "range",
        nargs="?",
        metavar="BASE..HEAD",
        help="the commits to compare; BASE alone is compared with the work tree "
        "(default BASE: the pull request's target branch, or else the main branch)",
    )
    parser.add_argument(
        "other", nargs="?", metavar="ID@VERSION", help="with two arguments, compare two versions"
    )
    parser.add_argument(
        "--only",
        type=_stages,
        default=STAGES,
        metavar="STAGES",
        help=f"run only these stages, from {','.join(STAGES)}",
    )
    parser.add_argument(
        "--prompt", action="append", default=[], metavar="ID", help="only this prompt; repeatable"
    )
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="run part I of N")
    parser.add_argument(
        "--trust-head",
        action="store_true",
        help="use head's gate config and model endpoints instead of BASE's",
    )
    parser.add_argument(
        "--head-model",
        action=options.OneModel,
        metavar="KEY",
        help="run head on this entry of [models]",
    )
    parser.add_argument(
        "--using",
        metavar="REF",
        help="take the config and cases from this ref, to replay commits that predate them",
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments,
        stages=arguments.only,
        prompts=arguments.prompt,
        shard=arguments.shard,
        trust_head=arguments.trust_head,
        head_model=arguments.head_model,
        using=arguments.using,
    )
    location = options.location(arguments)
    try:
        if arguments.other is None:
            evaluation = two_revisions(location, chosen, arguments.range)
        else:
            evaluation = two_versions(location, chosen, arguments.range, arguments.other)
        return reporting.finish(evaluation, arguments)
    except RegistryError as error:
        # Write the error as a report too, or CI could read an older passing report in its place.
        if not arguments.plan and (arguments.output or arguments.format != "terminal"):
            from registry.engine.assembly import refusal_report

            reporting.write(refusal_report(error, location, arguments.range), arguments)
        raise


def _stages(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in STAGES:
            raise argparse.ArgumentTypeError(f"'{name}' is not a stage. {suggest(name, STAGES)}")
    return names


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"'{text}' is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
