"""The one rule for when two texts are the same, which every check follows.

`plain` drops the differences of typography that a reader does not notice. `folded` also drops
letter case and width. Neither decides a permission: a name that is allowed or approved must match
exactly, because to the program that runs the tools, `PAY` and `pay` are two tools.
"""

import re
import unicodedata

_INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\ufe0e\ufe0f"
_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, "‘’‚‛ʼ′´"), "'"),
    **dict.fromkeys(map(ord, "“”„‟″"), '"'),
    # Not the em dash, which is punctuation of its own and which style checks often ban.
    **dict.fromkeys(map(ord, "‐‑‒–−"), "-"),
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " "),
    **dict.fromkeys(map(ord, _INVISIBLE)),
    ord("…"): "...",
}
_SPACES = re.compile(r"\s+")
_LAYOUT = re.compile(r"\s\s|[\t\n\r]")


def plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    lowered = unicodedata.normalize("NFKC", plain(text)).casefold()
    # Turkish pairs İ with i, and I with ı.
    return plain(lowered.replace("i\u0307", "i").replace("ı", "i"))


class Searchable:
    """A text that is folded once, to look for many phrases with `in`."""

    def __init__(self, text: str) -> None:
        self._text, self._folded = text, folded(text)
        self._on_one_line = _SPACES.sub(" ", self._folded)

    def __contains__(self, phrase: str) -> bool:
        wanted = folded(phrase)
        if not any(map(str.isalnum, wanted)):  # a phrase of signs is about those very signs
            return unicodedata.normalize("NFC", phrase) in unicodedata.normalize("NFC", self._text)
        # A line break may fall anywhere in a phrase, unless the phrase has layout of its own.
        return wanted in (self._folded if _LAYOUT.search(wanted) else self._on_one_line)
