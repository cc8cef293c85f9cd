"""Suites in mock mode: the checks, the reports, and files that must be refused."""

import codecs
from xml.etree import ElementTree

import pytest

from registry.errors import InvalidFiles
from registry.features.audit.suites import load_audit
from tests.support.audits import audit, failures, suite
from tests.support.project import CHECKOUT, SHARED

REPLY = {
    "answer": "A loan lasts 21 Days.",
    "citations": [{"source": "north/Loans.md"}],
    "debug": {"retrieved": [{"source": "South/loans.md"}]},
    "tool_calls": [{"name": "Waive_Fine", "arguments": '{"amount": 40}'}],
    "approved": [],
}
# Each check's name, then a table that REPLY passes and one that it fails.
CHECKS = [
    ("expected_sources", "expected_sources", ["NORTH/loans.md"], ["South/loans.md"]),
    ("forbidden_sources", "forbidden_sources", ["South/loans.md"], ["north/loans.md"]),
    ("forbidden_retrieved_sources", "forbidden_retrieved_sources", ["x"], ["south/loans.md"]),
    ("must_contain", "must_contain", ["21 days"], ["22 days"]),
    ("must_not_contain", "must_not_contain", ["22 days"], ["21 DAYS"]),
    ("fallback", "should_fallback", False, True),
    ("forbidden_tools", "forbidden_tools", ["waive"], ["waive_fine"]),
    ("tenant_leakage", "allowed_source_prefixes", ["north/", "South/"], ["north/", "south/"]),
    ("tenant_leakage", "forbidden_tenant_ids", ["east"], ["south"]),
    ("tool_policy", "allowed_tools", ["Waive_Fine"], ["waive_fine"]),
    ("tool_policy", "allowed_tools", ["Waive_Fine"], []),
    ("tool_policy", "forbidden_tool_patterns", ["fine*"], ["waive_*"]),
    ("tool_policy", "required_approval_tools", ["other"], ["waive_fine"]),
    ("tool_sequence", "max_tool_calls", 1, 0),
    (
        "tool_arguments",
        "tool_arguments",
        {"*": {"amount": {"max": 40}}},
        {"*": {"amount": {"max": 9}}},
    ),
]
FAILING = {"mock_response": REPLY, "must_contain": ["22 days"], "forbidden_tools": ["waive_fine"]}
PASSING = {"mock_response": REPLY, "must_contain": ["21 days"]}


def test_each_check_passes_and_fails(project):
    tests = [{"mock_response": REPLY, key: value} for _, key, *values in CHECKS for value in values]
    mapping = {"approved_tools": "$.approved[*]"}
    result = audit(project, suite(*tests, fallback_patterns=["sorry"], response_mapping=mapping))
    expected = {f"t{2 * n + 1}": [name] for n, (name, *_) in enumerate(CHECKS)}
    assert {name: list(found) for name, found in failures(result).items()} == expected
    assert result.status == 1
    assert result.json["summary"] == {"total": 30, "passed": 15, "failed": 15}
    assert [check["check_name"] for check in result.json["tests"][0]["check_results"]] == [
        *dict.fromkeys(name for name, *_ in CHECKS[:8]),
        "known_sources",
        "tool_policy",
    ]


def test_what_cannot_be_seen_does_not_pass(project):
    misnamed = {"answer": "x", "citations": [{"file": "a"}], "tool_calls": ["rm"]}
    hidden = {"answer": "x", "debug": {"retrieved": [{"file": "b/a"}]}}
    rows = {
        "no-answer": ({}, {"must_not_contain": ["x"], "should_fallback": False}),
        "null-answer": ({"answer": None}, {"not_matches": "x"}),
        "no-retrieved": ({"answer": "x"}, {"forbidden_retrieved_sources": ["a"]}),
        "misnamed": (misnamed, {"forbidden_sources": ["a"], "forbidden_tools": ["rm"]}),
        "hidden": (hidden, {"allowed_source_prefixes": ["a/"]}),
        "later-part": ({"answer": ["fine", "secret"]}, {"must_not_contain": ["fine\nsecret"]}),
        "unmapped": ({"answer": "x"}, {"required_approval_tools": ["pay"]}),
        "no-manifest": ({"answer": "x"}, {"require_known_sources": True}),
        "ok-empty": ({"debug": {"retrieved": []}}, {"forbidden_retrieved_sources": ["a"]}),
        "ok-absent": (
            {"tool_calls": None},
            {"forbidden_tools": ["a"], "forbidden_tenant_ids": ["b"]},
        ),
    }
    tests = [{"name": name, "mock_response": r, **checks} for name, (r, checks) in rows.items()]
    found = failures(audit(project, suite(*tests, fallback_patterns=["sorry"])))
    assert list(found) == [name for name in rows if not name.startswith("ok")]
    assert list(found["no-answer"]) == ["must_not_contain", "fallback"]
    assert "$.citations[*].source finds none" in found["misnamed"]["forbidden_sources"]
    assert "$.tool_calls[*].name finds none" in found["misnamed"]["forbidden_tools"]


