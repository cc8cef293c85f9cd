import argparse
import asyncio
import json
import sys
from dataclasses import asdict

from registry.api.results import Result
from registry.api.running import answer_case
from registry.catalog.chains import ChainFolder, inputs_of
from registry.catalog.lookup import catalog_at, select
from registry.cli import browsing, inputs, options
from registry.engine.run import Options, Run
from registry.escaping import for_terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=f"{browsing.NAME_HELP}, or a chain's id")
    inputs.add_arguments(parser)
    options.add_model(parser)
    browsing.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    catalog = catalog_at(location, arguments.ref)
    subject, version = select(catalog, arguments.id)
    known = (
        subject.inputs if isinstance(subject, ChainFolder) else inputs_of(subject.version(version))
    )
    case = inputs.chosen_case(arguments, subject, known)
    chosen = Options(
        "run", model=arguments.model, no_cache=arguments.no_cache, allow_code=arguments.allow_code
    )
    answering = answer_case(Run.of(location, chosen, catalog), subject, version, case, options.warn)
    result, fault, from_cache = asyncio.run(answering)
    if arguments.format == "json":
        browsing.write_json({"format": 1, **asdict(result), "fault": fault}, arguments)
    else:
        steps = (f"[{name}]\n{_text(step)}" for name, step in result.steps.items())
        options.write(for_terminal("\n".join(steps) or _text(result)), arguments.output)
    if from_cache:
        print("This answer came from the cache. For a new one, add --no-cache.", file=sys.stderr)
    if result.cut_off:
        options.warn("the answer was cut off at the token limit")
    if fault:
        print(for_terminal(f"failed: {fault}"), file=sys.stderr)
    return int(fault is not None)


def _text(result: Result) -> str:
    calls = [f"[calls {c.name}({json.dumps(c.arguments)})]" for c in result.tool_calls]
    is_json = result.data is not None
    text = json.dumps(result.data, indent=2, ensure_ascii=False) if is_json else result.text
    return "\n".join([*calls, text.strip()]).strip() + "\n"
