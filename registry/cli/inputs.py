"""Inputs for `render` and `run`. -i overrides --inputs, which overrides --case."""

import argparse
import json
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from registry import limits
from registry.catalog.attachments import attached
from registry.catalog.cases import Case, named_case
from registry.catalog.chains import ChainFolder
from registry.catalog.prompts import PromptFolder
from registry.checks.expectation import Expectation
from registry.cli import options
from registry.decoding import decode
from registry.errors import RegistryError, invalid, suggest
from registry.media import BadMedia, Media
from registry.tree.base import refuse_oversize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", metavar="ID", help="take the inputs of this case")
    parser.add_argument(
        "--inputs", type=Path, metavar="FILE", help="take inputs from a JSON object (-: stdin)"
    )
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=TEXT",
        help="set one input; repeatable",
    )


def chosen_case(
    arguments: argparse.Namespace,
    subject: PromptFolder | ChainFolder,
    known: Collection[str],
    defaults: Collection[str] = (),
) -> Case:
    """Build the case to run from the arguments. `known` are the inputs that the templates use."""
    case = Case("input", "normal", {}, Expectation())
    if arguments.case:
        case = named_case(subject.id, subject.cases, arguments.case)
    elif set(known) - set(defaults) and not (arguments.input or arguments.inputs):
        options.warn("no inputs were given. Add --case ID, or -i NAME=TEXT for each")
    for name, _ in arguments.input:
        if name not in known:
            options.warn(f"{subject.id} names no input '{name}'. {suggest(name, known)}")
    saved = _read(arguments.inputs) if arguments.inputs else {}
    given = {**saved, **dict(arguments.input)}
    for name in subject.media & given.keys():
        given[name] = _media(name, given[name])
    return replace(case, input={**case.input, **given})


def _media(name: str, value: Any) -> Any:
    """A file's path starts at the working folder."""
    try:
        return attached(value, lambda file: Media.of(Path(file)))
    except BadMedia as error:
        raise RegistryError(f"'{name}': {error}.") from error


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=TEXT")
    return name, value


def _read(file: Path) -> dict[str, Any]:
    piped = str(file) == "-"
    path = "standard input" if piped else str(file)
    with sys.stdin.buffer if piped else file.open("rb") as stream:
        data = stream.read(limits.FILE_BYTES + 1)
    refuse_oversize(path, len(data))
    fix = 'Write one JSON object, such as {"question": "…"}.'
    try:
        values = json.loads(decode(data, path))
    except (ValueError, RecursionError) as error:
        cause = f"invalid JSON: {getattr(error, 'msg', error)}"
        raise invalid(path, getattr(error, "lineno", None), cause, fix) from error
    if not isinstance(values, dict):
        raise invalid(path, 1, "the JSON is not an object", fix)
    return values
