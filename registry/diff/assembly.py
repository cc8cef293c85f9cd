"""From the stages' contributions to one report."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from registry import __version__
from registry.catalog.changes import Change
from registry.diff.setups import Setup
from registry.diff.shards import shard_label
from registry.errors import RegistryError
from registry.report.masking import masked
from registry.report.merging import merge_prompts, settle
from registry.report.shape.run import PromptReport, Report, Usage
from registry.stages.contract import Contribution, Scope

STARTED = datetime.now(UTC).isoformat(timespec="microseconds")


def assemble(
    setup: Setup, scope: Scope, parts: Sequence[Contribution], gated: int, secrets: Collection[str]
) -> Report:
    parts = [setup.noted, *parts]
    entries = [entry for part in parts for entry in part.prompts]
    tested = {(entry.id, entry.base_version, entry.head_version) for entry in entries}
    described = list(_described(scope, tested))
    reasons = [reason for part in parts for reason in part.reasons]
    skipped = [skip for part in parts for skip in part.skipped]
    if scope.one_sided and not entries and not reasons:
        why = "; ".join(dict.fromkeys(skip.reason for skip in skipped))
        raise RegistryError(f"There is nothing to run: {why or _no_prompts(scope)}.")
    gate = scope.policy.gate
    report = Report(
        verdict="error",  # until it is settled below
        base=setup.base_revision,
        head=setup.head_revision,
        usage=Usage(**asdict(scope.resources.pool.spending)),
        skipped=skipped,
        findings=[finding for part in parts for finding in part.findings],
        prompts=merge_prompts([*described, *entries]),
        command=scope.options.command,
        reasons=reasons,
        excuses=[excuse for part in parts for excuse in part.excuses],
        inconclusive_blocks=gate.inconclusive == "block",
        false_block_rate=None if scope.one_sided else gate.false_block_rate,
        gated_suites=gated,
        config=scope.location.config,
        started=STARTED,
        tool_version=__version__,
        shard=shard_label(setup, gated),
    )
    return masked(settle(report), scope.resources.redactor, secrets)


def _no_prompts(scope: Scope) -> str:
    if scope.changes:
        return "no selected prompt has a case for this command"
    return f"no prompt is under {' or '.join(scope.policy.roots)}/. Start with: registry init"


def _described(
    scope: Scope, tested: Collection[tuple[str, str | None, str | None]]
) -> Iterator[PromptReport]:
    """An entry for each change that this run has something to say about."""
    for change in scope.changes:
        entry = _describe(scope, change)
        needed_no_call = entry.changes and not change.behaviour_changed
        if needed_no_call or (entry.id, entry.base_version, entry.head_version) in tested:
            yield entry
        elif entry.changes and "replay" not in scope.options.stages:
            yield entry.model_copy(update={"verdict": "inconclusive", "note": "not replayed"})


def _describe(scope: Scope, change: Change) -> PromptReport:
    entry = scope.entry(change)
    base, head = change.base, change.head
    entry.path = head.prompt.folder
    entry.content_hash = head.content_hash
    entry.base_model = base.model.name if base and base.model else None
    entry.head_model = head.model.name if head.model else None
    entry.changes, entry.text_diff = change.described(), change.text_diff()
    if base is None and not scope.one_sided:
        entry.changes, entry.note = ["repaired" if change.repairs else "new prompt"], "no baseline"
    if change.exempt:
        entry.note = "intentionally vulnerable, so it never blocks"
    return entry
