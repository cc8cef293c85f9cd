"""`registry accept`: records that a regression is intended, tied to the prompt's content hash."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import tomlkit
from tomlkit.items import AoT

from registry.catalog.cases import SUITES
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder
from registry.catalog.lookup import catalog_at, select
from registry.catalog.prompts import PromptFolder
from registry.editing import edited_toml
from registry.engine.pairing import version_pairs
from registry.engine.revisions import resolve
from registry.errors import InvalidFiles, NotFound, RegistryError, suggest
from registry.features.attack.packs import EDITED, NEW_INPUT, load_pack
from registry.report.sections import lines
from registry.report.shape import REPAIRS
from registry.shapes import FORMAT
from registry.tree.location import Location
from registry.tree.repository import Repository

Folder = PromptFolder | ChainFolder


class AcceptedItem(NamedTuple):
    suite: str
    case: str | None  # None: the whole suite

    def __str__(self) -> str:
        return f"{self.suite}/{self.case}" if self.case else f"the {self.suite} suite"


def accept(
    location: Location, name: str, cases: Sequence[str], suite: str | None, reason: str
) -> list[str]:
    """Write the acceptances, and return what to tell the user."""
    if not (cases or suite):
        raise RegistryError("Say what to accept, with --case or --suite.")
    if not reason.strip():
        raise RegistryError("--reason cannot be empty: reviewers see it at the top of the report.")
    catalog = Catalog.of_work_tree(location)
    subject, version = select(catalog, name)
    base, earlier = _on_base(location, subject.id)
    if isinstance(subject, PromptFolder):
        if name == subject.id and isinstance(earlier, PromptFolder):
            version = _changed_version(earlier, subject)
        content_hash = subject.content_hash(version)
    else:
        content_hash = subject.content_hash
    folders = [subject, *filter(None, [earlier])]
    wanted: Sequence[str | None] = [*cases] or [None]
    catalogs = [catalog, *filter(None, [base])]
    chosen = [_resolve_item(catalogs, folders, suite, case) for case in wanted]
    _record(location, subject, content_hash, chosen, reason.strip())
    shown = f"{subject.id}@{version}" if version else subject.id
    return [
        f"Accepted {', '.join(map(str, chosen))} for {shown} (content {content_hash}).",
        f"Commit {subject.accepted_path}. It stops applying if that content changes.",
    ]


def _on_base(location: Location, id: str) -> tuple[Catalog, Folder] | tuple[None, None]:
    """Return the catalog at `registry diff`'s default base, and the prompt or chain in it.

    Both are None if there is no base, or if the prompt or chain is missing or invalid there.
    """
    if location.in_git:
        with suppress(RegistryError):
            merge_base = resolve(Repository(location.root), None).merge_base
            catalog = catalog_at(location, merge_base)
            earlier, _ = select(catalog, id)
            _ = earlier.cases
            if isinstance(earlier, PromptFolder):
                for name in (earlier.live, *earlier.version_names):
                    earlier.content_hash(name)
            return catalog, earlier
    return None, None


def _changed_version(earlier: PromptFolder, prompt: PromptFolder) -> str | None:
    """Pick the version for an id without "@": the live one, unless only another one changed."""
    changed = {
        change.head.version.name
        for change in version_pairs(earlier, prompt, None, None)
        if change.behaviour_changed and not change.exempt
    }
    if not changed or prompt.live in changed:
        return prompt.live
    if len(changed) > 1:
        names = " or ".join(sorted(f"{prompt.id}@{name}" for name in changed))
        raise RegistryError(f"The change touches several versions. Write {names}.")
    return changed.pop()


def _resolve_item(
    catalogs: Sequence[Catalog], folders: Sequence[Folder], suite: str | None, case: str | None
) -> AcceptedItem:
    """Resolve a case or suite name.

    Base's cases and packs count, because they still run on head.
    """
    owner = folders[0].id
    configs = [form.config for form in folders if isinstance(form, PromptFolder)]
    packs = {pack for form in folders for pack in form.config.packs}
    # These stages have no cases, so they can only be accepted as a whole.
    stages = ["judges"] * bool(configs) + ["explore"] * any(config.explore for config in configs)
    stages += [REPAIRS, lines.SUITE]
    stages += ["growth"] + ["prefer"] * any(config.prefer for config in configs)
    if suite and suite not in (known := [*SUITES, *packs, *stages]):
        raise NotFound(f"{owner} has no suite '{suite}'. {suggest(suite, known)}")
    if case is None:
        return AcceptedItem(suite or "", None)
    if suite in stages:
        raise RegistryError(f"'{suite}' has no cases. Accept it whole, without --case.")
    cases = [AcceptedItem(each.suite, each.id) for form in folders for each in form.cases]
    form = next((ending for ending in (EDITED, NEW_INPUT) if case.endswith(ending)), "")
    for pack, catalog in product(sorted(packs), catalogs):
        with suppress(NotFound, InvalidFiles):  # the change may add, remove or repair the pack
            cases += [AcceptedItem(pack, a.id + form) for a in load_pack(catalog, pack).attacks]
    cases = [each for each in cases if suite in (None, each.suite)]
    found = {each for each in cases if case in (each.case, str(each))}
    if len(found) > 1:
        raise NotFound(f"'{case}' is ambiguous. Write {' or '.join(sorted(map(str, found)))}.")
    if not found:
        raise NotFound(
            f"{owner} has no case '{case}'. {suggest(case, dict.fromkeys(map(str, cases)))}"
        )
    return found.pop()


def _record(
    location: Location,
    subject: Folder,
    content_hash: str,
    chosen: Sequence[AcceptedItem],
    reason: str,
) -> None:
    present = [(entry.content_hash, entry.suite, entry.case) for entry in subject.accepted]
    with edited_toml(location.root, subject.accepted_path) as document:
        document.setdefault("format", FORMAT)
        entries = document.setdefault("accepted", tomlkit.aot())
        for item in dict.fromkeys(chosen):
            values = {"reason": reason, "date": datetime.date.today()}
            if (key := (content_hash, *item)) in present:
                entries[present.index(key)].update(values)
                continue
            entry = tomlkit.table() if isinstance(entries, AoT) else tomlkit.inline_table()
            entry.trivia.indent = "\n" if isinstance(entries, AoT) else ""
            named = {field: value for field, value in item._asdict().items() if value}
            entry.update({**named, "content_hash": content_hash, **values})
            entries.append(entry)
