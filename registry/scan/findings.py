"""What a detector sees, and what the user is shown."""

from typing import NamedTuple


class Hit(NamedTuple):
    """A stretch of a document. For a secret, it is the value alone."""

    rule: str
    start: int
    end: int
    message: str


class ScanFinding(NamedTuple):
    rule: str
    severity: str
    path: str
    line: int | None
    column: int | None  # from 1, in characters
    message: str
    excerpt: str  # with every secret masked
    fix: str
    subject: str  # the text that was found, unmasked: never show or store it
    surroundings: str = ""  # its neighbours on the line, unmasked too
    is_secret: bool = False
    allowed: str | None = None  # the reason that the file gives for keeping it

    @property
    def secret(self) -> str | None:
        return self.subject if self.is_secret else None

    def shown(self) -> dict[str, str | int | None]:
        """The fields that are safe to print, which are those of a report's finding."""
        return dict(zip(self._fields[: self._fields.index("subject")], self, strict=False))

    def __repr__(self) -> str:
        return f"Finding({self.shown()})"
