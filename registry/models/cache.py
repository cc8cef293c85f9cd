"""The cache of model answers: how a key is made, the SQLite file, and recovery from damage.

A cache that cannot be used gives one warning and never ends a run.
"""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from registry.checks.answer import ToolCall
from registry.hashing import digest
from registry.models.local.folders import fingerprint, folder_named
from registry.models.providers import route_of
from registry.models.types import Draw, Reply, Request
from registry.settings import ModelSettings

# Settings that are left out of a key. All others are in it, so a new setting is safe by default.
# `params` do enter the key, but only after they are merged with the request's own.
_NO_EFFECT = {"key", "api_key_env", "concurrency", "timeout", "retries", "price", "params"}
_STORED_IF_SET = {"cache_read_tokens", "cache_write_tokens", "reasoning"}
_SEEDS = 2**31
FILE_NAME = "answers.sqlite3"
DAMAGED_NAME = "answers.damaged"
FORMAT = 1
DAY = 86400
_BUSY_SECONDS = 5.0
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (
    key TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    reply TEXT NOT NULL,       -- JSON
    checksum INTEGER NOT NULL, -- SQLite does not notice damage inside a value
    cost REAL,
    used INTEGER NOT NULL      -- Unix time, to within a day
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def as_sent(settings: ModelSettings, request: Request, draw: Draw) -> Request:
    """The request with the model's default parameters merged in, and a seed for this sample."""
    params = {**settings.params, **request.params}
    # With one seed, every sample would be the same. Only the first keeps the user's seed.
    if "seed" in params and draw != Draw(draw.case):
        params["seed"] = int(digest(params["seed"], draw)[:8], 16) % _SEEDS
    tools = [dict(tool) for tool in request.tools]
    return Request(list(request.messages), params, tools, request.reasoning)


def model_identity(settings: ModelSettings) -> str:
    counted = {name: value for name, value in settings._asdict().items() if name not in _NO_EFFECT}
    route = route_of(settings)
    folder = folder_named(route.model) if route.transport == "local" else None
    weights = fingerprint(folder) if folder else None
    return digest({**counted, "provider": dict(settings.provider)}, route, weights)


def cache_key(identity: str, sent: Request, draw: Draw) -> str:
    # The order of a schema's properties matters to a model, but `digest` ignores key order.
    schemas = json.dumps([sent.tools, sent.params.get("response_format")], default=str)
    return digest(identity, sent.messages, sent.params, schemas, draw)


def _is_empty(reply: Reply) -> bool:
    """An outage can look like this. Kept as base's answer, it would hide later regressions."""
    return not (reply.text.strip() or reply.tool_calls)


class OtherFormat(sqlite3.Error):
    """Another release wrote the file, in a format that this one cannot read."""


def is_damage(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))


class ModelTotals(NamedTuple):
    model: str
    answers: int
    cost: float | None
    last_used: int


class Store:
    """The SQLite file. Its methods raise sqlite3.Error, which `Cache` handles."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        # SQLite's shared-memory file needs a writable folder, unless the database is `immutable`.
        options = "?mode=ro&immutable=1" if read_only else ""
        self._db = sqlite3.connect(
            path.absolute().as_uri() + options,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            uri=True,
        )
        self._stale: list[str] = []
        try:
            self._prepare(read_only)
        except sqlite3.Error:
            self._db.close()
            raise

    def _prepare(self, read_only: bool) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT):
            raise OtherFormat(f"it has format {version}, and this release reads format {FORMAT}")
        if read_only:
            return
        # With a write-ahead log a commit survives the process without waiting for the disk.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not version:
            self._use_write_ahead_log()
            self._db.executescript(_SCHEMA)

    def _use_write_ahead_log(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # When two runs create the file at once, this statement ignores the busy timeout.
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def get(self, key: str) -> Reply | None:
        query = "SELECT CAST(reply AS BLOB), checksum, used + 0 FROM answers WHERE key = ?"
        value, checksum, used = self._db.execute(query, (key,)).fetchone() or (None, None, None)
        if value is None or checksum != zlib.crc32(key.encode() + value):
            return None
        if (used or 0) < time.time() - DAY:
            self._stale.append(key)
        fields = json.loads(value)
        calls = tuple(ToolCall(*call) for call in fields.pop("tool_calls"))
        reply = Reply(tool_calls=calls, **fields)
        return None if _is_empty(reply) else reply  # release 0.1.0 stored these

    def put(self, key: str, model: str, reply: Reply) -> Reply:
        """Returns the stored answer, which is another run's if that run stored one first."""
        fields = {name: getattr(reply, name) for name in Reply.__slots__ if name != "origin"}
        value = json.dumps({k: v for k, v in fields.items() if v or k not in _STORED_IF_SET})
        row = (key, model, value, zlib.crc32((key + value).encode()), reply.cost, int(time.time()))
        if self._db.execute("INSERT OR IGNORE INTO answers VALUES (?,?,?,?,?,?)", row).rowcount:
            return reply
        if earlier := self.get(key):
            return earlier
        self._db.execute("REPLACE INTO answers VALUES (?,?,?,?,?,?)", row)
        return reply

    def delete(self, key: str) -> None:
        self._db.execute("DELETE FROM answers WHERE key = ?", (key,))

    def stop_waiting(self) -> None:
        """From now on, fail at once where another process holds the file."""
        self._db.execute("PRAGMA busy_timeout = 0")

    def salvage(self, damaged: Path) -> None:
        """Copy the readable rows from each end of a damaged file. `get` rejects corrupt ones."""
        with suppress(sqlite3.Error), closing(Store(damaged, read_only=True)) as old, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for direction in ("ASC", "DESC"):
                with suppress(sqlite3.Error):
                    rows = old._db.execute(f"SELECT * FROM answers ORDER BY rowid {direction}")
                    self._db.executemany("INSERT OR IGNORE INTO answers VALUES (?,?,?,?,?,?)", rows)

    def note_use(self) -> None:
        """Record which answers were read, in one write, so that pruning spares them."""
        if self._stale:
            now = int(time.time())
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                rows = ((now, key) for key in self._stale)
                self._db.executemany("UPDATE answers SET used = ? WHERE key = ?", rows)

    def totals(self) -> list[ModelTotals]:
        query = """
            SELECT model, count(*), CASE WHEN count(cost) = count(*) THEN sum(cost) END, max(used)
            FROM answers GROUP BY model ORDER BY model
        """
        return [ModelTotals(*row) for row in self._db.execute(query)]

    def prune(self, unused_since: float, model: str | None) -> int:
        query = "DELETE FROM answers WHERE used <= ? AND model = coalesce(?, model)"
        removed = self._db.execute(query, (unused_since, model)).rowcount
        if removed:
            self._db.execute("VACUUM")
        return removed

    def close(self) -> None:
        self._db.close()


