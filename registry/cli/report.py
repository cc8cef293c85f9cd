"""registry report"""

import argparse
import os
import sys
from pathlib import Path

from registry.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN.json", help="a saved run, or all its shards"
    )
    options.add_output(parser, (*options.REPORT_FORMATS, "github"))
    parser.epilog = "The exit status is the run's. The format github is for annotations in Actions."


def run(arguments: argparse.Namespace) -> int:
    from registry.report.rendering import render
    from registry.report.stored import load_run

    report = load_run(arguments.runs)
    color = not arguments.output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    options.write(render(report, arguments.format, color=color), arguments.output)
    return report.exit_status
