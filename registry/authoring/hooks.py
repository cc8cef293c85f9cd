"""Installs the commit hook for teams that do not use pre-commit."""

import os
import sys
from pathlib import Path

from registry import atomic
from registry.tree.location import SETTINGS_FILE
from registry.tree.plumbing import git

_SHIM = Path(__file__).with_name("shims") / "pre-commit"
_BY_HAND = "registry scan --staged && registry validate --staged"


def install_hooks(root: Path, config: str = SETTINGS_FILE) -> list[str]:
    """Install the hook unless one is there, and return what to tell the user.

    `config` is the settings file's path from the repository's root.
    """
    if not (root / ".git").exists():
        return ["This is not a git repository, so no commit hook was installed."]
    # Git resolves core.hooksPath, and a linked work tree's share of the main one's hooks.
    folder = root / _ask(root, "rev-parse", "--git-path", "hooks")
    hook = folder / "pre-commit"
    shown = Path(os.path.relpath(hook, root)).as_posix()
    shim = _SHIM.read_text(encoding="utf-8")
    if folder.exists() and not folder.is_dir():
        return ["core.hooksPath switches git's hooks off, so no commit hook was installed."]
    if os.path.lexists(hook):
        present = hook.read_text(encoding="utf-8", errors="replace") if hook.is_file() else ""
        if present == shim:
            _remember(root, config)
            return [f"The commit hook is already installed: {shown}"]
        if "pre-commit.com" in present:
            return [
                f"Kept {shown}. Add registry-scan and registry-validate to .pre-commit-config.yaml."
            ]
        return [f"Kept the existing hook {shown}. To check commits, add to it: {_BY_HAND}"]
    if _is_shared(root):
        return [f"Other repositories share {folder}, so no hook was put there. Add: {_BY_HAND}"]
    atomic.write(hook, shim, executable=True)
    _remember(root, config)
    return [f"Installed the commit hook: {shown}"]


def _ask(root: Path, *arguments: str) -> str:
    return os.fsdecode(git(root, *arguments)).removesuffix("\n")


def _is_shared(root: Path) -> bool:
    """Whether core.hooksPath is one folder for all of this user's repositories."""
    setting = _ask(root, "config", "--show-scope", "--type=path", "--default=", "core.hooksPath")
    scope, _, path = setting.partition("\t")
    return scope in ("global", "system") and os.path.isabs(path)


def _remember(root: Path, config: str) -> None:
    """What differs between clones goes into git's settings, so the hook itself can be committed."""
    git(root, "config", "registry.python", Path(sys.executable).as_posix())
    git(root, "config", "--replace-all", "--fixed-value", "registry.config", config, config)
