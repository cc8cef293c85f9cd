"""Replays what providers are documented to send, directly and through the real litellm."""

import asyncio
import json
import tomllib
from pathlib import Path

import pytest

from registry.models.budget import price_of
from registry.models.faults import Fault, Kind
from registry.models.transport import open_transport
from registry.settings import ModelSettings, Price
from tests.support.pool import ask, question, served
from tests.support.providers import loopback_only, model, reply_in_shape  # noqa: F401
from tests.support.server import Response

pytest.importorskip("boto3")
pytestmark = pytest.mark.filterwarnings("ignore:::pydantic._internal._generate_schema")

OUTCOMES = {
    "waits": {Kind.THROTTLED},
    "retries": {Kind.TRANSIENT},
    "blocked": {Kind.FILTERED},
    "fails": {Kind.REFUSED, Kind.NO_REASONING},
    "stops": {Kind.FATAL},
}


def rows(file):
    table = tomllib.loads(Path(__file__).with_name(file).read_text(encoding="utf-8"))
    return [
        pytest.param(provider, row, id=f"{provider}: {name}")
        for provider, replies in table.items()
        for name, row in replies.items()
    ]


def fault_of(settings, **params):
    async def attempt():
        transport = open_transport(settings, print)
        try:
            with pytest.raises(Fault) as raised:
                await transport.send(question("q", params=params))
        finally:
            await transport.close()
        return raised.value

    return asyncio.run(attempt())


@pytest.mark.parametrize("route", ["direct", "litellm"])
@pytest.mark.parametrize(("provider", "row"), rows("documented_errors.toml"))
def test_an_error(provider, row, route, server):
    assert row["source"].startswith("https://")
    server.script = lambda call: Response(
        row["status"], row["body"].encode(), row.get("headers", {})
    )
    fault = fault_of(served(server) if route == "direct" else model(provider, server))
    assert fault.kind in OUTCOMES[row["outcome"]]
    assert (fault.wait, len(server.calls)) == (row.get("wait"), 1)
    assert row.get("says", "") in fault.cause


@pytest.mark.parametrize(("provider", "row"), rows("documented_errors.toml")[:4])
def test_an_error_on_litellms_own_client(provider, row, server):
    server.script = lambda call: Response(row["status"], row["body"].encode())
    fault = fault_of(model("together_ai", server))
    assert fault.kind in OUTCOMES[row["outcome"]]
    assert fault.wait == row.get("wait")


def tokens(reply):
    cached = reply.cache_read_tokens, reply.cache_write_tokens
    return [reply.input_tokens, reply.output_tokens, *cached]


def bill(row, price):
    sent, written, read, stored = row["tokens"]
    fresh = (sent - read - stored) * price.input + written * price.output
    return (fresh + read * price.cache_read + stored * (price.cache_write or 0)) / 1e6


@pytest.mark.parametrize(("provider", "row"), rows("documented_usage.toml"))
def test_usage_through_litellm(provider, row, server):
    server.script = lambda call: reply_in_shape(provider, usage=json.loads(row["usage"]))
    settings = model(provider, server, row.get("model"))
    reply = ask(settings).only
    assert tokens(reply) == row["tokens"]
    assert reply.cost == pytest.approx(row.get("bill") or bill(row, price_of(settings)))


@pytest.mark.parametrize(
    ("provider", "row"),
    [row for row in rows("documented_usage.toml") if "prompt_tokens" in row.values[1]["usage"]],
)
def test_usage_directly(provider, row, server, tmp_path):
    server.script = lambda call: reply_in_shape("openai", usage=json.loads(row["usage"]))
    reply = ask(served(server), cache=tmp_path).only
    assert (tokens(reply), reply.cost) == (row["tokens"], pytest.approx(row.get("bill")))
    price = Price(2, 10, cache_read=0.2, cache_write=2.5)  # set later, so the answer is cached
    repriced = ask(served(server, price=price), cache=tmp_path).only
    assert (repriced.cost, len(server.calls)) == (pytest.approx(bill(row, price)), 1)


@pytest.mark.parametrize("sent", [10_000, 300_000])
def test_the_direct_route_and_litellm_agree_on_openais_prices(server, sent):
    details = {"cached_tokens": 6000, "cache_write_tokens": 3000}
    usage = {"prompt_tokens": sent, "completion_tokens": 500, "prompt_tokens_details": details}
    server.script = lambda call: reply_in_shape(
        "openai", usage=usage | {"total_tokens": sent + 500}
    )
    through_litellm = model("openai", server)
    direct = through_litellm._replace(provider={"api_base": server.url})
    assert ask(direct).only.cost == pytest.approx(ask(through_litellm).only.cost)


def test_a_configured_price_keeps_the_lists_cache_discount():
    halved = ModelSettings("anthropic/claude-haiku-4-5", price=Price(0.5, 2.5))
    assert price_of(halved) == pytest.approx((0.5, 2.5, 0.05, 0.625))


@pytest.mark.parametrize(
    ("set_", "message", "named", "unnamed"),
    [
        (
            "max_completion_tokens",
            "max_tokens: 99999 > 64000",
            "'max_completion_tokens'",
            "in place",
        ),
        ("max_tokens", "max_tokens is too large: 99999", "'max_tokens' was", "max_completion"),
        ("max_tokens", "Invalid 'max_output_tokens': below 16", "'max_tokens' was", "in place"),
        (
            "max_completion_tokens",
            "Over the context length",
            "lower max_completion_tokens",
            "max_tok",
        ),
        ("temperature", "Over the context length", "Shorten the prompt", "max_"),
        ("reasoning_effort", "Unsupported value: 'reasoning.effort'", "'reasoning_effort'", "max_"),
        ("stop", "stop_sequences: each must hold text", "'stop'", "max_"),
    ],
)
def test_advice_names_the_parameter_that_was_set(server, set_, message, named, unnamed):
    server.script = lambda call: Response(400, {"error": {"message": message}})
    fault = fault_of(served(server), **{set_: 1})
    assert named in fault.cause + fault.fix
    assert unnamed not in fault.cause + fault.fix
