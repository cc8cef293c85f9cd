"""A few questions that write the settings for `registry explore`. It never asks for a key."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
import yaml

from registry import atomic
from registry.catalog.catalog import Catalog
from registry.catalog.files import Explore
from registry.catalog.prompts import PromptFolder
from registry.errors import RegistryError, suggest
from registry.escaping import for_terminal
from registry.features.explore.dimensions import (
    DEFAULT_DIMENSIONS,
    MOST_TRIALS,
    dimension_names,
    load_dimension,
    needing_no_model,
    selection_fault,
)
from registry.models.providers import DEFAULT_MODEL
from registry.targets.function import top_level_functions
from registry.tree.folder import FolderTree
from registry.tree.location import Location
from registry.wording import listed

T = TypeVar("T")

_VERIFY = Path("verify.yaml")


def interview(location: Location) -> str | None:
    """Writes the settings. Returns the target if the user wants to explore it now."""
    catalog = Catalog.of_work_tree(location)
    if _VERIFY.exists() and _yes(f"Explore {_VERIFY}?"):
        return str(_VERIFY)
    if catalog.ids:
        _say(f"Prompts: {listed(catalog.ids, 20)}")

    def target(answer: str) -> PromptFolder | Path:
        if not answer.endswith(".py"):
            return catalog.prompt(answer)
        if not _functions(Path(answer)):
            raise RegistryError(f"{answer} has no top-level function.")
        return Path(answer)

    picked = _ask("A prompt's id, or a Python file", target, next(iter(catalog.ids), ""))
    if isinstance(picked, PromptFolder):
        name, path = picked.id, location.root / picked.config_path
        atomic.write(path, _prompt_settings(catalog, picked))
    else:
        path = _unused(_VERIFY)
        name = str(path)
        atomic.write(path, _function_settings(catalog, picked))
    _say(f"Wrote {os.path.relpath(path)}. From now on: registry explore {shlex.quote(name)}")
    return name if _yes("Run it now?") else None


def _prompt_settings(catalog: Catalog, prompt: PromptFolder) -> str:
    present = prompt.config.explore or Explore()
    answers = _extent(catalog, present)
    if "judge" in catalog.settings.models and not present.rules:
        answers["rules"] = _lines("A rule for the judge (none: the cases' own assertions decide)")
    document = tomlkit.parse(prompt.tree.text(prompt.config_path) or "")
    document.setdefault("explore", tomlkit.table()).update({k: v for k, v in answers.items() if v})
    return tomlkit.dumps(document)


def _function_settings(catalog: Catalog, file: Path) -> str:
    names = _functions(file)

    def function(answer: str) -> str:
        if answer not in names:
            raise RegistryError(suggest(answer, names))
        return answer

    settings: dict[str, Any] = {"file": file.as_posix()}
    settings["function"] = _ask(f"Which function ({listed(names, 10)})", function, names[0])
    settings["description"] = _ask("What it does, in a sentence", str)
    settings["inputs"] = _lines("A typical input")
    settings["rules"] = _lines("A rule that its answers must obey")
    settings |= _extent(catalog, Explore())
    rewrites = any(load_dimension(catalog, n).file.instruction for n in settings["dimensions"])
    needed = {"judge"} if settings["rules"] else set()
    if (needed | ({"mutator"} if rewrites else set())) - set(catalog.settings.models):
        settings["llm_model"] = _ask("The model that judges and rewrites", str, DEFAULT_MODEL)
        question = "The NAME of the variable that holds its key (none: the provider's usual one)"
        settings["llm_api_key_env"] = _ask(question, _variable_name)
    stated = {name: value for name, value in settings.items() if value}
    return yaml.safe_dump(stated, sort_keys=False, allow_unicode=True)


def _extent(catalog: Catalog, present: Explore) -> dict[str, Any]:
    def dimensions(answer: str) -> list[str]:
        names = answer.replace(",", " ").split()
        if fault := selection_fault(names):
            raise RegistryError(f"{fault[0]}. {fault[1]}")
        return [load_dimension(catalog, name).name for name in names]

    def trials(answer: str) -> int:
        if not answer.isdecimal() or not 1 <= int(answer) <= MOST_TRIALS:
            raise RegistryError(f"Write a whole number up to {MOST_TRIALS}.")
        return int(answer)

    seeded = needing_no_model(catalog, dimension_names(catalog))
    _say(f"Dimensions that need no model: {', '.join(seeded)}. More: --list-dimensions.")
    usual = ", ".join(present.dimensions or DEFAULT_DIMENSIONS)
    return {
        "dimensions": _ask("Dimensions", dimensions, usual),
        "trials": _ask("Trials", trials, str(present.trials)),
    }


def _functions(file: Path) -> Sequence[str]:
    found = top_level_functions(FolderTree(file.resolve().parent), file.resolve().name)
    return sorted(found, key=lambda name: name.startswith("_"))


def _variable_name(answer: str) -> str:
    # Some keys are all capitals and digits, so a name must also have an underscore or be set.
    named = re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]{1,16})+", answer) or answer in os.environ
    if answer and not named:
        raise RegistryError("Give a name such as OPENAI_API_KEY, never the key itself.")
    return answer


def _unused(path: Path) -> Path:
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def _ask(question: str, read: Callable[[str], T], default: str = "") -> T:
    """Asks again until `read` raises no RegistryError."""
    while True:
        _say(f"{question}{f' [{default}]' if default else ''}: ", end="")
        if not (line := sys.stdin.readline()):
            raise RegistryError("The input ended before the last question.")
        try:
            return read(line.strip() or default)
        except RegistryError as error:
            _say(str(error))


def _lines(question: str) -> list[str]:
    answers: list[str] = []
    while answer := _ask("Another, or Enter to go on" if answers else question, str):
        answers.append(answer)
    return answers


def _yes(question: str) -> bool:
    return _ask(f"{question} (y/n)", str, "y").lower().startswith("y")


def _say(text: str, end: str = "\n") -> None:
    print(for_terminal(text), end=end, file=sys.stderr, flush=True)
