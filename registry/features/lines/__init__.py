"""Which lines of a prompt its cases test: all in `registry cover`, the changed ones in `diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from registry.catalog.chains import find_chain
from registry.engine.judges import is_judge
from registry.engine.run import WRITER, FollowUp, Options, Run
from registry.engine.sides import one_side
from registry.engine.subjects import Change, PromptSubject
from registry.errors import RegistryError
from registry.tree.location import Location
from registry.wording import listed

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


def prompts_run(location: Location, options: Options) -> Run:
    """The run of `cover` or `generate`, which take prompts and not chains."""
    run = one_side(location, options)
    for name in options.prompts:
        if not run.head.find(name) and (chain := find_chain(run.head, name)):
            steps = listed(dict.fromkeys(step.prompt.id for step in chain.steps))
            raise RegistryError(
                f"{name} is a chain, which has no lines of its own. Name its prompts: {steps}."
            )
    return run
