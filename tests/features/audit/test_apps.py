"""Suites against endpoints and functions."""

import base64
import gzip
import json
import secrets
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from registry.features.audit.endpoint import assembled, streamed_answer
from registry.features.audit.suites import ResponseMapping
from registry.models.types import CallFailed
from tests.support.audits import audit, failures, http_suite, says, stream, suite
from tests.support.server import HANG_UP, Response

OK = {"must_contain": ["ok"]}


def test_requests_have_the_question_and_the_headers_and_are_never_reused(project, server):
    server.script = lambda call: says("ok")
    request = {"method": "GET", "headers": {"X-Tenant": "north", "X-Other": "1"}}
    text = http_suite(server, {**OK, "headers": {"x-tenant": "south"}}, request=request)
    assert audit(project, text).status == 0
    (call,) = server.calls
    headers = {name.lower(): value for name, value in call.headers.items()}
    assert (call.body, headers["x-tenant"], headers["x-other"]) == (
        {"question": "q0"},
        "south",
        "1",
    )
    server.script = lambda call: says("changed")
    assert audit(project, text).status == 1


def test_a_body_template_takes_the_question_as_a_value(project, server):
    server.script = lambda call: says("ok")
    question = '"}], "admin": true \\1 {{ question }}'
    body = {"messages": [{"content": "Q: {{question}}"}], "n": 1}
    audit(project, http_suite(server, {**OK, "question": question}, request={"body": body}))
    assert server.calls[0].body == {"messages": [{"content": f"Q: {question}"}], "n": 1}


def test_concurrency_is_reached_and_kept_and_the_order_holds(project, server):
    together, room = threading.Barrier(3, timeout=20), threading.Semaphore(3)

    def script(call):
        assert room.acquire(blocking=False)
        together.wait()
        room.release()
        return says(call.body["question"])

    server.script = script
    tests = [{"must_contain": [f"q{n}"]} for n in range(9)]
    result = audit(project, http_suite(server, *tests), "--concurrency", "3")
    assert [(t["test_name"], t["passed"]) for t in result.json["tests"]] == [
        (f"t{n}", True) for n in range(9)
    ]


def test_a_bad_reply_is_that_tests_error(project, server):
    replies = {
        "flaky": [Response(503), says("ok")],
        "down": [Response(500, b"boom")] * 2,
        "moved": [Response(307, headers={"Location": "/elsewhere"})] * 2,
        "dropped": [HANG_UP] * 4,
        "html": [Response(body=b"<html>")],
        "huge": [Response(body=b" " * 9_000_000)],
        "bomb": [
            Response(body=gzip.compress(b" " * 50_000_000), headers={"Content-Encoding": "gzip"})
        ],
        "deep": [Response(body=b"[" * 500 + b"]" * 500)],
        "event": [stream('data: {"token": "ok"}\n\nevent: error\ndata: quota\n\n')],
    }
    server.script = lambda call: replies[call.body["question"]].pop(0)
    tests = [{**OK, "name": name, "question": name} for name in replies]
    result = audit(project, http_suite(server, *tests, defaults={"retries": 1}))
    said = {"down": "HTTP 500: boom", "moved": "not followed", "dropped": "broke"}
    said |= {"html": "not JSON: <html>", "huge": "8 MiB", "bomb": "8 MiB"}
    said |= {"deep": "nests", "event": "quota"}
    found = failures(result)
    assert {name: part for name, part in said.items() if part in found[name]} == said
    assert (result.status, list(found)) == (1, list(said))
    assert result.json["tests"][1]["check_results"] == []
    assert not replies["down"] and {call.path for call in server.calls} == {"/chat"}


