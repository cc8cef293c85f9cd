"""What users stored with an earlier release still opens, whole. Never edit tests/released/."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import CHECKOUT
from tests.support.release import CACHE


@pytest.fixture(params=sorted(CHECKOUT.glob("tests/released/*.json")), ids=lambda path: path.stem)
def stored(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_its_files_cache_acceptance_and_baseline_still_apply(project, stored):
    # The recorded server is gone, so a cache miss must not become a request.
    offline = stored["base"]["registry.toml"] + "\n[gate]\nmax_calls = 0"
    project.commit({**stored["base"], "registry.toml": offline})
    project.branch(stored["head"])
    (project.root / CACHE).parent.mkdir()
    with closing(sqlite3.connect(project.root / CACHE)) as cache:
        cache.executescript("\n".join(stored["cache"]))

    report = project.diff().json

    assert (report["verdict"], report["usage"]["cached"]) == (
        "pass",
        stored["report"]["usage"]["calls"],
    )
    assert report["excuses"][0]["reason"] == "It is public now"
    assert project.run("scan", "-f", "json").json["findings"] == []


def test_its_report_loses_nothing(project, stored):
    project.write({"run.json": json.dumps(stored["report"])})
    assert holds(project.run("report", "run.json", "-f", "json").json, stored["report"])
