"""Which calls share an answer, and what happens when the cache is in trouble."""

import asyncio
import itertools
import os
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from registry.models import cache as cache_module
from registry.models.cache import FILE_NAME, Store
from registry.models.types import Draw
from registry.settings import Price
from tests.support.pool import ask, cases, open_pool, question, served
from tests.support.project import CHECKOUT
from tests.support.server import Response, completion

KEY = "made-up-key-5150"


@pytest.fixture
def counting(server):
    numbers = itertools.count()
    server.script = lambda call: f"answer {next(numbers)}"
    return server


def execute(folder, statement):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        return database.execute(statement).fetchall()


def test_repeats_differ_and_replay_in_order(counting, tmp_path):
    repeats = [(question("q"), Draw("c", number=number)) for number in range(3)]
    first, second = (ask(served(counting), repeats, cache=tmp_path) for _ in range(2))
    assert len(set(first.texts)) == len(counting.calls) == 3
    assert second.outcomes == first.outcomes
    assert (second.spending.calls, second.spending.cached) == (0, 3)


def test_whatever_can_change_an_answer_misses(counting, tmp_path):
    def tools(*names):
        return [{"type": "function", "function": {"parameters": dict.fromkeys(names)}}]

    model, plain = served(counting), (question("q"), Draw("c"))
    models = [
        model,
        model._replace(name="other"),
        model._replace(base_url=f"{counting.origin}/v2"),
        model._replace(params={"temperature": 0}),
    ]
    for each in models:
        ask(each, [plain], cache=tmp_path)
    asks = [
        (question("q "), Draw("c")),
        (question("q", params={"top_p": 1}), Draw("c")),
        (question("q", tools=tools("a", "b")), Draw("c")),
        (question("q", tools=tools("b", "a")), Draw("c")),
        (question("q"), Draw("d")),
        (question("q"), Draw("c", "case")),
        (question("q"), Draw("c", scope="head")),
    ]
    ask(model, asks, cache=tmp_path)
    assert len(counting.calls) == len(models) + len(asks)


def test_what_cannot_change_an_answer_hits(counting, tmp_path):
    ask(served(counting), cache=tmp_path)
    changes = {"key": "b", "concurrency": 1, "timeout": 9, "retries": 0, "api_key_env": "UNSET"}
    reply = ask(served(counting, price=Price(1e6, 0), **changes), cache=tmp_path).only
    assert (reply.text, reply.cost) == ("answer 0", 10)


def test_equal_asks_at_once_make_one_call(counting):
    assert ask(served(counting), cases(1) * 5).texts == ["answer 0"] * 5


@pytest.mark.parametrize(
    "first",
    [
        completion(None, "content_filter"),
        Response(400, {"error": {"message": "Filtered", "code": "content_filter"}}),
        Response(500),
    ],
)
def test_filters_and_errors_never_stand_in_for_a_later_draw(server, tmp_path, first):
    server.script = lambda call: first
    outcome = ask(served(server, retries=0), cache=tmp_path).only
    assert getattr(outcome, "ending", None) == (None if first.status == 500 else "filtered")
    server.script = lambda call: "ok"
    assert ask(served(server), cache=tmp_path).texts == ["ok"]


def test_a_key_is_masked_fresh_cached_and_on_disk(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)
    server.script = lambda call: completion(f"it is {KEY}", tool_calls=[("send", {"to": [KEY]})])
    fresh, cached = (ask(served(server, api_key_env="MODEL_KEY"), cache=tmp_path) for _ in "12")
    assert fresh.only == cached.only
    assert fresh.only.tool_calls[0].arguments == {"to": ["[redacted]"]}
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_cached_answers_outlast_a_rejected_key(server, tmp_path):
    ask(served(server), cases(3)[1:], cache=tmp_path)
    server.script = lambda call: Response(401)
    assert ask(served(server), cases(3), cache=tmp_path).texts == [None, "ok", "ok"]


def test_planning_sends_and_writes_nothing(server, tmp_path):
    async def planned():
        async with open_pool(cache=tmp_path) as pool:
            return [pool.is_cached(served(server), *each) for each in cases(2)]

    assert asyncio.run(planned()) == [False, False]
    assert list(tmp_path.iterdir()) == server.calls == []
    ask(served(server), cache=tmp_path)
    assert asyncio.run(planned()) == [True, False]


def test_a_forgotten_answer_is_asked_for_again(counting, tmp_path):
    async def forget():
        async with open_pool(cache=tmp_path) as pool:
            pool.model(served(counting)).forget(*cases(1)[0])

    model = served(counting, concurrency=1)
    ask(model, cases(2), cache=tmp_path)
    asyncio.run(forget())
    assert ask(model, cases(2), cache=tmp_path).texts == ["answer 2", "answer 1"]


def test_an_answer_is_kept_when_whoever_asked_has_left(server, tmp_path):
    async def impatient():
        async with open_pool(cache=tmp_path) as pool:
            asking = asyncio.create_task(pool.model(served(server)).ask(*cases(1)[0]))
            while not server.calls:
                await asyncio.sleep(0.001)
            asking.cancel()

    server.script = lambda call: time.sleep(0.1) or "late"
    asyncio.run(impatient())
    assert ask(served(server), cache=tmp_path).spending.calls == 0


@pytest.mark.parametrize("kept", [0, 4096])
def test_a_damaged_file_is_replaced(server, tmp_path, kept):
    ask(served(server), cases(3), cache=tmp_path)
    file = tmp_path / FILE_NAME
    file.write_bytes(file.read_bytes()[:kept] + b"junk" * 4000)
    second, third = (ask(served(server), cases(3), cache=tmp_path) for _ in range(2))
    assert second.texts == ["ok"] * 3
    assert ["damaged" in warning for warning in second.warnings] == [True]
    assert (third.spending.calls, third.warnings) == (0, [])


