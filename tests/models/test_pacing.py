"""Finding a server's capacity, sitting in its queue, and waiting out a quota."""

import heapq
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry import retries
from registry.models import quota
from registry.models.capacity import Capacity
from registry.models.types import CallFailed, RunStopped
from tests.support import shop
from tests.support.pool import ask, cases, served
from tests.support.server import HANG_UP, Response

THROTTLED = Response(429, {"message": "Too many requests, please wait before trying again."})


def simulate(serve, calls=400, timeout=60):
    """Keeps a Capacity full on a simulated clock. Returns its limit at each answer, and the refusals.

    `serve(now, busy)` gives the time of the answer, or None to turn the request away.
    """
    now, limits, refused, in_flight, order = 0.0, [], 0, [], itertools.count()
    capacity = Capacity(lambda: now)
    capacity.widen(16)
    while len(limits) < calls:
        while len(in_flight) < capacity.limit:
            done = serve(now, sum(answered for _, _, answered, _ in in_flight))
            entry = (done or now + 0.01, next(order), done is not None, capacity.sent())
            heapq.heappush(in_flight, entry)
        now, _, answered, sent = heapq.heappop(in_flight)
        if answered:
            capacity.answered(sent, timeout)
            limits.append(capacity.limit)
        else:
            capacity.turned_away()
            refused += 1
    return limits, refused


def test_the_limit_settles_at_what_a_server_admits():
    limits, refused = simulate(lambda now, busy: now + 1 if busy < 4 else None)
    assert set(limits) <= {4, 5}
    assert refused <= 12 + 8


def test_the_limit_returns_when_the_server_has_room_again():
    limits, _ = simulate(lambda now, busy: now + 1 if busy < 2 or now > 20 else None)
    assert (limits[10], limits[-1]) == (2, 16)


def test_a_queue_is_kept_within_half_the_timeout():
    ends = itertools.count(8, 8)
    limits, _ = simulate(lambda now, busy: next(ends))
    assert set(limits[20:]) <= {3, 4, 5}


@pytest.mark.parametrize(("seconds", "refusals"), [((1, 2), 0.2), ((2, 50), 0), ((40, 55), 0)])
def test_a_server_that_is_only_flaky_or_slow_stays_busy(seconds, refusals):
    chance = random.Random(1)
    limits, _ = simulate(
        lambda now, busy: None if chance.random() < refusals else now + chance.uniform(*seconds)
    )
    assert sum(limits) / len(limits) > 11
    assert max(limits) <= 16


def test_time_in_the_queue_of_a_server_that_answers_one_at_a_time_is_no_timeout(server):
    """Ollama's default, with the timeout 7.5 answers long, as 60 s is for answers of 8 s."""
    waiting, depths = [], []
    with ThreadPoolExecutor(1) as one_at_a_time:

        def script(call):
            waiting.append(call)
            depths.append(len(waiting))
            one_at_a_time.submit(time.sleep, 0.1).result()
            waiting.pop()
            return "ok"

        server.script = script
        run = ask(served(server, timeout=0.75, retries=0), cases(40))
    assert (run.texts, len(server.calls)) == (["ok"] * 40, 40)
    assert max(depths[-10:]) < 12


def test_answers_to_others_do_not_keep_a_lost_request_alive(server):
    over = threading.Event()

    def script(call):
        over.wait(60 if call.user == "q0" else 0.05)
        seen_again = [c.user for c in server.calls].count("q0") > 1
        return HANG_UP if over.is_set() else str(seen_again)

    server.script = script
    run = ask(served(server, timeout=0.5, concurrency=2, retries=1), cases(30))
    over.set()
    assert (type(run.outcomes[0]), run.texts[-1]) == (CallFailed, "True")


def test_a_server_too_slow_for_many_at_once_gets_fewer(server):
    over, turns = threading.Event(), itertools.count()
    server.script = lambda call: over.wait(60) and HANG_UP if next(turns) < 8 else "ok"
    run = ask(served(server, timeout=1, concurrency=8), cases(8))
    over.set()
    assert run.texts == ["ok"] * 8


def test_a_silent_server_is_given_up_after_two_timeouts(server):
    over = threading.Event()
    server.script = lambda call: over.wait(60) and HANG_UP
    run = ask(served(server, timeout=0.5), cases(100))
    over.set()
    assert all(isinstance(failure, RunStopped) for failure in run.outcomes)
    assert len(server.calls) <= 16 + 2


def with_a_quota(allowed, window, refusal):
    lock, answered_at = threading.Lock(), []

    def script(call):
        with lock:
            if len(answered_at) >= allowed and time.monotonic() < answered_at[-allowed] + window:
                return refusal
            answered_at.append(time.monotonic())
        return shop.obedient(call)

    return script


def test_a_quota_with_no_stated_wait_is_waited_out_by_one_call(server, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF", 0.005)  # four retries would last 0.15 s
    server.script = with_a_quota(10, 1.5, THROTTLED)
    run = ask(served(server), cases(20))
    assert None not in run.texts
    assert len(server.calls) < 20 + 10 + 10 + 15  # two rounds of refusals, then probes
    assert "rate limit" in run.warnings[0]


def test_the_wait_for_a_quota_has_a_bound_and_a_countdown(server, monkeypatch):
    monkeypatch.setattr(quota, "_SECONDS_PER_RETRY", 0.75)
    monkeypatch.setattr(quota, "COUNTDOWN_SECONDS", 0.5)
    monkeypatch.setattr(retries, "_LONGEST_BACKOFF", 0.5)
    server.script = lambda call: THROTTLED
    run = ask(served(server), cases(100))
    assert all(isinstance(failure, RunStopped) for failure in run.outcomes[-80:])
    assert "3 s of waiting" in str(run.outcomes[-1])
    left = [int(warning.split("at most ")[1].split()[0]) for warning in run.warnings]
    assert left == sorted(left, reverse=True) != left[::-1]


def test_a_run_waits_as_long_as_gemini_says_and_finishes(project, server):
    project.commit(shop.files(server, normal=5))
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "2s"}]
    refusal = Response(429, [{"error": {"code": 429, "message": "Quota", "details": details}}])
    server.script = with_a_quota(3, 2, refusal)
    result = project.run("test")
    assert (result.status, len(server.calls) <= 9) == (0, True)
    assert "Waiting 2 s to try again, and at most 120 s" in result.stderr
