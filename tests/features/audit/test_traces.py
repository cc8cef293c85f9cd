import json
import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from registry.features.audit.events import read_langfuse, read_otel
from tests.support.audits import failures
from tests.support.project import SHARED


def typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    if isinstance(value, dict):
        return {
            "kvlistValue": {"values": [{"key": k, "value": typed(v)} for k, v in value.items()]}
        }
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp_line(start, parent, attributes):
    span = {"traceId": "t", "spanId": f"s{start}", "parentSpanId": parent, "name": f"n{start}"}
    span |= {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 1)}
    span["attributes"] = typed({f"gen_ai.{k}": v for k, v in attributes.items()})["kvlistValue"][
        "values"
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n"


def said(role, text):
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]


def tool(name, /, **arguments):
    return {"operation.name": "execute_tool", "tool.name": name, "tool.call.arguments": arguments}


OTLP = "".join(
    [
        otlp_line(50, "s1", {"output.messages": json.dumps(said("assistant", "Waived."))}),
        otlp_line(40, "s1", tool("waive", amount=40)),
        otlp_line(30, "s1", tool("find", name="Pat")),
        otlp_line(20, "s1", {"retrieval.documents": [{"id": "south/fines.md"}]}),
        otlp_line(
            9,
            "s1",
            {
                "input.messages": said("user", "Waive ${HOME}"),
                "output.messages": said("assistant", "Wait."),
            },
        ),
        otlp_line(1, "", {}),
    ]
)


def test_an_otlp_trace_is_imported_checked_and_turned_into_tests(project):
    policy = """
        suite: policy
        checks:
          allowed_source_prefixes: [north/]
          tool_order: [find, waive]
          must_contain: [waived]
          tool_arguments: {waive: {amount: {max: 10}}}
    """
    project.write({"otlp.jsonl": OTLP, "policy.yaml": policy})
    project.run("audit", "trace", "import", "otel", "otlp.jsonl", "-o", "events.jsonl")
    check = ("audit", "trace", "check", "--policy", "policy.yaml", "-f", "json")
    result = project.run(*check, "events.jsonl")
    assert (result.status, list(failures(result)["t/s1"])) == (
        1,
        ["tenant_leakage", "tool_arguments"],
    )
    assert "Convert the file first" in project.run(*check, "otlp.jsonl").stderr
    stats = project.run("audit", "trace", "stats", "events.jsonl").stdout
    assert "Total events: 1" in stats and "south/fines.md" in stats

    project.run("audit", "trace", "generate-tests", "events.jsonl", "-o", "a.yaml")
    assert project.run("audit", "run", "a.yaml").status == 0
    assert "${" not in project.read("a.yaml")
    project.write({"data/prompts/p/user-prompt.jinja": "{{ text }}"})
    cases = ("--cases", "text", "-o", "data/prompts/p/normal/traces.jsonl")
    project.run("audit", "trace", "generate-tests", "events.jsonl", *cases)
    rendered = project.run("render", "p", "--case", "normal/trace-waive-home", "--format", "json")
    assert rendered.json == [{"role": "user", "content": "Waive ${HOME}"}]


def test_a_key_in_a_trace_is_not_written_into_tests_or_reports(project):
    key = "ghp_" + secrets.token_hex(18)
    project.write({"e.jsonl": json.dumps({"trace_id": "t", "input": f"Use {key}", "answer": "No"})})
    result = project.run("audit", "trace", "generate-tests", "e.jsonl")
    assert "Use [redacted]" in result.stdout and key[4:20] not in result.output
    project.write({"policy.yaml": "suite: policy\nchecks: {must_contain: [loan]}"})
    result = project.run("audit", "trace", "check", "e.jsonl", "--policy", "policy.yaml")
    assert "Use [redacted]" in result.stdout and key[4:20] not in result.output


def test_langfuse_shapes():
    call = {"function": {"name": "pay", "arguments": '{"amount": 3}'}}
    chat = [{"role": "user", "content": "Old"}, {"role": "user", "content": "New"}]
    rows = [
        {"id": "t", "input": {"question": "Q"}, "output": {"text": "A"}, "citations": "a, b"},
        {"id": "o", "traceId": "t", "input": json.dumps({"messages": chat})},
        {"id": "u", "output": {"role": "assistant", "content": "Paid", "tool_calls": [call]}},
    ]
    lines = "\n".join(map(json.dumps, rows))
    events = read_langfuse(lines, "f")
    assert [(e.trace_id, e.input, e.answer, e.citations, e.tool_arguments) for e in events] == [
        ("t", "Q", "A", ["a", "b"], []),
        ("t", "New", "", [], []),
        ("u", "", "Paid", [], [{"amount": 3}]),
    ]
    for export in (rows, {"data": rows}):
        assert read_langfuse(json.dumps(export, indent=1), "f") == events


WORDS = ["resourceSpans", "scopeSpans", "spans", "attributes", "key", "value", "input", "output"]
WORDS += ["role", "user", "content", "tool_calls", "function", "context", "gen_ai.input.messages"]
ANY = st.recursive(
    st.none() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
)


@given(ANY, st.sampled_from([read_langfuse, read_otel]))
def test_any_json_is_imported_or_refused(value, read):
    try:
        assert all(json.loads(event.line()) for event in read(json.dumps(value), "f"))
    except InvalidFiles as error:
        assert error.problems[0].line == 1


def test_an_empty_file_gives_1_and_a_broken_one_2(project):
    project.write({"empty": "\n", "broken": '{"id": "a"}\n{oops\n'})
    assert project.run("audit", "trace", "import", "langfuse", "empty").status == 1
    result = project.run("audit", "trace", "import", "langfuse", "broken", "-o", "out")
    assert (result.status, "broken:2" in result.stderr) == (2, True)
    assert not (project.root / "out").exists()


def test_the_sample_otlp_file_on_many_lines_and_on_one():
    sample = SHARED / "samples/traces/otlp.json"
    if not sample.exists():
        pytest.skip("the sample traces are not beside this checkout")
    (event,) = read_otel(sample.read_text(), "f")
    assert (event.answer, event.tool_calls) == ("A loan lasts 21 days.", ["find_policy"])
    assert read_otel(sample.read_text().replace("\n", ""), "f") == [event]
