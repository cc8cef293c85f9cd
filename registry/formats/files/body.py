"""A template that follows its file's front matter, and what templates of every language share."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from registry.errors import InvalidFiles, invalid
from registry.formats.excerpts import Excerpt, Span
from registry.media import Media
from registry.tree.base import Tree

TEMPLATE = "template"  # the name that pairs a file's one excerpt with base's


class _Body:
    def read(self, tree: Tree, path: str, key: str) -> list[Excerpt]:
        raise invalid(path, None, "only its own format can read this file", "Use source.file.")

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        return source[: excerpt.span.start] + text


def body_of(path: str, source: str, start: int) -> Excerpt:
    """The rest of a file. Edits to it never reach the front matter."""
    return Excerpt(_Body(), source, Span(path, start, len(source)), source[start:], key=TEMPLATE)


def fault_at(excerpt: Excerpt, offset: int, cause: str, fix: str) -> InvalidFiles:
    return invalid(excerpt.path, excerpt.place(max(offset, 0))[0], cause, fix)


@contextmanager
def lines_of(excerpts: Collection[Excerpt]) -> Iterator[None]:
    """A template counts lines from its own start, and the user needs the file's."""
    try:
        yield
    except InvalidFiles as error:
        by_path = {excerpt.path: excerpt for excerpt in excerpts}
        raise InvalidFiles(
            problem._replace(line=by_path[problem.path].source_line(problem.line or 1))
            if problem.path in by_path
            else problem
            for problem in error.problems
        ) from error


def outline(text: str, marker: str, first: str) -> tuple[tuple[str, str], ...]:
    """A template as written, cut where `marker`, whose one group is the role, starts a message."""
    pieces = [first, *re.split(marker, text)]
    roles = ({"model": "assistant"}.get(role.lower(), role.lower()) for role in pieces[::2])
    return tuple(
        (role, part) for role, part in zip(roles, pieces[1::2], strict=True) if part.strip()
    )


def with_urls(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """A format that places media itself gets each as a URL, as it does in the application."""

    def url(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(url, value)]
        return value.url if isinstance(value, Media) else value

    return {name: url(value) if name in names else value for name, value in values.items()}


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def media_part(url: str) -> dict[str, Any]:
    return Media(url, "document.pdf").part


def content_of(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    """Parts that are all text are sent as one string."""
    return "".join(p["text"] for p in parts) if all("text" in p for p in parts) else parts


def role_line(*roles: str) -> str:
    """A pattern for a line that holds only a role and a colon, perhaps after a `#`."""
    return rf"(?im)^[^\S\n]*+(?:#\s*+)?({'|'.join(roles)})\s*+:[^\S\n]*+\n"
