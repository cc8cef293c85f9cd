"""The models of one run, behind one cache and one budget."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from registry.errors import RegistryError
from registry.hashing import digest
from registry.models.budget import Budget, price_of
from registry.models.cache import Cache, as_sent, cache_key, model_identity
from registry.models.caller import Caller, Endpoint
from registry.models.copies import Originals, notice
from registry.models.providers import DEFAULT_MODEL, UNKNOWN, configured_keys, route_of
from registry.models.transport import Transport, check_installed, open_transport
from registry.models.types import Draw, Model, Reply, Request
from registry.redaction import Redactor
from registry.settings import ModelSettings

_LAST_ANSWERS_SECONDS = 30.0


class ModelPool:
    """Use it with `async with`, once for each run."""

    def __init__(
        self,
        *,
        cache_folder: Path | None,
        max_calls: int,
        max_cost: float | None,
        redactor: Redactor,
        warn: Callable[[str], None],
        scheduler: str | None = None,
    ) -> None:
        self._cache = Cache(cache_folder, warn)
        self.budget = Budget(max_calls, max_cost, warn)
        self._redactor, self._warn, self._scheduler = redactor, warn, scheduler
        self.spending = self.budget.spending
        self._models: dict[str, _PooledModel] = {}
        self._identities: dict[str, str] = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._transports: dict[str, Transport] = {}
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for model in self._models.values():
            model.caller.stop("The run has ended.")
        interrupted = kind is not None and not issubclass(kind, Exception)
        try:
            if self._in_flight and not interrupted:  # they are paid for, so let them arrive
                await asyncio.wait(self._in_flight.values(), timeout=_LAST_ANSWERS_SECONDS)
        finally:
            for task in self._in_flight.values():
                task.cancel()
            await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
            self._cache.close()
            for transport in self._transports.values():
                await transport.close()

    def model(self, settings: ModelSettings) -> Model:
        """Raises RegistryError for a model that this run could never call."""
        name = repr(settings)
        if name not in self._models:
            self._check(settings)
            for key in configured_keys([settings]):
                self._redactor.add(key)
            route = route_of(settings)
            endpoint = self._endpoints.setdefault(route.address or route.provider, Endpoint())
            transport_id = digest(self._identity(settings), settings.api_key_env, settings.timeout)
            connect = partial(self._transport, transport_id, settings)
            caller = Caller(settings, connect, endpoint, self.budget, self._redactor)
            self._models[name] = _PooledModel(self, settings, self._identity(settings), caller)
        return self._models[name]

    def is_cached(self, settings: ModelSettings, request: Request, draw: Draw) -> bool:
        return self._cache.get(self._key(settings, request, draw)) is not None

    def _key(self, settings: ModelSettings, request: Request, draw: Draw) -> str:
        return cache_key(self._identity(settings), as_sent(settings, request, draw), draw)

    def _check(self, settings: ModelSettings) -> None:
        if route_of(settings).provider == UNKNOWN:
            raise RegistryError(
                f"'{settings.name}' does not say which provider serves it. Write it as "
                f'"provider/model" (such as "{DEFAULT_MODEL}" or "local/<hub id>"), '
                f"or set base_url in [models.{settings.key}]."
            )
        check_installed(settings, self._scheduler)
        if self.budget.max_cost is not None and price_of(settings) is None:
            raise RegistryError(
                f"max_cost cannot be enforced, because the price of '{settings.name}' is unknown. "
                f"Add price = {{ input = …, output = … }} (per million tokens) to "
                f"[models.{settings.key}], or remove max_cost."
            )

    def _identity(self, settings: ModelSettings) -> str:
        name = repr(settings)
        if name not in self._identities:
            self._identities[name] = model_identity(settings)
        return self._identities[name]

    def _transport(self, transport_id: str, settings: ModelSettings) -> Transport:
        if transport_id not in self._transports:
            if self._scheduler:
                from registry.models.cluster import ClusterTransport

                self._transports[transport_id] = ClusterTransport(
                    self._scheduler, settings, self._warn
                )
            else:
                self._transports[transport_id] = open_transport(settings, self._warn)
        return self._transports[transport_id]

    async def _ask(self, model: "_PooledModel", request: Request, draw: Draw) -> Reply:
        sent = as_sent(model.settings, request, draw)
        key = cache_key(model.identity, sent, draw)
        if shared := self._in_flight.get(key):
            reply = await asyncio.shield(shared)
        elif stored := self._cache.get(key):
            reply = stored.masked(self._redactor)
            if model.settings.price:  # it may have been set or corrected since
                reply = model.caller.tariff.priced(reply)
        else:
            # A separate task, so that the answer is cached even if the caller is cancelled.
            task = self._in_flight[key] = asyncio.create_task(self._fetch(model, sent, draw, key))
            task.add_done_callback(partial(self._finished, key))
            return notice(await asyncio.shield(task))
        self.spending.cached += 1
        return notice(reply)

    async def _fetch(self, model: "_PooledModel", sent: Request, draw: Draw, key: str) -> Reply:
        sent_after = model.originals.latest_time
        reply = (await model.caller.call(sent, draw.case)).masked(self._redactor)
        if original := model.originals.repeated(key, sent, reply, sent_after):
            # It may be a copy too. If it stayed, each later run would gain one more false sample.
            self._cache.forget(original)
            reply = replace(reply, origin=reply.origin._replace(cache_hit=True))
        if reply.origin.cache_hit:  # not cached: a later run would take it for a new sample
            return reply
        if reply.ending == "filtered":  # not cached: the filter may let a later run through
            return reply
        return self._cache.put(key, model.settings.name, reply)

    def _finished(self, key: str, task: asyncio.Task[Reply]) -> None:
        del self._in_flight[key]
        if not task.cancelled():
            task.exception()  # or asyncio would log the failure of a call that nobody awaits


class _PooledModel:
    def __init__(
        self, pool: ModelPool, settings: ModelSettings, identity: str, caller: Caller
    ) -> None:
        self._pool, self.settings, self.identity, self.caller = pool, settings, identity, caller
        self.originals = Originals()

    async def ask(self, request: Request, draw: Draw) -> Reply:
        return await self._pool._ask(self, request, draw)

    def forget(self, request: Request, draw: Draw) -> None:
        self._pool._cache.forget(self._pool._key(self.settings, request, draw))
