"""Arguments and output that the commands of `registry audit` share."""

import argparse
import importlib
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from registry.cli import options
from registry.errors import RegistryError
from registry.escaping import for_terminal

if TYPE_CHECKING:
    from registry.features.audit.suites import Audit
    from registry.report.shape import Report

Action = Callable[[argparse.Namespace], int]


def subcommands(parser: argparse.ArgumentParser) -> Callable[..., argparse.ArgumentParser]:
    commands = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)

    def add(
        name: str, summary: str, action: Action | None = None, refusal: int | None = None
    ) -> argparse.ArgumentParser:
        """`refusal` is the exit status for an error, where it is not the usual 2."""
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        if action:
            command.set_defaults(action=action, refusal=refusal)
        return command

    return add


def add_file_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output"
    )


def add_report(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, ("terminal", "json", "markdown", "junit"))
    parser.add_argument(
        "--github-summary", action="store_true", help="append Markdown to $GITHUB_STEP_SUMMARY"
    )
    parser.add_argument(
        "--otel-endpoint", metavar="URL", help="also send spans to this OTLP/HTTP collector"
    )


def add_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", type=_seconds, default=20.0, help="seconds (default: 20)")
    parser.add_argument(
        "-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="(repeatable)"
    )


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 up")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def address(written: str, flag: str) -> str:
    from registry.features.audit.suites import valid_endpoint

    try:
        return valid_endpoint(written)
    except ValueError as error:
        raise RegistryError(f"{flag}: {error}.") from error


def headers(arguments: argparse.Namespace) -> dict[str, str]:
    if not all(":" in header for header in arguments.header):
        raise RegistryError("--header takes a name and a value, as in 'X-Tenant: acme'.")
    pairs = (header.split(":", 1) for header in arguments.header)
    return {name.strip(): value.strip() for name, value in pairs}


def load(path: Path, *, needs_tests: bool = True) -> "Audit":
    from registry.features.audit.suites import load_audit

    audit = load_audit(path, needs_tests=needs_tests)
    for warning in audit.warnings:
        options.warn(str(warning))
    return audit


def check_report(arguments: argparse.Namespace) -> None:
    """Check the output flags first, so that a mistake in them does not waste a run."""
    if arguments.otel_endpoint:
        address(arguments.otel_endpoint, "--otel-endpoint")
        importlib.import_module("registry.features.audit.spans")


def show(report: "Report", arguments: argparse.Namespace) -> int:
    from registry.report.audit import AuditView, render

    color = options.terminal_style(arguments)["color"]
    options.write(render(report, arguments.format, color=color), arguments.output)
    if arguments.output:
        suite = AuditView.of(report)
        total, failed = len(suite.tests), len(suite.failed)
        said = f"{total - failed} of {total} passed. Wrote {arguments.output}."
        print(for_terminal(said), file=sys.stderr)
    if arguments.github_summary:
        _append_summary(report)
    if arguments.otel_endpoint:
        from registry.features.audit.spans import export

        if not export(report, arguments.otel_endpoint):
            options.warn("the collector at --otel-endpoint did not take the spans.")
    return report.exit_status


def _append_summary(report: "Report") -> None:
    from registry.forges.summary import append_summary
    from registry.report.audit import step_summary

    try:
        if not append_summary(step_summary(report), os.environ):
            options.warn("--github-summary has no effect: GITHUB_STEP_SUMMARY is not set.")
    except RegistryError as error:
        options.warn(str(error))
