"""Runs the code that builds a prompt's messages, in worker processes."""

import asyncio
import posixpath
import threading
import weakref
from collections.abc import Collection, Coroutine, Mapping
from pathlib import Path
from typing import Any

from registry.errors import RegistryError
from registry.formats.built import INSTALLED, Program
from registry.redaction import Redactor
from registry.targets.worker import Workers
from registry.tree.base import Kind, Tree, join
from registry.tree.folder import FolderTree

SECONDS = 60.0
_MOST_TREES = 4  # each has a copy on disk, and a search for a cause tries many


class _Sources(Tree):
    """A tree without its installed packages, which are linked to and not copied."""

    def __init__(self, below: Tree) -> None:
        super().__init__()
        self._below = below

    def _kind(self, path: str) -> Kind | None:
        return self._below._kind(path)

    def _list(self, folder: str) -> Mapping[str, Kind]:
        return {name: k for name, k in self._below._list(folder).items() if name not in INSTALLED}

    def _content(self, path: str) -> bytes:
        return self._below._content(path)


class ProcessBuilder:
    """Rendering is synchronous everywhere, so the workers live on an event loop of their own."""

    def __init__(self, work_tree: Path, trusted: bool, keys: Collection[str]) -> None:
        self._work_tree, self._trusted, self._keys = work_tree, trusted, keys
        self._copies: dict[Tree, tuple[Tree, Workers]] = {}  # the one that was used last is last
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def __call__(self, program: Program, inputs: Mapping[str, Any]) -> Any:
        request: dict[str, Any] = {"command": program.command, "input": inputs, "seconds": SECONDS}
        if program.function:
            file, _, name = program.function.rpartition(":")
            request = {"module": file, "function": name, "kwargs": inputs}
        if not isinstance(program.tree, FolderTree):
            request |= self._lacking(program)
        redactor = Redactor(self._keys)
        with self._lock:
            loop = self._loop = self._loop or self._started()
            tree, workers = self._copy_of(program.tree, loop)
            try:
                call = workers.call(tree, program.home, request, SECONDS + 5)
                return redactor.data(_on(loop, call))
            except RegistryError as error:
                raise RegistryError(redactor.text(str(error))) from error

    def _copy_of(self, tree: Tree, loop: asyncio.AbstractEventLoop) -> tuple[Tree, Workers]:
        if tree not in self._copies:
            sources = tree if isinstance(tree, FolderTree) else _Sources(tree)
            self._copies[tree] = sources, Workers(True, self._trusted, self._keys)
        self._copies[tree] = self._copies.pop(tree)
        if len(self._copies) > _MOST_TREES:
            _on(loop, self._copies.pop(next(iter(self._copies)))[1].close())
        return self._copies[tree]

    def _lacking(self, program: Program) -> dict[str, Any]:
        """What a copy of a commit needs before the program can run in it."""
        paths = [path for word in program.command if (path := join(program.home, word))]
        files = [path for path in paths if program.tree.is_file(path)]
        folders = {
            p for file in (f"{program.home}/x", *files) for p in Path(file.lstrip("/")).parents
        }
        installed = (folder / name for folder in folders for name in INSTALLED)
        links = {
            posixpath.relpath(path.as_posix(), program.home or "."): str(self._work_tree / path)
            for path in installed
            if (self._work_tree / path).is_dir()
        }
        is_script = program.command and join(program.home, program.command[0]) in files
        return {"links": links, "scripts": program.command[:1] if is_script else []}

    def _started(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        weakref.finalize(self, _close, loop, self._copies)  # or when the interpreter exits
        return loop


def _on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(work, loop).result()


def _close(loop: asyncio.AbstractEventLoop, copies: Mapping[Tree, tuple[Tree, Workers]]) -> None:
    for _, workers in copies.values():
        _on(loop, workers.close())
    loop.call_soon_threadsafe(loop.stop)
