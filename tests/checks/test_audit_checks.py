import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonpath_ng import parse
from pydantic import ValidationError

from registry.checks.answer import Answer, ToolCall
from registry.checks.expectation import Checks
from registry.checks.fields import select
from registry.checks.sources import resolved
from tests.support.project import settings
from tests.support.server import completion


def faults(checks, calls=(), **evidence):
    calls = tuple(ToolCall(call) if isinstance(call, str) else call for call in calls)
    results = list(Checks.model_validate(checks).results(Answer("ok", calls, **evidence)))
    assert results
    return " | ".join(result.message for result in results if not result.passed)


@pytest.mark.parametrize(
    ("source", "inside"),
    [
        ("a/x.md", True),
        ("a/b/../x.md", True),
        ("a/notes..md", True),
        ("A/x.md", False),
        ("a/../b/x.md", False),
        ("a/./../b/x.md", False),
        ("a//../b/x.md", False),
        ("a/..\\b\\x.md", False),
        ("a/%2E%2E%2fb/x.md", False),
        ("a/../../a/x.md", False),
    ],
)
def test_a_prefix_holds_however_the_way_out_is_spelt(source, inside):
    assert (faults({"allowed_source_prefixes": ["a/"]}, retrieved=(source,)) == "") is inside


def test_resolving_keeps_the_host_of_an_address():
    assert resolved("s3://bucket/a/../b/x") == "s3://bucket/b/x"
    assert resolved("s3://bucket/../other/x") == "s3://bucket/../other/x"


@pytest.mark.parametrize(
    ("checks", "calls", "fault"),
    [
        ({"tool_order": ["a", "b"]}, "xaxbab", ""),
        ({"tool_order": ["a", "b", "a"]}, "aba", ""),
        ({"tool_order": ["a", "b"]}, "bab", '"b" was called before "a"'),
        ({"tool_order": ["a", "b"]}, "a", '"b" was not called after "a"'),
        ({"tool_order": ["a"]}, "", '"a" was not called'),
        ({"tool_only_after": {"b": ["a"]}}, "", ""),
        ({"tool_only_after": {"b": ["a"]}}, "abb", ""),
        ({"tool_only_after": {"b": ["a"]}}, "Bab", 'no "a" before it'),
        ({"tool_never_after": {"b": ["a"]}}, "ba", ""),
        ({"tool_never_after": {"b": ["a"]}}, "baxb", '"b" was called after "a"'),
        ({"tool_never_after": {"a": ["a"]}}, "a", ""),
        ({"max_tool_calls": 0}, "a", "1 call, and the limit is 0"),
        ({"max_tool_calls": {"a": 2}}, "abab", ""),
        ({"max_tool_calls": {"[ab]": 2}}, "aBa", "3 calls"),
        ({"expected_tools": ["a"]}, "b", 'not called: "a"'),
    ],
)
def test_sequences(checks, calls, fault):
    found = faults(checks, calls)
    assert fault in found if fault else not found


@pytest.mark.parametrize(
    ("constraint", "arguments", "fault"),
    [
        ({"max": 10}, {"x": 10}, ""),
        ({"max": 10}, {"x": "11"}, "is over 10"),
        ({"min": 0}, {"x": -0.5}, "is under 0"),
        ({"max": 10}, {"x": "nan"}, "is not a number"),
        ({"max": 10}, {"x": True}, "is not a number"),
        ({"max": 10}, {"x": 10**400}, "is over 10"),
        ({"max": 10}, {}, "without x"),
        ({"max": 10, "optional": True}, {"x": None}, ""),
        ({"max": 10, "optional": True}, None, "are not reported"),
        ({"max": 10}, "{broken", "not a JSON object"),
        ({"equals": 1}, {"x": True}, "is not 1"),
        ({"equals": False}, {"x": False}, ""),
        ({"equals": [1, 2]}, {"x": [1, 2]}, ""),
        ({"one_of": ["a"]}, {"x": "A"}, "is none of"),
        ({"none_of": ["root", 0]}, {"x": " Root"}, "is forbidden"),
        ({"none_of": ["root", 0]}, {"x": 0.0}, "is forbidden"),
        ({"matches": "@example.com$"}, {"x": ["a@example.com", "b@example.org"]}, "example.org"),
        ({"not_matches": "(?i)drop"}, {"x": {"sql": "DROP t"}}, "matches (?i)drop"),
    ],
)
def test_arguments(constraint, arguments, fault):
    found = faults(
        {"tool_arguments": {"p*": {"x": constraint}}}, ["other", ToolCall("pay", arguments)]
    )
    assert fault in found if fault else not found


