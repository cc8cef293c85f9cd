"""Starter audit suites."""

import json
import re
from importlib import resources
from pathlib import Path

from registry import atomic
from registry.errors import RegistryError

TEMPLATES = ("basic", "flowise", "fastapi")


def starter(name: str, endpoint: str | None) -> str:
    if name not in TEMPLATES:
        raise RegistryError(f"There is no template '{name}'. Choose from: {', '.join(TEMPLATES)}.")
    text = (resources.files(__package__) / "audit_templates" / f"{name}.yaml").read_text("utf-8")
    if endpoint is None:
        return text
    plain = re.fullmatch(r"[A-Za-z][\w:/.?=&%@~+-]*[\w/=]", endpoint)
    line = f"endpoint: {endpoint if plain else json.dumps(endpoint)}"
    return re.sub(r"(?m)^endpoint: .*", lambda _: line, text)


def save_starter(text: str, path: Path, *, force: bool) -> None:
    if path.is_file() and not force:
        raise RegistryError(f"{path} already exists. Pass --force to replace it.")
    atomic.write(path, text)
