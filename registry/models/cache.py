"""Answers already paid for. A cache in trouble gives one warning and never ends a run."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

from registry.models.store import DAMAGED_NAME, FILE_NAME, OtherFormat, Store, is_damage
from registry.models.types import Reply


class Cache:
    def __init__(self, folder: Path | None, warn: Callable[[str], None]) -> None:
        self._path = folder / FILE_NAME if folder else None
        self._warn = warn
        self._store: Store | None = None
        self._warned = self._replaced = False
        # Equal draws share one answer within a run, even if it cannot be stored.
        self._unsaved: dict[str, tuple[str, Reply]] = {}

    def get(self, key: str) -> Reply | None:
        if key in self._unsaved:
            return self._unsaved[key][1]
        try:
            store = self._open(create=False)
            return store.get(key) if store else None
        except (sqlite3.Error, OSError) as error:
            return self.get(key) if self._recover(error) else None

    def put(self, key: str, model: str, reply: Reply) -> Reply:
        """Returns the answer that stands, so that two runs at once agree with their reruns."""
        try:
            if store := self._open(create=True):
                return store.put(key, model, reply)
        except (sqlite3.Error, OSError) as error:
            if self._recover(error):
                return self.put(key, model, reply)
        self._unsaved[key] = model, reply
        return reply

    def forget(self, key: str) -> None:
        self._unsaved.pop(key, None)
        try:
            if store := self._open(create=False):
                store.delete(key)
        except (sqlite3.Error, OSError) as error:
            if self._recover(error):
                self.forget(key)

    def close(self) -> None:
        if self._store:
            with contextlib.suppress(sqlite3.Error), contextlib.closing(self._store) as store:
                for key, (model, reply) in self._unsaved.items():  # there may be room by now
                    store.put(key, model, reply)
                store.note_use()
        self._store = self._path = None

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
                with contextlib.suppress(sqlite3.Error, OSError):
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
                "REGISTRY_CACHE_DIR names another folder."
            )


def _put_aside(path: Path) -> bool:
    try:
        for suffix in ("-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        path.replace(path.with_name(DAMAGED_NAME))
    except OSError as error:
        return isinstance(error, FileNotFoundError)  # another run has just moved it
    return True
