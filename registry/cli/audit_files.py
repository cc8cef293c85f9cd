"""`registry audit corpus`, `trace` and `mcp`: the commands for manifests, traces and pin files."""

import argparse
import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from registry.cli import audit_options, options
from registry.cli.audit_options import add_file_output, count
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.jsonfile import read_text
from registry.wording import counted

if TYPE_CHECKING:
    from registry.features.audit.corpus import Entry
    from registry.features.audit.events import Event

_DEFAULT = "(default: %(default)s)"


def configure_corpus(parser: argparse.ArgumentParser) -> None:
    add = audit_options.subcommands(parser)
    command = add("scan", "write a manifest of a folder's documents", _scan)
    command.add_argument("folder", type=Path, metavar="DIR")
    add_file_output(command)
    command.add_argument(
        "--tenant-from-path",
        type=count,
        metavar="N",
        help="the folder that names the tenant, from 0",
    )
    command.add_argument("--include-ext", default="md,txt,html,json,yaml,yml,pdf", help=_DEFAULT)
    command.add_argument(
        "--exclude-dir", action="append", default=[], metavar="NAME", help="(repeatable)"
    )
    command.add_argument("--max-files", type=count, metavar="N", help="stop after this many")

    command = add("stats", "summarise a manifest", _corpus_stats)
    command.add_argument("file", type=Path, metavar="FILE")

    command = add("generate-tests", "write a suite from a manifest", _corpus_tests)
    command.add_argument("file", type=Path, metavar="FILE")
    add_file_output(command)
    command.add_argument("--suite", default="generated-corpus-audit", help=_DEFAULT)
    command.add_argument("--endpoint", default="http://localhost:8000/chat", help=_DEFAULT)
    command.add_argument("--max-source-tests", type=count, default=20, metavar="N", help=_DEFAULT)
    command.add_argument("--max-risky-tests", type=count, default=20, metavar="N", help=_DEFAULT)
    command.add_argument("--tenant-prefix-format", default="{tenant_id}/", help=_DEFAULT)


def configure_trace(parser: argparse.ArgumentParser) -> None:
    add = audit_options.subcommands(parser)
    command = add("import", "turn exported traces into events", _import)
    command.add_argument("source", choices=("langfuse", "otel"))
    command.add_argument("file", type=Path, metavar="FILE")
    add_file_output(command)

    command = add("stats", "summarise imported events", _trace_stats)
    command.add_argument("file", type=Path, metavar="FILE")

    command = add("check", "hold imported events to a policy; exit 1 if one fails", _check)
    command.add_argument("file", type=Path, metavar="FILE")
    command.add_argument(
        "--policy", type=Path, required=True, metavar="FILE", help="a suite with top-level checks"
    )
    audit_options.add_report(command)

    command = add("generate-tests", "write a suite, or a prompt's cases, from events", _trace_tests)
    command.add_argument("file", type=Path, metavar="FILE")
    add_file_output(command)
    command.add_argument("--suite", default="generated-trace-audit", help=_DEFAULT)
    kind = command.add_mutually_exclusive_group()
    kind.add_argument("--endpoint", metavar="URL", help="ask this app (default: replay as mocks)")
    kind.add_argument("--cases", metavar="INPUT", help="write JSONL cases that fill this input")


def configure_mcp(parser: argparse.ArgumentParser) -> None:
    command = audit_options.subcommands(parser)("pin", "save a server's tools/list", _pin)
    command.add_argument(
        "server", nargs="+", metavar="SERVER", help="its URL or, after --, the command that runs it"
    )
    add_file_output(command)
    command.add_argument(
        "--check", action="store_true", help="write nothing; exit 1 if the server differs from -o"
    )
    audit_options.add_request(command)


def _finish(text: str, output: Path | None, what: str) -> int:
    """If the text goes to standard output, the confirmation goes to standard error."""
    options.write(text, output)
    said = f"Wrote {what}{f' to {output}' if output else ''}."
    print(for_terminal(said), file=sys.stdout if output else sys.stderr)
    return 0