class Cache:
    """A `Store` that never raises. Answers that cannot be saved are kept in memory."""

    def __init__(self, folder: Path | None, warn: Callable[[str], None]) -> None:
        self._path = folder / FILE_NAME if folder else None
        self._warn = warn
        self._store: Store | None = None
        self._warned = self._replaced = False
        # Within a run, the same sample gets the same answer, even if it cannot be stored.
        self._unsaved: dict[str, tuple[str, Reply]] = {}

    def get(self, key: str) -> Reply | None:
        if key in self._unsaved:
            return self._unsaved[key][1]
        return self._use(lambda store: store.get(key))

    def put(self, key: str, model: str, reply: Reply) -> Reply:
        """Returns the stored answer, so that two concurrent runs agree with their reruns."""
        lasting = not _is_empty(reply)
        if lasting and (stored := self._use(lambda s: s.put(key, model, reply), create=True)):
            return stored
        self._unsaved[key] = model, reply
        return reply

    def forget(self, key: str) -> None:
        self._unsaved.pop(key, None)
        self._use(lambda store: store.delete(key))

    def close(self) -> None:
        if self._store:
            with suppress(sqlite3.Error), closing(self._store) as store:
                for key, (model, reply) in self._unsaved.items():  # the disk may have space now
                    store.put(key, model, reply)
                store.note_use()
        self._store = self._path = None

    def _use(self, action: Callable[[Store], Reply | None], create: bool = False) -> Reply | None:
        try:
            return action(store) if (store := self._open(create=create)) else None
        except (sqlite3.Error, OSError) as error:
            return self._use(action, create) if self._recover(error) else None

    def _open(self, *, create: bool) -> Store | None:
        path = self._path
        if self._store or path is None or not (create or path.exists()):
            return self._store
        self._path = None  # one try: a file that will not open would slow every call
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._store = Store(path)
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                self._path = path
                raise
            self._give_warning(path, error)
            if path.is_file() and not isinstance(error, OtherFormat):
                self._store = Store(path, read_only=True)
        else:
            self._path = path
        return self._store

    def _recover(self, error: Exception) -> bool:
        """Put a damaged file aside, once. Returns whether a new one can take its place."""
        path = self._path
        if path is None:
            return False
        if is_damage(error):
            if self._store:
                self._store.close()
            self._store = None
            if not self._replaced and _put_aside(path):
                self._replaced = True
                self._warn(f"The cache {path} is damaged ({error}). What is readable is kept.")
                with suppress(sqlite3.Error, OSError):
                    if store := self._open(create=True):
                        store.salvage(path.with_name(DAMAGED_NAME))
                return True
            self._path = None
        elif self._store:
            self._store.stop_waiting()  # or a held lock would cost seconds for every answer
        self._give_warning(path, error)
        return False

    def _give_warning(self, path: Path, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            self._warn(
                f"Cannot use the cache {path}: {getattr(error, 'strerror', None) or error}. "
                "The run goes on, but its new answers may not be kept. "
                "Set REGISTRY_CACHE_DIR to use another folder."
            )


def _put_aside(path: Path) -> bool:
    try:
        for suffix in ("-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        path.replace(path.with_name(DAMAGED_NAME))
    except OSError as error:
        return isinstance(error, FileNotFoundError)  # another run has just moved it
    return True
