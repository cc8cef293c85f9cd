"""Git's plumbing through subprocess, for the commit hook, which cannot wait for GitPython."""

import os
import subprocess
import weakref
from pathlib import Path
from typing import IO, cast

from registry.errors import RegistryError, invalid
from registry.tree.base import refuse_oversize

_NO_GIT = "git is not installed, or not on PATH. Install git and run this again."


def git(root: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise RegistryError(_NO_GIT) from error
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise RegistryError(f"git {arguments[0]} failed: {reason}")
    return done.stdout


def nul_separated(output: bytes) -> list[str]:
    return [os.fsdecode(item) for item in output.split(b"\0") if item]


class ObjectReader:
    """Reads git objects by id through one long-lived process."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, object_id: str, path: str) -> bytes:
        if self._process is None:
            self._process = subprocess.Popen(
                ["git", "cat-file", "--batch"],
                cwd=self._root,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            self._stop = weakref.finalize(self, _stop, self._process)
        requests = cast(IO[bytes], self._process.stdin)
        replies = cast(IO[bytes], self._process.stdout)
        requests.write(f"{object_id}\n".encode())
        requests.flush()
        try:
            header = replies.readline().split()
            if len(header) != 3:
                raise invalid(path, None, "git does not have its content", "Run: git fetch")
            refuse_oversize(path, int(header[2]))
        except RegistryError:
            self._stop()  # unread content would be taken for the next reply
            self._process = None
            raise
        return replies.read(int(header[2]) + 1)[:-1]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()
