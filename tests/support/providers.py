"""Each provider's model on a loopback server, reached through the real litellm."""

import socket

import pytest

from registry.settings import ModelSettings
from tests.support.server import Response, completion

KEY = "made-up-key-5150"
ARGUMENTS = {"claim": "A-1"}
SCHEMA = {"type": "object", "properties": {"claim": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "pay", "description": "Pay", "parameters": SCHEMA}}
MODELS = {
    "anthropic": "anthropic/claude-haiku-4-5",
    "azure": "azure/gpt-4o-mini",
    "bedrock": "bedrock/amazon.nova-lite-v1:0",
    "deepseek": "deepseek/deepseek-v3.2",
    "gemini": "gemini/gemini-2.5-flash",
    "groq": "groq/openai/gpt-oss-20b",
    "mistral": "mistral/mistral-small-latest",
    "ollama_chat": "ollama_chat/llama3.2",
    "openai": "openai/gpt-6-luna",
    "openrouter": "openrouter/anthropic/claude-haiku-4.5",
    "together_ai": "together_ai/openai/gpt-oss-20b",  # on litellm's own HTTP client
    "xai": "xai/grok-4.7",
}
_OPTIONS = {
    "azure": {"api_version": "2024-10-21"},
    "bedrock": {"aws_region_name": "us-east-1"},
    "openai": {"organization": "org-1"},  # any option but the address takes it through litellm
}


def model(provider, server, name=None, **settings):
    options = {"api_base": server.origin, **_OPTIONS.get(provider, {})}
    key = None if provider == "bedrock" else "MODEL_KEY"
    return ModelSettings(name or MODELS[provider], api_key_env=key, provider=options, **settings)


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

    def host_in(_, address):
        # The tests' own fork server listens on a file in multiprocessing's temporary folder.
        return "127.0.0.1" if isinstance(address, str) and "/pymp-" in address else address[0]

    connect = guarded(socket.socket.connect, host_in)
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield
    assert elsewhere == []


def reply_in_shape(provider, ending="complete", usage=None):
    """An answer of "hello", or with the ending "tool" a call of `pay`, as that provider sends it."""
    body, usage_field = _SHAPES.get(provider, _openai)(ending)
    return Response(body={**body, usage_field: usage} if usage else body)


def _anthropic(ending):
    block = {"type": "text", "text": "hello"}
    if ending == "tool":
        block = {"type": "tool_use", "id": "t1", "name": "pay", "input": ARGUMENTS}
    reasons = {"tool": "tool_use", "cut_off": "max_tokens", "filtered": "refusal"}
    return {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [block],
        "stop_reason": reasons.get(ending, "end_turn"),
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }, "usage"


def _bedrock(ending):
    block = {"text": "hello"}
    if ending == "tool":
        block = {"toolUse": {"toolUseId": "t1", "name": "pay", "input": ARGUMENTS}}
    reasons = {"tool": "tool_use", "cut_off": "max_tokens", "filtered": "guardrail_intervened"}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": reasons.get(ending, "end_turn"),
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": 1},
    }, "usage"


def _gemini(ending):
    part = {"text": "hello"}
    if ending == "tool":
        part = {"functionCall": {"name": "pay", "args": ARGUMENTS}}
    reason = {"cut_off": "MAX_TOKENS", "filtered": "SAFETY"}.get(ending, "STOP")
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }, "usageMetadata"


def _openai(ending):
    reason = {"tool": "tool_calls", "cut_off": "length", "filtered": "content_filter"}
    calls = [("pay", ARGUMENTS)] if ending == "tool" else []
    body = completion("hello", reason.get(ending, "stop"), calls).body
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", **body}, "usage"


_SHAPES = {"anthropic": _anthropic, "bedrock": _bedrock, "gemini": _gemini}
