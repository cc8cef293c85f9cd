"""One run of `registry scan`: selects files, scans them, and drops allowed or known findings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from registry.errors import RegistryError
from registry.scan import baseline
from registry.scan.findings import ScanFinding
from registry.scan.policy import load_policy
from registry.scan.selection import PromptFiles, is_text
from registry.settings import Settings, load_settings
from registry.tree.base import Tree, within
from registry.tree.folder import FolderTree
from registry.tree.location import Location

_SKIPPED_FOLDERS = (".git", ".venv", "venv", "node_modules", "__pycache__", ".tox", "site-packages")


class Result(NamedTuple):
    findings: list[ScanFinding]
    files: int
    allowed: int  # findings suppressed by an allow comment
    known: int  # findings suppressed by the baseline

    @property
    def blocks(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


class Survey:
    def __init__(
        self, location: Location, named: Sequence[str], *, staged: bool, prompts_only: bool
    ) -> None:
        self._location = location
        self._work_tree = FolderTree(location.root)
        self._tree: Tree = self._work_tree
        self._staged: list[str] | None = None
        if staged:
            self._tree, self._staged = _index(location)
        home = self._tree_with(location.config)
        self._settings = load_settings(home, location.config)
        self._policy = load_policy(self._settings, home)
        self._files = PromptFiles(self._tree, self._settings, self._policy)
        self._is_hook = location.in_git and (staged or prompts_only)
        self._is_whole = not named and not staged
        # The files to scan, keyed by the path to report. The value is None for a file in the
        # repository, and the real path for one outside it.
        self._targets: dict[str, Path | None] = {}
        if not named:
            everything = self._files_under("") if self._staged is None else self._staged
            self._targets = dict.fromkeys(self._files.select(everything))
        if missing := [name for name in named if not self._add(name, prompts_only)]:
            where = "is not staged" if staged else "does not exist"
            raise RegistryError("\n".join(f"{name} {where}. Check the path." for name in missing))
        self.baseline_path = baseline.path_of(self._settings)

    def run(self) -> Result:
        found = self._findings()
        active = [finding for finding in found if finding.allowed is None]
        known = baseline.load(self._tree_with(self.baseline_path), self.baseline_path)
        new = baseline.without_known(active, known)
        result = Result(new, len(self._targets), len(found) - len(active), len(active) - len(new))
        return self._in_a_merge(result, active, known) if new and self._is_hook else result

    def _in_a_merge(
        self, result: Result, active: list[ScanFinding], known: Counter[baseline.Entry]
    ) -> Result:
        """What a parent already had is still shown, but only as a warning."""
        from registry.scan.merging import inherited

        paths = {finding.path for finding in result.findings}
        old = inherited(self._location.root, paths, self._settings, self._policy)
        brought = set(map(id, baseline.without_known(active, known | old)))
        findings = [
            found._replace(severity="warning", message=f"{found.message} (from before this merge)")
            if found.severity == "error" and id(found) not in brought
            else found
            for found in result.findings
        ]
        return result._replace(findings=findings)

    def next_baseline(self) -> Counter[baseline.Entry]:
        """Return all current findings, plus the old entries of files that were not scanned."""
        old = {} if self._is_whole else baseline.load(self._work_tree, self.baseline_path)
        kept = Counter({entry: n for entry, n in old.items() if entry[0] not in self._targets})
        return kept + Counter(
            baseline.entry_of(finding)
            for finding in self._findings()
            # Never record an unreadable file, or anything added to it later would go unreported.
            if finding.allowed is None and finding.rule != "unreadable-file"
        )

    def _findings(self) -> list[ScanFinding]:
        findings = []
        for shown, outside in self._targets.items():
            findings += self._scan_outside(outside, shown) if outside else self._files.scan(shown)
        return findings

    def _scan_outside(self, file: Path, shown: str) -> list[ScanFinding]:
        tree = FolderTree(Path(file.anchor))
        files = PromptFiles(tree, Settings("", exists=False, roots=()), self._policy)
        path = file.relative_to(file.anchor).as_posix()
        return [finding._replace(path=shown) for finding in files.scan(path)]

    def _tree_with(self, path: str) -> Tree:
        """Read the config and baseline from the index if they are in it, and else from disk."""
        return self._tree if self._tree.is_file(path) else self._work_tree

    def _add(self, name: str, prompts_only: bool) -> bool:
        """Add a named file or folder to the scan, and return whether it exists."""
        real = os.path.realpath(name)
        root = os.path.join(self._location.root, "")
        is_bad_link = os.path.islink(name) and not os.path.exists(name)
        if self._staged is not None or is_bad_link or (prompts_only and os.path.islink(name)):
            folder, file_name = os.path.split(os.path.abspath(name))
            real = os.path.join(os.path.realpath(folder), file_name)
        if not os.path.join(real, "").startswith(root) or f"{os.sep}.git{os.sep}" in real:
            return self._staged is None and self._add_outside(name, real)
        path = real[len(root) :].replace(os.sep, "/")
        if prompts_only:
            inside = self._files_under(path) if os.path.isdir(real) else [path]
            self._targets |= dict.fromkeys(self._files.select(inside))
            return os.path.lexists(real)
        if is_bad_link or self._tree.is_file(path):
            self._targets[path] = None
            return True
        for file in self._files_under(path):
            if self._files.is_prompt(file) or (is_text(file) and not self._files.is_excluded(file)):
                self._targets[file] = None
        return self._tree.is_folder(path)

    def _add_outside(self, name: str, real: str) -> bool:
        if os.path.isfile(real):
            self._targets[Path(name).as_posix()] = Path(real)
        elif os.path.isdir(real):
            for file in filter(is_text, _walk(Path(real), "")):
                self._targets[Path(name, file).as_posix()] = Path(real, file).resolve()
        elif os.path.exists(name):
            raise RegistryError(f"{name} is not a regular file. Save its text to one.")
        return os.path.exists(real)

    def _files_under(self, folder: str) -> list[str]:
        if self._staged is not None:
            return list(self._tree.walk(folder))
        if self._location.in_git:
            from registry.tree.plumbing import tracked_and_new_files

            listed = [p for p in tracked_and_new_files(self._location.root) if within(p, folder)]
            if listed or not folder:  # a folder that git ignores is scanned when it is named
                return listed
        return list(_walk(self._location.root, folder))


def _index(location: Location) -> tuple[Tree, list[str]]:
    from registry.tree.plumbing import IndexTree

    if not location.in_git:
        raise RegistryError("--staged needs a git repository. Name the files instead.")
    index = IndexTree(location.root)
    return index, index.staged_paths()


def _walk(root: Path, folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        if isinstance(error, PermissionError):
            raise error

    for parent, folders, names in os.walk(root / folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS)
        relative = Path(parent).relative_to(root)
        yield from ((relative / name).as_posix() for name in sorted(names))
