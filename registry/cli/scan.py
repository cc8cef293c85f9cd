"""`registry scan`. The commit hook runs this, so it imports nothing heavy."""

import argparse
import gc
import os
import sys

from registry import __version__, atomic
from registry.cli import options
from registry.scan import baseline, terminal
from registry.scan.survey import Result, Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files of any kind, or folders (default: the repository's prompts)",
    )
    parser.add_argument("--staged", action="store_true", help="read what is staged for the commit")
    parser.add_argument(
        "--prompts-only", action="store_true", help="skip the named files that are not prompts"
    )
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="add the current findings to the baseline, so that only new ones are reported",
    )
    options.add_output(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    gc.freeze()  # stop the garbage collector from rescanning imported objects, including at exit
    location = options.location(arguments)
    survey = Survey(
        location, arguments.paths, staged=arguments.staged, prompts_only=arguments.prompts_only
    )
    if arguments.update_baseline:
        entries = survey.next_baseline()
        atomic.write(location.root / survey.baseline_path, baseline.dump(entries))
        count = terminal.counted(entries.total(), "finding")
        print(f"Recorded {count} in {survey.baseline_path}. Commit it.", file=sys.stderr)
        return 0
    result = survey.run()
    options.write(_rendered(result, arguments, location.config), arguments.output)
    return int(result.blocks)


def _rendered(result: Result, arguments: argparse.Namespace, config: str) -> str:
    if arguments.format == "terminal":
        color = not arguments.output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        return terminal.render(result, color=color)
    from registry.report.rendering import render
    from registry.report.shape import Report

    report = {
        "command": "scan",
        "verdict": "block" if result.blocks else "pass",
        "exit_status": int(result.blocks),
        "headline": terminal.summary(result),
        "head": {"ref": "index" if arguments.staged else "work tree", "commit": None},
        "findings": [finding.shown() for finding in result.findings],
        "config": config,
        "tool_version": __version__,
    }
    return render(Report.model_validate(report), arguments.format)
