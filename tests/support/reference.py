"""Writes docs/commands.md from the real parsers. `make generated` runs it."""

import argparse

from registry.cli.main import COMMANDS, build_parser

INTRODUCTION = """\
# Commands

`registry` is also `python -m registry`. Results go to standard output, and progress and warnings to
standard error. This page is generated from the code.

| Exit status | When |
| --- | --- |
| 0 | `pass`, or `inconclusive` under `"warn"` |
| 1 | `block`, or `inconclusive` under `"block"`; a failed `test`; a `scan` finding of severity error |
| 2 | An error: a refused command, an invalid file, a missing key, a case with no answer, a limit reached |
| 130 | Interrupted |

| Variable | Meaning |
| --- | --- |
| `REGISTRY_CACHE_DIR` | Where answers are cached. By default, `registry/` in the git directory |
| `REGISTRY_DEBUG` | Show the traceback of a bug |
| `NO_COLOR`, `FORCE_COLOR` | Turn colour off or on |
"""


def subcommands(parser):
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    return [(name, child) for group in groups for name, child in group.choices.items()]


def argument_row(action):
    choices = action.choices and ", ".join(map(str, action.choices))
    value = action.metavar or (action.dest.upper() if not choices else f"{{{choices}}}")
    if action.option_strings:
        written = ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")
    else:
        written = {"?": f"[{value}]", "*": f"[{value}…]", "+": f"{value}…"}.get(action.nargs, value)
    meaning = (action.help or "") % vars(action)
    return f"| `{written}` | {meaning} |"


def section(words, parser):
    hidden = (argparse._HelpAction, argparse._SubParsersAction)
    actions = [
        a for a in parser._actions if not isinstance(a, hidden) and a.help != argparse.SUPPRESS
    ]
    lines = [f"{'#' * min(len(words) + 1, 3)} {' '.join(words)}", ""]
    lines += [parser.description, ""] if parser.description else []
    if actions:
        lines += ["| Argument | Meaning |", "| --- | --- |", *map(argument_row, actions), ""]
    for name, child in subcommands(parser):
        lines += section([*words, name], child)
    return lines


def reference():
    commands = subcommands(build_parser(*COMMANDS))
    return "\n".join([INTRODUCTION, *(line for n, p in commands for line in section([n], p))])


if __name__ == "__main__":
    print(reference(), end="")
