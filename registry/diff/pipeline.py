"""Plans every stage, shares out the false-block budget, runs the jobs and assembles the report."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from registry.diff.assembly import assemble
from registry.diff.setups import Setup
from registry.diff.shards import in_shard
from registry.models.credentials import configured_keys, missing_key
from registry.models.pool import ModelPool
from registry.redaction import Redactor
from registry.report.shape.common import Skipped, Verdict
from registry.report.shape.run import PromptReport, Reason, Report
from registry.stages.contract import STAGES, Contribution, Job, Plan, Scope
from registry.targets.base import Resources
from registry.targets.worker import Workers
from registry.trials.progress import Progress
from registry.trials.runner import Runner, together
from registry.wording import counted, listed

Warn = Callable[[str], None]


@dataclass
class Schedule:
    """The jobs that this machine runs, by stage, and all that is known before any call."""

    needs_keys: bool  # an estimate does not, and a cluster's workers have their own
    jobs: list[tuple[str, Job]] = field(default_factory=list)
    known: list[Contribution] = field(default_factory=list)
    gated: int = 0  # over all shards
    secrets: set[str] = field(default_factory=set)


def evaluate(setup: Setup, warn: Warn, progress: Progress | None = None) -> Report:
    return asyncio.run(evaluate_async(setup, warn, progress))


async def evaluate_async(setup: Setup, warn: Warn, progress: Progress | None = None) -> Report:
    async with opened(setup, warn) as scope:
        return await execute(setup, scope, schedule(scope), Runner(progress))


@asynccontextmanager
async def opened(setup: Setup, warn: Warn) -> AsyncIterator[Scope]:
    """A scope whose connections, cache and worker processes last as long as the block."""
    options, policy = setup.options, setup.trusted.settings
    keys = configured_keys(policy.models.values())
    redactor = Redactor(keys)
    pool = ModelPool(
        cache_folder=None if options.no_cache else setup.location.cache_folder(),
        max_calls=policy.gate.max_calls,
        max_cost=policy.gate.max_cost,
        redactor=redactor,
        warn=warn,
        scheduler=options.scheduler,
    )
    workers = Workers(options.allow_code, trusted=setup.trusted is setup.head, keys=keys)
    async with pool:
        try:
            yield Scope(
                setup.location,
                options,
                Resources(pool, workers, redactor),
                setup.head,
                setup.base,
                setup.trusted,
                setup.history,
                setup.changes,
                setup.models.variant,
            )
        finally:
            await workers.close()


async def execute(setup: Setup, scope: Scope, planned: Schedule, runner: Runner) -> Report:
    jobs = [job for _, job in planned.jobs]
    for job in jobs:
        for model in job.models:
            scope.resources.pool.model(model)  # refuses a missing extra before anything is paid for
    alpha = scope.policy.gate.false_block_rate / max(1, planned.gated)
    parts = await together([job.run(runner, alpha) for job in jobs])
    stops = Contribution(reasons=[_stop_reason(scope, stop) for stop in runner.stops])
    if any(reason.verdict == "block" for part in parts for reason in part.reasons) and scope.base:
        from registry.diff.cause import explain_regressions

        await explain_regressions(scope, runner, list(zip(jobs, parts, strict=True)))
    return assemble(setup, scope, [stops, *planned.known, *parts], planned.gated, planned.secrets)


def _stop_reason(scope: Scope, stop: str) -> Reason:
    answered = scope.resources.pool.spending.output_tokens or scope.resources.pool.spending.cached
    return Reason(verdict="error", text=f"not evaluated{' in full' if answered else ''}: {stop}")


def schedule(scope: Scope, needs_keys: bool = True) -> Schedule:
    planned = Schedule(needs_keys and not scope.options.scheduler)
    chosen = scope.options.stages
    tainted = _scan(scope, planned)
    for stage in STAGES[1:]:
        # Attack cases are replayed like normal ones, so `attack` needs that stage too.
        if stage in chosen or (stage == "replay" and "attack" in chosen):
            module = importlib.import_module(f"registry.stages.{stage}")
            _admit(scope, planned, stage, module.plan(scope), tainted)
    if not scope.one_sided:
        left_out = [
            Skipped(stage=s, reason="left out by --only") for s in STAGES if s not in chosen
        ]
        planned.known.append(Contribution(skipped=left_out))
    planned.gated = sum(job.gated for _, job in planned.jobs)
    subjects = sorted({job.subject for _, job in planned.jobs})
    mine = in_shard(subjects, scope.options.shard)
    planned.jobs = [(stage, job) for stage, job in planned.jobs if job.subject in mine]
    return planned


def _scan(scope: Scope, planned: Schedule) -> set[str]:
    """Runs even when it is not reported, because a new secret must not reach a model."""
    from registry.scan import find_secrets

    # An answer or a text diff can show these, even if their files are untouched or excluded.
    sides = (side for change in scope.changes for side in (change.base, change.head) if side)
    texts = {text for side in sides for _, text in side.version.files.values()}
    planned.secrets.update(*map(find_secrets, texts))
    if scope.history is None:
        return set()
    from registry.stages.scan import scan_change

    outcome = scan_change(scope)
    planned.secrets |= outcome.secrets
    if "scan" in scope.options.stages:
        part = Contribution(findings=outcome.findings, excuses=outcome.excuses)
        if errors := [finding for finding in outcome.findings if finding.severity == "error"]:
            rules = listed(dict.fromkeys(finding.rule for finding in errors))
            text = f"the scan found {counted(len(errors), 'error')} ({rules})"
            part.reasons.append(Reason(verdict="block", text=text))
        elif set(scope.options.stages) == {"scan"}:
            text = "the scan found no new error, and nothing else ran"
            part.reasons.append(Reason(verdict="pass", text=text))
        planned.known.append(part)
    return outcome.tainted_paths


def _admit(scope: Scope, planned: Schedule, stage: str, plan: Plan, tainted: set[str]) -> None:
    """Take the jobs that can run, and say why the others cannot."""
    known = plan.known
    planned.known.append(known)

    def leave_out(verdict: Verdict, why: str, entries: Sequence[PromptReport]) -> None:
        known.skipped.append(Skipped(stage=stage, reason=why))
        known.reasons.append(Reason(verdict=verdict, text=f"not evaluated: {why}"))
        known.prompts += [entry.model_copy(update={"verdict": verdict}) for entry in entries]

    if plan.needs_model:
        why = "no model is configured; add [models.default] to registry.toml"
        if scope.head.settings.models and not scope.policy.models:
            why = "the base branch configures no model yet; merge registry.toml first"
        leave_out("inconclusive", why, plan.needs_model)
    lenient = scope.policy.gate.unevaluated == "warn" and not scope.one_sided
    for job in plan.jobs:
        if leaks := tainted.intersection(job.paths):
            why = f"the change brings a secret into {min(leaks)}, so {job.subject} was not sent"
            leave_out("inconclusive", why, [job.entry])
        elif planned.needs_keys and (
            absent := next(filter(None, map(missing_key, job.models)), "")
        ):
            leave_out("inconclusive" if lenient else "error", absent, [job.entry])
        else:
            planned.jobs.append((stage, job))
    if not (plan.jobs or known.skipped or scope.one_sided or stage not in scope.options.stages):
        known.skipped.append(Skipped(stage=stage, reason="the change gives it nothing to test"))
