"""Which lines of a prompt its cases test: all in `registry cover`, the changed ones in `diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from registry.engine.judges import is_judge
from registry.engine.run import WRITER, FollowUp, Run
from registry.engine.subjects import Change, PromptSubject

if TYPE_CHECKING:
    from registry.features.lines.changes import ChangedUnit


def follow_ups(run: Run) -> list[FollowUp]:
    if run.options.command == "cover":
        from registry.features.lines.cover import WholePrompt

        return [WholePrompt(run, change) for change in run.prompt_changes]
    if run.policy.gate.untested == "off" and WRITER not in run.policy.models:
        return []
    from registry.features.lines.in_diff import ChangedLines

    return [ChangedLines(run, change, edits) for change, edits in edited_prompts(run)]


def edited_prompts(run: Run) -> Iterator[tuple[Change[PromptSubject], list["ChangedUnit"]]]:
    """In `diff`, each prompt whose changed lines cases should test."""
    from registry.features.lines.changes import changed_units

    if run.one_sided or run.options.command != "diff" or "replay" not in run.options.stages:
        return
    for change in run.prompt_changes:
        base, head = change.base, change.head
        # A repair must be able to merge, and a judge is tested by `calibrate`, not by cases.
        excused = change.exempt or change.retired or change.invalid_on_base
        excused = excused or (is_judge(run.head, head.prompt) and not head.cases)
        if change.behaviour_changed and head.has_model and not excused:
            edits = changed_units(base.version if base else None, head.version)
            yield from [(change, edits)] if edits else []
