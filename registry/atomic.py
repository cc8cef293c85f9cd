"""Atomic file writes: a reader or a crash never sees a partly written file."""

import os
import stat
from pathlib import Path

from registry.errors import RegistryError


def write(path: Path, content: str | bytes, *, executable: bool = False) -> None:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a device or pipe, such as /dev/stdout, cannot be replaced
        else:
            _replace(path.resolve(), data, 0o777 if executable else 0o666)
    except OSError as error:
        raise RegistryError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(path: Path, data: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
