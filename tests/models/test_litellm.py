"""The real litellm, against a loopback server that answers in each provider's own shape."""

import json

import pytest

from registry.checks.answer import ToolCall
from registry.models.types import Draw, Request, RunStopped
from registry.settings import ModelSettings
from tests.support.pool import ask, question
from tests.support.providers import (
    ARGUMENTS,
    KEY,
    TOOL,
    loopback_only,  # noqa: F401
    model,
)
from tests.support.providers import reply_in_shape as answer
from tests.support.server import Response, ScriptedServer

pytest.importorskip("boto3")
pytestmark = pytest.mark.filterwarnings("ignore:::pydantic._internal._generate_schema")

# Each with a part of the path that its API has.
PROVIDERS = {
    "anthropic": "/v1/messages",
    "azure": "/deployments/gpt-4o-mini/chat/completions",
    "bedrock": "/converse",
    "gemini": ":generateContent",
    **dict.fromkeys(["deepseek", "groq", "mistral", "openrouter", "xai"], "/chat/completions"),
    "together_ai": "/chat/completions",
}
RELAYED = [*list(PROVIDERS)[:-1], "ollama_chat"]
every_provider = pytest.mark.parametrize("provider", PROVIDERS)


@every_provider
def test_an_answer_is_read_priced_and_cached(provider, server, tmp_path, capfd):
    server.script = lambda call: answer(provider)
    settings = model(provider, server, params={"temperature": 0.25})
    reply = ask(settings, cache=tmp_path).only
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("hello", 10, 5)
    assert provider == "openrouter" or 0 < reply.cost < 0.001  # OpenRouter states its own
    assert ask(settings, cache=tmp_path).only == reply
    (call,) = server.calls
    assert PROVIDERS[provider] in call.path
    assert KEY in f"{call.headers}{call.path}"
    assert '"temperature": 0.25' in json.dumps(call.body)
    assert capfd.readouterr() == ("", "")


@every_provider
def test_a_tool_call_and_its_result_make_the_round_trip(provider, server):
    server.script = lambda call: answer(provider, "tool")
    first = question("Pay A-1", tools=[TOOL])
    (called,) = ask(model(provider, server), [(first, Draw("c"))]).only.tool_calls
    assert called == ToolCall("pay", ARGUMENTS, called.id)
    assert '"claim"' in json.dumps(server.calls[0].body)

    server.script = lambda call: answer(provider)
    function = {"name": "pay", "arguments": json.dumps(ARGUMENTS)}
    calls = [{"id": called.id, "type": "function", "function": function}]
    messages = [
        *first.messages,
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": called.id, "content": "paid in full"},
    ]
    second = Request(messages, tools=[TOOL])
    assert ask(model(provider, server), [(second, Draw("c"))]).texts == ["hello"]
    assert "paid in full" in json.dumps(server.calls[1].body)


@pytest.mark.parametrize(
    ("provider", "ending"),
    [(name, "cut_off") for name in PROVIDERS] + [(name, "filtered") for name in RELAYED[:4]],
)
def test_endings(provider, ending, server):
    server.script = lambda call: answer(provider, ending)
    assert ask(model(provider, server)).only.ending == ending


@every_provider
def test_a_rejected_key_stops_the_run_and_is_masked(provider, server):
    server.script = lambda call: Response(401, {"error": {"message": f"Bad key {KEY}"}})
    failure = ask(model(provider, server)).only
    assert isinstance(failure, RunStopped)
    assert "key was rejected" in str(failure)
    assert KEY not in str(failure)
    assert len(server.calls) == 1


@every_provider
def test_retries_are_ours_alone(provider, server):
    server.script = lambda call: Response(500, {"error": {"message": "down"}})
    assert "HTTP 500" in str(ask(model(provider, server, retries=0)).only)
    assert len(server.calls) == 1


@every_provider
def test_retry_after_is_read(provider, server):
    body = {"error": {"message": "slow down"}}
    server.script = lambda call: Response(429, body, {"Retry-After": "86400"})
    assert "86400 s" in str(ask(model(provider, server)).only)
    assert len(server.calls) == 1


@every_provider
def test_a_dead_endpoint_stops_the_run(provider):
    with ScriptedServer() as gone:
        settings = model(provider, gone, retries=0)
    run = ask(settings)
    assert isinstance(run.only, RunStopped)
    assert "cannot connect" in str(run.only)
    assert run.spending.calls == 0


@pytest.mark.parametrize("provider", RELAYED)
def test_a_redirect_does_not_carry_the_key_away(provider, server):
    with ScriptedServer() as other:
        server.script = lambda call: Response(307, b"", {"Location": other.url})
        assert "redirect" in str(ask(model(provider, server)).only)
    assert other.calls == []


@pytest.mark.parametrize("body", [b"<html>", b"{}"])
@pytest.mark.parametrize("provider", RELAYED)
def test_a_garbled_body_is_no_answer(provider, body, server):
    server.script = lambda call: Response(body=body)
    assert "not a chat completion" in str(ask(model(provider, server, retries=0)).only)


def test_a_parameter_that_the_provider_lacks_is_named_not_dropped(server):
    run = ask(model("anthropic", server, params={"presence_penalty": 1}))
    assert isinstance(run.only, RunStopped)
    assert "'presence_penalty' was rejected" in str(run.only)
    assert (server.calls, run.spending.calls) == ([], 0)


def test_an_unknown_provider_stops_the_run(server):
    failure = ask(ModelSettings("nonesuch/model", provider={"api_base": server.origin})).only
    assert isinstance(failure, RunStopped)
    assert "[models.default]" in str(failure)
