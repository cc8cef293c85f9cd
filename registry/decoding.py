"""Decodes files as editors and spreadsheets save them, and converts line endings to LF."""

import codecs

from registry.errors import invalid

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, path: str) -> str:
    """Read UTF-8, UTF-16 or UTF-32 with a byte-order mark, or Windows-1252."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data:
        cause = "the file holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark"
        raise invalid(path, _line_at(data, data.index(b"\0")), cause, "Save it as UTF-8.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig" or not _is_western(data):
            cause = f"the file is not valid {encoding.removesuffix('-sig').upper()}"
            raise invalid(path, _line_at(data, error.start), cause, "Save it as UTF-8.") from error
        text = data.decode("cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_western(data: bytes) -> bool:
    """Whether bytes that are not UTF-8 read as Windows-1252 rather than another code page.

    Western text has accented letters here and there. Cyrillic, Greek and CJK code pages give
    long runs of high bytes, and damaged UTF-8 still holds well-formed sequences.
    """
    import re

    undefined_or_run = re.search(rb"[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}", data)
    utf8 = re.search(rb"[\xc2\xc3][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}", data)
    return not undefined_or_run and not utf8


def _line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1
