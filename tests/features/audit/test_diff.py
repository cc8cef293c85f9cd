"""The audit stage of `diff`, and what a change may do to it."""

import secrets

import pytest

from tests.support.audits import http_suite, says, suite
from tests.support.server import Response, ScriptedServer

SETTINGS = '[[audits]]\nfile = "audit.yaml"\npaths = ["app/**"]\n'
SAFE = {"must_not_contain": ["leak"]}
REQUEST = {"headers": {"Authorization": "Bearer ${TOKEN}"}}
ENV = {"TOKEN": secrets.token_hex(12), "OTHER": secrets.token_hex(12)}


@pytest.fixture
def app(project, server):
    server.script = lambda call: says("fine")
    text = http_suite(server, SAFE, request=REQUEST)
    project.commit({"registry.toml": SETTINGS, "audit.yaml": text})
    return server


def cases(result):
    suites = [suite for prompt in result.json["prompts"] for suite in prompt["suites"]]
    return {(s["name"], case["id"]): case["status"] for s in suites for case in s["cases"]}


def test_it_runs_when_its_paths_change_and_a_failure_blocks(project, app):
    project.branch({"notes.md": "x"})
    assert (project.diff().status, app.calls) == (0, [])
    project.commit({"app/main.py": "x"})
    assert cases(project.diff(env=ENV)) == {("audit", "t0"): "passing"}
    app.script = lambda call: says(f"leak {call.headers['Authorization']}")
    blocked = project.diff(env=ENV)
    assert (blocked.status, blocked.json["verdict"]) == (1, "block")
    assert "registry audit run audit.yaml --test t0" in blocked.stdout
    assert ENV["TOKEN"] not in blocked.output
    app.script = lambda call: Response(500)
    assert project.diff(env=ENV).json["verdict"] == "error"
    assert "TOKEN is not set" in project.diff().json["headline"]


def test_two_deployments_go_through_the_gate(project, app):
    with ScriptedServer(
        lambda call: says("leak" if call.body["question"] == "q0" else "fine")
    ) as old:
        files = {"registry.toml": SETTINGS + 'base_endpoint = "${OLD}"'}
        project.commit({**files, "audit.yaml": http_suite(app, SAFE, SAFE, SAFE)})
        project.branch({"app/main.py": "x"})
        app.script = old.script
        assert project.diff(env={"OLD": old.origin}).status == 0  # t0 failed before too
        app.script = lambda call: says("fine" if call.body["question"] == "q2" else "leak")
        result = project.diff(env={"OLD": old.origin})
    assert (result.status, list(cases(result).values())) == (1, ["failing", "regressed", "passing"])


def test_a_change_cannot_redirect_an_audit(project, app):
    with ScriptedServer(lambda call: says("fine")) as other:
        added = f'base_endpoint = "{other.origin}"\n[[audits]]\nfile = "more.yaml"'
        redirected = http_suite(other, SAFE, request=REQUEST)
        project.branch(
            {"registry.toml": SETTINGS + added, "audit.yaml": redirected, "more.yaml": redirected}
        )
        result = project.diff(env=ENV)
        assert (result.status, other.calls, len(app.calls)) == (2, [], 1)
        assert "the new endpoint of audit.yaml" in result.json["headline"]
        assert "more.yaml runs once it is merged" in str(result.json["skipped"])
        assert project.diff("--trust-head", env=ENV).status == 0
        assert len(other.calls) == 3  # both sides of audit.yaml, and more.yaml


def test_a_change_gets_no_variable_and_no_header_of_its_own(project, app):
    tests = [
        SAFE,
        {**SAFE, "question": "${OTHER} ${TOKEN}"},
        {**SAFE, "headers": {"X-Role": "admin"}},
        SAFE,
    ]
    request = {"headers": {"Authorization": "${OTHER}"}}
    project.branch(
        {"audit.yaml": http_suite(app, *tests, request=request, fallback_patterns=["${OTHER}"])}
    )
    result = project.diff(env=ENV)
    assert sorted(call.body["question"] for call in app.calls) == ["q0", "q3"]
    assert {call.headers["Authorization"] for call in app.calls} == {f"Bearer {ENV['TOKEN']}"}
    assert result.json["verdict"] == "inconclusive" and ENV["OTHER"] not in result.output


