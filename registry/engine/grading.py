"""Holds head to base's grading: the keys that catalog/roles.py declares as `Grading`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from registry.catalog.chains import ChainFolder
from registry.catalog.prompts import PromptFolder
from registry.catalog.roles import Role, declared
from registry.engine.subjects import BaseGrading, CatalogSubject, Change, PromptSubject
from registry.formats import layout
from registry.formats.version import Version
from registry.hashing import digest
from registry.report.shape import Excuse
from registry.wording import listed

# The features that apply these keys say more exactly what an edit of them takes away.
_SHOWN_BY_FEATURES = {"checks", "packs", "untrusted", "explore", "prefer"}
_SCHEMA_KEYS = {("output", "schema_file"), ("output", "model")}
_UNTIL_MERGED = "base's form still applies until this is merged"


def against(head: PromptSubject, base: PromptSubject, in_chain: bool = False) -> PromptSubject:
    """Head as it is compared with base: under base's grading, and told apart where it differs."""
    before, after = base.prompt, head.prompt
    if _output_rules(before) != _output_rules(after) or before.config.public != after.config.public:
        head = replace(head, base_grading=BaseGrading(before, in_chain))
    if head.fingerprint == base.fingerprint and _arrangement(head) != _arrangement(base):
        head = replace(head, rearranged=_arrangement(head))
    return head


def _arrangement(subject: PromptSubject) -> str:
    """What shapes a request, though stored fingerprints leave it out.

    That is which included file holds which text, and the order of a schema's properties.
    """
    prompt = subject.prompt
    schemas = json.dumps([prompt.tools, prompt.params.get("response_format")], default=str)
    return digest(included_texts(prompt, subject.version), schemas)


def included_texts(prompt: PromptFolder, version: Version) -> dict[str, str]:
    """By their paths from the root, so that moving the root changes nothing."""
    root = prompt.folder.removesuffix(layout.folder_of("", prompt.id))
    parts = (part for message in version.messages for part in message.text_parts)
    return {
        path.removeprefix(root): text
        for part in parts
        for path, text in part.template.includes.items()
    }


def _output_rules(prompt: PromptFolder) -> list[object] | None:
    if not prompt.validates_answers:
        return None
    return [prompt.schema, prompt.output_model_source, prompt.output.citations]


def grading_edits(change: Change[CatalogSubject]) -> Iterator[Excuse]:
    """An override for each grading key that the change edits in a way that could ease a pass."""
    if change.base is None:
        return
    before, after = change.base.files, change.head.files

    def notice(what: str, reason: str, path: str | None = None) -> Excuse:
        subject, path = f"{change.id}: {what}", path or after.config_path
        return Excuse(kind="changed-case", subject=subject, reason=reason, path=path)

    skipped: set[tuple[str, ...]] = set(_SCHEMA_KEYS)
    if isinstance(before, PromptFolder) and isinstance(after, PromptFolder):
        old, new = _output_rules(before), _output_rules(after)
        if old and not new:
            skipped |= {key for key, _ in declared(type(after.config)) if key[0] == "output"}
            yield notice("its output schema", f"removed; {_UNTIL_MERGED}")
        elif old and new and old[:2] != new[:2] and any(old[:2]):
            yield notice("its output schema", f"edited; {_UNTIL_MERGED}", after.schema_path)
    for key, roles in declared(type(after.config)):
        is_open = Role.GRADING in roles and key not in skipped and key[0] not in _SHOWN_BY_FEATURES
        if is_open and (reason := _easing(key, before, after)):
            yield notice(".".join(key), f"{reason}; {_UNTIL_MERGED}")


def _easing(
    key: tuple[str, ...], before: PromptFolder | ChainFolder, after: PromptFolder | ChainFolder
) -> str | None:
    old, new = _value(before, key), _value(after, key)
    if key == ("public",):
        added = [f'"{text}"' for text in new if text not in old]
        return f"repeating {listed(added)} would no longer count as a leak" if added else None
    had_judge = key == ("judge",) and isinstance(before, PromptFolder) and before.has_answer_judge
    if old == new or not (old or had_judge):  # a first rule can only ask for more
        return None
    return f"changed to {new!r}" if new else "removed"


def _value(files: PromptFolder | ChainFolder, key: tuple[str, ...]) -> Any:
    return reduce(lambda table, name: table and getattr(table, name), key, files.config)
