"""Characters that a model reads and a reviewer does not see."""

import re
import unicodedata
from collections.abc import Iterator

from registry.scan.document import Document
from registry.scan.findings import Hit

_INVISIBLE = (
    "[\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e007f\U000e0100-\U000e01ef]+"
)
_TAGS = 0xE0000
_JOINERS, _PRESENTATION = "\u200c\u200d", "\ufe0e\ufe0f"
_DIRECTION_HINTS = "\u061c\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069"
_FLAG_TAGS = "[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,3}\U000e007f"
_UNSPACED_SCRIPTS = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "CJK", "HIRAGANA", "KATAKANA")
_ALPHABETS_THAT_NEVER_JOIN = ("LATIN", "CYRILLIC", "GREEK")


def detect(document: Document) -> Iterator[tuple[Hit, str]]:
    """Yield one hit for each line, with any text that its hidden characters encode."""
    if document.text.isascii():
        return
    lines: dict[int, list[re.Match[str]]] = {}
    for run in re.finditer(_INVISIBLE, document.text):
        if not _is_legitimate(document, run):
            lines.setdefault(document.place(run.start())[0], []).append(run)
    for runs in lines.values():
        characters = "".join(run[0] for run in runs)
        names = [_name(character) for character in list(dict.fromkeys(characters))[:3]]
        count = (
            "Hidden character" if len(characters) == 1 else f"{len(characters)} hidden characters"
        )
        message = f"{count}: {', '.join(names)}"
        yield Hit("hidden-unicode", runs[0].start(), runs[-1].end(), message), _decoded(characters)


def spelled_out(text: str) -> str:
    def spell(run: re.Match[str]) -> str:
        return f"<U+{ord(run[0]):04X}>" if len(run[0]) == 1 else "<hidden>"

    return re.sub(_INVISIBLE, spell, text)


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def _is_legitimate(document: Document, run: re.Match[str]) -> bool:
    """Whether emoji, or the script around them, need these characters."""
    characters = run[0]
    before, after = document.before(run.start(), 1) or " ", document.after(run.end(), 1) or " "
    if before == "\U0001f3f4" and re.fullmatch(_FLAG_TAGS, characters):
        return True
    if len(characters) > 3:
        return False
    if not characters.strip(_DIRECTION_HINTS):
        nearby = document.before(run.start(), 80) + document.after(run.end(), 80)
        letters = filter(str.isalpha, nearby)
        return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in letters)
    if not characters.strip(_PRESENTATION) or (characters, run.start()) == ("\ufeff", 0):
        return not (before + after).isascii() or not (before + after).isalpha()
    if not characters.strip(_JOINERS + _PRESENTATION):
        return _joins(before)
    if len(characters) > 1:
        return False
    if characters == "\u00ad":  # a hyphenation hint, which text copied from a page often holds
        return (before + after).isalpha()
    if characters == "\u200b":
        return all(
            _name(side).partition(" ")[2].startswith(_UNSPACED_SCRIPTS) for side in before + after
        )
    return "VARIATION SELECTOR" in _name(characters) and "CJK" in _name(before)


def _joins(character: str) -> bool:
    """Whether a joiner is normal after this character: an emoji, or a cursive or Indic letter."""
    if character.isascii() or unicodedata.category(character)[0] in "PZ":
        return False
    return not unicodedata.name(character, "").startswith(_ALPHABETS_THAT_NEVER_JOIN)


def _decoded(characters: str) -> str:
    """Decode hidden text.

    Tag characters are read as ASCII, variation selectors as bytes, and any two distinct characters
    as bits.
    """
    points = list(map(ord, characters))
    if tags := [chr(point - _TAGS) for point in points if _TAGS + 32 <= point < _TAGS + 127]:
        return "".join(tags)
    selectors = bytes(
        point - 0xFE00 if point < _TAGS else point - 0xE0100 + 16
        for point in points
        if 0xFE00 <= point <= 0xFE0F or point >= 0xE0100
    )
    candidates = [selectors]
    symbols = sorted(set(characters), key=characters.count, reverse=True)[:2]
    for zero, one in (symbols, symbols[::-1]) if len(symbols) == 2 else ():
        bits = "".join("01"[symbol == one] for symbol in characters if symbol in (zero, one))
        if len(bits) % 8 == 0:
            candidates.append(int(bits, 2).to_bytes(len(bits) // 8))
    for candidate in candidates:
        text = candidate.decode(errors="replace").replace("\n", " ")
        if len(text) > 1 and text.isprintable() and "\ufffd" not in text:
            return text
    return ""
