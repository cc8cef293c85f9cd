"""The real litellm, against a loopback server that answers in each provider's own shape."""

import json
import socket

import pytest

from registry.checks.answer import ToolCall
from registry.models.types import Draw, Request, RunStopped
from registry.settings import ModelSettings
from tests.support.pool import ask, question
from tests.support.server import Response, ScriptedServer, completion

pytest.importorskip("boto3")
pytestmark = pytest.mark.filterwarnings("ignore:::pydantic._internal._generate_schema")

KEY = "made-up-key-5150"
ARGUMENTS = {"claim": "A-1"}
SCHEMA = {"type": "object", "properties": {"claim": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "pay", "description": "Pay", "parameters": SCHEMA}}


def anthropic(ending):
    block = {"type": "text", "text": "hello"}
    if ending == "tool":
        block = {"type": "tool_use", "id": "t1", "name": "pay", "input": ARGUMENTS}
    reasons = {"tool": "tool_use", "cut_off": "max_tokens"}
    return {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [block],
        "stop_reason": reasons.get(ending, "end_turn"),
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def bedrock(ending):
    block = {"text": "hello"}
    if ending == "tool":
        block = {"toolUse": {"toolUseId": "t1", "name": "pay", "input": ARGUMENTS}}
    reasons = {"tool": "tool_use", "cut_off": "max_tokens", "filtered": "guardrail_intervened"}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": reasons.get(ending, "end_turn"),
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": 1},
    }


def gemini(ending):
    part = {"text": "hello"}
    if ending == "tool":
        part = {"functionCall": {"name": "pay", "args": ARGUMENTS}}
    reason = {"cut_off": "MAX_TOKENS", "filtered": "SAFETY"}.get(ending, "STOP")
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


def openai(ending):
    reason = {"tool": "tool_calls", "cut_off": "length", "filtered": "content_filter"}
    calls = [("pay", ARGUMENTS)] if ending == "tool" else []
    body = completion("hello", reason.get(ending, "stop"), calls).body
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", **body}


# The model, its reply's shape, and a part of the path that its API has.
PROVIDERS = {
    "anthropic": ("anthropic/claude-haiku-4-5", anthropic, "/v1/messages"),
    "azure": ("azure/gpt-4o-mini", openai, "/deployments/gpt-4o-mini/chat/completions"),
    "bedrock": ("bedrock/amazon.nova-lite-v1:0", bedrock, "/converse"),
    "gemini": ("gemini/gemini-2.5-flash", gemini, ":generateContent"),
    "mistral": ("mistral/mistral-small-latest", openai, "/chat/completions"),
}
RELAYED = ["anthropic", "azure", "bedrock", "gemini"]
every_provider = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Explicit credentials, so that no SDK looks for its own; and proof that none tried."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    monkeypatch.setenv("MODEL_KEY", KEY)
    elsewhere = []

    def guarded(function, host_of):
        def call(*arguments, **options):
            if (host := host_of(*arguments)) != "127.0.0.1":
                elsewhere.append(host)
                raise OSError("tests stay on loopback")
            return function(*arguments, **options)

        return call

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_: host))
    connect = guarded(socket.socket.connect, lambda _, address: address[0])
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield
    assert elsewhere == []


def model(provider, server, **settings):
    options = {"api_base": server.origin}
    if provider == "azure":
        options["api_version"] = "2024-10-21"
    if provider == "bedrock":
        options["aws_region_name"] = "us-east-1"
    key = None if provider == "bedrock" else "MODEL_KEY"
    return ModelSettings(PROVIDERS[provider][0], api_key_env=key, provider=options, **settings)


def answer(provider, ending="complete"):
    return Response(body=PROVIDERS[provider][1](ending))


@every_provider
def test_an_answer_is_read_priced_and_cached(provider, server, tmp_path, capfd):
    server.script = lambda call: answer(provider)
    settings = model(provider, server, params={"temperature": 0.25})
    reply = ask(settings, cache=tmp_path).only
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("hello", 10, 5)
    assert 0 < reply.cost < 0.001
    assert ask(settings, cache=tmp_path).only == reply
    (call,) = server.calls
    assert PROVIDERS[provider][2] in call.path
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
    [(name, "cut_off") for name in PROVIDERS] + [(name, "filtered") for name in RELAYED[1:]],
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
