"""`--plan`: the calls and the cost of a run's first round, found without calling a model."""

import asyncio
from collections.abc import Sequence

from registry.engine.pipeline import schedule
from registry.engine.run import (
    Run,
    Warn,
    Work,
)
from registry.models.budget import price_of, tokens_sent
from registry.report.shape import Part, Skipped

ASSUMED_OUTPUT_TOKENS = 300


class JobEstimate(Part):
    prompt: str
    stage: str
    name: str
    calls: int = 0  # that the cache cannot answer
    cached: int = 0
    input_tokens: int = 0
    cost: float | None = 0.0  # None: a price is unknown
    unpriced_calls: int = 0  # their requests depend on earlier answers, so `cost` leaves them out


class Estimate(Part):
    """The first round only. Confirming a suspect takes about ten more calls."""

    format: int = 1
    calls: int
    cached: int
    input_tokens: int
    cost: float | None
    unpriced_calls: int
    max_calls: int
    max_cost: float | None
    jobs: list[JobEstimate]
    skipped: list[Skipped]


def estimate(run: Run, warn: Warn, others: Sequence[Run] = ()) -> Estimate:
    """`others` are runs that share its cache, so that a call which they repeat counts once."""
    return asyncio.run(_estimate(run, warn, others))


async def _estimate(run: Run, warn: Warn, others: Sequence[Run]) -> Estimate:
    async with run.opened(warn) as run:
        planned = schedule(run, needs_keys=False)
        more = [job for each in others for job in schedule(each.sharing(run), False).jobs]
        seen: set[str] | None = set() if others else None
        work = [*planned.jobs, *planned.follow_ups, *more]
        jobs = [_estimate_job(run, stage, job, seen) for stage, job in work]
    costs = [job.cost for job in jobs]
    return Estimate(
        calls=sum(job.calls for job in jobs),
        cached=sum(job.cached for job in jobs),
        input_tokens=sum(job.input_tokens for job in jobs),
        cost=None if None in costs else sum(filter(None, costs)),
        unpriced_calls=sum(job.unpriced_calls for job in jobs),
        max_calls=run.policy.gate.max_calls,
        max_cost=run.policy.gate.max_cost,
        jobs=jobs,
        skipped=[skip for part in planned.known for skip in part.skipped],
    )


def _estimate_job(run: Run, stage: str, job: Work, seen: set[str] | None) -> JobEstimate:
    total = JobEstimate(prompt=job.subject, stage=stage, name=job.label)
    if any(price_of(model) is None for model in job.models):
        total.cost = None
    for call, draw in job.first_round():
        if call and seen is not None:
            if (key := repr((call, draw))) in seen:
                continue
            seen.add(key)
        if call and run.resources.pool.is_cached(call.model, call.request, draw):
            total.cached += 1
            continue
        total.calls += 1
        if call is None:
            total.unpriced_calls += bool(job.models)
            continue
        tokens = tokens_sent(call.request)
        total.input_tokens += tokens
        params = {**call.model.params, **call.request.params}
        cap = params.get("max_tokens") or params.get("max_completion_tokens")
        written = min(cap or ASSUMED_OUTPUT_TOKENS, ASSUMED_OUTPUT_TOKENS)
        price = price_of(call.model)
        if price and total.cost is not None:
            total.cost += (tokens * price.input + written * price.output) / 1e6
    return total
