"""Which findings are new, between two versions of some files."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from registry.scan.findings import Finding


def _what(finding: Finding) -> Hashable:
    return finding.rule, finding.subject


# The closest likeness first, so that of two equal findings the untouched one counts as the old one.
_LIKENESSES: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: (finding.path, finding.surroundings, _what(finding)),
    lambda finding: (finding.path, _what(finding)),
    _what,  # it moved to another file, or its file was renamed
)


def introduced(before: Sequence[Finding], after: Sequence[Finding]) -> list[Finding]:
    """The findings of `after` that none of `before` accounts for. A second copy is new."""
    for likeness in _LIKENESSES:
        before, after = _unmatched(before, after, likeness), _unmatched(after, before, likeness)
    return list(after)


def _unmatched(
    findings: Sequence[Finding], others: Sequence[Finding], likeness: Callable[[Finding], Hashable]
) -> list[Finding]:
    left = Counter(map(likeness, others))
    unmatched = []
    for finding in findings:
        left[likeness(finding)] -= 1
        if left[likeness(finding)] < 0:
            unmatched.append(finding)
    return unmatched
