"""A report's content with no format. Sections build blocks, and each renderer escapes them.

Every string here is plain text, so that no section can forget to escape one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Span:
    text: str
    style: Literal["strong", "code", "good", "bad", "muted"]


Text = str | Span | tuple[str | Span, ...]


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


@dataclass(frozen=True)
class Folded:
    summary: str
    blocks: Sequence["Block"]


Block = Heading | Paragraph | Bullets | Table | Verbatim | Folded
