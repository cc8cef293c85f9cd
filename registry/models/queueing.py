"""A timeout that does not count the time that a request waits in a server's queue.

A client cannot see the queue, but an answer to another request shows that it is moving. So each
such answer restarts the clock, once for every request that can be ahead of this one.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass
class _Server:
    in_flight: int = 0
    most_in_flight: int = 0
    answered_at: list[float] = field(default_factory=list)


# Several models can share a server and its queue. An entry lasts while it has requests in flight.
_servers: dict[tuple[asyncio.AbstractEventLoop, str], _Server] = {}


@asynccontextmanager
async def timeout_after_queue(address: str, seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`. A block that ends without an error counts as an answer."""
    loop = asyncio.get_running_loop()
    server = _servers.setdefault((loop, address), _Server())
    server.in_flight += 1
    server.most_in_flight = max(server.most_in_flight, server.in_flight)
    first = len(server.answered_at)
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        restarts = server.answered_at[first : first + server.most_in_flight - 1]
        if restarts and restarts[-1] + seconds > loop.time():
            timer = loop.call_at(restarts[-1] + seconds, check)
        else:
            timeout.reschedule(loop.time())

    timer = loop.call_later(seconds, check)
    try:
        async with asyncio.timeout(None) as timeout:
            yield
        server.answered_at.append(loop.time())
    finally:
        timer.cancel()
        server.in_flight -= 1
        if not server.in_flight:
            del _servers[loop, address]
