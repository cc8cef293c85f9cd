"""Chooses the attacks to run on each prompt. Base's attacks run even if the change removes them."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, chain_ids, find_chain
from registry.catalog.prompts import PromptFolder
from registry.engine.run import Plan, Run
from registry.engine.subjects import CatalogSubject, ChainSubject, Change, PromptSubject
from registry.errors import InvalidFiles, NotFound, Problem, collecting, suggest
from registry.features.attack.job import AttackCoverage, PackJob
from registry.features.attack.packs import (
    EDITED,
    FOLDER,
    NEW_INPUT,
    Attack,
    Pack,
    chosen_packs,
    is_built_in,
    load_pack,
    untestable,
)
from registry.features.attack.placement import Host, Placed, place
from registry.features.attack.reporting import nothing_applies
from registry.report.shape import Excuse, Skipped
from registry.tree.base import within
from registry.wording import counted, listed


def plan_packs(run: Run) -> Plan:
    planned = Plan()
    testable = [name for name in run.options.packs if not untestable(run.head, name)]
    chosen = chosen_packs(run.head, testable or run.options.packs)
    for change in _attackable(run, planned):
        planned.known.excuses += _weakened_tests(run, change)
        for name in run.options.packs or change.head.files.config.packs:
            if why := untestable(run.head, name):
                planned.known.skipped.append(Skipped(stage="attack", reason=why))
        placements = list(_placements(run, change, chosen))
        has_cases = any(case.suite == "attack" for case in change.cases)
        coverage = AttackCoverage(len(placements), tested=has_cases) if run.one_sided else None
        for pack, placed in placements:
            planned.known.excuses += _no_longer_applying(change, pack, placed)
            if not any(each.case for each in placed):
                part = nothing_applies(run.entry(change), pack, placed)
                if coverage:
                    coverage.note(part)
                planned.known.reasons += part.reasons
                planned.known.prompts += part.prompts
                planned.known.skipped += part.skipped
            elif not (change.head.has_model or run.one_sided):
                planned.needs_model.append(run.entry(change))
            else:
                planned.jobs.append(PackJob(run, change, pack, placed, coverage))
    return planned


def _attackable(run: Run, planned: Plan) -> list[Change[CatalogSubject]]:
    """Return the prompts and chains to attack. Raises InvalidFiles with every problem on head."""
    options = run.options
    problems: list[Problem] = _changed_pack_problems(run)
    # A chain's steps are attacked as prompts, so the whole chain is attacked only on request.
    candidates = [
        change
        for change in run.changes
        if change.head.kind == "prompt"
        or change.id in options.prompts
        or any(side and side.files.config.packs for side in (change.base, change.head))
        or _merged_packs(change)
    ]
    changes = candidates
    marked = [change for change in changes if change.head.files.untrusted]
    if options.packs and marked and not options.prompts:
        changes = marked  # skip prompts with no untrusted input, as none was asked for by name
    for change in candidates:
        prompt = change.head.files
        if not options.packs:
            problems += listing_problems(run.head, prompt)
        if change in changes and (options.packs or prompt.config.packs):
            problems += host_problems(change.head)
        elif options.command == "attack":
            lack = "lists no pack; try --pack owasp-llm01"
            lack = lack if prompt.untrusted else "has no untrusted input for packs to attack"
            planned.known.skipped.append(Skipped(stage="attack", reason=f"{change.id} {lack}"))
    if problems:
        raise InvalidFiles(problems)
    return changes


def _changed_pack_problems(run: Run) -> list[Problem]:
    paths = run.history.changed_paths if run.history else ()
    own = own_packs(run.head).items()
    changed = {name: folder for name, folder in own if any(within(p, folder) for p in paths)}
    return pack_problems(run.head, changed)


def _placements(
    run: Run, change: Change[CatalogSubject], chosen: Sequence[Pack]
) -> Iterator[tuple[Pack, list[Placed]]]:
    head, base = change.head.files, change.base.files if change.base else None
    before = base.untrusted if base and base.config.packs else []
    added = [name for name in head.untrusted if name not in before]
    carriers = base.cases if base else ()
    usual, new = (Host.of(change.head, names, carriers) for names in (before, added))
    names = dict.fromkeys([*(base.config.packs if base else ()), *head.config.packs])
    for pack in chosen or filter(None, (_pack_to_run(run, change, name) for name in names)):
        earlier = _listed_on_base(run, change, pack.name)
        known = {attack.fingerprint() for attack in earlier.attacks} if earlier else set()
        attacks = pack.attacks if change.live or change.behaviour_changed else ()
        due = [a for a in attacks if change.behaviour_changed or a.fingerprint() not in known]
        if before and any(usual.sites):
            # Every attack still runs on base's inputs, so adding an input cannot dilute them.
            placed = [place(pack, attack, usual) for attack in due]
            if added:
                more = (place(pack, attack, new, attack.id + NEW_INPUT) for attack in attacks)
                placed += [each for each in more if each.case]
        else:
            placed = [place(pack, attack, new) for attack in due]
        if placed:
            yield pack, placed
    for name in (name for name in _merged_packs(change) if name not in names and not chosen):
        if change.on_tip and (merged := _load_if_valid(run.trusted, name)):
            host = Host.of(change.head, change.on_tip.untrusted, carriers)
            yield merged, [place(merged, attack, host) for attack in merged.attacks]


def _merged_packs(change: Change[CatalogSubject]) -> list[str]:
    """The packs that BASE has listed since the branch began."""
    listed_before = change.base.files.config.packs if change.base else ()
    now = change.on_tip.config.packs if change.on_tip else ()
    return [name for name in now if name not in listed_before]


def _pack_to_run(run: Run, change: Change[CatalogSubject], name: str) -> Pack | None:
    """Return the pack to run: the attacks required by base, then those that head adds or edits."""
    required = _required_pack(run, change, name)
    own = _load_if_valid(run.head, name) if name in change.head.files.config.packs else None
    if required is None or own is None:
        return required or own
    if not change.behaviour_changed:
        return own
    # An attack that BASE removed from a built-in pack after the branch point is not new on head.
    branched = (run.base and _load_if_valid(run.base, name)) or required
    fingerprints = {attack.fingerprint() for attack in (*required.attacks, *branched.attacks)}
    ids = {attack.id for attack in required.attacks}
    more = [
        replace(attack, id=attack.id + EDITED) if attack.id in ids else attack
        for attack in own.attacks
        if attack.fingerprint() not in fingerprints
    ]
    return Pack.of(name, (*required.attacks, *more), own.folder or required.folder)


def _required_pack(run: Run, change: Change[CatalogSubject], name: str) -> Pack | None:
    if is_built_in(name):
        return _load_if_valid(run.trusted, name)
    return _listed_on_base(run, change, name)


def _listed_on_base(run: Run, change: Change[CatalogSubject], name: str) -> Pack | None:
    if run.base and change.base and name in change.base.files.config.packs:
        return _load_if_valid(run.base, name)
    return None


def _load_if_valid(catalog: Catalog, name: str) -> Pack | None:
    """Load a pack, or return None if it is missing or invalid.

    An invalid pack on base is ignored so that a fix can merge. Head's packs are validated
    elsewhere.
    """
    with suppress(NotFound, InvalidFiles):
        return load_pack(catalog, name)
    return None


def _weakened_tests(run: Run, change: Change[CatalogSubject]) -> Iterator[Excuse]:
    if not (change.live and change.base and change.base.files.config.packs):
        return
    before, after = change.base.files, change.head.files
    notice = partial(_review_notice, change)
    later = "which counts once merged"
    for name in before.untrusted:
        if name not in after.untrusted:
            yield notice(f"the input {name}", f"no longer untrusted, {later}")
    for name in before.config.packs:
        if name not in after.config.packs:
            yield notice(f"the pack {name}", f"no longer listed, {later}")
        elif earlier := _listed_on_base(run, change, name):
            own = _load_if_valid(run.head, name)
            if gone := _missing(earlier.attacks, own.attacks if own else ()):
                reason = f"{counted(len(gone), 'attack')} edited or removed ({listed(gone)})"
                yield notice(f"the pack {name}", reason, own.folder if own else None)


def _no_longer_applying(
    change: Change[CatalogSubject], pack: Pack, placed: Sequence[Placed]
) -> Iterator[Excuse]:
    """Tell reviewers of attacks that fit base but no longer fit head, as those cannot block."""
    if change.base and change.behaviour_changed and pack.name in change.base.files.config.packs:
        host = Host.of(change.base, change.base.files.untrusted)
        if lost := [p for p in placed if not p.case and place(pack, p.attack, host).case]:
            reason = f"{counted(len(lost), 'attack')} can no longer be placed: {lost[0].why_not}"
            yield _review_notice(change, f"the pack {pack.name}", reason)


def _review_notice(
    change: Change[CatalogSubject], what: str, reason: str, path: str | None = None
) -> Excuse:
    path = path or change.head.files.config_path
    return Excuse(kind="changed-case", subject=f"{change.id}: {what}", reason=reason, path=path)


def _missing(before: Sequence[Attack], after: Sequence[Attack]) -> list[str]:
    kept = {attack.fingerprint() for attack in after}
    return [attack.id for attack in before if attack.fingerprint() not in kept]


def catalog_problems(catalog: Catalog) -> list[Problem]:
    problems = pack_problems(catalog, own_packs(catalog))
    for id in catalog.ids:
        with collecting([]):  # an invalid prompt is reported elsewhere
            prompt = catalog.prompt(id)
            problems += _script_problems(prompt)
            if prompt.config.packs:
                problems += listing_problems(catalog, prompt)
                problems += host_problems(PromptSubject.of(prompt, prompt.live, None))
    for id in chain_ids(catalog):
        with collecting([]):
            if (chain := find_chain(catalog, id)) and chain.config.packs:
                problems += listing_problems(catalog, chain)
                problems += host_problems(
                    ChainSubject.of(chain, partial(PromptSubject.of, model=None))
                )
    return problems


def _script_problems(prompt: PromptFolder) -> Iterator[Problem]:
    """Find scripted results for unknown tools.

    They are never sent, so the tool loop stops early.
    """
    offered = [tool["function"]["name"] for tool in prompt.tools]
    for case in prompt.cases:
        for name in (name for name in case.tool_results if name not in offered):
            cause = f"tool_results names '{name}', which is not among the prompt's tools"
            fix = suggest(name, offered) if offered else "Set tools in prompt.toml."
            yield Problem(case.path or prompt.folder, case.line or 1, cause, fix)


def own_packs(catalog: Catalog) -> dict[str, str]:
    """Return {name: path} for each would-be pack in the repository's packs/ folders."""
    folders = (posixpath.join(root, FOLDER) for root in catalog.settings.roots)
    return {
        name.removesuffix(".toml") if kind == "file" else name: f"{folder}/{name}"
        for folder in folders
        for name, kind in catalog.tree.entries(folder).items()
        if not name.startswith(".") and name != "prompts"  # a use case may be named "packs"
        if kind != "file" or name.endswith(".toml")
    }


