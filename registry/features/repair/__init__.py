"""Repairs a blocked change. After a block in `diff`, this offers the plain undoing of its causes.

`registry fix`, which searches further and tests a repair in full, is in `fixing`.
"""

import shlex
from collections.abc import Iterator

from registry.engine.edits import Edits
from registry.engine.pipeline import Schedule, execute_jobs, schedule
from registry.engine.run import Job, JobResults, Run
from registry.engine.runner import Runner
from registry.errors import RegistryError
from registry.features.cause import regressions
from registry.features.cause.search import GaveUp, Undone
from registry.features.repair.search import confirmed
from registry.features.repair.trial import BlockedChange, lost_gains
from registry.report.shape import CaseReport, Repair, Report, Tally
from registry.wording import counted, listed

MOST_CALLS = 100  # for rerunning suites, and again for rerunning the broken cases
_CALLS_TO_CONFIRM = 5


async def after_block(run: Run, runner: Runner, results: JobResults) -> None:
    """This never alters the verdict, and offers nothing where its small budget is not enough."""
    has_cause = any(case.cause or case.search for _, _, case in regressions(results))
    if has_cause and run.history and not run.options.using:
        blocked = BlockedChange(run, runner)
        blocked.note_regressions(results, budget=MOST_CALLS)
        try:
            results[0][1].repair = await _undoing_of_causes(blocked, results)
        except (GaveUp, RegistryError):
            return


async def _undoing_of_causes(blocked: BlockedChange, results: JobResults) -> Repair | None:
    edits, broken = blocked.edits, list(blocked.regressions.values())
    if edits is None:
        return None
    causes = [frozenset(_causes(edits, each.report)) & each.search.edits for each in broken]
    undone: Undone = frozenset()
    # Edits that break a case only together come last, as another case may already undo one.
    for each, own in sorted(
        zip(broken, causes, strict=True), key=lambda pair: _is_joint(pair[0].report)
    ):
        if not (_is_joint(each.report) and undone.intersection(_named(edits, each.report))):
            undone |= own
    restored, unproven = Tally(), []
    for each, own in zip(broken, causes, strict=True):
        found = each.report.cause or each.report.search
        if found and found.restored and own and own == undone & each.search.edits:
            restored = _sum(restored, found.restored)
        else:
            unproven.append(each.search)
    if not undone or len(unproven) * _CALLS_TO_CONFIRM > MOST_CALLS:
        return None
    if (more := await confirmed(unproven, undone)) is None:
        return None
    rerun = await _rerun_suites(blocked, blocked.with_files(edits.files(undone)), results)
    if rerun is None:
        return None
    report, tested_on = rerun
    repair = blocked.repair(undone, {}, _sum(restored, more), tested_on)
    repair.gives_up = lost_gains((p for _, part in results for p in part.prompts), report.prompts)
    repair.command = _command(blocked.run)
    return repair


def _is_joint(case: CaseReport) -> bool:
    return bool(case.search and case.search.edits and not case.search.restored)


def _named(edits: Edits, case: CaseReport) -> Iterator[int]:
    named = [case.cause] if case.cause else case.search.edits if case.search else []
    wanted = {(edit.path, edit.line, edit.removed, edit.added) for edit in named}
    for number, edit in enumerate(map(edits.describe, range(len(edits)))):
        if (edit.path, edit.line, edit.removed, edit.added) in wanted:
            yield number


def _causes(edits: Edits, case: CaseReport) -> Iterator[int]:
    """The edits that the cause search would undo. Of those that act together, it undoes one."""
    for number in _named(edits, case):
        if not (case.search and _is_joint(case)) or edits.patch({number}) == case.search.patch:
            yield number


async def _rerun_suites(
    blocked: BlockedChange, repaired: Run, results: JobResults
) -> tuple[Report, str] | None:
    """Runs as many of the gate's jobs as fit. None if the repaired head would still be blocked."""
    blocking = {
        _name(job) for job, part in results if any(r.verdict == "block" for r in part.reasons)
    }
    planned = schedule(repaired)
    left_out = _keep_what_fits(repaired, planned, first=blocking)
    by_cases = {_name(job) for job, part in results if any(regressions([(job, part)]))}
    if (blocking - by_cases) & {_name(job) for job in left_out}:
        return None  # nothing would show that this block is gone
    report, outcomes = await execute_jobs(repaired, planned, blocked.runner(), follow_up=False)
    if report.verdict in ("block", "error"):
        return None
    if not left_out:
        return report, "its shard of the gate" if repaired.options.shard else "the whole gate"
    ran = listed(dict.fromkeys(job.label for job, _ in outcomes))
    cases = counted(len(blocked.regressions), "broken case")
    others = listed(dict.fromkeys(job.label for job in left_out))
    return report, f"the {cases}, the scan{f' and {ran}' if ran else ''}, but not all of {others}"


def _keep_what_fits(run: Run, planned: Schedule, first: set[tuple[str, str]]) -> list[Job]:
    pool = run.resources.pool
    allowance = min(MOST_CALLS, run.policy.gate.max_calls - pool.spending.calls)
    kept, left_out = [], []
    for stage, job in sorted(planned.jobs, key=lambda item: _name(item[1]) not in first):
        calls = sum(
            not (call and pool.is_cached(call.model, call.request, draw))
            for call, draw in job.first_round()
        )
        if calls <= allowance:
            allowance -= calls
            kept.append((stage, job))
        else:
            left_out.append(job)
    planned.jobs = kept
    return left_out


def _name(job: Job) -> tuple[str, str]:
    return job.subject, job.label


def _sum(first: Tally, second: Tally) -> Tally:
    return Tally(passed=first.passed + second.passed, failed=first.failed + second.failed)


def _command(run: Run) -> str:
    assert run.base_revision and run.history
    base, options = run.base_revision.ref, run.options
    words = ["registry", "fix", f"{base}..HEAD" if run.history.head else base, "--apply"]
    if run.location.config != "registry.toml":
        words += ["--config", run.location.config]
    for flag, value in (("--model", options.model), ("--head-model", options.head_model)):
        words += [flag, value] if value else []
    return shlex.join([*words, "--allow-code"] if options.allow_code else words)
