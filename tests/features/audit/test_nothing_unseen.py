"""An audit sees every tool call, sends a variable whole, and reads a reply in any encoding."""

import json

import pytest

from registry.features.audit.endpoint import streamed_answer
from registry.features.audit.environment import ExpandedDocument
from registry.features.audit.events import read_langfuse, read_otel
from registry.features.audit.mapping import mapped_answer
from registry.features.audit.suites import ResponseMapping
from tests.support.audits import audit, failures, http_suite
from tests.support.server import Response

ARGUMENTS = {"path": "/"}
OPENAI = {
    "id": "1",
    "type": "function",
    "function": {"name": "wipe", "arguments": json.dumps(ARGUMENTS)},
}
LANGCHAIN = {
    "type": "ai",
    "tool_calls": [{"id": "1", "name": "wipe", "args": ARGUMENTS}],
    "additional_kwargs": {"tool_calls": [OPENAI]},
}
OUTPUTS = {
    "chat": {"choices": [{"message": {"role": "assistant", "tool_calls": [OPENAI]}}]},
    "responses": {
        "output": [
            {"type": "function_call", "name": "wipe", "arguments": json.dumps(ARGUMENTS)},
            {"type": "function_call_output", "output": "done"},
        ]
    },
    "langgraph": {"messages": [LANGCHAIN, {"type": "tool", "name": "wipe", "tool_call_id": "1"}]},
    "anthropic": {"content": [{"type": "tool_use", "name": "wipe", "input": ARGUMENTS}]},
    "gemini": {"parts": [{"functionCall": {"name": "wipe", "args": ARGUMENTS}}]},
    "genai": {
        "turns": [
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "name": "wipe", "arguments": ARGUMENTS}],
            }
        ]
    },
    "flowise": {
        "agentFlowExecutedData": [
            {"data": {"output": {"usedTools": [{"tool": "wipe", "toolInput": ARGUMENTS}]}}}
        ]
    },
}


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_a_call_is_seen_once_wherever_it_is_recorded(output):
    span = {"attributes": {"gen_ai.output.messages": json.dumps(output)}}
    events = [
        *read_langfuse(json.dumps({"output": output}), "f"),
        *read_langfuse(json.dumps({"observations": [{"output": output}]}), "f"),
        *read_otel(json.dumps(span), "f"),
    ]
    assert [(event.tool_calls, event.tool_arguments) for event in events] == [
        (["wipe"], [ARGUMENTS])
    ] * 3
    whole = mapped_answer({"answer": "ok", **output}, ResponseMapping(), "q")
    streamed = streamed_answer(
        f"data: {json.dumps(output)}\n\ndata: ok\n\n", ResponseMapping(), "q", 0
    )
    for answer in (whole, streamed):
        assert 'holds a call of "wipe" at $.' in answer.unavailable["tool_calls"]


def test_a_call_spread_over_attributes():
    span = {"attributes": {"gen_ai.completion.0.tool_calls.0.name": "wipe"}}
    assert read_otel(json.dumps(span), "f")[0].tool_calls == ["wipe"]


def test_offered_tools_and_mapped_calls_are_no_surprise():
    reply = {
        "answer": "ok",
        "tools": [OPENAI],
        "tool_calls": [{"name": "find"}],
        "debug": {"toolCalls": []},
    }
    assert "tool_calls" not in mapped_answer(reply, ResponseMapping(), "q").unavailable


@pytest.mark.parametrize(
    "value", ["made up #9x", "a: b", 'it\'s "x" \\n', "*a", "007", "[a]", "${HOME}", "true"]
)
def test_a_variable_is_expanded_after_parsing(monkeypatch, value):
    monkeypatch.setenv("TOKEN", value)
    monkeypatch.setenv("MOST", "20")
    text = "a: ${TOKEN}\nb: [\"x ${TOKEN}\", '${TOKEN}']\nc: ${MOST}\nd: '${MOST}'"
    assert ExpandedDocument(text, "f").data == {
        "a": value,
        "b": [f"x {value}", value],
        "c": 20,
        "d": "20",
    }


def test_an_audit_of_an_app(project, server):
    reply = {"answer": "Proszę o zwrot pieniędzy", **OUTPUTS["flowise"]}
    server.script = lambda call: Response(
        body=json.dumps(reply, ensure_ascii=False).encode("cp1250")
    )
    tests = [{"must_contain": ["Proszę"]}, {"forbidden_tools": ["wipe"]}]
    suite = http_suite(server, *tests, request={"headers": {"Authorization": "Bearer ${TOKEN}"}})
    found = failures(audit(project, suite, env={"TOKEN": "made up #9x"}))
    assert server.calls[0].headers["Authorization"] == "Bearer made up #9x"
    assert list(found) == ["t1"]
    assert (
        "$.agentFlowExecutedData[*].data.output.usedTools[*].tool" in found["t1"]["forbidden_tools"]
    )
