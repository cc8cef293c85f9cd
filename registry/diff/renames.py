"""Which removed prompt each added one used to be, so that a rename does not dodge the gate."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from registry.catalog.prompts import Prompt
from registry.errors import collecting

_SAME_PROMPT = 0.5  # the share of its words, or of its cases, that a renamed prompt keeps


class _Likeness(NamedTuple):
    words: frozenset[str]
    cases: frozenset[str]

    def to(self, other: "_Likeness") -> tuple[float, float]:
        shares = [len(a & b) / max(1, len(a | b)) for a, b in zip(self, other, strict=True)]
        return max(shares), min(shares)


def find_renames(removed: Sequence[Prompt], added: Sequence[Prompt]) -> dict[str, str]:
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


def _features(prompts: Sequence[Prompt]) -> dict[str, _Likeness]:
    found = {}
    for prompt in prompts:
        with collecting([]):  # an invalid prompt is no one's baseline
            texts = (text for _, text in prompt.version(prompt.live).files.values())
            words = frozenset(word for text in texts for word in text.split())
            found[prompt.id] = _Likeness(words, frozenset(c.fingerprint() for c in prompt.cases))
    return found
