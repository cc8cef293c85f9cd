"""The entry point: picks a command, imports it alone, and turns exceptions into exit statuses."""

import argparse
import functools
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from registry import __version__, notices
from registry.errors import RegistryError, suggest
from registry.escaping import for_terminal

ERROR, INTERRUPTED, BROKEN_PIPE = 2, 130, 141

COMMANDS = {
    "diff": "replay cases and attacks on two versions and say what the change broke",
    "fix": "find the smallest repair of a blocked change",
    "bisect": "find the commit and the line that broke a case",
    "accept": "let a known regression of a prompt's present content merge",
    "test": "run cases on the prompts as they are",
    "cover": "show which lines of a prompt its cases test",
    "generate": "have a model write cases for untested lines, and save those it can prove",
    "compare": "run one prompt on several models, and find the cheapest that is no worse",
    "scan": "find secrets, hidden text and broken templates in prompts",
    "validate": "check that every file parses and every case renders",
    "import": "write cases from a log of real calls",
    "judge": "have a model review prompts for security flaws",
    "calibrate": "measure a judge model against labelled prompts",
    "attack": "run attack cases and packs",
    "explore": "map the range of inputs where a prompt or function stays reliable",
    "audit": "audit a RAG app or an agent",
    "report": "merge shards, or render a saved run again",
    "comment": "post or update the pull request's comment",
    "list": "list prompts with their live versions",
    "show": "show a prompt's text, versions and labels",
    "render": "print the messages that a prompt sends",
    "new": "create a prompt, or its next version",
    "promote": "point a label at a version",
    "log": "show who made which version live, and when",
    "run": "run a prompt or a chain once",
    "init": "write starter files, the commit hook and a workflow",
    "doctor": "call each model once, check the forge and the clone, and say what to fix",
    "demo": "run diff on a scratch repository with an embedded model",
    "cache": "show or prune stored answers",
    "schema": "print the JSON Schema of a file or of the report",
    "completion": "print a shell completion script",
}


def build_parser(*loaded: str, for_help: bool = True) -> argparse.ArgumentParser:
    """The parser for the named commands, which are imported, or else a bare list of them all."""
    # Left to itself argparse imports shutil to measure the terminal, and the hook waits for that.
    formatter = functools.partial(argparse.HelpFormatter, width=None if for_help else 100)
    parser = argparse.ArgumentParser(
        prog="registry",
        description="Test, scan and version the prompts in a git repository.",
        formatter_class=formatter,
    )
    parser.add_argument("--version", action="version", version=f"registry {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name in loaded or COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            allow_abbrev=False,
            formatter_class=formatter,
        )
        if loaded:
            module = importlib.import_module(f"registry.cli.{name}")
            module.configure(command)
            command.set_defaults(handler=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and cases make many objects and little garbage; the default collects far too often.
    gc.set_threshold(50_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Reports are UTF-8 wherever they are piped, and a stray surrogate must not end a run.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices.send_to(_warn)
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except RegistryError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        print("Interrupted. A rerun reuses the model answers that were cached.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename or 'The system refused'}: {error.strerror or error}.")
    except Exception as error:
        if os.environ.get("REGISTRY_DEBUG"):
            raise
        # Python's own status for a crash is 1, which CI would read as a blocked change.
        return _fail(
            f"This is a bug in registry: {type(error).__name__}: {error}\n"
            "Please report it, with the traceback that REGISTRY_DEBUG=1 prints."
        )
    finally:
        gc.freeze()  # or Python spends a tenth of a second at exit collecting what the OS frees


def _dispatch(argv: list[str]) -> int:
    if argv and not argv[0].startswith("-") and argv[0] not in COMMANDS:
        raise RegistryError(f"'{argv[0]}' is not a command. {suggest(argv[0], COMMANDS)}")
    named = [name for name in argv[:1] if name in COMMANDS]
    parser = build_parser(*named, for_help=not named or "-h" in argv or "--help" in argv)
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return ERROR
    return int(arguments.handler(arguments))


def _warn(message: str) -> None:
    from registry.cli.options import warn

    warn(message)


def _fail(message: str) -> int:
    from registry.redaction import Redactor
    from registry.scan import find_secrets

    # An error can quote a line of a file, and that line can hold a secret.
    message = Redactor(find_secrets(message)).text(message)
    for line in for_terminal(message).splitlines():
        print(f"error: {line}", file=sys.stderr)
    return ERROR
