"""Which entries of an accepted.toml excuse a change, for prompts and chains alike."""

from collections.abc import Sequence

from registry.catalog.files import Acceptance


def in_force(
    entries: Sequence[Acceptance], content_hash: str, suite: str, spent: Sequence[Acceptance]
) -> tuple[dict[str, str], str | None]:
    """Reasons by accepted case, and the reason if the whole suite is accepted."""
    valid = [
        entry
        for entry in entries
        if entry.suite == suite and entry.content_hash == content_hash and entry not in spent
    ]
    whole = next((entry.reason for entry in valid if entry.case is None), None)
    return {entry.case: entry.reason for entry in valid if entry.case}, whole
