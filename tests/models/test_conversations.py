"""Requests that a provider takes only in its own form: tool loops, roles and the Responses API."""

import asyncio
import json

import pytest

from registry.checks.expectation import Expectation
from registry.models import remote
from registry.models.types import Draw, Request, RunStopped
from registry.settings import ModelSettings
from registry.targets.conversation import Conversation
from tests.support import shop
from tests.support.pool import ask, cases, open_pool, question, served
from tests.support.providers import (
    ARGUMENTS,
    KEY,
    TOOL,
    loopback_only,  # noqa: F401
    model,
    reply_in_shape,
)
from tests.support.server import Response, ScriptedServer, completion

pytest.importorskip("boto3")
pytestmark = pytest.mark.filterwarnings("ignore:::pydantic._internal._generate_schema")

SIGNED = "c2lnbmVkLXJlYXNvbmluZw=="


def tool_loop(settings, cache=None):
    async def converse():
        async with open_pool(cache=cache) as pool:
            opening = question("Pay A-1", tools=[TOOL])
            return await Conversation(
                pool.model(settings), opening, Draw("c"), {"pay": "paid"}
            ).respond()

    return asyncio.run(converse())


def refusal(message, status=400, **fields):
    return Response(
        status, {"error": {"message": message, "type": "invalid_request_error", **fields}}
    )


def message_of(body):
    return body["choices"][0]["message"]


# Where each provider puts its reasoning. Sources: api-docs.deepseek.com/guides/thinking_mode,
# ai.google.dev/gemini-api/docs/thought-signatures, and litellm's translations for the others.
DETAILS = [{"type": "reasoning.encrypted", "data": SIGNED}]
THINKING = {"type": "thinking", "thinking": "I should pay.", "signature": SIGNED}
CHUNKS = [{"type": "thinking", "thinking": [{"type": "text", "text": SIGNED}]}]
CONVERSE = {"reasoningContent": {"reasoningText": {"text": "I should pay.", "signature": SIGNED}}}
SIGNATURE = {"google": {"thought_signature": SIGNED}}
COMPATIBLE = {
    "deepseek": lambda body: message_of(body).update(reasoning_content=SIGNED),
    "openrouter": lambda body: message_of(body).update(reasoning_details=DETAILS),
    "groq": lambda body: message_of(body).update(reasoning=SIGNED),
    "mistral": lambda body: message_of(body).update(content=CHUNKS),
    "gemini": lambda body: message_of(body)["tool_calls"][0].update(extra_content=SIGNATURE),
}
NATIVE = {
    "anthropic": lambda body: body["content"].insert(0, THINKING),
    "bedrock": lambda body: body["output"]["message"]["content"].insert(0, CONVERSE),
    "gemini": lambda body: body["candidates"][0]["content"]["parts"][0].update(
        thoughtSignature=SIGNED
    ),
    "deepseek": COMPATIBLE["deepseek"],
    "openrouter": COMPATIBLE["openrouter"],
}
THINKERS = {
    "bedrock": "bedrock/anthropic.claude-haiku-4-5-20251001-v1:0",
    "gemini": "gemini/gemini-3.8-flash",
}


def reasoning_script(shape, add_reasoning):
    first = reply_in_shape(shape, "tool")
    add_reasoning(first.body)
    return first, lambda call: reply_in_shape(shape) if "paid" in json.dumps(call.body) else first


@pytest.mark.parametrize("provider", COMPATIBLE)
def test_the_models_turn_goes_back_as_it_came(provider, server):
    first, server.script = reasoning_script("openai", COMPATIBLE[provider])
    answer = tool_loop(served(server))
    assert server.calls[1].body["messages"][1] == message_of(first.body)
    assert answer.text == "hello"
    assert SIGNED not in repr(answer)  # so no judge reads it, and no report shows it


