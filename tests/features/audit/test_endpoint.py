import asyncio
import time

import pytest

from registry.features.audit.endpoint import Endpoint
from registry.models.types import CallFailed
from registry.redaction import Redactor
from tests.support.server import Response


async def send(server, *delays):
    endpoint = Endpoint(server.url, 5, 3, Redactor())

    async def after(delay):
        await asyncio.sleep(delay)
        return await endpoint.send("POST", {}, {})

    try:
        return await asyncio.gather(*map(after, delays))
    finally:
        await endpoint.close()


def test_retry_after_holds_back_the_retry_and_other_requests(server):
    times = []

    def script(call):
        times.append(time.monotonic())
        return Response(429, headers={"Retry-After": "2"}) if len(times) == 1 else Response(body={})

    server.script = script
    assert [reply.text for reply in asyncio.run(send(server, 0, 1.5))] == ["{}", "{}"]
    assert len(times) == 3
    assert times[1] - times[0] >= 2


@pytest.mark.parametrize(
    "response", [Response(401), Response(429, headers={"Retry-After": "3600"})]
)
def test_a_refusal_or_a_very_long_wait_is_not_retried(server, response):
    server.script = lambda call: response
    with pytest.raises(CallFailed, match=f"HTTP {response.status}"):
        asyncio.run(send(server, 0))
    assert len(server.calls) == 1
