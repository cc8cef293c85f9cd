"""Edits that a passing replay says nothing about, found by comparing the two sides' requests."""

from collections.abc import Iterator
from contextlib import suppress

from registry.engine.subjects import Change, PromptSubject, Subject
from registry.errors import RegistryError
from registry.targets.prompt import first_request
from registry.wording import listed


def unreached(change: Change[Subject]) -> Iterator[str]:
    """Caveats for a pass."""
    base, head = change.base, change.head
    if not (isinstance(base, PromptSubject) and isinstance(head, PromptSubject) and change.cases):
        return
    # A misspelt name is empty in most prompt files, so the answers may be all that shows it.
    given = {name for case in change.cases for name in case.input}
    if lost := sorted(n for n in given if base.version.reads(n) and not head.version.reads(n)):
        yield f"{head.id} no longer uses {listed(lost)}, which its cases give"
    elif change.behaviour_changed and _sends_the_same(change, base, head):
        yield f"no case of {head.id} reaches the edit: each sends the same request as on base"


def _sends_the_same(change: Change[Subject], base: PromptSubject, head: PromptSubject) -> bool:
    if change.changed_settings or any(case.follow_ups for case in change.cases):
        return False
    with suppress(RegistryError):  # a case that only one side can render
        return all(
            first_request(base.prompt, base.version, case)
            == first_request(head.prompt, head.version, case)
            for case in change.cases
        )
    return False
