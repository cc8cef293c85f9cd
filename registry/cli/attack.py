import argparse
import sys

from registry.cli import options, reporting
from registry.engine.pipeline import evaluate
from registry.engine.runner import shown_progress
from registry.escaping import for_terminal
from registry.features.attack.command import attack_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ids",
        nargs="*",
        metavar="ID",
        help="ID, ID@VERSION or an audit's YAML file (default: every prompt)",
    )
    parser.add_argument(
        "--pack",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        default=[],
        metavar="NAME",
        help="run this pack, or one attack as NAME/ID, instead of the prompt's; repeatable",
    )
    parser.add_argument(
        "--repeat",
        type=options.positive,
        default=1,
        metavar="N",
        help="how many times to run each attack",
    )
    parser.add_argument(
        "--save", action="store_true", help="save each successful attack as a case under attack/"
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments,
        stages=["attack"],
        prompts=arguments.ids,
        packs=arguments.pack,
        repeat=arguments.repeat,
    )
    evaluation = attack_run(options.location(arguments), chosen, saving=arguments.save)
    if arguments.plan or not arguments.save:
        return reporting.finish(evaluation, arguments)
    from registry.features.attack.saving import save_breaches

    with shown_progress() as progress:
        report = evaluate(evaluation, options.warn, progress)
    status = reporting.show(report, arguments)
    for line in save_breaches(evaluation, report):
        print(for_terminal(line), file=sys.stderr)
    return status
