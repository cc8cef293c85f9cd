"""Marking the start that requests share, for providers that cache it only on request."""

import json
import time

import pytest

from registry.models.prompt_caching import mark_for, marked
from registry.models.types import Draw, Request
from registry.settings import ModelSettings
from tests.support.pool import ask, served
from tests.support.providers import loopback_only, model, reply_in_shape  # noqa: F401
from tests.support.server import Response

pytest.importorskip("boto3")
pytestmark = pytest.mark.filterwarnings("ignore:::pydantic._internal._generate_schema")

RULES = "Follow the house rules. " * 200


def asks(count, system=lambda number: RULES, examples=()):
    def request(n):
        opening = {"role": "system", "content": system(n)}
        return Request([opening, *examples, {"role": "user", "content": f"q{n}"}])

    return [(request(n), Draw(f"case-{n}")) for n in range(count)]


def anthropic_with_a_cache():
    """As documented: a marked start can be read only once a call that wrote it has been answered."""
    stored = set()

    def script(call):
        (system,) = call.body["system"]
        kind = (
            "cache_read_input_tokens" if system["text"] in stored else "cache_creation_input_tokens"
        )
        time.sleep(0.05)
        usage = {"input_tokens": 5010, "output_tokens": 0}
        if "cache_control" in system:
            usage |= {"input_tokens": 10, kind: 5000}
            stored.add(system["text"])
        return reply_in_shape("anthropic", usage=usage)

    return script


def test_one_call_warms_each_side_and_the_rest_are_billed_at_the_discount(server, tmp_path):
    server.script = anthropic_with_a_cache()
    both_sides = asks(12, lambda number: f"{RULES}Side {number % 2}.")
    spending = ask(model("anthropic", server), both_sides, cache=tmp_path).spending
    assert (spending.cache_write_tokens, spending.cache_read_tokens) == (2 * 5000, 10 * 5000)
    assert spending.cost == pytest.approx((12 * 10 + 2 * 5000 * 1.25 + 10 * 5000 * 0.1) / 1e6)
    # Alone, a request is not marked. Its key is the same.
    assert ask(model("anthropic", server), both_sides[:1], cache=tmp_path).spending.cached == 1


@pytest.mark.parametrize(
    "unshared",
    [
        asks(4, lambda number: f"{RULES}{number}"),
        asks(4, lambda number: "Be brief."),
        [(asks(1)[0][0], Draw("one", number=number)) for number in range(2)],
    ],
    ids=["inputs in the system prompt", "too short", "one case"],
)
def test_no_write_is_paid_for_that_other_cases_cannot_read(server, unshared):
    server.script = anthropic_with_a_cache()
    assert ask(model("anthropic", server), unshared).spending.cache_write_tokens == 0


@pytest.mark.parametrize(
    ("provider", "name", "field"),
    [
        ("anthropic", None, "cache_control"),
        ("openrouter", None, "cache_control"),
        ("bedrock", "bedrock/anthropic.claude-haiku-4-5-20251001-v1:0", "cachePoint"),
    ],
)
def test_the_mark_follows_the_shared_examples(provider, name, field, server):
    server.script = lambda call: reply_in_shape(provider)
    examples = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Welcome"}]
    ask(model(provider, server, name), asks(2, examples=examples))
    for call in server.calls:
        marks = [field in json.dumps(message) for message in call.body["messages"][-3:]]
        assert (marks, json.dumps(call.body).count(field)) == ([False, True, False], 1)


def test_a_server_that_refuses_the_mark_gets_none(server):
    refused = Response(400, {"error": {"message": "cache_control: Extra inputs are not permitted"}})
    server.script = lambda call: (
        refused if "cache_control" in str(call.body) else reply_in_shape("anthropic")
    )
    assert ask(model("anthropic", server), asks(4)).texts == ["hello"] * 4
    assert len(server.calls) == 5


def test_a_failed_first_call_holds_up_no_other(server):
    refused = Response(400, {"error": {"message": "no"}})
    server.script = lambda call: (
        refused if '"q0"' in json.dumps(call.body) else reply_in_shape("anthropic")
    )
    assert ask(model("anthropic", server), asks(3)).texts == [None, "hello", "hello"]


def test_an_unknown_server_gets_the_messages_as_they_are(server):
    ask(served(server, name="anthropic/claude-haiku-4-5"), asks(2))
    assert [call.system for call in server.calls] == [RULES] * 2


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        (ModelSettings("openai/gpt-6-luna"), "prompt_cache_breakpoint"),
        (ModelSettings("openai/gpt-5.5"), None),
        (ModelSettings("openai/gpt-6-luna", provider={"api_base": "http://127.0.0.1:1"}), None),
        (
            ModelSettings("anthropic/claude-haiku-4.5", base_url="https://openrouter.ai/api/v1"),
            "cache_control",
        ),
        (ModelSettings("gemini/gemini-2.5-flash"), None),
        (ModelSettings("bedrock/meta.llama3-8b-instruct-v1:0"), None),
    ],
)
def test_who_gets_which_mark(settings, field, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert next(iter(mark_for(settings) or ()), None) == field


def test_a_message_with_parts_is_marked_on_its_last_and_left_unchanged():
    parts = [
        {"type": "text", "text": "Read this"},
        {"type": "image_url", "image_url": {"url": "x"}},
    ]
    messages = [{"role": "user", "content": parts}]
    assert marked(messages, 1, {"mark": 1})[0]["content"] == [parts[0], {**parts[1], "mark": 1}]
    assert "mark" not in parts[1]
