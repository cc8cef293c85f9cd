"""Trying again, backing off together, and knowing when to stop."""

import itertools
import random
import threading
import time
from email.utils import formatdate

import pytest

from registry import retries
from registry.models import quota
from registry.models.types import CallFailed, Draw, RunStopped
from registry.retries import retry_after
from tests.support.pool import ask, cases, question, served
from tests.support.server import HANG_UP, Response, ScriptedServer, completion


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF", 0.001)
    monkeypatch.setattr(quota, "_SECONDS_PER_RETRY", 0.1)


def error(status, message="no", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def in_turn(*replies):
    remaining = itertools.chain(replies, itertools.repeat("ok"))
    return lambda call: next(remaining)


PASSING = {
    "500": error(500),
    "529": error(529),
    "429": error(429),
    "reset": HANG_UP,
    "html": Response(200, b"<html>"),
    "cut json": Response(200, b'{"choices": [{"mess'),
    "no choices": Response(200, {"choices": []}),
    "deep json": Response(200, b"[" * 100_000),
    "error in a 200": error(200, code=502),
    "failed generation": completion("half", "error"),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried_and_each_attempt_counts(server, fault):
    server.script = in_turn(fault, fault)
    run = ask(served(server))
    assert (run.texts, run.spending.calls, len(server.calls)) == (["ok"], 3, 3)


@pytest.mark.parametrize(("status", "retries"), [(429, 0), (500, 0), (500, 2)])
def test_retries_bound_the_requests(server, status, retries):
    server.script = lambda call: error(status)
    assert isinstance(ask(served(server, retries=retries)).only, CallFailed)
    assert len(server.calls) == retries + 1


def test_retry_after_holds_back_every_call(server):
    arrivals = []

    def script(call):
        arrivals.append(time.monotonic())
        if call is server.calls[0]:
            return error(429, headers={"Retry-After": "1"})
        time.sleep(0.3 if call is server.calls[1] else 0)
        return "ok"

    server.script = script
    assert ask(served(server, concurrency=2), cases(4)).texts == ["ok"] * 4
    assert min(arrivals[2:]) - arrivals[0] >= 1


def test_the_forms_of_retry_after():
    assert retry_after({"Retry-After": "9", "retry-after-ms": "250"}) == 0.25
    assert 100 < retry_after({"Retry-After": formatdate(time.time() + 120, usegmt=True)}) <= 120
    assert retry_after({"Retry-After": "-1"}) == 0
    for nonsense in ("soon", "nan", "inf", "", "Mon, 1 Jan 99999999999 00:00:00 GMT"):
        assert retry_after({"Retry-After": nonsense}) is None


def test_a_storm_of_429s_loses_nothing(server, monkeypatch):
    monkeypatch.setattr(quota, "_SECONDS_PER_RETRY", 30)
    chance = random.Random(1)
    throttle = error(429, headers={"retry-after-ms": "1"})
    # Until the last few: with nothing else to get through, a storm and a quota look alike.
    answered = []

    def script(call):
        if len(answered) < 180 and chance.random() < 0.6:
            return throttle
        answered.append(call)
        return "ok"

    server.script = script
    assert ask(served(server), cases(200)).texts == ["ok"] * 200


HOPELESS = {
    "key was rejected": error(401),
    "api_key_env": error(403, "Permission denied"),
    "API key not valid": error(400, "API key not valid"),
    "'temperature' was rejected": error(400, "Unsupported value", param="temperature"),
    "max_completion_tokens": error(400, "'max_tokens' is not supported"),
    "/v1": error(404),
    "unknown to the server": error(400, code="model_not_found"),
    "quota is used up": error(429, code="insufficient_quota"),
    "86400 s": error(429, headers={"Retry-After": "86400"}),
    "redirect": Response(307, b"", {"Location": "/elsewhere"}),
}


@pytest.mark.parametrize("words", HOPELESS)
def test_a_hopeless_fault_stops_the_run_after_one_request(server, words):
    server.script = lambda call: HOPELESS[words]
    model = served(server, concurrency=1, params={"temperature": 1, "max_tokens": 9})
    failures = ask(model, cases(20)).outcomes
    assert all(isinstance(failure, RunStopped) and words in str(failure) for failure in failures)
    assert len(server.calls) == 1


def test_a_dead_endpoint_stops_the_run_and_costs_no_call():
    with ScriptedServer() as gone:
        model = served(gone)
    run = ask(model, cases(100))
    assert all(isinstance(failure, RunStopped) for failure in run.outcomes)
    assert gone.url in str(run.outcomes[0])
    assert run.spending.calls == 0


@pytest.mark.parametrize("fault", [error(500), error(429), error(400), HANG_UP])
def test_a_server_that_always_fails_is_left_alone(server, fault):
    server.script = lambda call: fault
    assert isinstance(ask(served(server), cases(1000)).outcomes[-1], RunStopped)
    assert len(server.calls) < 150


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(429),
        error(429, "Request too large for this model", {"Retry-After": "86400"}),
        error(400, "maximum context length exceeded; lower max_tokens"),
        Response(403, b"<h1>Request blocked</h1>"),
    ],
)
def test_one_case_that_always_fails_stops_no_other(server, fault, concurrency):
    server.script = lambda call: fault if call.user == "bad" else "ok"
    bad = [(question("bad"), Draw("bad", number=number)) for number in range(10)]
    model = served(server, concurrency=concurrency, retries=1, params={"max_tokens": 9})
    run = ask(model, bad + cases(20))
    assert [type(failure) for failure in run.outcomes[:10]] == [CallFailed] * 10
    assert run.texts[10:] == ["ok"] * 20


def test_a_quota_that_runs_out_midway_stops_the_run(server):
    server.script = lambda call: "ok" if len(server.calls) <= 5 else error(429)
    run = ask(served(server, concurrency=1), cases(100))
    assert isinstance(run.outcomes[-1], RunStopped)
    assert "0.4 s of waiting" in str(run.outcomes[-1])
    assert len(server.calls) < 30


def test_a_stall_ends_at_the_timeout(server):
    over = threading.Event()
    server.script = lambda call: over.wait(30) and HANG_UP
    failure = ask(served(server, timeout=0.1)).only
    over.set()
    assert "raise timeout" in str(failure)


@pytest.mark.parametrize("padding", [0, 285])
def test_an_echoed_key_is_masked_even_where_the_message_is_cut(server, monkeypatch, padding):
    monkeypatch.setenv("MODEL_KEY", "made-up-key-5150")
    server.script = lambda call: error(401, "x" * padding + call.headers["Authorization"] + " no")
    assert "made" not in str(ask(served(server, api_key_env="MODEL_KEY")).only)