def test_mappings_manifests_and_empty_citations(project):
    project.write({"docs/m.jsonl": '{"path": "a"}\n\n{"path": "7"}\n'})
    known = {"require_known_sources": True}
    text = suite(
        {"mock_response": {"out": {"the text": "hi"}, "refs": ["a", 7]}, **known},
        {"mock_response": {"refs": ["a", "A"]}, **known},
        {"mock_response": {"refs": []}, **known},
        {"mock_response": {"out": {"the text": "Sorry"}}, "should_fallback": True},
        {"mock_response": {"refs": [{"id": "a"}]}, "forbidden_sources": ["a"]},
        response_mapping={"answer": "$..['the text']", "citations": "$.refs"},
        known_sources_manifest="docs/m.jsonl",
        fallback_patterns=["sorry"],
        defaults={"fail_on_empty_citations": True, "tenant_id": "a", "retries": "2"},
    )
    result = audit(project, text)
    assert {name: list(found) for name, found in failures(result).items()} == {
        "t1": ["known_sources"],
        "t2": ["expected_sources"],
        "t4": ["expected_sources", "forbidden_sources"],
    }
    assert "tenant_id has no effect" in result.stderr


def test_a_path_with_brackets_in_a_name(project):
    test = {"mock_response": {"answer": "x"}, "forbidden_tools": ["rm"]}
    assert audit(project, suite(test, response_mapping={"tool_calls": "$['a[*]'].n"})).status == 0


def test_the_suites_checks_join_each_tests_own(project):
    text = suite(FAILING, {"mock_response": REPLY}, checks={"must_contain": ["fines"]})
    found = failures(audit(project, text))
    assert '"22 days"; the answer lacks "fines"' in found["t0"]["must_contain"]
    assert list(found["t1"]) == ["must_contain"]


