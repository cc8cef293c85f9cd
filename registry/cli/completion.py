"""Shell completion. The scripts ask this command for every word, so they never go out of date."""

import argparse
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Any

from argcomplete import CompletionFinder

from registry.cli import browsing
from registry.cli.main import COMMANDS, build_parser
from registry.errors import RegistryError
from registry.tree.location import locate

_SCRIPTS = {
    # Bash may split words at "@", so they are taken from the line, and answers cut to match.
    "bash": """\
_registry() {
    local line="${COMP_LINE:0:COMP_POINT}" words word typed
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    typed="${words[${#words[@]} - 1]}"
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("${word:${#typed}-${#2}}")
    done < <(registry completion --words "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _registry registry""",
    "zsh": """\
_registry() {
    local -a found
    found=(${(f)"$(registry completion --words "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _registry registry""",
    "fish": """\
function __registry_words
    set -l typed (commandline -ct)
    set -l before (commandline -opc)
    set -e before[1]
    registry completion --words $before "$typed" 2>/dev/null
    or __fish_complete_path "$typed"
end
complete -c registry -f -a '(__registry_words)'""",
}
# Folder names end up on the user's command line, so offer none that a shell could run as code.
_HARMLESS = re.compile(r"[\w./@+-]+")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", choices=list(_SCRIPTS))
    parser.add_argument("--words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    if arguments.words is None:
        if arguments.shell is None:
            raise RegistryError(f"Name a shell: {', '.join(_SCRIPTS)}.")
        print(_SCRIPTS[arguments.shell])
        return 0
    *before, typed = arguments.words or [""]
    offers = []
    with suppress(RegistryError):
        offers = _offers(before, typed) if not typed or _HARMLESS.fullmatch(typed) else []
    browsing.say(filter(_HARMLESS.fullmatch, offers))
    return 0 if offers else 1


def _offers(before: Sequence[str], typed: str) -> list[str]:
    config = next((Path(b) for a, b in pairwise(before) if a == "--config"), None)

    def from_repository(action: argparse.Action, parsed_args: Any, **_: Any) -> list[str]:
        given = [getattr(parsed_args, name, None) for name in ("id", "target")]
        given += getattr(parsed_args, "ids", None) or []
        return list(_names(action.dest, list(filter(None, given)), typed, config))

    finder = CompletionFinder(
        build_parser(*(name for name in before[:1] if name in COMMANDS)),
        always_complete_options=False,
        default_completer=from_repository,  # type: ignore[arg-type]
        append_space=False,
    )
    # This entry point takes the line as an argument; the usual one needs argcomplete's own scripts.
    line = f"{shlex.join(before)} {typed}"
    offers = takewhile(bool, (finder.rl_complete(line, number) for number in count()))
    return [str(offer)[len(line) - len(typed) :] for offer in offers]


def _names(wanted: str, given: Sequence[str], typed: str, config: Path | None) -> Iterator[str]:
    """What the repository has for the argument with this destination."""
    from registry.catalog.catalog import Catalog
    from registry.catalog.chains import chain_ids
    from registry.catalog.lookup import select

    catalog = Catalog.of_work_tree(locate(config=config))
    if wanted in ("id", "ids", "prompt", "target", "range", "other") and "@" in typed:
        id = typed.partition("@")[0]
        yield from (f"{id}@{name}" for name in _names("version", [id], "", config))
    elif wanted in ("id", "ids", "prompt", "target", "other"):
        yield from (*catalog.ids, *chain_ids(catalog))
    elif wanted in ("version", "label") and given:
        prompt = catalog.prompt(given[0].partition("@")[0])
        yield from filter(None, prompt.version_names if wanted == "version" else ())
        yield from prompt.config.labels
    elif wanted == "case":
        yield from (case.name for name in given for case in select(catalog, name)[0].cases)
    elif wanted in ("model", "head_model"):
        yield from catalog.settings.models
