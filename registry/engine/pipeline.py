"""Plans every feature, shares out the false-block budget, and runs the jobs."""

import asyncio
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType

from registry.catalog.catalog import Catalog
from registry.catalog.validation import prompt_problems
from registry.engine.assembly import assemble, in_shard
from registry.engine.evidence import examine
from registry.engine.improvements import confirm_improvements
from registry.engine.run import (
    AFTER_BLOCK,
    AFTER_BLOCKING_JOB,
    AFTER_GATE,
    STAGES,
    Contribution,
    FollowUp,
    Job,
    JobResults,
    Plan,
    Run,
    Warn,
)
from registry.engine.runner import Progress, Runner, together
from registry.engine.trust import ModelChoice
from registry.errors import InvalidFiles, Problem, collecting
from registry.models.providers import missing_key
from registry.report.shape import PromptReport, Reason, Report, Skipped, Verdict

_SILENT_WHEN_IDLE = ("scan", "prefer")  # a scan needs no job, and a prompt must ask for the other

_CALLS_FOR_A_JOB = 1000


@dataclass
class Schedule:
    """The jobs that this machine runs, by stage, and all that is known before any call."""

    needs_keys: bool  # an estimate does not, and a cluster's workers have their own
    jobs: list[tuple[str, Job]] = field(default_factory=list)
    follow_ups: list[tuple[str, FollowUp]] = field(default_factory=list)
    known: list[Contribution] = field(default_factory=list)
    gated: int = 0  # over all shards
    elsewhere: set[str] = field(default_factory=set)  # the subjects of other shards
    secrets: set[str] = field(default_factory=set)
    tainted_paths: set[str] = field(default_factory=set)


def evaluate(run: Run, warn: Warn, progress: Progress | None = None) -> Report:
    return asyncio.run(evaluate_async(run, warn, progress))


async def evaluate_async(run: Run, warn: Warn, progress: Progress | None = None) -> Report:
    async with run.opened(warn) as run:
        return await execute(run, schedule(run), Runner(progress))


def _feature(name: str) -> ModuleType:
    """Features import the engine, so the engine finds them by name, and only when it needs them."""
    return importlib.import_module(f"registry.features.{name}")


async def execute(run: Run, planned: Schedule, runner: Runner) -> Report:
    report, _ = await execute_jobs(run, planned, runner, follow_up=True)
    return report


async def execute_jobs(
    run: Run, planned: Schedule, runner: Runner, *, follow_up: bool
) -> tuple[Report, JobResults]:
    """Without `follow_up`, no feature runs after the gate, so no cause is searched."""
    jobs = [job for _, job in planned.jobs]
    for job in jobs:
        for model in job.models:
            run.resources.pool.model(model)  # refuses a missing extra before anything is paid for
    alpha = run.policy.gate.false_block_rate / max(1, planned.gated)

    async def finished(job: Job) -> Contribution:
        part = await job.run(runner, alpha)
        if follow_up and run.base and any(reason.verdict == "block" for reason in part.reasons):
            for name in AFTER_BLOCKING_JOB if _has_calls_to_spare(run, jobs) else ():
                await _feature(name).after_job(run, runner, job, part)
        return part

    parts = await together([finished(job) for job in jobs])
    stops = Contribution(reasons=[_stop_reason(run, stop) for stop in runner.stops])
    results = list(zip(jobs, parts, strict=True))
    if any(reason.verdict == "block" for part in parts for reason in part.reasons) and run.base:
        for name in AFTER_BLOCK if follow_up else ():
            await _feature(name).after_block(run, runner, results)
    for name in AFTER_GATE if follow_up else ():
        later = [work for feature, work in planned.follow_ups if feature == name]
        parts += await together([work.after_gate(Runner(runner.progress), parts) for work in later])
    if follow_up:
        await confirm_improvements(run, runner, results)
    parts = [stops, *planned.known, *parts]
    parts.append(examine(run, parts, planned.elsewhere))
    report = assemble(run, parts, planned.gated, planned.secrets)
    return report, results


