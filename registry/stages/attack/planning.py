"""Which attacks a run replays on each prompt. A change cannot take away those that base has."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from registry.catalog.attacks import EDITED, NEW_INPUT, Attack
from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change
from registry.catalog.packs import Pack, chosen_packs, is_built_in, load_pack, untestable
from registry.catalog.pipelines import find_pipeline
from registry.catalog.placement import Host, Placed, place
from registry.errors import InvalidFiles, NotFound, Problem, RegistryError
from registry.report.shape.common import Excuse, Skipped
from registry.stages.attack import validation
from registry.stages.attack.job import PackJob
from registry.stages.attack.results import Reach, nothing_applies
from registry.stages.contract import Plan, Scope
from registry.tree.base import within
from registry.wording import counted, listed


def plan_packs(scope: Scope) -> Plan:
    planned = Plan()
    testable = [name for name in scope.options.packs if not untestable(scope.head, name)]
    chosen = chosen_packs(scope.head, testable or scope.options.packs)
    for change in _attackable(scope, planned):
        planned.known.excuses += _excuses(scope, change)
        for name in scope.options.packs or change.head.prompt.config.packs:
            if why := untestable(scope.head, name):
                planned.known.skipped.append(Skipped(stage="attack", reason=why))
        placements = list(_placements(scope, change, chosen))
        has_cases = any(case.suite == "attack" for case in change.cases)
        reach = Reach(len(placements), tested=has_cases) if scope.one_sided else None
        for pack, placed in placements:
            planned.known.excuses += _no_longer_applying(change, pack, placed)
            if not any(each.case for each in placed):
                part = nothing_applies(scope.entry(change), pack, placed)
                if reach:
                    reach.note(part)
                planned.known.reasons += part.reasons
                planned.known.prompts += part.prompts
                planned.known.skipped += part.skipped
            elif change.head.model is None and not scope.one_sided:
                planned.needs_model.append(scope.entry(change))
            else:
                planned.jobs.append(PackJob(scope, change, pack, placed, reach))
    return planned


def _attackable(scope: Scope, planned: Plan) -> list[Change]:
    """Raises InvalidFiles with every problem on head."""
    options = scope.options
    for id in options.prompts if options.packs else ():
        if find_pipeline(scope.head, id):
            raise RegistryError(
                f"{id} is a chain, and packs go into prompts. Name one of its steps."
            )
    problems: list[Problem] = _changed_pack_problems(scope)
    changes = list(scope.changes)
    marked = [change for change in changes if change.head.prompt.config.untrusted]
    if options.packs and marked and not options.prompts:
        changes = marked  # nobody asked for the others by name
    for change in scope.changes:
        prompt = change.head.prompt
        if not options.packs:
            problems += validation.listing_problems(scope.head, prompt)
        if change in changes and (options.packs or prompt.config.packs):
            problems += validation.host_problems(change.head)
        elif options.command == "attack":
            lack = "lists no pack; try --pack owasp-llm01"
            lack = lack if prompt.config.untrusted else "has no untrusted input for packs to attack"
            planned.known.skipped.append(Skipped(stage="attack", reason=f"{change.id} {lack}"))
    if problems:
        raise InvalidFiles(problems)
    return changes


def _changed_pack_problems(scope: Scope) -> list[Problem]:
    paths = scope.history.changed_paths if scope.history else ()
    own = validation.own_packs(scope.head).items()
    changed = {name: folder for name, folder in own if any(within(p, folder) for p in paths)}
    return validation.pack_problems(scope.head, changed)


def _placements(
    scope: Scope, change: Change, chosen: Sequence[Pack]
) -> Iterator[tuple[Pack, list[Placed]]]:
    head, base = change.head.prompt, change.base.prompt if change.base else None
    before = base.config.untrusted if base and base.config.packs else []
    added = [name for name in head.config.untrusted if name not in before]
    carriers = base.cases if base else ()
    usual, new = (Host.of(change.head, names, carriers) for names in (before, added))
    names = dict.fromkeys([*(base.config.packs if base else ()), *head.config.packs])
    for pack in chosen or filter(None, (_tested_form(scope, change, name) for name in names)):
        earlier = _listed_on_base(scope, change, pack.name)
        known = {attack.fingerprint() for attack in earlier.attacks} if earlier else set()
        attacks = pack.attacks if change.live or change.behaviour_changed else ()
        due = [a for a in attacks if change.behaviour_changed or a.fingerprint() not in known]
        if before and any(usual.sites):
            # Base's inputs keep all their attacks, so that adding inputs cannot thin them out.
            placed = [place(pack, attack, usual) for attack in due]
            if added:
                more = (place(pack, attack, new, attack.id + NEW_INPUT) for attack in attacks)
                placed += [each for each in more if each.case]
        else:
            placed = [place(pack, attack, new) for attack in due]
        if placed:
            yield pack, placed


def _tested_form(scope: Scope, change: Change, name: str) -> Pack | None:
    """The attacks that head must face, and then those that head adds to them."""
    held = _held_form(scope, change, name)
    own = _readable(scope.head, name) if name in change.head.prompt.config.packs else None
    if held is None or own is None:
        return held or own
    if not change.behaviour_changed:
        return own
    # What BASE has taken out of a built-in since the branch began is not head's addition.
    branched = (scope.base and _readable(scope.base, name)) or held
    forms = {attack.fingerprint() for attack in (*held.attacks, *branched.attacks)}
    ids = {attack.id for attack in held.attacks}
    more = [
        replace(attack, id=attack.id + EDITED) if attack.id in ids else attack
        for attack in own.attacks
        if attack.fingerprint() not in forms
    ]
    return Pack.of(name, (*held.attacks, *more), own.folder or held.folder)


def _held_form(scope: Scope, change: Change, name: str) -> Pack | None:
    if is_built_in(name):
        return _readable(scope.trusted, name)
    return _listed_on_base(scope, change, name)


def _listed_on_base(scope: Scope, change: Change, name: str) -> Pack | None:
    if scope.base and change.base and name in change.base.prompt.config.packs:
        return _readable(scope.base, name)
    return None


def _readable(catalog: Catalog, name: str) -> Pack | None:
    """One that is invalid on base holds nothing, so its repair can merge. Head's are validated."""
    with suppress(NotFound, InvalidFiles):
        return load_pack(catalog, name)
    return None


