"""The baseline: findings that a repository already had when it adopted the scanner."""

import posixpath
from collections import Counter
from collections.abc import Iterable

from registry.errors import invalid
from registry.scan.findings import ScanFinding
from registry.settings import Settings
from registry.tree.base import Tree

FORMAT = 1
_DEFAULT_NAME = ".registry-baseline.json"
_FIX = "Write it again with: registry scan --update-baseline"

Entry = tuple[str, str, str]  # path, rule, fingerprint


def path_of(settings: Settings) -> str:
    return settings.scan.baseline or posixpath.join(settings.folder, _DEFAULT_NAME)


def load(tree: Tree, path: str) -> Counter[Entry]:
    """Read the baseline. A missing file counts as an empty one."""
    text = tree.text(path)
    if text is None:
        return Counter()
    import json

    try:
        data = json.loads(text)
        if data["format"] != FORMAT:
            raise invalid(path, None, "this release does not read its format", "Upgrade registry.")
        return Counter((e["path"], e["rule"], e["fingerprint"]) for e in data["findings"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise invalid(
            path, getattr(error, "lineno", None), "this is not a baseline", _FIX
        ) from error


def dump(entries: Counter[Entry]) -> str:
    import json

    findings = [
        {"path": path, "rule": rule, "fingerprint": fingerprint}
        for path, rule, fingerprint in sorted(entries.elements())
    ]
    return json.dumps({"format": FORMAT, "findings": findings}, indent=2) + "\n"


def entry_of(finding: ScanFinding) -> Entry:
    """Return a finding's baseline entry, which stays the same when its line moves.

    The surrounding text is hashed too. Otherwise a short secret, such as a PIN, could be
    brute-forced from the hash.
    """
    from registry.hashing import digest

    return (
        finding.path,
        finding.rule,
        digest(finding.path, finding.subject, finding.surroundings)[:16],
    )


def without_known(findings: Iterable[ScanFinding], known: Counter[Entry]) -> list[ScanFinding]:
    """Drop baseline findings. An entry covers one finding, so a second copy of a secret is new."""
    if not known:
        return list(findings)
    left = known.copy()
    new = []
    for finding in findings:
        entry = entry_of(finding)
        left[entry] -= 1
        if left[entry] < 0:
            new.append(finding)
    return new
