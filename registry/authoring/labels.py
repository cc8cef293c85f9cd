"""Moving a label. A rollback is the same move."""

import re

import tomlkit

from registry.authoring.editing import edited_toml
from registry.catalog.catalog import Catalog
from registry.catalog.prompts import LIVE_LABEL, Prompt
from registry.catalog.validation import case_problems
from registry.errors import NotFound, RegistryError, collecting, suggest
from registry.tree.location import Location


def promote(location: Location, id: str, selector: str | None, label: str) -> list[str]:
    """`selector` is a version or another label. Returns what to tell the user."""
    if selector is None:
        id, at, selector = id.rpartition("@")
        if not at:
            raise RegistryError(f"Name the version too: registry promote {selector} VERSION")
    prompt = Catalog.of_work_tree(location).prompt(id)
    name = _promotable(prompt, selector)
    if not re.fullmatch(r"[^\W\d][\w.-]*", label) or label in ("live", *prompt.version_names):
        raise RegistryError(
            f"'{label}' cannot be a label. Start with a letter, go on with letters, digits, "
            "'.', '-' or '_', and use neither 'live' nor a version's name."
        )
    before = prompt.config.labels.get(label)
    if before == name:
        return [f"{id}: {label} is already {name}."]
    if before is None and label == LIVE_LABEL:
        with collecting([]):
            before = prompt.live
    set_label(location, prompt, label, name)
    moved = f"{before} → {name}" if before not in (None, name) else f"is {name}"
    told = [f"{id}: {label} {moved}. Commit {prompt.config_path} to make it so."]
    with collecting([]):  # a rollback must not wait for the repair of a case
        if misfits := case_problems(prompt, name):
            told.append(f"Its cases do not fit {name}, so validate will fail: {misfits[0]}")
    return told


def set_label(location: Location, prompt: Prompt, label: str, name: str) -> None:
    with edited_toml(location.root, prompt.config_path) as document:
        document.setdefault("labels", tomlkit.inline_table())[label] = name


def _promotable(prompt: Prompt, selector: str) -> str:
    """Reads labels as they are written, so that one which is broken can still be moved."""
    names = [*filter(None, prompt.version_names)]
    if not names:
        raise RegistryError(
            f"{prompt.id} has no versions/, so what is committed is live. "
            "To roll it back, revert the commit."
        )
    labels = prompt.config.labels
    if selector in ("live", LIVE_LABEL):
        selector = prompt.live or ""
    written = labels.get(selector, selector)
    alike = (name for name in names if written and name.lstrip("0") == written.lstrip("0"))
    name = written if written in names else next(alike, None)
    if name is None:
        offer = suggest(written, [*names, *labels])
        raise NotFound(f"{prompt.id} has no version or label '{written}'. {offer}")
    if prompt.is_vulnerable(name):
        raise RegistryError(f"{prompt.id}@{name} is intentionally vulnerable: it takes no label.")
    prompt.version(name)  # one that does not load must not go live
    return name
