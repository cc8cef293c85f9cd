"""What runs on a Dask worker: one attempt at one call, with the worker's own keys."""

import asyncio
import threading
from dataclasses import dataclass
from functools import cache

import distributed

from registry.errors import RegistryError
from registry.models.credentials import configured_keys
from registry.models.faults import Fault, Kind
from registry.models.masking import masked
from registry.models.transport import Transport, check_installed, open_transport
from registry.models.types import Reply, Request
from registry.redaction import Redactor
from registry.settings import ModelSettings

_transports: dict[str, Transport] = {}
_warnings: list[str] = []
_starting = threading.Lock()


@dataclass(frozen=True)
class Order:
    task: str
    line: str  # orders from one run to one model share connections
    settings: ModelSettings
    request: Request


def carry_out(order: Order) -> tuple[Reply | Fault, list[str]]:
    # Dask repeats a dead worker's tasks unasked. A repeat must go back through the budget.
    client = distributed.get_client()
    if client.get_metadata(order.task, default=False):
        return lost(), []
    client.set_metadata(order.task, True)
    distributed.secede()  # waiting takes no CPU, so it need not take one of the worker's threads
    return asyncio.run_coroutine_threadsafe(_attempt(order), _loop()).result()


def release(line: str) -> None:
    if transport := _transports.pop(line, None):
        asyncio.run_coroutine_threadsafe(transport.close(), _loop())


def lost() -> Fault:
    return Fault(Kind.TRANSIENT, "a Dask worker died during the call", "See the cluster's logs.")


async def _attempt(order: Order) -> tuple[Reply | Fault, list[str]]:
    redactor = Redactor(configured_keys([order.settings]))  # the run never learns these keys
    outcome: Reply | Fault
    try:
        if order.line not in _transports:
            check_installed(order.settings)
            _transports[order.line] = open_transport(order.settings, _warnings.append)
        outcome = masked(await _transports[order.line].send(order.request), redactor)
    except RegistryError as error:
        outcome = Fault(Kind.FATAL, "a Dask worker cannot call it", str(error), sent=False)
    except Fault as fault:
        said, sent = redactor.text(fault.said), fault.sent and order.line in _transports
        cause = f"on a Dask worker, {fault.cause}"
        outcome = Fault(fault.kind, cause, fault.fix, said, fault.wait, sent)
    warnings, _warnings[:] = list(_warnings), []
    return outcome, warnings


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own: importing litellm there would stop its heartbeat."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
