"""Expected errors. The command line prints them without a traceback and exits with status 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Problem(NamedTuple):
    """One thing wrong with one file."""

    path: str
    line: int | None
    cause: str
    fix: str = ""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.advice}"

    @property
    def advice(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.fix}".rstrip()


class RegistryError(Exception):
    """The base of every error that this package raises on purpose."""


class InvalidFiles(RegistryError):
    """Files that cannot be used, with everything that is wrong with them."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class NotFound(RegistryError, LookupError):
    """A name that matches nothing: a prompt, version, label, case, pack or model."""


class MissingExtra(RegistryError):
    def __init__(self, extra: str, purpose: str) -> None:
        from registry.installation import install_command

        super().__init__(
            f"{purpose} needs the '{extra}' extra. Install it with: {install_command(extra)}"
        )


def invalid(path: str, line: int | None, cause: str, fix: str = "") -> InvalidFiles:
    return InvalidFiles([Problem(path, line, cause, fix)])


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Catch InvalidFiles and add to `problems`, so that users see all problems at once."""
    try:
        yield
    except InvalidFiles as error:
        problems += error.problems


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or lists them."""
    from difflib import get_close_matches

    by_folded = {option.casefold(): option for option in sorted(known)}
    folded = name.casefold()
    near = [option for option in by_folded if option.endswith(f"/{folded}")][:3]
    near = near or get_close_matches(folded, by_folded, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[option]) for option in near)}?"
    if not by_folded:
        return "There are none."
    shown = list(by_folded.values())[:12]
    return f"Choose from: {', '.join(shown)}{', …' if len(by_folded) > len(shown) else '.'}"
