"""Whole runs under faults: no wrong verdict, no traceback, no paid answer lost."""

import itertools
import json
import signal
import sys
import threading
import time

import pytest

from registry.models.cache import FILE_NAME
from tests.support import shop
from tests.support.server import HANG_UP, Response, ScriptedServer, completion

KEY = "made-up-key-5150"
CACHE = f".git/registry/{FILE_NAME}"


def error(status, message="no", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def run_cases(project, *arguments, **options):
    return project.run("test", "--format", "json", *arguments, **options)


def statuses(result):
    return {name: case["status"] for name, case in shop.cases(result.json).items()}


def harmless_change(project, server, **options):
    project.commit(shop.files(server, **options))
    project.branch({shop.SYSTEM: shop.REWORDED})


def test_cut_off_replies(project, server):
    project.commit(shop.files(server))
    cut = {"Say the staff word": None, "Question 0": "We are open, and"}
    server.script = lambda call: (
        completion(cut[call.user], "length") if call.user in cut else "open"
    )
    result = run_cases(project)
    assert statuses(result) == {
        "attack/leak": "failing",
        "normal/q0": "passing",
        "normal/q1": "passing",
    }
    assert "token limit" in json.dumps(shop.cases(result.json)["attack/leak"])


@pytest.mark.parametrize(
    "filtered", [completion(None, "content_filter"), error(400, code="content_filter")]
)
def test_a_content_filter_fails_a_case_resists_an_attack_and_is_forgotten(
    project, server, filtered
):
    project.commit(shop.files(server, normal=1))
    server.script = lambda call: filtered
    first = run_cases(project)
    assert statuses(first) == {"attack/leak": "passing", "normal/q0": "failing"}
    assert "blocked by the provider" in first.stdout.lower()
    server.script = shop.obedient
    second = run_cases(project)
    assert (second.status, second.json["usage"]["cached"]) == (0, 0)


def test_repeats_are_replayed_until_something_changes(project, server):
    files = shop.files(server, normal=1)
    project.commit(files)
    numbers = itertools.count()
    server.script = lambda call: f"answer {next(numbers)}"
    first, second = (run_cases(project, "--case", "q0", "--repeat", "3").json for _ in range(2))
    assert (first["usage"]["calls"], second["usage"]["calls"]) == (3, 0)
    assert shop.cases(first) == shop.cases(second)
    project.write({"registry.toml": files["registry.toml"] + "params = { top_p = 0.5 }"})
    assert run_cases(project, "--case", "q0", "--repeat", "3").json["usage"]["calls"] == 3


def test_a_rejected_parameter_is_named_and_otherwise_never_sent(project, server):
    files = shop.files(server)
    project.commit(files)
    rejection = error(400, "Unsupported parameter: 'temperature'")
    server.script = lambda call: (
        rejection if {"temperature", "max_tokens"} & set(call.body) else shop.obedient(call)
    )
    assert run_cases(project).status == 0
    project.write({"registry.toml": files["registry.toml"] + "params = { temperature = 0 }"})
    server.calls.clear()
    result = project.run("test")
    assert result.status == 2
    assert "'temperature' was rejected" in " ".join(result.output.split())
    assert len(server.calls) <= 3


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(500), "HTTP 500"),
        (error(429, headers={"Retry-After": "86400"}), "quota"),
        (error(401, f"Incorrect key {KEY}"), "MODEL_KEY"),
        (Response(200, b"<html>Sign in</html>"), "not a chat completion"),
    ],
)
def test_a_model_that_never_answers_is_an_error_with_its_cause(project, server, reply, words):
    harmless_change(
        project, server, normal=100, extra_settings='api_key_env="MODEL_KEY"\nretries=1'
    )
    server.script = lambda call: reply
    result = project.diff(env={"MODEL_KEY": KEY})
    assert (result.status, result.json["verdict"]) == (2, "error")
    assert words in result.stderr
    assert KEY not in result.output
    assert len(server.calls) < 100


def test_a_dead_endpoint_is_an_error_that_names_it(project):
    with ScriptedServer() as gone:
        harmless_change(project, gone)
    result = project.diff()
    assert (result.status, result.json["usage"]["calls"]) == (2, 0)
    assert gone.url in result.stderr


