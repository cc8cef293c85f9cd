"""A report's content with no format. Sections build blocks, and each renderer escapes them.

Every string here is plain text, so that no section can forget to escape one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from registry.report.shape import Verdict


@dataclass(frozen=True)
class Span:
    text: str
    style: Literal["strong", "code", "good", "bad", "muted"]
    place: tuple[str, int | None] | None = None  # a file and line, which a forge can link to


Text = str | Span | tuple[str | Span, ...]


def place(path: str, line: int | None = None) -> Span:
    return Span(f"{path}:{line}" if line else path, "code", (path, line))


def pieces(text: Text) -> tuple[str | Span, ...]:
    return text if isinstance(text, tuple) else (text,)


def plain(text: Text) -> str:
    return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces(text))


@dataclass(frozen=True)
class Headline:
    """A verdict, the word for it, and its reason."""

    verdict: Verdict
    word: str
    reason: str


@dataclass(frozen=True)
class Heading:
    text: Text


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]


@dataclass(frozen=True)
class Verbatim:
    """Text shown as it is, such as an answer, a command or a diff."""

    text: str
    label: str = ""
    language: Literal["text", "diff", "sh"] = "text"


def diff_role(line: str) -> Literal["header", "added", "removed", "kept"]:
    if line.startswith(("--- ", "+++ ", "@@")):
        return "header"
    return "added" if line.startswith("+") else "removed" if line.startswith("-") else "kept"


@dataclass(frozen=True)
class Beside:
    """Labelled texts to compare, side by side where there is room."""

    panes: Sequence[Verbatim]


@dataclass(frozen=True)
class Folded:
    summary: str
    blocks: Sequence["Block"]


Block = Headline | Heading | Paragraph | Bullets | Table | Verbatim | Beside | Folded
