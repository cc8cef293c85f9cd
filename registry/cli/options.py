"""Arguments that several commands share. The commit hook imports this, so keep imports light."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from registry import atomic
from registry.escaping import for_terminal
from registry.tree.location import Location, locate

REPORT_FORMATS = ("terminal", "json", "markdown", "junit", "sarif", "html")


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="PATH",
        help="the registry.toml to use (default: the nearest)",
    )


def add_output(parser: argparse.ArgumentParser, formats: tuple[str, ...] = REPORT_FORMATS) -> None:
    parser.add_argument(
        "-f",
        "--format",
        choices=formats,
        default=formats[0],
        help="the output format (default: %(default)s)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output"
    )


class OneModel(argparse.Action):
    """Keeps the last of a repeated option, as argparse does, but says so."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if (earlier := getattr(namespace, self.dest)) not in (self.default, value):
            warn(
                f"{option} is given more than once, so '{earlier}' is ignored. "
                "To compare models, run: registry compare ID --model A --model B"
            )
        setattr(namespace, self.dest, value)


def add_model(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    name = "a key of [models], or a model's name"
    if several:
        text = f"{name}; give two or more, starting with the one in use"
        parser.add_argument("--model", action="append", default=[], metavar="NAME", help=text)
    else:
        parser.add_argument(
            "--model", action=OneModel, metavar="NAME", help=f"use this model: {name}"
        )
    parser.add_argument(
        "--no-cache", action="store_true", help="do not read or write the answer cache"
    )
    add_allow_code(parser)


def add_allow_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-code", action="store_true", help="let the repository's own code run"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def location(arguments: argparse.Namespace) -> Location:
    return locate(config=arguments.config)


def terminal_style(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return color and width, for use as `render(report, format, **terminal_style(…))`."""
    import shutil

    on_screen = arguments.output is None and sys.stdout.isatty()
    color = (on_screen or bool(os.environ.get("FORCE_COLOR"))) and not os.environ.get("NO_COLOR")
    return {"color": color, "width": shutil.get_terminal_size((100, 24)).columns}


def write(text: str, output: Path | None) -> None:
    """Send a finished result to the file that -o names, or else to standard output."""
    if output is None:
        sys.stdout.write(text)
    else:
        atomic.write(output, text)


def warn(message: str) -> None:
    print(f"warning: {for_terminal(message)}", file=sys.stderr)
