"""Path patterns as people write them in CI files: `*` stays in a folder, `**` crosses them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches_any(path: str, patterns: Iterable[str], folder: str = "") -> bool:
    """Whether a path, or a folder above it, fits a pattern that starts at `folder`.

    As in .gitignore, a pattern without a slash applies at any depth.
    """
    if folder and not path.startswith(f"{folder}/"):
        return False
    names = path.removeprefix(f"{folder}/").split("/")
    return any(_fits(names, _parts(pattern)) for pattern in patterns)


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return parts if "/" in pattern.rstrip("/") else ["**", *parts]


def _fits(names: list[str], parts: list[str]) -> bool:
    reached = {0}  # how many path segments the pattern so far can have matched
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
        if not reached:
            return False
    return True
