"""The findings that the parents of a merge already had, which finishing it does not bring in."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from registry.errors import RegistryError
from registry.scan import baseline
from registry.scan.policy import Policy
from registry.scan.selection import PromptFiles
from registry.settings import Settings
from registry.tree.commit import CommitTree
from registry.tree.plumbing import ObjectReader, git


def inherited(
    root: Path, paths: Iterable[str], settings: Settings, policy: Policy
) -> Counter[baseline.Entry]:
    """Empty unless a merge is in progress."""
    objects = ObjectReader(root)
    known: Counter[baseline.Entry] = Counter()
    for parent in _parents(root):
        files = PromptFiles(CommitTree(objects, parent), settings, policy)
        known |= Counter(
            baseline.entry_of(finding)
            for path in paths
            for finding in files.scan(path)
            if finding.allowed is None and finding.rule != "unreadable-file"
        )
    return known


def _parents(root: Path) -> list[str]:
    # A merge without conflicts runs its hook before it writes MERGE_HEAD, but sets these.
    merged = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    try:
        record = root / os.fsdecode(git(root, "rev-parse", "--git-path", "MERGE_HEAD")).strip()
        merged = record.read_text().split() if record.exists() else merged
        return git(root, "rev-parse", "HEAD", *merged).decode().split() if merged else []
    except RegistryError:
        return []
