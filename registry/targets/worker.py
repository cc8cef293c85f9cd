"""Runs a repository's Python in processes of its own, so that it cannot crash or stall a run."""

import asyncio
import json
import os
import re
import signal
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from registry import limits
from registry.errors import RegistryError, collecting
from registry.tree.base import Tree
from registry.tree.folder import FolderTree

_PROGRAM = Path(__file__).with_name("worker_program.py")
_CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


def export(tree: Tree, scratch: Path) -> Path:
    """The tree's own folder, or else `scratch` filled with its files. Links become copies."""
    if isinstance(tree, FolderTree):
        return tree.root
    for path in tree.walk():
        with collecting([]):  # oversize files and links that leave the tree stay behind
            if (content := tree.read(path)) is not None:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(content)
    return scratch


class CodeFailed(RegistryError):
    """The repository's code raised, exited or ran out of time."""


class CodeNotLoaded(RegistryError):
    """The module, function or class cannot be imported, so no call can succeed."""


class Workers:
    """Code from a side that is not trusted gets an environment without credentials."""

    def __init__(self, allowed: bool, trusted: bool = True, keys: Collection[str] = ()) -> None:
        self._allowed = allowed
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if trusted or not (value in keys or _CREDENTIAL.search(name))
        }
        self._cleanup = ExitStack()
        self._exports: dict[Tree, Path] = {}
        self._idle: dict[tuple[object, ...], list[asyncio.subprocess.Process]] = {}
        self._running: set[asyncio.subprocess.Process] = set()

    def require(self, purpose: str, language: str = "Python") -> None:
        if not self._allowed:
            raise RegistryError(
                f"{purpose} runs {language} from the repository. If you trust it, add --allow-code."
            )

    async def call(
        self,
        tree: Tree,
        folder: str,
        request: Mapping[str, Any],
        seconds: float = 60,
        command: Sequence[str] | None = None,
    ) -> Any:
        """Serve one request of worker_program.py, with `folder` as working and import folder.

        Each call in flight has a process to itself, so callers bound their own concurrency.
        `command` starts another program that answers in the same way.
        """
        self.require("This")
        home = self._on_disk(tree) / folder
        idle = self._idle.setdefault((home, *(command or ())), [])
        process = idle.pop() if idle else await self._start(home, command)
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
                await process.stdin.drain()
                reply = json.loads(await process.stdout.readline())
        except TimeoutError as error:
            await self._stop(process)
            raise CodeFailed(f"no result within {seconds:g} s") from error
        except (ValueError, ConnectionError) as error:
            await self._stop(process)
            raise CodeFailed("the process ended, or its result was too large") from error
        idle.append(process)
        if "not_loaded" in reply:
            raise CodeNotLoaded(reply["not_loaded"])
        if "raised" in reply:
            raise CodeFailed(reply["raised"])
        return reply["result"]

    async def close(self) -> None:
        for process in list(self._running):
            await self._stop(process)
        self._cleanup.close()

    def _on_disk(self, tree: Tree) -> Path:
        if tree not in self._exports:
            scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="registry-"))
            self._exports[tree] = export(tree, Path(scratch))
        return self._exports[tree]

    async def _start(self, home: Path, command: Sequence[str] | None) -> asyncio.subprocess.Process:
        # -B leaves the work tree as it is, and -P keeps our own folder off the import path.
        process = await asyncio.create_subprocess_exec(
            *(command or (sys.executable, "-B", "-P", str(_PROGRAM))),
            cwd=home,
            env=self._environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=limits.REPLY_BYTES,
        )
        self._running.add(process)
        return process

    async def _stop(self, process: asyncio.subprocess.Process) -> None:
        self._running.discard(process)
        # Not process.kill(): it polls, and can reap the child before asyncio's watcher does.
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        # Waiting needs the pipes closed, and the code may have left a child that holds them.
        for descriptor in (0, 1):
            process._transport.get_pipe_transport(descriptor).close()  # type: ignore[attr-defined]
        await process.wait()
