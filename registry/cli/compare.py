import argparse

from registry.cli import options, reporting
from registry.engine.runner import shown_progress
from registry.features.compare import STAGES, compare, comparison_runs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a prompt or chain: ID or ID@VERSION")
    reporting.add_common(parser, several_models=True)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(arguments, stages=STAGES, prompts=[arguments.id])
    runs = comparison_runs(options.location(arguments), chosen, arguments.model)
    if arguments.plan:
        return reporting.show_estimate(runs[0], arguments, runs[1:])
    with shown_progress() as progress:
        report = compare(runs, arguments.model, options.warn, progress)
    return reporting.show(report, arguments)