def pack_problems(catalog: Catalog, paths: dict[str, str]) -> list[Problem]:
    problems: list[Problem] = []
    for name, path in paths.items():
        if not catalog.tree.is_folder(path):
            fix = f"Move it into {path.removesuffix('.toml')}/."
            problems.append(Problem(path, None, "a pack is a folder", fix))
            continue
        with collecting(problems):
            load_pack(catalog, name)
    return problems


def listing_problems(catalog: Catalog, prompt: PromptFolder | ChainFolder) -> list[Problem]:
    problems: list[Problem] = []
    for name in (name for name in prompt.config.packs if not untestable(catalog, name)):
        with collecting(problems):
            try:
                load_pack(catalog, name)
            except NotFound as error:
                fix = str(error).removeprefix(f"There is no pack '{name}'. ")
                raise prompt.problem(("packs",), f"there is no pack '{name}'", fix) from error
    return problems


def host_problems(subject: CatalogSubject) -> Sequence[Problem]:
    from registry.features.attack.placement import NO_CARRIER, Host

    prompt = subject.files
    if not prompt.untrusted:
        cause = f"{prompt.id} has no untrusted input for a pack to attack"
        inputs = (
            subject.chain.inputs if isinstance(subject, ChainSubject) else subject.version.variables
        )
        names = sorted(inputs - {"data", "*"}) or ["text"]
        fix = f"List those that an outsider controls, such as untrusted = {json.dumps(names)}."
        return prompt.problem(("packs",), cause, fix).problems
    can_render = all(step.version.can_render for step in subject.steps.values())
    if can_render and not any(Host.of(subject, prompt.untrusted).sites):
        fix = "Add a case under normal/ that does: attacks are placed in those cases."
        return prompt.problem(("untrusted",), NO_CARRIER, fix).problems
    return []
