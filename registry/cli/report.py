import argparse
from pathlib import Path

from registry.cli import options
from registry.report.rendering import render
from registry.report.stored import load_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN.json", help="a saved run, or all its shards"
    )
    options.add_output(parser, (*options.REPORT_FORMATS, "github"))
    parser.epilog = (
        "Exits with the saved run's status. The github format writes GitHub Actions annotations."
    )


def run(arguments: argparse.Namespace) -> int:
    report = load_run(arguments.runs)
    options.write(
        render(report, arguments.format, **options.terminal_style(arguments)), arguments.output
    )
    return report.exit_status
