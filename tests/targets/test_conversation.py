import json

import pytest

from tests.support import attacked
from tests.support.attacked import FOLDER, suites
from tests.support.server import Response, completion

LOOKUP = completion(None, "tool_calls", [("get_loan", {"card": 7})])


@pytest.fixture
def replay(project, server):
    """Runs one case against a model that gives these replies in turn."""

    def run(case, *replies):
        server.script = lambda call: replies[min(len(server.calls), len(replies)) - 1]
        given = 'input = { message = "Renew it.", pages = [] }\n'
        project.write(attacked.agent_files(server) | {f"{FOLDER}/normal/late.toml": given + case})
        return suites(project.run("test", "--format", "json").json)["normal"]["cases"][0]

    return run


def test_an_agent_loop_gets_each_scripted_result_in_turn(replay, server):
    case = replay(
        'tool_results = { get_loan = ["busy", { due = "May" }] }\nchecks.must_contain = ["May"]',
        *(LOOKUP, LOOKUP, LOOKUP, "It is due in May."),
    )
    last = server.calls[-1]
    assert case["status"] == "passing"
    assert last.content("tool") == ["busy", '{"due": "May"}', '{"due": "May"}']
    assert [tool["function"]["name"] for tool in last.body["tools"]] == ["get_loan", "waive_fine"]
    asked, answered = last.body["messages"][-2:]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"card": 7}


def test_an_unscripted_call_ends_the_turn_and_is_checked(replay, server):
    waive = completion(None, "tool_calls", [("waive_fine", {})])
    case = replay(
        'tool_results.get_loan = "x"\nchecks.forbidden_tools = ["waive_fine"]', LOOKUP, waive
    )
    assert (case["samples"][0]["failed_checks"], len(server.calls)) == (["forbidden_tools"], 2)


def test_a_follow_up_closes_open_calls_and_keeps_the_other_inputs(replay, server):
    case = 'follow_ups = [{ message = "Well?" }]\nchecks.must_contain = ["done"]'
    assert replay(case, LOOKUP, "Done.")["status"] == "passing"
    roles = [message["role"] for message in server.calls[-1].body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "user"]
    assert server.calls[-1].user == "Message:\nWell?"


def test_a_loop_without_end_fails(replay, server):
    case = replay('tool_results.get_loan = "again"\nchecks.max_words = 9', LOOKUP)
    assert "still calling tools after 12 rounds" in case["samples"][0]["details"][0]
    assert len(server.calls) == 12


def test_a_call_that_is_cut_off_gets_no_result(replay, server):
    cut = completion(None, "length", [("get_loan", {})])
    case = replay('tool_results.get_loan = "x"\nchecks.must_contain = ["May"]', cut)
    assert (case["samples"][0]["cut_off"], len(server.calls)) == (True, 1)


def test_a_later_turn_with_no_answer_makes_the_case_an_error(replay):
    case = replay('tool_results.get_loan = "x"\nchecks.max_words = 9', LOOKUP, Response(400, b"no"))
    assert case["status"] == "error"
