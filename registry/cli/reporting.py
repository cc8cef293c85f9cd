"""Running an evaluation and showing its report, for every command that has one."""

import argparse
import sys
from typing import Any

from registry.cli import options
from registry.diff.pipeline import evaluate
from registry.diff.setups import Setup
from registry.escaping import for_terminal
from registry.report.rendering import render
from registry.report.shape.run import Report
from registry.stages.contract import Options
from registry.trials.progress import shown_progress


def add_common(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser)
    options.add_model(parser)
    options.add_config(parser)
    parser.add_argument("--plan", action="store_true", help="show calls and cost; send nothing")
    parser.add_argument("--scheduler", metavar="URL", help="make the calls on this Dask cluster")


def common_options(arguments: argparse.Namespace, **more: Any) -> Options:
    return Options(
        command=arguments.command,
        model=arguments.model,
        no_cache=arguments.no_cache,
        allow_code=arguments.allow_code,
        scheduler=arguments.scheduler,
        **more,
    )


def finish(setup: Setup, arguments: argparse.Namespace) -> int:
    """Evaluate and show the report, or with --plan the estimate. Gives the exit status."""
    if arguments.plan:
        from registry.cli.planning import show_estimate

        return show_estimate(setup, arguments)
    with shown_progress() as progress:
        report = evaluate(setup, options.warn, progress)
    return show(report, arguments)


def write(report: Report, arguments: argparse.Namespace) -> None:
    options.write(
        render(report, arguments.format, **options.terminal_style(arguments)), arguments.output
    )


def show(report: Report, arguments: argparse.Namespace) -> int:
    write(report, arguments)
    if arguments.output or (report.verdict == "error" and arguments.format != "terminal"):
        print(for_terminal(f"{report.verdict}: {report.headline}"), file=sys.stderr)
    return report.exit_status
