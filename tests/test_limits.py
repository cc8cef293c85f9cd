"""Input past a limit is refused by a process whose memory and CPU time are capped."""

import sys

import pytest

from registry import limits
from tests.support import shop
from tests.support.server import Response
from tests.support.shop import FOLDER, SYSTEM, case

CASE = f"{FOLDER}/normal/q0.toml"
DEEP = "[" * 50_000 + "]" * 50_000
CAPPED = 'ulimit -v 1000000 && ulimit -t 30 && exec "$@"'


def capped(project, *arguments):
    return project.execute(
        ["bash", "-c", CAPPED, "-", sys.executable, "-m", "registry", *arguments]
    )


HOSTILE = {
    "template size": (SYSTEM, lambda: "a" * (limits.TEMPLATE_BYTES + 1), "limit of 2 MiB"),
    "template tags": (SYSTEM, lambda: "{{ question }}" * 100_000, "10,000 tags"),
    "template output": (SYSTEM, lambda: "{{ ('a' * 10**6) * 10**6 }}", "builds over"),
    "template nesting": (SYSTEM, lambda: "{{ " + DEEP + " }}", "nests too deeply"),
    "JSONL nesting": (f"{FOLDER}/normal/a.jsonl", lambda: '{"input": ' + DEEP + "}", "too deeply"),
    "dotted keys": (CASE, lambda: "[input]\n" + "a." * 100_000 + "a = 1", "levels deep"),
    "pattern length": (CASE, lambda: case("Hi", f'matches = "{"a" * 5000}"'), "2000 characters"),
    "pattern counts": (CASE, lambda: case("Hi", 'matches = "((a{999}){999}){999}"'), "repeats"),
}


@pytest.mark.parametrize(("path", "text", "cause"), HOSTILE.values(), ids=HOSTILE)
def test_a_file_past_a_limit(project, server, path, text, cause):
    project.write({**shop.files(server), path: text()})
    result = capped(project, "test")
    assert (result.status, server.calls) == (2, [])
    assert path in result.stderr
    assert cause in result.stderr
    assert len(result.stderr) < 2000


def test_a_huge_file_is_refused_unread(project, server):
    project.write(shop.files(server))
    with (project.root / CASE).open("wb") as sparse:
        sparse.truncate(20_000 * limits.MIB)
    assert "limit of 64 MiB" in capped(project, "test").stderr


def test_a_huge_reply_is_one_cases_error(project, server):
    project.write(shop.files(server, extra_settings="retries = 0"))
    huge = Response(body=b" " * (limits.REPLY_BYTES + 1))
    server.script = lambda call: huge if call.user == "Question 0" else shop.obedient(call)
    found = shop.cases(capped(project, "test", "-f", "json").json)
    assert (found["normal/q0"]["status"], found["normal/q1"]["status"]) == ("error", "passing")
