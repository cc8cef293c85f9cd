"""What users stored with an earlier release still opens, whole. Never edit tests/released/."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import release
from tests.support.project import CHECKOUT, settings
from tests.support.release import CACHE, as_bytes
from tests.support.tools import tool

RELEASES = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(CHECKOUT.glob("tests/released/*.json"))
}


@pytest.fixture(params=RELEASES)
def stored(request):
    return RELEASES[request.param]


@pytest.fixture(params=[name for name, each in RELEASES.items() if "catalog" in each])
def catalog(request, project):
    """A release's larger catalog, with its base committed on main."""
    recorded = RELEASES[request.param]["catalog"]
    project.commit(offline(recorded["base"]))
    return recorded


def offline(files):
    """The recorded server is gone, so a cache miss must not become a request."""
    return as_bytes({**files, "registry.toml": files["registry.toml"] + "\n[gate]\nmax_calls = 0"})


def restore_cache(project, statements):
    (project.root / CACHE).parent.mkdir()
    with closing(sqlite3.connect(project.root / CACHE)) as cache:
        cache.executescript("\n".join(statements))


def outcomes(report):
    """How often each case passed and failed, on each side."""
    return {
        (prompt["id"], prompt["head_version"], suite["name"], case["id"]): (
            case["status"],
            case["base"],
            case["head"],
        )
        for prompt in report["prompts"]
        for suite in prompt["suites"]
        for case in suite["cases"]
    }


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_its_files_cache_acceptance_and_baseline_still_apply(project, stored):
    project.commit(offline(stored["base"]))
    project.branch(as_bytes(stored["head"]))
    restore_cache(project, stored["cache"])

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


def test_its_content_hashes_are_the_same(project, catalog):
    for id, recorded in catalog["hashes"].items():
        assert project.run("show", id, "-f", "json").json["content_hash"] == recorded, id


def test_every_answer_comes_from_its_cache(project, catalog):
    restore_cache(project, catalog["cache"])
    for run in catalog["runs"]:
        report, recorded = project.run(*run["command"], "-f", "json").json, run["report"]
        answers = recorded["usage"]["calls"] + recorded["usage"]["cached"]
        assert (report["usage"]["calls"], report["usage"]["cached"]) == (0, answers), run["command"]
        assert (report["verdict"], outcomes(report)) == (recorded["verdict"], outcomes(recorded))


@pytest.mark.parametrize("id", [release.SOURCED, release.WESTERN])
def test_its_cache_answers_a_diff_and_the_search_for_the_cause(project, catalog, id):
    def cause(report):
        (prompt,) = (each for each in report["prompts"] if each["id"] == id)
        (attacks,) = (each for each in prompt["suites"] if each["name"] == "attack")
        return attacks["cases"][0]["cause"]

    project.branch(as_bytes(catalog["head"]))
    restore_cache(project, catalog["cache"])

    report = project.diff("--prompt", id).json

    assert (report["verdict"], report["usage"]["calls"]) == ("pass", 0)
    assert holds(cause(report), cause(catalog["report"]))


def test_its_acceptances_apply_to_prompts_and_the_chain(project, server, catalog):
    server.script = release.catalog_model
    project.commit({"registry.toml": settings(server)})
    project.branch(as_bytes(catalog["head"]))

    report = project.diff().json

    assert report["verdict"] == "pass"
    assert {(each["path"], each["reason"]) for each in report["excuses"]} == {
        (each["path"], each["reason"]) for each in catalog["report"]["excuses"]
    }


def test_the_catalogs_reports_lose_nothing(project, catalog):
    for run in (catalog, catalog["explore"], *catalog["runs"]):
        project.write({"run.json": json.dumps(run["report"])})
        assert holds(project.run("report", "run.json", "-f", "json").json, run["report"])


def test_its_explore_journal_is_resumed(project, catalog):
    explore = catalog["explore"]
    marks = explore["report"]["prompts"][0]["polytope"]["marks"]
    project.write(explore["journals"])

    report = project.run(*explore["command"], "--trials", len(marks) + 5, "-f", "json").json

    assert len(project.read("agent/calls.log").splitlines()) == 5
    assert report["prompts"][0]["polytope"]["marks"][: len(marks)] == marks


# Each loads a saved script and prints what it offers at the end of $LINE.
COMPLETING = {
    "bash": 'source saved; COMP_LINE=$LINE COMP_POINT=${#LINE}; _registry registry "${LINE##* }"; '
    'printf "%s\\n" "${COMPREPLY[@]}"',
    "zsh": "compdef() { }; compadd() { print -l -- ${(P)2} }; source ./saved; "
    'words=("${(@s: :)LINE}"); CURRENT=$#words; _registry',
    "fish": 'source saved; complete -C "$LINE"',
}
OFFERS = {
    "registry pro": ["promote"],
    "registry show we": ["western"],
    "registry show desk/sort@st": ["desk/sort@staging"],
    "registry promote desk/sort ": ["01", "02", "production", "staging"],
    "registry render sourced --case a": ["attack/leak"],
    "registry test --no-c": ["--no-cache"],
    "registry audit trace im": ["import"],
}


@pytest.mark.parametrize("shell", COMPLETING)
def test_its_completion_script_still_completes(project, catalog, shell):
    project.write({"saved": catalog["completion"][shell]})
    for line, offers in OFFERS.items():
        done = project.execute([tool(shell), "-c", COMPLETING[shell]], env={"LINE": line})
        assert sorted(done.stdout.splitlines()) == offers, (line, done.stderr)
