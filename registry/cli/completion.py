"""Shell completion. The scripts only ask this command, so they never go out of date."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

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
# A folder's name is put on the user's command line, where it must not be able to run anything.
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
        offers = [word for word in _offers(before, typed) if word.startswith(typed)]
    browsing.say(dict.fromkeys(filter(_HARMLESS.fullmatch, offers)))
    return 0 if offers else 1


def _offers(before: Sequence[str], typed: str) -> Iterable[str]:
    if not before:
        return COMMANDS
    parser = build_parser(before[0])
    positionals: list[str] = []
    awaited = None  # the option whose value comes next
    for word in before:
        if awaited:
            awaited = None
        elif word.startswith("-"):
            action = parser._option_string_actions.get(word)
            awaited = action if action and action.nargs != 0 else None
        elif not positionals and word in _commands(parser):
            parser = _commands(parser)[word]
        else:
            positionals.append(word)
    if typed.startswith("-"):
        shown = (action for action in parser._actions if action.help != argparse.SUPPRESS)
        return [option for action in shown for option in action.option_strings]
    slots = [action for action in parser._actions if not action.option_strings]
    slots += [action for action in slots if action.nargs in ("*", "+")] * len(positionals)
    action = awaited or next(iter(slots[len(positionals) :]), None)
    if action is None or action.choices:
        return map(str, action.choices or ()) if action else ()
    config = next((Path(b) for a, b in pairwise(before) if a == "--config"), None)
    return _names(action.dest, positionals, typed, config)


def _commands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return next(groups, {})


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