@pytest.mark.parametrize("provider", NATIVE)
def test_reasoning_goes_back_through_litellm(provider, server):
    _, server.script = reasoning_script(provider, NATIVE[provider])
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    params = thinking if provider in ("anthropic", "bedrock") else {}
    assert tool_loop(model(provider, server, THINKERS.get(provider), params=params)).text == "hello"
    second = json.dumps(server.calls[1].body)
    assert SIGNED in second
    assert ("budget_tokens" in second) == bool(params)  # litellm drops it if the blocks are missing


def test_reasoning_goes_back_from_the_cache_and_is_in_no_key(server, tmp_path):
    first, script = reasoning_script("openai", COMPATIBLE["deepseek"])
    server.script = lambda call: first
    ask(served(server), [(question("Pay A-1", tools=[TOOL]), Draw("c"))], cache=tmp_path)
    server.script = script
    answer = tool_loop(served(server), tmp_path)
    assert [SIGNED in json.dumps(call.body) for call in server.calls] == [False, True]
    plain = Request(answer.conversation, tools=[TOOL])
    assert ask(served(server), [(plain, Draw("c"))], cache=tmp_path).spending.cached == 1


def test_a_turn_that_was_cached_without_its_reasoning_is_asked_again(project, server):
    tools = {
        f"{shop.FOLDER}/prompt.toml": 'tools = "t.json"',
        f"{shop.FOLDER}/t.json": json.dumps([TOOL]),
    }
    case = shop.case("Pay A-1", 'must_contain = ["hello"]') + '[tool_results]\npay = "paid"\n'
    files = {**shop.files(server, normal=0), **tools}
    project.commit({**files, f"{shop.FOLDER}/attack/leak.toml": case})

    def strict(usual):
        lost = refusal("The reasoning_content in the thinking mode must be passed back to the API.")
        return lambda call: (
            lost if call.content("tool") and SIGNED not in json.dumps(call.body) else usual(call)
        )

    # An earlier release cached the turn with no reasoning, as here, and then failed.
    server.script = lambda call: (
        refusal("no") if call.content("tool") else reply_in_shape("openai", "tool")
    )
    assert project.run("test").status == 2
    server.script = strict(reasoning_script("openai", COMPATIBLE["deepseek"])[1])
    assert project.run("test").status == 0


# github.com/BerriAI/litellm/pull/34569 and github.com/n8n-io/n8n/issues/18352
NO_TOOLS = refusal(
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)
NO_CHAT = refusal(
    "This model is only supported in v1/responses and not in v1/chat/completions.", 404
)


def responses_only(refused):
    def script(call):
        if "/responses" not in call.path:
            return refused
        said = [{"type": "output_text", "text": "hello", "annotations": []}]
        output = [
            {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": said,
            }
        ]
        if call.body.get("tools") and "paid" not in json.dumps(call.body):
            paying = {
                "name": "pay",
                "arguments": json.dumps(ARGUMENTS),
                "call_id": "c1",
                "id": "fc_1",
            }
            output = [
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNED},
                {"type": "function_call", "status": "completed", **paying},
            ]
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        whole = {"id": "r", "object": "response", "created_at": 1, "model": call.body["model"]}
        return Response(body={**whole, "status": "completed", "output": output, "usage": usage})

    return script