def _nothing(why: str) -> int:
    options.warn(why)
    return 1


def _manifest(path: Path) -> "list[Entry]":
    from registry.features.audit.corpus import read_manifest

    return read_manifest(read_text(path), str(path))


def _events(path: Path) -> "list[Event]":
    from registry.features.audit.events import read_events

    return read_events(read_text(path), str(path))


def _scan(arguments: argparse.Namespace) -> int:
    from registry.features.audit.corpus import documents

    extensions, tenant = arguments.include_ext.split(","), arguments.tenant_from_path
    found = documents(arguments.folder, extensions, arguments.exclude_dir, tenant, options.warn)
    lines = [json.dumps(entry._asdict()) + "\n" for entry in islice(found, arguments.max_files)]
    return _finish("".join(lines), arguments.output, counted(len(lines), "file"))


def _corpus_stats(arguments: argparse.Namespace) -> int:
    from registry.features.audit.summaries import corpus_summary

    sys.stdout.write(corpus_summary(_manifest(arguments.file)))
    return 0


def _corpus_tests(arguments: argparse.Namespace) -> int:
    from registry.features.audit.generation import corpus_tests, suite_text

    most = arguments.max_source_tests, arguments.max_risky_tests
    if not (
        tests := corpus_tests(_manifest(arguments.file), *most, arguments.tenant_prefix_format)
    ):
        return _nothing(f"{arguments.file} gives no tests, so nothing is written.")
    text = suite_text(arguments.suite, arguments.endpoint, tests)
    return _finish(text, arguments.output, counted(len(tests), "test"))


def _import(arguments: argparse.Namespace) -> int:
    from registry.features.audit.events import read_langfuse, read_otel

    read = read_langfuse if arguments.source == "langfuse" else read_otel
    if not (events := read(read_text(arguments.file), str(arguments.file))):
        return _nothing(f"{arguments.file} holds no events, so nothing is written.")
    if all(event.is_blank and not event.input for event in events):
        options.warn(f"no event has a question, answer, source or tool. Is it {arguments.source}?")
    text = "".join(event.line() for event in events)
    return _finish(text, arguments.output, counted(len(events), "event"))


def _trace_stats(arguments: argparse.Namespace) -> int:
    from registry.features.audit.summaries import trace_summary

    sys.stdout.write(trace_summary(_events(arguments.file)))
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from registry.features.audit.running import check_events

    audit_options.check_report(arguments)
    policy = audit_options.load(arguments.policy, needs_tests=False)
    return audit_options.show(check_events(_events(arguments.file), policy), arguments)


def _trace_tests(arguments: argparse.Namespace) -> int:
    from registry.features.audit.generation import cases_text, suite_text, trace_tests

    mocks = not (arguments.endpoint or arguments.cases)
    if not (tests := trace_tests(_events(arguments.file), with_replies=mocks)):
        return _nothing(f"no event in {arguments.file} has both a question and an outcome.")
    if arguments.cases:
        text = cases_text(tests, arguments.cases)
    else:
        text = suite_text(arguments.suite, arguments.endpoint, tests)
    return _finish(text, arguments.output, counted(len(tests), "test"))


def _pin(arguments: argparse.Namespace) -> int:
    from registry.features.audit.mcp_client import list_tools
    from registry.features.audit.pins import differences, pinned_text, read_pins

    server, file = arguments.server, arguments.output
    if arguments.check and file is None:
        raise RegistryError("--check needs -o FILE, the pinned list to compare with.")
    if "://" in server[0]:
        server = audit_options.address(server[0], "SERVER")
    tools = list_tools(server, audit_options.headers(arguments), arguments.timeout)
    if not arguments.check:
        return _finish(pinned_text(tools), file, counted(len(tools), "tool"))
    changes = differences(read_pins(read_text(file), str(file)), tools)
    lines = [f"{how}: {name}" for name, how in changes.items()]
    print(for_terminal("\n".join(lines) or f"The server's tools are those in {file}."))
    return int(bool(changes))
