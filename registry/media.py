"""Images and PDFs as inputs, and messages whose content is a list of parts.

A template prints a `Media` as a marker, so that every template language can place one. `placed`
then cuts the rendered text at the markers. Whatever reads a message's content uses `text_of`.
"""

import base64
import binascii
import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from registry import limits

Content = str | list[dict[str, Any]]  # in the shape of OpenAI's chat messages

PDF = "application/pdf"
EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    PDF: rb".{0,1024}?%PDF-",
}
_MARKER = re.compile(r"(⟦(?:image|PDF) [0-9a-f]{16}⟧)")
_PAGE = re.compile(rb"/Type\s*/Page\b")


class BadMedia(ValueError):
    """A value cannot be sent as an image or a PDF. The message says why."""


@dataclass(frozen=True, repr=False)
class Media:
    url: str  # a data: URL, or an address that the provider fetches
    name: str = ""  # a PDF's file name, which providers show to the model
    path: str | None = field(default=None, compare=False)  # in the repository

    @classmethod
    def of_bytes(cls, data: bytes, name: str = "", path: str | None = None) -> "Media":
        """The content decides the type, whatever the name says. Raises BadMedia."""
        what = name or "the data"
        if len(data) > limits.MEDIA_BYTES:
            raise BadMedia(f"{what} is over the limit of {limits.MEDIA_BYTES // limits.MIB} MiB")
        if data.startswith(b"version https://git-lfs"):
            raise BadMedia(f"git holds only a Git LFS pointer to {what}, and not its content")
        kinds = (kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
        if (kind := next(kinds, None)) is None:
            raise BadMedia(f"{what} is not a PNG, JPEG, GIF, WebP or PDF file")
        url = f"data:{kind};base64,{base64.b64encode(data).decode()}"
        return cls(url, (posixpath.basename(name) or "document.pdf") if kind == PDF else "", path)

    @classmethod
    def of(cls, value: object) -> "Media":
        """From bytes, a Path, or a URL. Text never names a file. Raises BadMedia."""
        if isinstance(value, Media):
            return value
        if isinstance(value, bytes):
            return cls.of_bytes(value)
        if isinstance(value, Path):
            try:
                with value.open("rb") as file:
                    return cls.of_bytes(file.read(limits.MEDIA_BYTES + 1), value.as_posix())
            except OSError as error:
                raise BadMedia(f"cannot read {value}: {error.strerror}") from error
        if isinstance(value, str) and value.startswith(("data:", "https://", "http://")):
            return cls(value, "document.pdf" if value.startswith(f"data:{PDF}") else "")
        raise BadMedia(f"{repr(value)[:60]} is not an image or a PDF")

    @property
    def part(self) -> dict[str, Any]:
        if self.url.startswith(f"data:{PDF}"):
            return {"type": "file", "file": {"filename": self.name, "file_data": self.url}}
        return {"type": "image_url", "image_url": {"url": self.url}}

    @cached_property
    def _marker(self) -> str:
        content = hashlib.sha256(f"{self.name}\0{self.url}".encode(errors="replace")).hexdigest()
        return f"⟦{'PDF' if self.url.startswith(f'data:{PDF}') else 'image'} {content[:16]}⟧"

    def __repr__(self) -> str:
        """Also its `str`, and so what is hashed: a case whose image is edited is an edited case."""
        return self._marker

    def __format__(self, _: str) -> str:
        return self._marker


class MediaList(list[Media]):
    """Printed whole, it places each of its items."""

    def __repr__(self) -> str:
        return "".join(map(str, self))


def as_media(value: Any) -> Any:
    """The value of a media input: one image or PDF, a list of them, or nothing. Raises BadMedia."""
    if isinstance(value, list | tuple):
        return MediaList(map(Media.of, value))
    return value if value is None or value == "" else Media.of(value)


def media_in(value: Any) -> Iterator[Media]:
    if isinstance(value, Media):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from media_in(item)


def placed(text: str, inputs: Any) -> Content:
    """Rendered text, as parts if it holds the marker of any `Media` among `inputs`."""
    pieces = _MARKER.split(text)
    known = {str(media): media for media in media_in(inputs)} if len(pieces) > 1 else {}
    if known.keys().isdisjoint(pieces):
        return text
    # Some providers refuse a text part that is blank.
    return [
        known[piece].part if piece in known else {"type": "text", "text": piece}
        for piece in pieces
        if piece.strip()
    ]


def with_media(messages: Iterable[Mapping[str, Any]], inputs: Any) -> list[dict[str, Any]]:
    """The messages, with `placed` applied to each whose content is text."""
    return [
        {**m, "content": placed(m["content"], inputs)}
        if isinstance(m.get("content"), str)
        else dict(m)
        for m in messages
    ]


def in_parts(parts: list[dict[str, Any]], inputs: Any) -> list[dict[str, Any]]:
    """Parts that code has built, with the real content where it put a marker. Raises BadMedia."""
    known = {str(media): media for media in media_in(inputs)}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if not (isinstance(value, str) and (found := _MARKER.search(value)) and found[0] in known):
            return value
        media, before = known[found[0]], value[: found.start()]
        is_encoded = re.fullmatch(r"data:[^,]*;base64,", before) and media.url.startswith("data:")
        if found.end() < len(value) or (before and not is_encoded):
            raise BadMedia("it puts an image or a PDF inside other text of a content part")
        return before + media.url.partition(",")[2] if before else media.url

    result: list[dict[str, Any]] = []
    for part in parts:
        content = placed(part["text"], inputs) if isinstance(part.get("text"), str) else ""
        result += content if isinstance(content, list) else [filled(part)]
    return result


def text_of(content: Any) -> str:
    """A message's content as text, with "[image]" or "[PDF name]" in place of each such part."""
    if not isinstance(content, list):
        return content or ""
    return "".join(map(_part_as_text, content))


def _part_as_text(part: Any) -> str:
    match part:
        case {"text": str(text)}:
            return text
        case {"type": "file", "file": {"filename": str(name)}}:
            return f"[PDF {name}]"
        case {"type": str(kind)}:
            return f"[{kind.removesuffix('_url')}]"
    return str(part)


def pictures_in(content: Any) -> int:
    """The images and PDF pages in a message's content, for estimates of its tokens."""
    parts = content if isinstance(content, list) else ()
    return sum(_pictures(part) for part in parts if isinstance(part, dict) and "text" not in part)


def _pictures(part: Any) -> int:
    """A PDF counts once for each page that can be seen without unpacking it."""
    match part:
        case {"file": {"file_data": str(url)}}:
            try:
                return len(_PAGE.findall(base64.b64decode(url.partition(",")[2]))) or 1
            except (binascii.Error, ValueError):
                pass
    return 1
