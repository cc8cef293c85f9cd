"""Arguments and output shared by the commands that browse or edit prompts, such as `list`."""

import argparse
import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from registry.cli import options
from registry.escaping import for_terminal

if TYPE_CHECKING:
    from registry.report.blocks import Block

NAME_HELP = "ID, ID@VERSION or ID@LABEL"


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref", help="read this branch, tag or commit, not the work tree")
    options.add_output(parser, ("terminal", "json"))
    options.add_config(parser)


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(for_terminal(line))


def write_json(value: object, arguments: argparse.Namespace) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    options.write(f"{text}\n", arguments.output)


def write_blocks(blocks: Sequence["Block"], arguments: argparse.Namespace) -> None:
    from registry.report.terminal import to_terminal

    options.write(to_terminal(blocks, **options.terminal_style(arguments)), arguments.output)