def test_one_damaged_page_loses_only_the_answers_on_it(server, tmp_path):
    ask(served(server), cases(200), cache=tmp_path)
    content = bytearray((tmp_path / FILE_NAME).read_bytes())
    start = content.index(b'{"text"', len(content) // 2) // 4096 * 4096
    content[start : start + 4096] = b"junk" * 1024
    (tmp_path / FILE_NAME).write_bytes(content)
    run = ask(served(server), cases(200), cache=tmp_path)
    assert run.texts == ["ok"] * 200
    assert 0 < run.spending.calls < 30


def test_a_lock_that_is_never_released_gives_one_warning(server, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "_BUSY_SECONDS", 0.05)
    ask(served(server), cache=tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as other:
        other.execute("BEGIN EXCLUSIVE")
        run = ask(served(server), cases(5), cache=tmp_path)
    assert (run.texts, run.spending.cached) == (["ok"] * 5, 1)
    assert ["locked" in warning for warning in run.warnings] == [True]


def test_an_altered_value_is_asked_for_again(server, tmp_path):
    ask(served(server), cache=tmp_path)
    execute(tmp_path, "UPDATE answers SET reply = replace(reply, '\"ok\"', '\"no\"')")
    runs = [ask(served(server), cache=tmp_path) for _ in range(2)]
    assert [(run.texts, run.spending.calls) for run in runs] == [(["ok"], 1), (["ok"], 0)]


def test_a_later_format_is_left_as_it_is(server, tmp_path):
    execute(tmp_path, "PRAGMA user_version = 99")
    run = ask(served(server), cases(3), cache=tmp_path)
    assert run.texts == ["ok"] * 3
    assert ["format 99" in warning for warning in run.warnings] == [True]
    assert execute(tmp_path, "PRAGMA user_version") == [(99,)]


def test_a_cache_that_cannot_be_written_is_still_read(server, tmp_path, monkeypatch):
    def unwritable(path, read_only=False):  # permissions would not stop a test that runs as root
        if not read_only:
            raise sqlite3.OperationalError("unable to open database file")
        return Store(path, read_only=True)

    ask(served(server), cases(2), cache=tmp_path)
    monkeypatch.setattr(cache_module, "Store", unwritable)
    run = ask(served(server), cases(5), cache=tmp_path)
    assert (run.texts, run.spending.cached, len(run.warnings)) == (["ok"] * 5, 2, 1)


def test_a_cached_run_imports_no_client(server, project, tmp_path):
    ask(served(server), cache=tmp_path)
    program = (
        "import pathlib, sys; from tests.support.pool import *\n"
        f"model = ModelSettings('scripted', base_url='{server.url}')\n"
        "print(ask(model, cache=pathlib.Path(sys.argv[1])).texts)\n"
        "print({'aiohttp', 'litellm', 'httpx', 'numpy'} & set(sys.modules))"
    )
    result = project.execute([sys.executable, "-c", program, tmp_path], cwd=CHECKOUT)
    assert result.output.split() == ["['ok']", "set()"]


class TestCommand:
    @pytest.fixture
    def folder(self, project, server):
        folder = project.root / ".git" / "registry"
        ask(served(server, name="priced", price=Price(1e5, 0)), cases(3), cache=folder)
        ask(served(server, name="other"), cases(2), cache=folder)
        return folder

    def test_show(self, project, folder):
        summary = project.run("cache", "--format", "json").json
        rows = [(row["model"], row["answers"], row["cost"]) for row in summary["models"]]
        assert rows == [("other", 2, None), ("priced", 3, 3)]
        assert "5 answers" in project.run("cache", "show").stdout

    def test_prune_spares_what_a_run_has_used(self, project, folder, server):
        execute(folder, "UPDATE answers SET used = used - 40 * 86400")
        ask(served(server, name="other"), cases(1), cache=folder)
        assert "Removed 0 answers" in project.run("cache", "prune", "--older-than", "50").stdout
        assert "Removed 4 answers" in project.run("cache", "prune").stdout
        assert ask(served(server, name="other"), cases(1), cache=folder).spending.cached == 1

    def test_prune_one_model(self, project, folder):
        assert "'priced'" in project.run("cache", "prune", "--all", "--model", "pricd").stderr
        summary = project.run("cache", "prune", "--all", "--model", "priced", "-f", "json").json
        assert summary["removed"] == 3
        assert execute(folder, "SELECT DISTINCT model FROM answers") == [("other",)]

    def test_what_explore_keeps_is_shown_and_pruned(self, project, folder):
        names = ("old.jsonl", "new.jsonl", "page.html", "notes.txt")
        project.write({f".git/registry/explore/{name}": "12345" for name in names})
        os.utime(folder / "explore" / "old.jsonl", (0, 0))
        assert "3 files (journals and pages)" in project.run("cache").stdout
        project.run("cache", "prune", "--all", "--model", "priced")
        summary = project.run("cache", "prune", "-f", "json").json
        assert summary["explore"] == {"files": 2, "bytes": 10, "removed": 1}
        assert "2 answers and 2 files" in project.run("cache", "prune", "--all").stdout
        assert [path.name for path in (folder / "explore").iterdir()] == ["notes.txt"]

    def test_no_cache_and_a_damaged_one(self, project):
        assert "0 answers" in project.run("cache", "prune").stdout
        project.write({f".git/registry/{FILE_NAME}": b"junk" * 100})
        result = project.run("cache")
        assert (result.status, "Delete it" in result.stderr) == (2, True)
