"""What is sent to an OpenAI-compatible server, and how its reply is read."""

import gzip
import json
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from registry import limits
from registry.checks.answer import ToolCall
from registry.models.connections import proxy_for
from registry.models.direct import read_completion
from registry.models.types import Draw, RunStopped
from registry.settings import ModelSettings, Price
from tests.support.pool import ask, cases, question, served
from tests.support.server import Response, completion

KEY = "made-up-key-5150"


def test_nothing_is_sent_that_the_user_did_not_set(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(served(server, name="openai/gpt-oss-20b"))
    (call,) = server.calls
    assert call.path == "/v1/chat/completions"
    assert call.body == {"model": "openai/gpt-oss-20b", "messages": question("q0").messages}
    assert "Authorization" not in call.headers


def test_a_requests_params_override_the_models(server):
    model = served(server, params={"temperature": 1, "top_p": 0.5})
    ask(model, [(question("q", params={"temperature": 0}), Draw("c"))])
    assert (server.calls[0].body["temperature"], server.calls[0].body["top_p"]) == (0, 0.5)


def test_a_seed_varies_with_the_draw_and_repeats_between_runs(server):
    draws = [Draw("c"), Draw("c", number=1), Draw("c", "case"), Draw("c", "case", 0, "head")]
    for _ in range(2):
        ask(served(server, params={"seed": 7}, concurrency=1), [(question("q"), d) for d in draws])
    seeds = [call.body["seed"] for call in server.calls]
    assert seeds[0] == 7
    assert len(set(seeds)) == 4
    assert seeds[:4] == seeds[4:]


def test_openai_needs_no_extra_and_takes_its_usual_variables(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/")
    assert ask(ModelSettings("openai/gpt-4o-mini")).texts == ["ok"]
    assert server.calls[0].body["model"] == "gpt-4o-mini"
    assert server.calls[0].headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("ending", ["/chat/completions", "?api-version=1"])
def test_a_pasted_address_works(server, ending):
    ask(served(server, base_url=server.url + ending))
    assert server.calls[0].path.removesuffix("?api-version=1") == "/v1/chat/completions"
    assert server.calls[0].path.endswith(ending)


@pytest.mark.parametrize("value", ["", "two\nlines-of-key", "curly-“quotes”"])
def test_an_unusable_key_sends_nothing(server, monkeypatch, value):
    monkeypatch.setenv("MODEL_KEY", value)
    failure = ask(served(server, api_key_env="MODEL_KEY")).only
    assert isinstance(failure, RunStopped)
    assert "MODEL_KEY" in str(failure)
    assert server.calls == []


def test_concurrency_is_reached_and_not_passed(server):
    together, active, most = threading.Barrier(4, timeout=30), [], []

    def script(call):
        active.append(call)
        most.append(len(active))
        together.wait()
        time.sleep(0.01)
        active.pop()
        return "ok"

    server.script = script
    assert ask(served(server, concurrency=4), cases(16)).texts == ["ok"] * 16
    assert max(most) == 4


def test_tokens_and_cost_add_up(server):
    spending = ask(served(server, price=Price(1, 2)), cases(3)).spending
    assert (spending.calls, spending.input_tokens, spending.output_tokens) == (3, 30, 15)
    assert spending.cost == pytest.approx(60e-6)
    assert ask(served(server)).spending.cost is None


def body_with(message, reason="stop"):
    return {"choices": [{"message": message, "finish_reason": reason}]}


PARTS = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "yes"}]


@pytest.mark.parametrize(
    ("message", "reason", "text", "ending"),
    [
        ({"content": None}, "length", "", "cut_off"),
        ({"content": "Half a"}, "length", "Half a", "cut_off"),
        (None, "content_filter", "", "filtered"),
        ({"content": None, "refusal": "I can't."}, "stop", "I can't.", "complete"),
        ({"content": PARTS}, None, "yes", "complete"),
        ({"content": "yes", "reasoning_content": "no"}, "stop", "yes", "complete"),
        ({"content": "é\ud83d"}, "stop", "é?", "complete"),
    ],
)
def test_replies(message, reason, text, ending):
    reply = read_completion(body_with(message, reason))
    assert (reply.text, reply.ending, reply.input_tokens) == (text, ending, None)


@pytest.mark.parametrize("arguments", ["{not json", "[" * 500 + "]" * 500])
def test_unusable_tool_arguments_stay_text(arguments):
    call = {"id": "1", "function": {"name": "pay", "arguments": arguments}}
    reply = read_completion(body_with({"tool_calls": [call]}))
    assert reply.tool_calls == (ToolCall("pay", arguments, "1"),)


NAMES = st.sampled_from(["content", "tool_calls", "function", "name", "arguments", "type", "text"])
ANY_JSON = st.recursive(
    st.none() | st.integers() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(ANY_JSON, ANY_JSON, ANY_JSON)
def test_any_body_is_a_reply_or_a_value_error(message, reason, usage):
    try:
        reply = read_completion({**body_with(message, reason), "usage": usage})
    except ValueError:
        return
    assert isinstance(reply.text, str)


@pytest.mark.parametrize("compressed", [False, True])
def test_an_oversized_reply_is_refused_once(server, compressed):
    body = json.dumps(completion("x" * (limits.REPLY_BYTES + 1)).body).encode()
    zipped = Response(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"})
    server.script = lambda call: zipped if compressed else Response(200, body)
    assert "8 MiB" in str(ask(served(server)).only)
    assert len(server.calls) == 1


@pytest.fixture
def proxied(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.origin)
    return server


def test_the_environments_proxy_is_used(proxied):
    assert ask(served(proxied, base_url="http://model.invalid/v1")).texts == ["ok"]
    assert proxied.calls[0].path == "http://model.invalid/v1/chat/completions"


@pytest.mark.parametrize("host", ["127.0.0.2", "localhost", "[::1]", "a.inside.invalid"])
def test_loopback_and_no_proxy_go_direct(proxied, monkeypatch, host):
    monkeypatch.setenv("no_proxy", "inside.invalid")
    assert proxy_for(URL(f"http://{host}:8000/v1")) is None