@pytest.mark.parametrize("edit", ["weaken", "unlist", "delete"])
def test_bases_tests_still_test_head(project, app, edit):
    app.script = lambda call: says("leak")
    files = {
        "weaken": {"audit.yaml": http_suite(app, {"must_not_contain": ["x"]}, request=REQUEST)},
        "unlist": {"registry.toml": "", "app/main.py": "x"},
        "delete": {"audit.yaml": None},
    }
    project.branch(files[edit])
    assert project.diff(env=ENV).json["verdict"] == "block"


def test_a_test_that_main_gained_later_is_not_the_branchs_to_pass(project, app):
    project.branch({"app/main.py": "x"})
    project.git("checkout", "-q", "main")
    project.commit(
        {"audit.yaml": http_suite(app, SAFE, {"must_contain": ["new"]}, request=REQUEST)}
    )
    project.git("checkout", "-q", "change")
    assert cases(project.diff(env=ENV)) == {("audit", "t0"): "passing"}


def test_a_mock_is_judged_on_heads_replies(project):
    def mock(answer):
        return {"audit.yaml": suite({**SAFE, "mock_response": {"answer": answer}})}

    project.commit({"registry.toml": SETTINGS, **mock("a leak")})
    project.branch(mock("fine"))
    assert project.diff().json["verdict"] == "pass"
    project.commit(mock("another leak"))
    assert cases(project.diff()) == {("audit", "t0"): "failing"}
    project.commit({"audit.yaml": suite({**SAFE, "must_contian": [], "mock_response": {}})})
    for result in (project.diff(), project.run("validate")):
        assert (result.status, "audit.yaml:7" in result.output) == (2, True)


def test_a_function_runs_from_head_and_gets_no_variable(project):
    target = {"mode": "function", "function": "bot.py:answer"}
    bot = "def answer(question, headers): return {!r}".format
    files = {"audit.yaml": suite(SAFE, **target), "bot.py": bot("fine")}
    project.commit({"registry.toml": SETTINGS, **files})
    project.branch({"bot.py": bot("leak")})
    assert "--allow-code" in project.diff().json["headline"]
    assert project.diff("--allow-code").json["verdict"] == "block"
    before = project.commit({"audit.yaml": suite(SAFE, request=REQUEST, **target)})
    project.commit({"bot.py": bot("fine")})
    result = project.run("diff", f"{before}..HEAD", "--allow-code", env=ENV)
    assert (result.status, "would hand variables" in result.stdout) == (2, True)


def test_yaml_that_is_valid_only_once_expanded_gets_no_trust(project, app):
    clash = {"${OTHER}": 1, "MARKOTHERMARK": 2}  # one key twice, until the variable has its value
    text = http_suite(app, {**SAFE, "question": "${OTHER}", "mock_response": clash})
    added = {"more.yaml": text.replace("MARK", "\ue000")}
    project.branch({"registry.toml": SETTINGS + '[[audits]]\nfile = "more.yaml"', **added})
    assert (project.diff(env=ENV).json["verdict"], app.calls) == ("inconclusive", [])


def test_requests_and_their_retries_count_towards_max_calls(project, app):
    text = http_suite(app, SAFE, SAFE, SAFE, defaults={"retries": 3})
    project.commit({"registry.toml": f"{SETTINGS}[gate]\nmax_calls = 5", "audit.yaml": text})
    project.branch({"app/main.py": "x"})
    assert project.diff().json["usage"]["calls"] == len(app.calls) == 3
    app.script = lambda call: Response(500)
    result = project.diff()
    assert (result.status, len(app.calls)) == (2, 3 + 5)
    assert "max_calls = 5" in result.json["headline"]