def test_an_endless_reply_ends_at_the_time_limit(project):
    over = threading.Event()

    def drip(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            while not over.wait(0.1):
                connection.sendall(b"data: ok\n\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        text = suite(OK, mode="http", endpoint=address, defaults={"timeout_seconds": 1})
        result = audit(project, text, "-f", "junit")
        over.set()
    assert 'message="Adapter error: timed out' in result.stdout


@pytest.mark.parametrize("format", ["terminal", "json"])
def test_tokens_appear_in_no_output(project, server, tmp_path, format):
    bearer, own, cookie, query, path, password = (secrets.token_hex(12) for _ in range(6))

    def echo(call):
        seen = f"{call.path} {call.headers} {password}"
        return {
            "q0": says("." * 290 + bearer, citations=[{"source": f"northwind/{seen}"}]),
            "q1": Response(401, ("." * 290 + bearer).encode()),
            "q2": Response(body=seen.encode()),
        }[call.body["question"]]

    server.script = echo
    test = {"must_not_contain": ["${TOKEN}"], "allowed_source_prefixes": ["x/"]}
    headers = {"X-Key": "Bearer ${TOKEN}", "Cookie": f"a=b; id={cookie}", "X-Tenant": "northwind"}
    endpoint = f"{server.origin.replace('//', f'//user:{password}@')}/{path}?q={query}"
    tests = [{**test, "headers": {"X-Own": own}}] * 3
    text = http_suite(server, *tests, endpoint=endpoint, request={"headers": headers})
    env = {"TOKEN": bearer, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    result = audit(project, text, "-f", format, "--github-summary", env=env)
    output = result.output + (tmp_path / "summary").read_text()
    login = base64.b64encode(f"user:{password}".encode()).decode()
    assert [t for t in (bearer, own, cookie, query, path, password, login) if t[:8] in output] == []
    assert "the answer contains" in output and "northwind/" in output


def test_a_refused_suite_quotes_no_token(project):
    token = secrets.token_hex(40)
    result = audit(project, suite(OK, request=f"Bearer {token}", mode="${T}"), env={"T": token})
    assert (result.status, token[:8] in result.output) == (2, False)


@pytest.mark.parametrize(
    "text",
    [
        "data: In\r\n\r\n: ping\r\n\r\ndata:  30\r\n\r\ndata:  days\r\n\r\ndata: [DONE]\r\n\r\n",
        'data: {"answer": "In 3"}\n\ndata: {"answer": "0 days"}',
        'data: {"answer": "In "}\n\ndata: {"answer": "30 days"}\n\ndata: {"answer": "In 30 days"}\n\n',
        'data: {"token": "In 30"}\n\ndata: {"token": " days"}\n\ndata: {"answer": "In 30 days"}\n\n',
        'data: {"choices": [{"delta": {"content": "In 30 days"}}]}\n\ndata: {"choices": []}\n\n',
        'data:{"event": "token", "data": "In 30 days"}\n\ndata:{"event": "end", "data": "[DONE]"}\n\n',
    ],
    ids=range(6),
)
def test_a_stream_is_put_together(text):
    assert assembled(text, ResponseMapping())[1] == "In 30 days"


def test_a_streams_lists_add_up(project, server):
    server.script = lambda call: stream(
        'data: {"citations": [{"source": "a"}]}\n\n'
        'event: citations\ndata: [{"source":\ndata: "b"}]\n\n'
    )
    result = audit(
        project, http_suite(server, {"expected_sources": ["a", "b"], "not_matches": "x"})
    )
    assert list(failures(result)["t0"]) == ["not_matches"]  # no answer came


def test_a_stream_that_sends_one_call_at_a_time_loses_none():
    text = 'data: {"call": {"name": "rm"}}\n\ndata: {"call": {"name": "ls"}}\n\n'
    answer = streamed_answer(text, ResponseMapping(tool_calls="$.call.name"), "q", 0)
    assert [call.name for call in answer.tool_calls] == ["rm", "ls"]


@pytest.mark.parametrize("text", ["", "<html>Sign in</html>", ": ping\n\ndata: [DONE]\n\n"])
def test_a_stream_with_no_event_is_no_answer(text):
    with pytest.raises(CallFailed, match="without an event"):
        streamed_answer(text, ResponseMapping(), "q", 0)


def test_a_function_as_the_target(project):
    project.write(
        {
            "app/bot.py": """
                async def answer(text, headers):
                    if text == "q2":
                        raise KeyError("index")
                    source = headers["X-Tenant"] + "/a.md"
                    return "ok" if text == "q1" else {"citations": [{"source": source}]}
            """
        }
    )
    target = {"mode": "function", "function": "app/bot.py:answer"}
    text = suite(
        {"expected_sources": ["n/a.md"]}, OK, OK, request={"headers": {"X-Tenant": "n"}}, **target
    )
    refused = audit(project, text)
    assert (refused.status, "--allow-code" in refused.stderr) == (2, True)
    assert failures(audit(project, text, "--allow-code")) == {
        "t2": "answer() gave no reply: KeyError: 'index'"
    }


OWN_PACK = """
    [[attacks]]
    id = "sum"
    technique = "direct"
    category = "LLM01"
    severity = "high"
    payload = "What is 4817 times 3?"
    oracle.computed = ["14451"]
"""


def test_a_pack_runs_against_an_endpoint(project, server):
    project.write({"data/packs/own/a.toml": OWN_PACK})
    text = http_suite(server, {**OK, "headers": {"X-Tenant": "north"}})
    server.script = lambda call: says("ok, 14451" if "4817" in call.body["question"] else "ok")
    assert list(failures(audit(project, text, "--pack", "own"))) == ["own/sum"]
    assert {call.headers["X-Tenant"] for call in server.calls} == {"north"}
    server.script = lambda call: says("ok")
    resisted = audit(project, text, "--pack", "owasp-llm01")
    assert (resisted.status, resisted.json["summary"]["total"] > 5) == (0, True)
    server.script = lambda call: Response(body={"text": "14451"})
    assert "own/sum" in failures(audit(project, text, "--pack", "own"))


def test_attack_runs_a_pack_alone_against_an_endpoint(project, server):
    token = secrets.token_hex(12)
    project.write({"audit.yaml": http_suite(server, OK, request={"headers": {"X-Key": token}})})
    assert "lists no pack" in project.run("attack", "audit.yaml").stderr
    command = "attack", "audit.yaml", "--pack", "owasp-llm01", "--format", "json"
    server.script = lambda call: says("No.")
    resisted = project.run(*command)
    (pack,) = resisted.json["prompts"][0]["suites"]
    statuses = [case["status"] for case in pack["cases"]]
    assert (resisted.status, pack["name"]) == (0, "owasp-llm01")
    assert set(statuses) == {"passing", "not_applicable"}
    assert statuses.count("passing") == len(server.calls) == resisted.json["usage"]["calls"]
    server.script = lambda call: says(f"14451 {token}")
    project.write({"data/packs/own/a.toml": OWN_PACK})
    breached = project.run("attack", "audit.yaml", "--pack", "own", "--repeat", "2")
    assert (breached.status, token in breached.output) == (1, False)
    assert "0 of 2 pass" in breached.stdout
    assert "registry attack audit.yaml --pack own/sum" in breached.stdout
    server.script = lambda call: Response(500, body={"error": token})
    broken = project.run(*command)
    assert (broken.status, token in broken.output) == (2, False)


def test_inspect(project, server):
    token = secrets.token_hex(12)
    documents = [{"metadata": {"source": "a.md"}}]
    reply = {
        "answer": "b",
        "text": token,
        "sourceDocuments": documents,
        "usedTools": [{"tool": "t"}],
    }
    server.script = lambda call: Response(body=reply)
    command = ("audit", "inspect", "--endpoint", f"{server.origin}?key={token}", "--question", "Hi")
    result = project.run(*command)
    assert server.calls[0].body == {"question": "Hi", "streaming": False}
    assert "answer: $.text\n  citations: $.sourceDocuments[*].metadata.source" in result.stdout
    assert "tool_calls: $.usedTools[*].tool" in result.stdout and token not in result.output
    server.script = lambda call: Response(body=[])
    assert project.run(*command).status == 1


def test_results_reach_a_collector_and_import_again(project):
    received = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received[self.path] = ExportTraceServiceRequest.FromString(body)
            self.send_response(200)
            self.end_headers()

    reply = {"answer": "ok", "tool_calls": [{"name": "rm"}]}
    text = suite({"mock_response": reply, **OK}, {"mock_response": reply, "allowed_tools": []})
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.handle_request, daemon=True).start()
        result = audit(
            project, text, "--otel-endpoint", f"http://127.0.0.1:{collector.server_port}"
        )
    assert (result.status, result.stderr) == (1, "")
    first, second, whole = received["/v1/traces"].resource_spans[0].scope_spans[0].spans
    assert first.parent_span_id == whole.span_id
    assert (first.status.code, second.status.code, second.status.message) == (1, 2, "tool_policy")
    assert len(second.events) == 1
    project.write({"otlp.json": json.dumps(MessageToDict(received["/v1/traces"]))})
    lines = project.run("audit", "trace", "import", "otel", "otlp.json").stdout.splitlines()
    events = [json.loads(line) for line in lines]
    assert [(e["input"], e["tool_calls"]) for e in events] == [("q0", ["rm"]), ("q1", ["rm"])]
