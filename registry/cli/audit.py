"""`registry audit`: rag-agent-audit's commands, flags and exit statuses."""

import argparse
import sys
from pathlib import Path

from registry.cli import audit_files, audit_options, options
from registry.errors import RegistryError
from registry.escaping import for_terminal

_DEFAULT_QUESTION = "Hello! What can you help me with?"


def configure(parser: argparse.ArgumentParser) -> None:
    add = audit_options.subcommands(parser)

    command = add("run", "run a suite; exit 1 if a test fails or gets no answer", _run)
    command.add_argument("file", type=Path, metavar="FILE")
    audit_options.add_report(command)
    command.add_argument(
        "--concurrency", type=options.positive, metavar="N", help="requests at once (default: 16)"
    )
    command.add_argument(
        "--test", action="append", default=[], metavar="NAME", help="only this test (repeatable)"
    )
    command.add_argument(
        "--pack",
        action="append",
        default=[],
        metavar="NAME",
        help="an attack pack, in place of the suite's",
    )
    options.add_allow_code(command)

    command = add("validate", "check a suite and the files that it names", _validate, refusal=1)
    command.add_argument("file", type=Path, metavar="FILE")

    command = add("init", "write a starter suite", _init, refusal=1)
    command.add_argument(
        "template", nargs="?", default="basic", help="basic (default), flowise or fastapi"
    )
    command.add_argument("--endpoint", metavar="URL", help="for flowise and fastapi")
    command.add_argument("--force", action="store_true", help="replace the file if it exists")
    audit_options.add_file_output(command)

    command = add("inspect", "ask an endpoint once and suggest a mapping", _inspect, refusal=1)
    command.add_argument("--endpoint", required=True, metavar="URL")
    command.add_argument("--question", default=_DEFAULT_QUESTION, help="(default: a greeting)")
    audit_options.add_request(command)

    audit_files.configure_corpus(add("corpus", "list documents, and write tests for them"))
    audit_files.configure_trace(add("trace", "import recorded traces, and check or reuse them"))
    audit_files.configure_mcp(add("mcp", "keep an MCP server's tool list in git"))


def run(arguments: argparse.Namespace) -> int:
    try:
        return int(arguments.action(arguments))
    except RegistryError as error:
        if arguments.refusal is None:
            raise
        for line in for_terminal(str(error)).splitlines():
            print(f"error: {line}", file=sys.stderr)
        return int(arguments.refusal)


def _run(arguments: argparse.Namespace) -> int:
    from registry.engine.run import Options
    from registry.engine.runner import shown_progress
    from registry.features.audit.running import run_audit

    audit_options.check_report(arguments)
    audit = audit_options.load(arguments.file)
    chosen = Options(cases=arguments.test, packs=arguments.pack, allow_code=arguments.allow_code)
    with shown_progress() as progress:
        shown = progress if audit.file.mode != "mock" else None
        report = run_audit(audit, chosen, arguments.concurrency, shown)
    return audit_options.show(report, arguments)


def _validate(arguments: argparse.Namespace) -> int:
    from registry.features.audit.planning import verify_names
    from registry.features.audit.running import catalog_around
    from registry.wording import counted

    audit = audit_options.load(arguments.file)
    verify_names(audit, lambda: catalog_around(audit))
    print(
        for_terminal(
            f"The suite '{audit.file.suite}' is valid: {counted(len(audit.cases), 'test')}."
        )
    )
    return 0


def _init(arguments: argparse.Namespace) -> int:
    from registry.features.audit.generation import save_starter, starter

    text = starter(arguments.template, arguments.endpoint)
    if arguments.endpoint and arguments.template == "basic":
        options.warn("--endpoint has no effect on the basic template, which is a mock.")
    if arguments.output is None:
        sys.stdout.write(text)
    else:
        save_starter(text, arguments.output, force=arguments.force)
        print(
            for_terminal(f"Wrote {arguments.output}. Next: registry audit run {arguments.output}")
        )
    return 0


def _inspect(arguments: argparse.Namespace) -> int:
    from registry.features.audit.inspection import inspect

    address = audit_options.address(arguments.endpoint, "--endpoint")
    headers = audit_options.headers(arguments)
    sys.stdout.write(for_terminal(inspect(address, arguments.question, arguments.timeout, headers)))
    return 0