def _has_calls_to_spare(run: Run, jobs: Sequence[Job]) -> bool:
    """Whether work that starts early leaves the other jobs ample calls, and ample money."""
    gate, spent = run.policy.gate, run.resources.pool.spending
    is_affordable = gate.max_cost is None or (spent.cost or 0) < gate.max_cost / 4
    return is_affordable and gate.max_calls - 4 * spent.calls > _CALLS_FOR_A_JOB * len(jobs)


def _stop_reason(run: Run, stop: str) -> Reason:
    answered = run.resources.pool.spending.output_tokens or run.resources.pool.spending.cached
    return Reason(verdict="error", text=f"not evaluated{' in full' if answered else ''}: {stop}")


def schedule(run: Run, needs_keys: bool = True) -> Schedule:
    planned = Schedule(needs_keys and not run.options.scheduler)
    chosen = run.options.stages
    for stage in STAGES:
        # The scan always runs, because a new secret must not reach a model. Attack cases are
        # replayed like normal ones, so `attack` needs replay too.
        if stage in (*chosen, "scan") or (stage == "replay" and "attack" in chosen):
            _admit(run, planned, stage, _feature(stage).plan(run))
    if not run.one_sided:
        left_out = [
            Skipped(stage=s, reason="left out by --only") for s in STAGES if s not in chosen
        ]
        planned.known.append(Contribution(skipped=left_out))
    planned.gated = sum(job.gated for _, job in planned.jobs)
    later = [(name, work) for name in AFTER_GATE for work in _feature(name).follow_ups(run)]
    later = [(name, work) for name, work in later if planned.tainted_paths.isdisjoint(work.paths)]
    subjects = sorted({work.subject for _, work in [*planned.jobs, *later]})
    mine = in_shard(subjects, run.options.shard)
    planned.elsewhere = set(subjects) - mine
    planned.jobs = [(stage, job) for stage, job in planned.jobs if job.subject in mine]
    planned.follow_ups = [(name, work) for name, work in later if work.subject in mine]
    return planned


def _admit(run: Run, planned: Schedule, stage: str, plan: Plan) -> None:
    """Take the jobs that can run, and say why the others cannot."""
    known = plan.known
    planned.known.append(known)
    planned.secrets |= plan.secrets
    planned.tainted_paths |= plan.tainted_paths

    def leave_out(verdict: Verdict, why: str, entries: Sequence[PromptReport]) -> None:
        known.skipped.append(Skipped(stage=stage, reason=why))
        known.reasons.append(Reason(verdict=verdict, text=f"not evaluated: {why}"))
        known.prompts += [entry.model_copy(update={"verdict": verdict}) for entry in entries]

    if plan.needs_model:
        why = "no model is configured; add [models.default] to registry.toml"
        if run.head.settings.models and not run.policy.models:
            why = "the base branch configures no model yet; merge registry.toml first"
        leave_out("inconclusive", why, plan.needs_model)
    lenient = run.policy.gate.unevaluated == "warn" and not run.one_sided
    for job in plan.jobs:
        if leaks := planned.tainted_paths.intersection(job.paths):
            why = f"the change brings a secret into {min(leaks)}, so {job.subject} was not sent"
            leave_out("inconclusive", why, [job.entry])
        elif planned.needs_keys and (
            absent := next(filter(None, map(missing_key, job.models)), "")
        ):
            leave_out("inconclusive" if lenient else "error", absent, [job.entry])
        else:
            planned.jobs.append((stage, job))
    is_idle = not (plan.jobs or known.skipped or stage in _SILENT_WHEN_IDLE)
    if is_idle and stage in run.options.stages and not run.one_sided:
        known.skipped.append(Skipped(stage=stage, reason="the change gives it nothing to test"))


def validate_catalog(catalog: Catalog) -> None:
    """Raises InvalidFiles with every problem."""
    settings = catalog.settings
    models = ModelChoice(settings, settings, settings)
    problems: list[Problem] = []
    for id in catalog.ids:
        with collecting(problems):
            problems += prompt_problems(catalog.prompt(id))
            models.model("head", catalog.prompt(id))
    for stage in STAGES:
        # Packs, judges, dimensions, chains and audits are each read by their own stage.
        with collecting(problems):
            problems += _feature(stage).problems(catalog)
    if problems:
        raise InvalidFiles(problems)
