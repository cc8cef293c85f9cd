import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from registry.authoring.adoption import Adoption
from registry.authoring.initialising import initialise, new_location, survey
from registry.authoring.starters import DEFAULT_MODEL
from registry.cli import browsing, options
from registry.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE[#NAME]",
        help="files, or constants and keys in them, to register where they are",
    )
    parser.add_argument(
        "-y", "--yes", action="store_true", help="register the prompts that it finds"
    )
    parser.add_argument(
        "--model",
        action=options.OneModel,
        metavar="NAME",
        help=f"the model to configure (default: {DEFAULT_MODEL})",
    )
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--no-hook", action="store_true", help="install no commit hook")
    parser.add_argument("--no-workflow", action="store_true", help="write no CI workflow")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = new_location(arguments.config)
    found = survey(location, arguments.paths, arguments.model, arguments.base_url)
    chosen = found.offers
    if found.offers and not (arguments.yes or arguments.paths):
        browsing.say([f"Found {counted(len(found.offers), 'prompt')}:"])
        for number, offer in enumerate(found.offers, 1):
            inputs = ", ".join(offer.inputs) or "none"
            browsing.say([f"{number:3}. {offer.id}: {', '.join(offer.sources)} (inputs: {inputs})"])
        chosen = _chosen(found.offers)
    browsing.say(initialise(found, chosen, not arguments.no_hook, not arguments.no_workflow))
    return 0


def _chosen(offers: Sequence[Adoption]) -> Sequence[Adoption]:
    """Without a terminal nobody can answer, so the answer is no."""
    by_name = {name: each for n, each in enumerate(offers, 1) for name in (each.id, str(n))}
    while sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        try:
            answer = input("Register them where they are? [Y/n, or some numbers] ").strip().lower()
        except EOFError:
            break
        if answer in ("", "y", "yes", "n", "no"):
            return () if answer.startswith("n") else offers
        if set(names := answer.replace(",", " ").split()) <= set(by_name):
            return list({by_name[name].id: by_name[name] for name in names}.values())
    return ()
