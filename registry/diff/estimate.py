"""What a run would send, for `--plan`. Nothing is sent."""

import asyncio
import json

from registry.diff.pipeline import Warn, opened, schedule
from registry.diff.setups import Setup
from registry.models.prices import price_of
from registry.report.shape.common import Part, Skipped
from registry.stages.contract import Job, Scope

CHARACTERS_PER_TOKEN = 4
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


def estimate(setup: Setup, warn: Warn) -> Estimate:
    return asyncio.run(_estimate(setup, warn))


async def _estimate(setup: Setup, warn: Warn) -> Estimate:
    async with opened(setup, warn) as scope:
        planned = schedule(scope, needs_keys=False)
        jobs = [_estimate_job(scope, stage, job) for stage, job in planned.jobs]
    costs = [job.cost for job in jobs]
    return Estimate(
        calls=sum(job.calls for job in jobs),
        cached=sum(job.cached for job in jobs),
        input_tokens=sum(job.input_tokens for job in jobs),
        cost=None if None in costs else sum(filter(None, costs)),
        unpriced_calls=sum(job.unpriced_calls for job in jobs),
        max_calls=scope.policy.gate.max_calls,
        max_cost=scope.policy.gate.max_cost,
        jobs=jobs,
        skipped=[skip for part in planned.known for skip in part.skipped],
    )


def _estimate_job(scope: Scope, stage: str, job: Job) -> JobEstimate:
    total = JobEstimate(prompt=job.subject, stage=stage, name=job.label)
    if any(price_of(model) is None for model in job.models):
        total.cost = None
    for call, draw in job.first_round():
        if call and scope.resources.pool.is_cached(call.model, call.request, draw):
            total.cached += 1
            continue
        total.calls += 1
        if call is None:
            total.unpriced_calls += bool(job.models)
            continue
        sent = json.dumps([call.request.messages, call.request.tools], ensure_ascii=False)
        tokens = len(sent) // CHARACTERS_PER_TOKEN
        total.input_tokens += tokens
        params = {**call.model.params, **call.request.params}
        cap = params.get("max_tokens") or params.get("max_completion_tokens")
        written = min(cap or ASSUMED_OUTPUT_TOKENS, ASSUMED_OUTPUT_TOKENS)
        price = price_of(call.model)
        if price and total.cost is not None:
            total.cost += (tokens * price.input + written * price.output) / 1e6
    return total
