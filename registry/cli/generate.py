import argparse

from registry.cli import options, reporting
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.features.generate.command import keep
from registry.features.lines import prompts_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="ID or ID@VERSION")
    parser.add_argument(
        "--line",
        action="append",
        type=options.positive,
        default=[],
        metavar="N",
        help="only this line of the prompt's files; repeatable",
    )
    parser.add_argument(
        "--writer",
        metavar="NAME",
        help="draft with this model: a key of [models], or a model's name (default: writer)",
    )
    parser.add_argument(
        "--keep", metavar="JSON", help="save this case from a report, without calling a model"
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments, stages=[], prompts=[arguments.id], lines=arguments.line, writer=arguments.writer
    )
    evaluation = prompts_run(options.location(arguments), chosen)
    if arguments.keep is None:
        return reporting.finish(evaluation, arguments)
    if arguments.plan:
        raise RegistryError("--keep calls no model, so it has no plan. Leave out one of the two.")
    print(for_terminal(keep(evaluation, arguments.keep)))
    return 0
