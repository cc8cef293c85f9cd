"""Warnings about files that were read all the same. Each is given once, however often it is met."""

from collections.abc import Callable

from registry.errors import Problem

_given: set[Problem] = set()


def _log(message: str) -> None:
    import logging

    logging.getLogger("registry").warning(message)


_show: Callable[[str], None] = _log


def send_to(show: Callable[[str], None]) -> None:
    """By default they go to the `registry` logger."""
    global _show
    _show = show
    _given.clear()


def warn(path: str, line: int | None, cause: str, fix: str) -> None:
    if (problem := Problem(path, line, cause, fix)) not in _given:
        _given.add(problem)
        _show(str(problem))