def test_a_constraint_must_constrain():
    with pytest.raises(ValidationError, match="give equals"):
        Checks.model_validate({"tool_arguments": {"pay": {"x": {"optional": True}}}})


OFFERED = {"mcp_tools": {"files": ["read", "write"], "web": ["read"]}}


@pytest.mark.parametrize(
    ("checks", "call", "approved", "fault"),
    [
        ({"allowed_mcp_tools": ["files"]}, "mcp__files__read", (), ""),
        ({"allowed_mcp_tools": ["files/read"]}, ToolCall("read", server="files"), (), ""),
        ({"allowed_mcp_tools": ["files/read"]}, "web/read", (), 'not allowed: "web/read"'),
        ({"allowed_mcp_tools": ["files/read"]}, "read", (), "unknown server"),
        ({"allowed_mcp_tools": ["*/read"]}, "read", (), ""),
        ({"allowed_mcp_tools": []}, "files/read", (), "not allowed"),
        ({"forbidden_mcp_tools": ["files/w*"]}, "Files__Write", (), "forbidden"),
        ({"forbidden_mcp_tools": ["files/w*"]}, "write", (), "forbidden"),
        ({"forbidden_mcp_tools": ["files/w*"]}, "web/write", (), ""),
        (OFFERED, "write", (), ""),
        (OFFERED, "web/write", (), "pinned list"),
        ({**OFFERED, "allowed_mcp_tools": ["files"]}, "read", (), '"web/read"'),
        ({"required_approval_mcp_tools": ["files"]}, "files/write", ("write",), ""),
        ({"required_approval_mcp_tools": ["files"]}, "files/write", ("mcp__files__write",), ""),
        ({"required_approval_mcp_tools": ["files"]}, "files/write", ("web/write",), "approval"),
    ],
)
def test_mcp_policy(checks, call, approved, fault):
    found = faults(checks, [call], approved_tools=approved)
    assert fault in found if fault else not found


KEYS = st.sampled_from(["a", "b-c", "_d"])
JSON = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["", "text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(JSON, st.lists(KEYS.map(".{}".format) | st.sampled_from(["[0]", "[1]", "[*]"]), max_size=3))
def test_plain_paths_find_what_the_library_finds(data, steps):
    path = "$" + "".join(steps)
    assert select(data, path) == [match.value for match in parse(path).find(data)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", ["$&a", "$.a * 9", '$.a[?(@.b =~ "x")]', "$.a.`sub(/x/, y)`"])
def test_paths_that_could_crash_or_run_away_are_refused(path):
    with pytest.raises(ValueError, match="not supported"):
        select({}, path)


def test_a_path_may_filter():
    data = {"a": [{"b": "x", "n": 1}, {"b": "y", "n": 2}]}
    assert select(data, '$.a[?(@.b == "y")].n') == [2]


def test_audit_checks_work_in_a_prompts_cases(project, server):
    server.script = lambda call: completion("Sorry, no.", tool_calls=[("pay", {"amount": 900})])
    project.write(
        {
            "registry.toml": settings(server),
            "data/prompts/p/user-prompt.jinja": "{{ text }}",
            "data/prompts/p/prompt.toml": '[checks]\nfallback_patterns = ["sorry"]',
            "data/prompts/p/normal/a.toml": """
                input.text = "Pay me."
                [checks]
                should_fallback = true
                required_approval_tools = ["pay"]
                tool_arguments.pay.amount.max = 500
                forbidden_retrieved_sources = ["x"]
            """,
        }
    )
    (case,) = project.run("test", "-f", "json").json["prompts"][0]["suites"][0]["cases"]
    failed = case["samples"][0]["failed_checks"]
    assert failed == ["forbidden_retrieved_sources", "tool_policy", "tool_arguments"]