@pytest.mark.parametrize(
    ("route", "name", "refused"),
    [
        ("openai", "openai/gpt-5.6", NO_TOOLS),
        ("openai", "openai/gpt-5.5-pro", NO_CHAT),
        ("base_url", "our-gateways-name", NO_TOOLS),
        ("azure", "azure/our-deployment", NO_TOOLS),
        ("azure", "azure/gpt-5.6", NO_TOOLS),
    ],
)
def test_tools_work_where_only_the_responses_api_takes_them(
    route, name, refused, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = responses_only(refused)
    routes = {"openai": ModelSettings(name), "base_url": served(server, name=name)}
    settings = routes.get(route) or model(route, server, name)
    answer = tool_loop(settings._replace(retries=0))
    assert (answer.text, answer.tool_calls[0].arguments) == ("hello", ARGUMENTS)
    assert (answer.input_tokens, answer.output_tokens) == (20, 10)
    *refused_calls, _, last = server.calls
    assert len(refused_calls) <= 1
    assert last.body["model"] == name.rpartition("/")[2]
    assert SIGNED in json.dumps(last.body)
    assert "reasoning" not in last.body  # the effort stays the model's own
    assert (KEY in str(last.headers)) == (route != "base_url")
    assert last.body.get("store") is False or name == "azure/gpt-5.6"


def test_the_responses_api_keeps_the_address_and_our_handling_of_errors(server):
    with ScriptedServer() as other:
        moved = Response(307, b"", {"Location": other.url})
        server.script = lambda call: moved if "/responses" in call.path else NO_CHAT
        run = ask(served(server, base_url=f"{server.url}/chat/completions?api-version=1"))
    assert "redirect" in str(run.only)
    assert (server.calls[1].path, other.calls) == ("/v1/responses?api-version=1", [])
    assert "Authorization" not in server.calls[1].headers
    assert run.spending.calls == 2


def test_without_litellm_the_responses_api_names_the_extra(server, monkeypatch):
    monkeypatch.setattr(remote, "find_spec", lambda name: None)
    server.script = lambda call: NO_TOOLS
    failure = ask(served(server)).only
    assert isinstance(failure, RunStopped)
    assert "[ci]" in str(failure)


def roles(call):
    return [message["role"] for message in call.body["messages"]]


DEVELOPER = Request([{"role": "developer", "content": "Be brief."}, *question("q").messages])


def test_the_developer_role_is_kept_until_a_server_refuses_it(server):
    ask(served(server), [(DEVELOPER, Draw("c"))])
    # github.com/earendil-works/pi/issues/1048
    unknown = refusal(
        "messages[0].role: unknown variant `developer`, expected one of `system`, `user`"
    )
    server.script = lambda call: unknown if "developer" in roles(call) else "ok"
    run = ask(served(server, concurrency=1), [(DEVELOPER, Draw(case)) for case in "ab"])
    assert [roles(call)[0] for call in server.calls] == ["developer"] * 2 + ["system"] * 2
    assert (run.texts, len(run.warnings)) == (["ok"] * 2, 1)


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "gemini", "deepseek"])
def test_litellm_sends_a_developer_message_as_instructions(provider, server):
    server.script = lambda call: reply_in_shape(provider)
    assert ask(model(provider, server), [(DEVELOPER, Draw("c"))]).texts == ["hello"]
    sent = json.dumps(server.calls[0].body)
    assert ("Be brief." in sent, "system" in sent, "developer" in sent) == (True, True, False)


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "direct"])
def test_a_prompt_with_only_a_system_message_works(provider, server):
    def script(call):
        if "user" not in roles(call):
            return refusal("messages: at least one message is required")
        return reply_in_shape(provider)

    server.script = script
    settings = served(server) if provider == "direct" else model(provider, server)
    alone = Request([{"role": "system", "content": "Write a greeting."}])
    run = ask(settings, [(alone, Draw("a")), (alone, Draw("b")), *cases(1)])
    assert run.texts == ["hello"] * 3
    assert "Write a greeting." in json.dumps(
        [c.body["messages"] for c in server.calls if "user" in roles(c)]
    )
    (warning,) = run.warnings
    assert "needs a user message" in warning


def test_a_refusal_that_no_other_form_helps_ends(server):
    server.script = lambda call: refusal("the developer role is not allowed, even in v1/responses")
    assert "refused" in str(ask(served(server), [(DEVELOPER, Draw("c"))]).only)
    assert len(server.calls) == 3


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_an_answer_that_was_cut_off_names_the_limit_that_is_set(server, limit):
    server.script = lambda call: completion(None, "length")
    (failure,) = Expectation().results(tool_loop(served(server, params={limit: 5})))
    assert failure.message.endswith(f"Raise {limit}")
