"""Making the attempts on a Dask cluster. The cache, the budget and the retries stay here."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError as TaskCancelled
from typing import Any

import distributed

from registry.models import faults, worker
from registry.models.faults import Fault, Kind
from registry.models.providers import route_of
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

_CONNECT_SECONDS = 10
_ALLOWANCE_SECONDS = 30.0  # for a worker's imports, and for the scheduler to miss a dead one


class ClusterTransport:
    def __init__(self, address: str, settings: ModelSettings, warn: Callable[[str], None]) -> None:
        self._address, self._warn = address, warn
        self._settings = settings._replace(provider=dict(settings.provider), params={})
        local = route_of(settings).transport == "local"
        self._deadline = None if local else settings.timeout + _ALLOWANCE_SECONDS
        self._line = uuid.uuid4().hex
        self._client: Any = None
        self._connecting = asyncio.create_task(self._connect())
        # Dask would log, at length, the faults that are reported below in a sentence.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    async def send(self, request: Request) -> Reply:
        await asyncio.shield(self._connecting)
        key = f"registry-call-{uuid.uuid4().hex}"
        try:
            async with asyncio.timeout(self._deadline):
                order = worker.Order(key, self._line, self._settings, request)
                outcome, warnings = await self._client.submit(worker.carry_out, order, key=key)
        except TimeoutError as error:
            raise faults.stalled(self._settings) from error
        except distributed.KilledWorker as error:
            raise worker.lost() from error
        except (Exception, TaskCancelled) as error:  # whatever a worker raised comes back as it is
            fix = "Check that the cluster is up, with this release of registry on every machine."
            raise Fault(Kind.FATAL, "the Dask cluster failed", fix, repr(error)) from error
        for warning in warnings:
            self._warn(warning)
        if isinstance(outcome, Reply):
            return outcome
        raise outcome

    async def close(self) -> None:
        self._connecting.cancel()
        await asyncio.gather(self._connecting, return_exceptions=True)
        if self._client is None:
            return
        with contextlib.suppress(Exception):  # the cluster may be gone, and no answer depends on it
            if self._client.status == "running":
                releasing = self._client.run(worker.release, self._line, on_error="ignore")
                await asyncio.wait_for(releasing, 2)
        await self._client.close()

    async def _connect(self) -> None:
        try:
            self._client = distributed.Client(
                self._address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
            )
            await self._client
            await self._client.wait_for_workers(1, timeout=_ALLOWANCE_SECONDS)
        except Exception as error:  # a bad address, a refusal, no workers: each has its own class
            cause = f"cannot use the Dask scheduler at {self._address}"
            fix = "Check --scheduler, and that the scheduler is running and has workers."
            raise Fault(Kind.FATAL, cause, fix, str(error), sent=False) from error
