"""Builds one report from the features' contributions, or from an error that stopped the run."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from registry import __version__
from registry.engine.run import STAGES, Contribution, Run
from registry.engine.subjects import Change, PromptSubject, Subject
from registry.errors import InvalidFiles, RegistryError
from registry.hashing import digest
from registry.redaction import Redactor
from registry.report.answers import fit_answers
from registry.report.merging import masked, merge_prompts, settle
from registry.report.shape import (
    Finding,
    PromptReport,
    Reason,
    Report,
    Revision,
    Shard,
    Skipped,
    Usage,
)
from registry.scan import find_secrets
from registry.tree.location import Location
from registry.wording import counted

STARTED = datetime.now(UTC).isoformat(timespec="microseconds")


def in_shard(subjects: Sequence[str], shard: tuple[int, int] | None) -> set[str]:
    """Dealt in turn, so that shards differ in size by one subject at most."""
    index, count = shard or (1, 1)
    return set(subjects[index - 1 :: count])


def shard_label(run: Run, gated: int) -> Shard | None:
    options = run.options
    if options.shard is None:
        return None
    comparison = digest(
        [revision and revision.commit for revision in (run.base_revision, run.head_revision)],
        [(c.id, c.base and c.base.fingerprint, c.head.fingerprint) for c in run.changes],
        [run.location.config, sorted(options.stages), sorted(options.prompts)],
        [run.trusted.settings.gate._asdict(), gated, __version__, options.trust_head],
    )
    return Shard(index=options.shard[0], count=options.shard[1], run=comparison[:16])


def assemble(
    run: Run, parts: Sequence[Contribution], gated: int, secrets: Collection[str]
) -> Report:
    parts = [run.noted, *parts]
    entries = [entry for part in parts for entry in part.prompts]
    tested = {(entry.id, entry.base_version, entry.head_version) for entry in entries}
    described = list(_described(run, tested))
    reasons = [reason for part in parts for reason in part.reasons]
    skipped = [skip for part in parts for skip in part.skipped]
    if run.one_sided and not entries and not reasons:
        why = "; ".join(dict.fromkeys(skip.reason for skip in skipped))
        raise RegistryError(f"There is nothing to run: {why or _no_prompts(run)}.")
    gate = run.policy.gate
    report = Report(
        verdict="error",  # until it is settled below
        base=run.base_revision,
        head=run.head_revision,
        usage=Usage(**asdict(run.resources.pool.spending)),
        skipped=skipped,
        findings=[finding for part in parts for finding in part.findings],
        prompts=merge_prompts([*described, *entries]),
        command=run.options.command,
        reasons=reasons,
        excuses=[excuse for part in parts for excuse in part.excuses],
        inconclusive_blocks=gate.inconclusive == "block",
        false_block_rate=None if run.one_sided else gate.false_block_rate,
        gated_suites=gated,
        config=run.location.config,
        started=STARTED,
        tool_version=__version__,
        repair=next((part.repair for part in parts if part.repair), None),
        shard=shard_label(run, gated),
    )
    fit_answers(report)
    return masked(settle(report), run.resources.redactor, secrets)


def _no_prompts(run: Run) -> str:
    if run.changes:
        return "no selected prompt has a case for this command"
    return f"no prompt is under {' or '.join(run.policy.roots)}/. Start with: registry init"


def _described(
    run: Run, tested: Collection[tuple[str, str | None, str | None]]
) -> Iterator[PromptReport]:
    """An entry for each change that this run has something to say about."""
    for change in run.changes:
        entry = _describe(run, change)
        needed_no_call = entry.changes and not change.behaviour_changed
        if needed_no_call or (entry.id, entry.base_version, entry.head_version) in tested:
            yield entry
        elif entry.changes and "replay" not in run.options.stages:
            yield entry.model_copy(update={"verdict": "inconclusive", "note": "not replayed"})


def _describe(run: Run, change: Change[Subject]) -> PromptReport:
    entry = run.entry(change)
    base, head = change.base, change.head
    entry.path = head.path
    entry.content_hash = head.content_hash
    entry.base_model, entry.head_model = _model_name(base), _model_name(head)
    entry.changes, entry.text_diff = change.described(), change.text_diff()
    if base is None and not run.one_sided:
        entry.changes, entry.note = (
            ["repaired" if change.invalid_on_base else f"new {head.kind}"],
            "no baseline",
        )
    if change.exempt:
        entry.note = "intentionally vulnerable, so it never blocks"
    return entry


def _model_name(subject: Subject | None) -> str | None:
    return subject.model.name if isinstance(subject, PromptSubject) and subject.model else None


def refusal_report(error: RegistryError, location: Location, written: str | None) -> Report:
    from registry.engine.revisions import resolve
    from registry.tree.repository import Repository

    problems = error.problems if isinstance(error, InvalidFiles) else []
    files = counted(len({problem.path for problem in problems}), "invalid file")
    report = Report(
        verdict="error",
        head=Revision(ref="HEAD", commit=None),
        reasons=[Reason(verdict="error", text=f"not evaluated: {files if problems else error}")],
        findings=[
            Finding(
                rule="invalid-file",
                severity="error",
                path=problem.path,
                line=problem.line,
                message=problem.cause,
                fix=problem.fix or None,
            )
            for problem in problems
        ],
        skipped=[Skipped(stage=stage, reason="the run could not start") for stage in STAGES],
        config=location.config,
        started=STARTED,
        tool_version=__version__,
    )
    with suppress(RegistryError):  # the refs may be what is wrong
        revisions = resolve(Repository(location.root), written)
        report.base = Revision(ref=revisions.base_ref, commit=revisions.merge_base)
        report.head = Revision(ref=revisions.head_ref, commit=revisions.head)
    return masked(settle(report), Redactor(), find_secrets(str(error)))