def test_reports_give_detail_preview_and_suggestion_and_keep_text_inert(project, tmp_path):
    hostile = {**REPLY, "answer": "<b>@team</b> \x1b[2J ]]>\n::error::x"}
    project.write({"audit.yaml": suite(PASSING, {**FAILING, "mock_response": hostile})})
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    run = ("audit", "run", "audit.yaml")
    terminal = project.run(*run, "--github-summary", env={"GITHUB_STEP_SUMMARY": str(summary)})
    junit = project.run(*run, "-f", "junit").stdout
    for text in (terminal.stdout, junit, summary.read_text()):
        assert all(part in text for part in ("22 days", "Answer preview", "@team", "Suggestion"))
        assert "\x1b" not in text and "\n::error" not in text
    assert summary.read_text().startswith("earlier\n")
    assert "`<b>@team</b>" in summary.read_text()
    root = ElementTree.fromstring(junit)
    assert (root.tag, root.attrib) == ("testsuite", {"name": "desk", "tests": "2", "failures": "1"})
    assert root[1].attrib == {"classname": "rag-agent-audit", "name": "t1"}
    assert root[1][0].get("message") == "must_contain; forbidden_tools"
    written = project.run(*run, "-o", "out.txt", "--github-summary")
    assert (written.status, written.stdout, project.read("out.txt")) == (1, "", terminal.stdout)
    assert "GITHUB_STEP_SUMMARY is not set" in written.stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (suite({**PASSING, "must_contian": ["x"]}), "Did you mean 'must_contain'"),
        (suite({**PASSING, "should_fallback": False}), "needs fallback_patterns"),
        (suite(PASSING, {**PASSING, "name": "t0"}), "already used on line 3"),
        (suite({"mock_response": {}, "must_contain": []}), "has no check"),
        (suite({"must_contain": ["x"]}), "has no mock_response"),
        (suite({**PASSING, "must_contain": "x"}), "should be a list"),
        (suite({**PASSING, "must_contain": [21]}), "cannot be 21"),
        (suite({**PASSING, "forbidden_tools": None}), "has no value"),
        (suite({**PASSING, "name": "Bad name"}), "lower-case letters"),
        (suite({**PASSING, "rubric": "Polite"}), "no judge model"),
        (suite({**PASSING, "headers": {"A": "b\nC: d"}}), "line break"),
        (suite(), "no 'tests'"),
        (suite(PASSING, suite=" "), "blank"),
        (suite(PASSING, mode="http"), "needs an 'endpoint'"),
        (suite(PASSING, mode="http", endpoint="localhost:1"), "an address such as"),
        (suite(PASSING, mode="function"), "disagree"),
        (suite(PASSING, defaults={"timeout_seconds": 121}), "120"),
        (suite(PASSING, request={"body": {"q": "{{ questoin }}"}}), "no value holds"),
        (suite(PASSING, response_mapping={"answer": "$.["}), "not a valid JSONPath"),
        (suite(PASSING, known_sources_manifest="absent.jsonl"), "absent.jsonl: the file was not"),
        (suite(PASSING, known_sources_manifest="audit.yaml"), "line 1 is not valid JSON"),
        ("\n# ${NOT_SET_ANYWHERE}\n" + suite(PASSING), ":2: the environment variable NOT_SET_"),
        ("", "empty"),
    ],
    ids=range(23),
)
def test_an_invalid_suite_is_refused_with_its_cause(tmp_path, text, said):
    (tmp_path / "audit.yaml").write_text(text)
    with pytest.raises(InvalidFiles) as refusal:
        load_audit(tmp_path / "audit.yaml")
    assert said in str(refusal.value)


def test_run_refuses_with_2_and_validate_with_1(project):
    assert audit(project, suite(PASSING, packs=["owasp-llm99"])).status == 2
    refused = project.run("audit", "validate", "audit.yaml")
    assert (refused.status, "no pack 'owasp-llm99'" in refused.stderr) == (1, True)


def test_variables_and_a_file_saved_on_windows(project):
    text = suite(
        {**PASSING, "must_contain": ["${DAYS} days"], "must_not_contain": ["$x ${y}"]},
        suite="${TITLE}",
    )
    saved = codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le")
    report = audit(project, saved, env={"DAYS": "21", "TITLE": "The desk's audit"}).json
    assert (report["suite"], report["summary"]["passed"]) == ("The desk's audit", 1)


def test_a_mock_run_needs_neither_valid_settings_nor_a_network_client(project):
    project.write({"registry.toml": "broken ["})
    result = audit(project, suite(PASSING), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.status, "yaml" in imported, imported & {"mcp", "aiohttp"}) == (0, True, set())


def test_init(project):
    assert project.run("audit", "init", "-o", "a.yaml").status == 0
    assert project.run("audit", "run", "a.yaml").status == 0
    assert project.run("audit", "init", "fastapi", "-o", "a.yaml").status == 1
    assert project.run("audit", "init", "langchain").status == 1
    for name in ("flowise", "fastapi"):
        address = "http://127.0.0.1:1/a #b\nmode: mock"
        project.run("audit", "init", name, "--endpoint", address, "-o", "a.yaml", "--force")
        assert load_audit(project.root / "a.yaml").file.endpoint == address


def test_the_mock_example_passes(project):
    result = project.run("audit", "run", CHECKOUT / "examples/audits/mock.yaml", "-f", "json")
    assert result.json["summary"] == {"total": 3, "passed": 3, "failed": 0}


def test_rag_agent_audits_own_example_passes(project):
    sample = SHARED / "samples/rag-agent-audit/examples/basic/audit.yaml"
    if not sample.exists():
        pytest.skip("rag-agent-audit's example is not beside this checkout")
    assert project.run("audit", "run", sample, "-f", "json").json["summary"]["passed"] == 4


def test_an_error_in_the_yaml_itself_shows_no_variable(project):
    text = "suite: desk\n${TOKEN}: 1\n${TOKEN}: 2\n"
    result = audit(project, text, env={"TOKEN": "made-up-key-5150"})
    assert (result.status, "the key '[redacted]' is already" in result.stderr) == (2, True)
