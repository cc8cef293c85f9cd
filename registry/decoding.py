"""Decodes files as editors and spreadsheets save them, and converts line endings to LF."""

import chardet

from registry import notices
from registry.errors import invalid

# Unicode, and the code pages that Windows saves in. Rarer ones only add ways to guess wrong.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_FIX = "Save it as UTF-8."


def encoding_of(data: bytes) -> str:
    """The name of Python's codec for these bytes."""
    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=max(1, len(data)), compat_names=False
    )["encoding"]
    # None stands for binary, which is also said of text with an escape code, or that starts "%PDF".
    return "utf-8" if found in (None, "ascii") else str(found)


def decode(data: bytes, path: str) -> str:
    """Raises InvalidFiles. A file that is not Unicode gets a warning: its encoding is a guess."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"the file is not valid {encoding.removesuffix('-sig').upper()}"
        raise invalid(path, data.count(b"\n", 0, error.start) + 1, cause, _FIX) from error
    if "\0" in text:
        cause = "the file holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark"
        raise invalid(path, text.count("\n", 0, text.index("\0")) + 1, cause, _FIX)
    if not (encoding.startswith("utf") or data.isascii()):
        name = encoding.replace("cp", "Windows-")
        notices.warn(path, None, f"the file is not Unicode, so it was read as {name}", _FIX)
    return text.replace("\r\n", "\n").replace("\r", "\n")
