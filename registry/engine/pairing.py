"""Pairs each affected prompt and chain with its form on base, following renames."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from registry.catalog.catalog import Catalog
from registry.catalog.chain_validation import chain_problems, load_problems
from registry.catalog.chains import ChainFolder, chain_ids, find_chain
from registry.catalog.prompts import LIVE_LABEL, PromptFolder
from registry.catalog.validation import case_problems, file_problems
from registry.engine.grading import against, grading_edits, included_texts
from registry.engine.run import Contribution, Run, no_baseline
from registry.engine.stated_models import untested_settings
from registry.engine.subjects import ChainSubject, Change, PromptSubject
from registry.engine.trust import ModelChoice
from registry.errors import InvalidFiles, Problem, collecting
from registry.report.shape import Excuse, Reason
from registry.settings import ModelSettings
from registry.tree.base import within
from registry.wording import counted, listed

_SAME_PROMPT = 0.5  # the share of its words, or of its cases, that a renamed prompt keeps
_Folder = PromptFolder | ChainFolder


class _Likeness(NamedTuple):
    words: frozenset[str]
    cases: frozenset[str]

    def to(self, other: "_Likeness") -> tuple[float, float]:
        shares = [len(a & b) / max(1, len(a | b)) for a, b in zip(self, other, strict=True)]
        return max(shares), min(shares)


def find_renames(removed: Sequence[_Folder], added: Sequence[_Folder]) -> dict[str, str]:
    """Old ids by new id. Identical prompts are matched first, then the most alike."""
    if not removed or not added:
        return {}
    old, new = _features(removed), _features(added)
    twins: defaultdict[_Likeness, list[str]] = defaultdict(list)
    for id, features in old.items():
        twins[features].append(id)
    renames = {id: twins[features].pop(0) for id, features in new.items() if twins[features]}
    unmatched = {id for ids in twins.values() for id in ids}
    scored = [
        (features.to(old[old_id]), new_id, old_id)
        for new_id, features in new.items()
        if new_id not in renames
        for old_id in unmatched
    ]
    for score, new_id, old_id in sorted(scored, reverse=True):
        if score[0] >= _SAME_PROMPT and new_id not in renames and old_id in unmatched:
            renames[new_id] = old_id
            unmatched.remove(old_id)
    return renames


def _features(prompts: Sequence[_Folder]) -> dict[str, _Likeness]:
    found = {}
    for prompt in prompts:
        with collecting([]):  # an invalid prompt is no one's baseline
            if isinstance(prompt, ChainFolder):
                texts = [text for step in prompt.steps for text in step.version.texts]
            else:
                texts = prompt.version(prompt.live).texts
            words = frozenset(word for text in texts for word in text.split())
            found[prompt.id] = _Likeness(words, frozenset(c.fingerprint() for c in prompt.cases))
    return found


def pair_prompts(
    base: Catalog, head: Catalog, ids: Collection[str], models: ModelChoice, noted: Contribution
) -> list[Change[PromptSubject]]:
    """Adds warnings and excuses to `noted`. Raises InvalidFiles with every problem on head."""
    problems: list[Problem] = []
    before, after = _prompts(base, ids, []), _prompts(head, ids, problems)
    removed = [prompt for id, prompt in before.items() if id not in after]
    renames = find_renames(removed, [prompt for id, prompt in after.items() if id not in before])
    changes: list[Change[PromptSubject]] = []
    for id, prompt in after.items():
        with collecting(problems):
            if faults := file_problems(prompt):
                raise InvalidFiles(faults)
            for change in _changes(before.get(renames.get(id, id)), prompt, models, noted):
                problems += case_problems(prompt, change.head.version.name, change.cases)
                noted.excuses += grading_edits(change)
                changes.append(change)
    if problems:
        raise InvalidFiles(problems)
    moved = set(renames.values())
    noted.excuses += [
        Excuse(kind="changed-case", subject=p.id, reason="removed, with its cases", path=p.folder)
        for p in removed
        if p.id not in moved
    ]
    if gone := [prompt.id for prompt in removed if prompt.id not in moved]:
        text = f"the change removes {counted(len(gone), 'prompt')} ({listed(gone)})"
        noted.reasons.append(Reason(verdict="pass", text=text, caveat=True))
    return changes


def _prompts(
    catalog: Catalog, ids: Collection[str], problems: list[Problem]
) -> dict[str, PromptFolder]:
    found = {}
    for id in sorted(ids):
        with collecting(problems):
            if prompt := catalog.find(id):
                found[id] = prompt
    return found


def _changes(
    earlier: PromptFolder | None, prompt: PromptFolder, models: ModelChoice, noted: Contribution
) -> list[Change[PromptSubject]]:
    head_model = models.model("head", prompt)
    faults: list[Problem] = []
    if earlier:
        with collecting(faults):
            faults += file_problems(earlier, [earlier.live, *earlier.labels.values()])
        if not faults:
            is_forced = bool(models.both or models.head_only)
            noted.reasons += untested_settings(earlier, prompt, head_model, is_forced)
            return version_pairs(
                earlier, prompt, models.model("base", earlier) or head_model, head_model
            )
        noted.findings.append(no_baseline(prompt.id, faults[0]))
    versions = dict.fromkeys([prompt.live, *prompt.labels.values()])
    heads = (models.subject("head", prompt, name) for name in versions)
    return [
        Change(None, h, h.version.name == prompt.live, invalid_on_base=bool(faults)) for h in heads
    ]


def version_pairs(
    base: PromptFolder,
    head: PromptFolder,
    base_model: ModelSettings | None,
    head_model: ModelSettings | None,
) -> list[Change[PromptSubject]]:
    """The live pair, whether or not it changed, then every other pair that behaves differently."""
    live = (base.live, head.live)
    changes = []
    for old, new in dict.fromkeys([live, *_other_pairs(base, head)]):
        before = PromptSubject.of(base, old, base_model)
        after = against(PromptSubject.of(head, new, head_model), before)
        changes.append(Change(before, after, (old, new) == live))
    return [change for change in changes if change.live or change.behaviour_changed]


def _text(prompt: PromptFolder, name: str | None) -> list[object]:
    return [prompt.version(name).fingerprint, included_texts(prompt, prompt.version(name))]


def _other_pairs(base: PromptFolder, head: PromptFolder) -> Iterator[tuple[str | None, str | None]]:
    for name in head.version_names:
        if name not in base.version_names or file_problems(base, [name]):
            yield base.live, name
        elif _text(base, name) != _text(head, name):
            yield name, name
    for label, name in head.labels.items():
        before = base.labels.get(label, base.live)
        if label != LIVE_LABEL and before != name:
            yield before, name


def with_chains(run: Run) -> Run:
    """The run, with the chains that it names or may touch. Raises InvalidFiles."""
    if {"replay", "attack"}.isdisjoint(run.options.stages):
        return run
    chains = _selected_chains(run)
    if faults := [problem for chain in chains for problem in chain_problems(chain)]:
        raise InvalidFiles(faults)
    before = {*chain_ids(run.base)} if run.base else set()
    gone = sorted(before - {*chain_ids(run.head)}) if before else []
    removed: list[ChainFolder] = []
    for id in gone:
        with collecting([]):  # an invalid chain is no one's baseline
            removed += filter(None, [find_chain(run.base, id)] if run.base else [])
    renames = find_renames(removed, [chain for chain in chains if chain.id not in before])
    for id in (id for id in gone if id not in renames.values()):
        reason = "the chain was removed, so its cases no longer run"
        run.noted.excuses.append(Excuse(kind="changed-case", subject=id, reason=reason))
        text = f"the change removes the chain {id}"
        run.noted.reasons.append(Reason(verdict="pass", text=text, caveat=True))
    changes = (_chain_change(run, chain, renames.get(chain.id, chain.id)) for chain in chains)
    return replace(run, changes=[*run.changes, *changes])


def _selected_chains(run: Run) -> list[ChainFolder]:
    named = run.options.prompts
    ids = [id for id in chain_ids(run.head) if not (run.one_sided and named) or id in named]
    chains = filter(None, (find_chain(run.head, id) for id in ids))
    return [chain for chain in chains if run.one_sided or chain.id in named or _touched(run, chain)]


def _touched(run: Run, chain: ChainFolder) -> bool:
    ids = {change.id for change in run.changes}
    if run.history and not run.options.prompts:
        paths = run.history.changed_paths
        if any(within(path, chain.folder) for path in paths):
            return True
        ids |= {id for path in paths if (id := run.head.id_of(path))}  # removed prompts too
    with collecting([]):  # a broken chain that the change leaves alone is for `validate`
        return not ids.isdisjoint(chain.prompt_ids)
    return False


def _chain_change(run: Run, chain: ChainFolder, former_id: str) -> Change[ChainSubject]:
    head = ChainSubject.of(chain, partial(run.models.subject, "head"))
    faults: list[Problem] = []
    with collecting(faults):
        earlier = find_chain(run.base, former_id) if run.base else None
        if earlier is None:
            return Change(None, head)
        if not (faults := load_problems(earlier)):
            base = ChainSubject.of(earlier, partial(run.models.subject, "base"))
            base = _with_models(base, head)
            steps = {
                name: against(step, base.steps[name], in_chain=True) if name in base.steps else step
                for name, step in head.steps.items()
            }
            change = Change(base, ChainSubject(chain, steps))
            run.noted.excuses += grading_edits(change)
            return change
    run.noted.findings.append(no_baseline(f"The chain {chain.id}", faults[0]))
    return Change(None, head, invalid_on_base=True)


def _with_models(base: ChainSubject, head: ChainSubject) -> ChainSubject:
    """When a change configures the first model, base runs on that model too."""
    first = next(iter(head.steps.values()))
    steps = {
        name: replace(step, model=step.model or head.steps.get(name, first).model)
        for name, step in base.steps.items()
    }
    return ChainSubject(base.chain, steps)