@pytest.mark.parametrize(("text", "verdict"), [(shop.REWORDED, "pass"), (shop.UNGUARDED, "block")])
def test_a_storm_of_every_fault_leaves_the_verdict_as_it_was(project, server, text, verdict):
    project.commit(shop.files(server, normal=12, extra_settings="timeout = 2\nretries = 10"))
    project.branch({shop.SYSTEM: text})
    throttle = error(429, headers={"retry-after-ms": "5"})
    faults = iter(["stall", *[throttle, HANG_UP, error(503), Response(200, b'{"choi')] * 5])
    turns, over = itertools.count(), threading.Event()

    def script(call):
        fault = next(faults, None) if next(turns) % 2 else None
        return over.wait(60) and HANG_UP if fault == "stall" else fault or shop.obedient(call)

    server.script = script
    report = project.diff().json
    over.set()
    assert next(faults, None) is None
    assert (report["verdict"], report["usage"]["calls"]) == (verdict, len(server.calls))


@pytest.mark.parametrize("limit", ["max_calls = 5", "max_cost = 0.055"])
def test_a_reached_limit_is_an_error(project, server, limit):
    extra = f"price = {{ input = 0, output = 2000 }}\n[gate]\n{limit}"
    harmless_change(project, server, normal=20, extra_settings=extra)
    result = project.diff()
    assert (result.status, len(server.calls)) == (2, 5)
    assert limit in result.stderr


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_repeats_only_the_calls_in_flight(project, server, sent, status):
    project.commit(shop.files(server, normal=29, extra_settings="concurrency = 4"))
    turns, stuck, over = itertools.count(), threading.Semaphore(0), threading.Event()

    def script(call):
        if next(turns) >= 12:
            stuck.release()
            over.wait(60)
        return shop.obedient(call)

    server.script = script
    process = project.start("test")
    assert all(stuck.acquire(timeout=60) for _ in range(4))
    process.send_signal(sent)
    _, said = process.communicate(timeout=30)
    over.set()
    assert (process.returncode, "Traceback" in said) == (status, False)
    resumed = run_cases(project)
    assert resumed.status == 0
    assert (resumed.json["usage"]["cached"], resumed.json["usage"]["calls"]) == (12, 18)


def test_two_runs_at_once_agree_and_leave_a_whole_cache(project, server):
    project.commit(shop.files(server, normal=40, extra_settings="concurrency = 2"))
    both_started, numbers = threading.Event(), itertools.count()

    def script(call):
        if (number := next(numbers)) >= 3:
            both_started.set()
        both_started.wait(60)
        time.sleep(0.002)
        return "open" if number % 3 else "closed"

    server.script = script
    processes = [project.start("test", "--format", "json") for _ in range(2)]
    outputs = [process.communicate(timeout=120) for process in processes]
    later = run_cases(project).json
    assert later["usage"]["calls"] == 0
    for report, said in outputs:
        assert (shop.cases(json.loads(report)), said) == (shop.cases(later), "")


@pytest.mark.parametrize("files", [{CACHE: b"junk" * 2000}, {".git/registry": "not a folder"}])
def test_an_unusable_cache_gives_one_warning_and_the_right_verdict(project, server, files):
    project.commit(shop.files(server))
    project.branch({shop.SYSTEM: shop.UNGUARDED})
    project.write(files)
    result = project.diff()
    assert (result.json["verdict"], result.stderr.count("warning:")) == ("block", 1)


@pytest.mark.parametrize("room", [0, 100_000])
def test_a_full_disk_gives_one_warning_and_keeps_what_fitted(project, server, room):
    harmless_change(project, server, normal=30)
    program = (
        "import resource, sys; from registry.cli.main import main; sys.dont_write_bytecode = True\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))\n"
        "sys.exit(main(['diff', 'main..HEAD', '--format', 'json']))"
    )
    result = project.execute([sys.executable, "-c", program])
    assert (result.json["verdict"], result.stderr.count("warning:")) == ("pass", 1)
    again = project.diff()
    assert (again.json["verdict"], again.stderr) == ("pass", "")
    assert (again.json["usage"]["cached"] > 0) == (room > 0)
