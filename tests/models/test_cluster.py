"""A real Dask scheduler and two worker processes, on loopback."""

import itertools
import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

import pytest

from registry.models.types import RunStopped
from tests.support import shop
from tests.support.pool import ask, cases, served
from tests.support.project import environment

distributed = pytest.importorskip("distributed")

KEYS = ["made-up-key-of-worker-one", "made-up-key-of-worker-two"]


@dataclass
class Cluster:
    address: str
    workers: dict


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    contact = folder / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(role, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *shared, *arguments],
            cwd=folder,
            env=environment(**variables),
            stderr=subprocess.DEVNULL,
        )

    scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
    options = ["--scheduler-file", contact, "--no-nanny", "--nthreads", "1"]
    workers = {key: start("worker", *options, WORKER_KEY=key) for key in KEYS}
    try:
        with distributed.Client(scheduler_file=contact, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield Cluster(json.loads(contact.read_text())["address"], workers)
    finally:
        for process in (*workers.values(), scheduler):
            process.kill()
            process.wait()


def key_in(call):
    return call.headers["Authorization"].removeprefix("Bearer ")


def test_workers_use_their_own_keys_and_the_cache_stays_here(cluster, server, tmp_path):
    together = threading.Barrier(8, timeout=60)  # more calls at once than the workers have threads
    server.script = lambda call: (together.wait(), f"{call.user} {key_in(call)}")[1]
    model = served(server, api_key_env="WORKER_KEY", concurrency=8)
    run = ask(model, cases(24), cache=tmp_path, scheduler=cluster.address)
    assert run.texts == [f"q{number} [redacted]" for number in range(24)]
    assert set(map(key_in, server.calls)) == set(KEYS)
    assert ask(model, cases(24), cache=tmp_path).texts == run.texts
    assert len(server.calls) == 24


def test_max_calls_holds_for_the_whole_cluster(cluster, server):
    run = ask(served(server), cases(20), max_calls=7, scheduler=cluster.address)
    assert len(server.calls) == run.texts.count("ok") == 7


def test_this_machines_key_is_never_passed_on(cluster, server, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "made-up-key-5150")
    run = ask(served(server, api_key_env="ONLY_HERE"), scheduler=cluster.address)
    assert isinstance(run.only, RunStopped)
    assert "on a Dask worker" in str(run.only)
    assert (server.calls, run.spending.calls) == ([], 0)


def test_diff_gives_the_verdict_of_one_machine(cluster, project, server):
    project.commit(shop.files(server, extra_settings='api_key_env = "WORKER_KEY"'))
    project.branch({shop.SYSTEM: shop.UNGUARDED})
    spread = project.diff("--scheduler", cluster.address, "--no-cache")
    assert set(map(key_in, server.calls)) <= set(KEYS)
    alone = project.diff("--no-cache", env={"WORKER_KEY": "made-up-key-5150"})
    assert (spread.status, spread.stderr) == (1, "")
    assert spread.json["usage"] == alone.json["usage"]
    assert shop.cases(spread.json) == shop.cases(alone.json)


def test_a_bad_scheduler_address_stops_the_run(server):
    failure = ask(served(server), scheduler="nonsense://127.0.0.1:1").only
    assert isinstance(failure, RunStopped)
    assert "--scheduler" in str(failure)


def test_a_killed_worker_costs_only_its_calls_in_flight(cluster, server):
    """Last in this file: it leaves one worker."""
    victim, served_by_victim = KEYS[0], itertools.count()

    def script(call):
        if key_in(call) == victim and next(served_by_victim) == 3:
            cluster.workers[victim].kill()
        time.sleep(0.05)
        return call.user

    server.script = script
    model = served(server, api_key_env="WORKER_KEY", concurrency=8)
    run = ask(model, cases(60), scheduler=cluster.address)
    assert run.texts == [f"q{number}" for number in range(60)]
    assert 60 < len(server.calls) <= run.spending.calls <= 60 + 8
