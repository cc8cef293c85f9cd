"""The SQLite file of answers. Faults are raised as they come; `cache` decides what they mean."""

import json
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from registry.checks.answer import ToolCall
from registry.models.types import Reply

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


class OtherFormat(sqlite3.Error):
    pass


def is_damage(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))


class ModelTotals(NamedTuple):
    model: str
    answers: int
    cost: float | None
    last_used: int


class Store:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        # Without a writable folder there can be no shared memory, which `immutable` does without.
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
        return Reply(tool_calls=calls, **fields)

    def put(self, key: str, model: str, reply: Reply) -> Reply:
        """Returns the answer that stands: another run may have stored one first."""
        value = json.dumps({name: getattr(reply, name) for name in Reply.__slots__})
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
        """Copy what can be read from each end of a damaged file. Checksums tell what is sound."""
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
