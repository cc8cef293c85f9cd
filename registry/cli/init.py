import argparse
import sys
from pathlib import Path

from registry.authoring.initialising import initialise, new_location, survey
from registry.authoring.starters import DEFAULT_MODEL
from registry.cli import browsing, options
from registry.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="prompt files to register without moving them",
    )
    parser.add_argument(
        "-y", "--yes", action="store_true", help="register the prompt files that it finds"
    )
    parser.add_argument(
        "--model", metavar="NAME", help=f"the model to configure (default: {DEFAULT_MODEL})"
    )
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--no-hook", action="store_true", help="install no commit hook")
    parser.add_argument("--no-workflow", action="store_true", help="write no CI workflow")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = new_location(arguments.config)
    found = survey(location, arguments.paths, arguments.model, arguments.base_url)
    register = arguments.yes or bool(arguments.paths)
    if found.offers and not register:
        browsing.say([f"Found {counted(len(found.offers), 'prompt')}:"])
        browsing.say(f"  {offer.id}: {', '.join(offer.sources)}" for offer in found.offers)
        register = _agrees("Register them where they are? [Y/n] ")
    browsing.say(initialise(found, register, not arguments.no_hook, not arguments.no_workflow))
    return 0


def _agrees(question: str) -> bool:
    """Without a terminal nobody can answer, so the answer is no."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        return input(question).strip().lower() in ("", "y", "yes")
    except EOFError:
        return False
