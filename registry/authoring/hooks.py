"""Installs the commit hook, and never replaces one that is already there."""

import os
import sys
from pathlib import Path

from registry import atomic
from registry.tree.location import SETTINGS_FILE
from registry.tree.plumbing import git

_SHIM = Path(__file__).with_name("shims") / "pre-commit"
_HOOK_COMMAND = "registry scan --staged && registry validate --staged"


def install_hooks(root: Path, config: str = SETTINGS_FILE) -> list[str]:
    """Install the pre-commit hook unless one exists, and return the lines to print.

    `config` is the config file's path from the repository root.
    """
    if not (root / ".git").exists():
        return ["This is not a git repository, so no commit hook was installed."]
    # Asking git handles core.hooksPath, and linked work trees, which use the main tree's hooks.
    folder = root / _git_output(root, "rev-parse", "--git-path", "hooks")
    hook = folder / "pre-commit"
    shown = Path(os.path.relpath(hook, root)).as_posix()
    shim = _SHIM.read_text(encoding="utf-8")
    if folder.exists() and not folder.is_dir():
        return ["core.hooksPath switches git's hooks off, so no commit hook was installed."]
    if os.path.lexists(hook):
        present = hook.read_text(encoding="utf-8", errors="replace") if hook.is_file() else ""
        if present == shim:
            _store_in_git_config(root, config)
            return [f"The commit hook is already installed: {shown}"]
        if "pre-commit.com" in present:
            return [
                f"Kept {shown}. Add registry-scan and registry-validate to .pre-commit-config.yaml."
            ]
        return [f"Kept the existing hook {shown}. To check commits, add to it: {_HOOK_COMMAND}"]
    if _is_shared(root):
        return [
            f"Other repositories share {folder}, so no hook was put there. Add: {_HOOK_COMMAND}"
        ]
    atomic.write(hook, shim, executable=True)
    _store_in_git_config(root, config)
    return [f"Installed the commit hook: {shown}"]


def _git_output(root: Path, *arguments: str) -> str:
    return os.fsdecode(git(root, *arguments)).removesuffix("\n")


def _is_shared(root: Path) -> bool:
    """Whether core.hooksPath is one folder for all of this user's repositories."""
    setting = _git_output(
        root, "config", "--show-scope", "--type=path", "--default=", "core.hooksPath"
    )
    scope, _, path = setting.partition("\t")
    return scope in ("global", "system") and os.path.isabs(path)


def _store_in_git_config(root: Path, config: str) -> None:
    """Store per-clone values in git config, so that the hook script itself can be committed."""
    git(root, "config", "registry.python", Path(sys.executable).as_posix())
    git(root, "config", "--replace-all", "--fixed-value", "registry.config", config, config)