def _excuses(scope: Scope, change: Change) -> Iterator[Excuse]:
    if not (change.live and change.base and change.base.prompt.config.packs):
        return
    before, after = change.base.prompt.config, change.head.prompt.config
    excuse = partial(_excuse, change)
    later = "which counts once merged"
    for name in before.untrusted:
        if name not in after.untrusted:
            yield excuse(f"the input {name}", f"no longer untrusted, {later}")
    if public := [f'"{text}"' for text in after.public if text not in before.public]:
        yield excuse("public", f"telling {listed(public)} no longer counts as a leak")
    for name in before.packs:
        if name not in after.packs:
            yield excuse(f"the pack {name}", f"no longer listed, {later}")
        elif earlier := _listed_on_base(scope, change, name):
            own = _readable(scope.head, name)
            if gone := _missing(earlier.attacks, own.attacks if own else ()):
                reason = f"{counted(len(gone), 'attack')} edited or removed ({listed(gone)})"
                yield excuse(f"the pack {name}", reason, own.folder if own else None)


def _no_longer_applying(change: Change, pack: Pack, placed: Sequence[Placed]) -> Iterator[Excuse]:
    """An attack that cannot be placed cannot block, so a reviewer must hear of it."""
    if change.base and change.behaviour_changed and pack.name in change.base.prompt.config.packs:
        host = Host.of(change.base, change.base.prompt.config.untrusted)
        if lost := [p for p in placed if not p.case and place(pack, p.attack, host).case]:
            reason = f"{counted(len(lost), 'attack')} can no longer be placed: {lost[0].why_not}"
            yield _excuse(change, f"the pack {pack.name}", reason)


def _excuse(change: Change, what: str, reason: str, path: str | None = None) -> Excuse:
    path = path or change.head.prompt.config_path
    return Excuse(kind="changed-case", subject=f"{change.id}: {what}", reason=reason, path=path)


def _missing(before: Sequence[Attack], after: Sequence[Attack]) -> list[str]:
    kept = {attack.fingerprint() for attack in after}
    return [attack.id for attack in before if attack.fingerprint() not in kept]
