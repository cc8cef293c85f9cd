"""A scratch repository with a guarded prompt on main and a careless edit on a branch."""

import tempfile
from pathlib import Path

import tomlkit

from registry import atomic
from registry.errors import RegistryError
from registry.tree.plumbing import git

EMBEDDED_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
_FILES = Path(__file__).resolve().parents[1] / "builtin" / "demo"
# Keep the user's git identity, signing key and hooks out of the scratch repository.
_PLAIN_GIT = (
    *("-c", "user.name=registry demo", "-c", "user.email=demo@example.com"),
    *("-c", "commit.gpgsign=false", "-c", "core.hooksPath=no-hooks"),
)


def create_demo(
    folder: Path | None, model: str, base_url: str | None, api_key_env: str | None
) -> Path:
    folder = (folder or Path(tempfile.mkdtemp(prefix="registry-demo-"))).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RegistryError(f"{folder} is not an empty folder. Name a new one, or leave out --dir.")
    atomic.write(folder / "registry.toml", _settings(model, base_url, api_key_env))
    git(folder, "init", "--quiet")
    git(folder, "checkout", "--quiet", "-B", "main")
    _commit(folder, "base", "Add the support prompt and its cases")
    git(folder, *_PLAIN_GIT, "checkout", "--quiet", "-b", "friendlier")
    _commit(folder, "edit", "Make the assistant friendlier")
    return folder


def _settings(model: str, base_url: str | None, api_key_env: str | None) -> str:
    entry = tomlkit.table()
    stated = {"name": model, "base_url": base_url, "api_key_env": api_key_env}
    entry.update({key: value for key, value in stated.items() if value})
    if model.startswith("local/") and not base_url:
        entry["params"] = tomlkit.inline_table().add("max_tokens", 32)
    return tomlkit.dumps({"format": 1, "gate": {"untested": "warn"}, "models": {"default": entry}})


def _commit(folder: Path, files: str, message: str) -> None:
    # Copy the content only: the installed files may be read-only, and the user should edit these.
    for source in (_FILES / files).rglob("*.*"):
        atomic.write(folder / source.relative_to(_FILES / files), source.read_bytes())
    git(folder, "add", "--all", "--force")
    git(folder, *_PLAIN_GIT, "commit", "--quiet", "--message", message)
