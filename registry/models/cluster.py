"""Sending model calls through a Dask cluster.

The functions run on a worker, and `ClusterTransport` submits calls to them. The cache, the budget
and the retries stay in the process that started the run.
"""

import asyncio
import contextlib
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError as TaskCancelled
from dataclasses import dataclass
from functools import cache
from typing import Any

import distributed

from registry.errors import RegistryError
from registry.models import faults
from registry.models.faults import Fault, Kind
from registry.models.providers import configured_keys, route_of
from registry.models.transport import Transport, check_installed, open_transport
from registry.models.types import Reply, Request
from registry.redaction import Redactor
from registry.settings import ModelSettings

_transports: dict[str, Transport] = {}
_warnings: list[str] = []
_starting = threading.Lock()
_CONNECT_SECONDS = 10
_ALLOWANCE_SECONDS = 30.0  # for a worker's imports, and for the scheduler to miss a dead one


@dataclass(frozen=True)
class RemoteCall:
    task: str
    transport_id: str  # calls from one run to one model share a transport and its connections
    settings: ModelSettings
    request: Request


def run_on_worker(call: RemoteCall) -> tuple[Reply | Fault, list[str]]:
    # Dask reruns a dead worker's tasks by itself. Refuse, so that the budget counts the retry.
    client = distributed.get_client()
    if client.get_metadata(call.task, default=False):
        return _worker_died(), []
    client.set_metadata(call.task, True)
    distributed.secede()  # waiting takes no CPU, so it need not take one of the worker's threads
    return asyncio.run_coroutine_threadsafe(_attempt(call), _loop()).result()


def release(transport_id: str) -> None:
    if transport := _transports.pop(transport_id, None):
        asyncio.run_coroutine_threadsafe(transport.close(), _loop())


def _worker_died() -> Fault:
    return Fault(Kind.TRANSIENT, "a Dask worker died during the call", "See the cluster's logs.")


async def _attempt(call: RemoteCall) -> tuple[Reply | Fault, list[str]]:
    redactor = Redactor(configured_keys([call.settings]))  # the worker's keys must stay on it
    outcome: Reply | Fault
    try:
        if call.transport_id not in _transports:
            check_installed(call.settings)
            _transports[call.transport_id] = open_transport(call.settings, _warnings.append)
        outcome = (await _transports[call.transport_id].send(call.request)).masked(redactor)
    except RegistryError as error:
        outcome = Fault(Kind.FATAL, "a Dask worker cannot call it", str(error), sent=False)
    except Fault as fault:
        said, sent = redactor.text(fault.said), fault.sent and call.transport_id in _transports
        cause = f"on a Dask worker, {fault.cause}"
        outcome = Fault(fault.kind, cause, fault.fix, said, fault.wait, sent)
    warnings, _warnings[:] = list(_warnings), []
    return outcome, warnings


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    """A separate event loop. Importing litellm on the worker's own would stop its heartbeat."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class ClusterTransport:
    def __init__(self, address: str, settings: ModelSettings, warn: Callable[[str], None]) -> None:
        self._address, self._warn = address, warn
        self._settings = settings._replace(provider=dict(settings.provider), params={})
        local = route_of(settings).transport == "local"
        self._deadline = None if local else settings.timeout + _ALLOWANCE_SECONDS
        self._transport_id = uuid.uuid4().hex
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
                call = RemoteCall(key, self._transport_id, self._settings, request)
                outcome, warnings = await self._client.submit(run_on_worker, call, key=key)
        except TimeoutError as error:
            raise faults.stalled(self._settings) from error
        except distributed.KilledWorker as error:
            raise _worker_died() from error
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
                releasing = self._client.run(release, self._transport_id, on_error="ignore")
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
