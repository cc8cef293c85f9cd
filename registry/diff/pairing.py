"""From affected prompts to the changes to test, following renames."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change, compare
from registry.catalog.prompts import Prompt
from registry.catalog.validation import case_problems, file_problems
from registry.diff.trust import ModelChoice
from registry.errors import InvalidFiles, Problem, collecting
from registry.report.shape.common import Excuse, Finding
from registry.stages.contract import Contribution

_SAME_PROMPT = 0.5  # the share of words or of cases that a renamed prompt keeps


@dataclass
class Pairing:
    changes: list[Change] = field(default_factory=list)
    noted: Contribution = field(default_factory=Contribution)


def pair_prompts(
    base: Catalog, head: Catalog, ids: Collection[str], models: ModelChoice
) -> Pairing:
    """Raises InvalidFiles with every problem on head."""
    problems: list[Problem] = []
    present: list[Prompt] = []
    for id in sorted(ids):
        with collecting(problems):
            if prompt := head.find(id):
                present.append(prompt)
                problems += file_problems(prompt)
    if problems:
        raise InvalidFiles(problems)
    pairing = Pairing()
    before = _base_prompts(base, ids)
    gone = {id: prompt for id, prompt in before.items() if not head.find(id)}
    for prompt in present:
        earlier = before.get(prompt.id) or _renamed_from(prompt, gone)
        with collecting(problems):
            changes = _changes(earlier, prompt, models, pairing.noted)
            for version in dict.fromkeys(change.head.version.name for change in changes):
                problems += case_problems(prompt, version)
            pairing.changes += changes
    if problems:
        raise InvalidFiles(problems)
    for prompt in gone.values():
        reason = "removed, with its cases"
        pairing.noted.excuses.append(
            Excuse(kind="changed-case", subject=prompt.id, reason=reason, path=prompt.folder)
        )
    return pairing


def _base_prompts(base: Catalog, ids: Iterable[str]) -> dict[str, Prompt]:
    found = {}
    for id in sorted(ids):
        with collecting([]):  # an id that base uses twice has no baseline
            if prompt := base.find(id):
                found[id] = prompt
    return found


def _changes(
    earlier: Prompt | None, prompt: Prompt, models: ModelChoice, noted: Contribution
) -> list[Change]:
    head_model = models.model("head", prompt)
    faults = file_problems(earlier) if earlier else []
    if earlier and not faults:
        return compare(earlier, prompt, models.model("base", earlier) or head_model, head_model)
    if faults:
        message = f"{prompt.id} is invalid on base, so it has no baseline: {faults[0].cause}"
        noted.findings.append(
            Finding(
                rule="no-baseline",
                severity="warning",
                path=faults[0].path,
                line=faults[0].line,
                message=message,
            )
        )
    return [
        Change(
            None, models.variant("head", prompt, name), name == prompt.live, repairs=bool(faults)
        )
        for name in dict.fromkeys([prompt.live, *prompt.labels.values()])
    ]


def _renamed_from(prompt: Prompt, gone: dict[str, Prompt]) -> Prompt | None:
    """Takes the most similar removed prompt, so that a rename does not dodge the gate."""
    scores = {id: _likeness(old, prompt) for id, old in gone.items() if not file_problems(old)}
    best = max(scores, key=scores.__getitem__, default=None)
    return gone.pop(best) if best and scores[best] >= _SAME_PROMPT else None


def _likeness(old: Prompt, new: Prompt) -> float:
    def words(prompt: Prompt) -> set[str]:
        files = prompt.version(prompt.live).files.values()
        return {word for _, text in files for word in text.split()}

    def cases(prompt: Prompt) -> set[str]:
        return {case.fingerprint() for case in prompt.cases}

    shares = [
        len(a & b) / max(1, len(a | b)) for a, b in ((f(old), f(new)) for f in (words, cases))
    ]
    return max(shares) + min(shares) / 100
