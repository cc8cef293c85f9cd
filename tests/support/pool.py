"""Asking a real pool for answers, from tests that are not themselves async."""

import asyncio
from dataclasses import dataclass, field

from registry.models.pool import ModelPool
from registry.models.types import CallFailed, Draw, Request, Spending
from registry.redaction import Redactor
from registry.settings import ModelSettings


def served(server, **settings):
    return ModelSettings(**{"name": "scripted", "base_url": server.url, **settings})


def question(text, **options):
    return Request([{"role": "user", "content": text}], **options)


def cases(count):
    return [(question(f"q{number}"), Draw(f"case-{number}")) for number in range(count)]


@dataclass
class Run:
    outcomes: list = field(default_factory=list)  # a Reply or a CallFailed for each ask
    warnings: list = field(default_factory=list)
    spending: Spending | None = None

    @property
    def texts(self):
        return [getattr(outcome, "text", None) for outcome in self.outcomes]

    @property
    def only(self):
        (outcome,) = self.outcomes
        return outcome


def open_pool(warn=print, cache=None, max_calls=10**6, max_cost=None, scheduler=None):
    return ModelPool(
        cache_folder=cache,
        max_calls=max_calls,
        max_cost=max_cost,
        redactor=Redactor(),
        warn=warn,
        scheduler=scheduler,
    )


def ask(settings, asks=None, **options):
    """One run that makes all the (request, draw) asks at once."""
    run = Run()

    async def one(model, request, draw):
        try:
            return await model.ask(request, draw)
        except CallFailed as failure:
            return failure

    async def everything():
        async with open_pool(run.warnings.append, **options) as pool:
            model = pool.model(settings)
            run.outcomes = await asyncio.gather(*(one(model, *a) for a in asks or cases(1)))
            run.spending = pool.spending

    asyncio.run(everything())
    return run
