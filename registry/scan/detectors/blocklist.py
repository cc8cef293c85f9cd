"""Finds a project's blocklisted terms, even with changed case, spacing or look-alike letters."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from functools import cache

from registry.scan.document import Document
from registry.scan.findings import Hit

# Lower-case characters that pass for a Latin letter in either of their cases.
_LOOK_ALIKES = {
    "a": "4@аαɑᴀ", "b": "вβьʙ", "c": "сςϲᴄ", "d": "ԁđᴅ", "e": "3еεєᴇ", "f": "ꜰ", "g": "ɡԍɢ",
    "h": "нһηʜ", "i": "l1іιıɪӏłʟ", "j": "јϳᴊ", "k": "кκᴋ", "m": "мμᴍ", "n": "νոпɴ",
    "o": "0оοօøᴏ", "p": "рρᴘ", "q": "ԛ", "r": "гʀ", "s": "5$ѕꜱ", "t": "7тτᴛ", "u": "սᴜ",
    "v": "ѵᴠ", "w": "ԝωᴡ", "x": "хχ", "y": "уυүʏ", "z": "ζᴢ",
}  # fmt: skip
_PLAIN = {other: letter for letter, others in _LOOK_ALIKES.items() for other in others}
_WIDEST_GAP = 40


class _Skeletons(dict[int, str]):
    """A str.translate table from each character to the plain letters that it looks like, if any."""

    def __missing__(self, point: int) -> str:
        folded = unicodedata.normalize("NFKD", chr(point)).casefold()
        self[point] = "".join(_PLAIN.get(c, c) for c in folded if c.isalnum() or c in _PLAIN)
        return self[point]


_SKELETONS = _Skeletons()


def detect(document: Document, terms: Sequence[str]) -> Iterator[Hit]:
    text = document.text
    skeleton = text.translate(_SKELETONS) if terms else ""
    origins = array("q")  # for each letter of the skeleton, where it is in the text
    for term in terms:
        message = f"Blocklisted: {term}"
        wanted = _skeleton(term)
        if not wanted or not (term[0].isalnum() and term[-1].isalnum()):
            # In a term such as "C++" or ".internal" the punctuation matters, so match it exactly.
            exact = rf"(?i)(?<![a-z0-9](?=\w)){re.escape(term)}(?!(?<=\w)[a-z0-9])"
            yield from (Hit("blocklist", *hit.span(), message) for hit in re.finditer(exact, text))
            continue
        position = skeleton.find(wanted)
        while position >= 0:
            if not origins:
                origins.extend(at for at, c in enumerate(text) for _ in _SKELETONS[ord(c)])
            start, end = origins[position], origins[position + len(wanted) - 1] + 1
            if end - start <= _WIDEST_GAP * len(wanted) and _reads_as(term, text, start, end):
                yield Hit("blocklist", start, end, message)
            position = skeleton.find(wanted, position + 1)


@cache
def _skeleton(term: str) -> str:
    return term.translate(_SKELETONS)


def _reads_as(term: str, text: str, start: int, end: int) -> bool:
    if _splits_word(text[max(0, start - 1) : start + 1], start) or _splits_word(
        text[end - 1 : end + 1], end
    ):
        return False
    written = [character for character in text[start:end] if _SKELETONS[ord(character)]]
    letters = [character for character in term if _SKELETONS[ord(character)]]
    if 2 * sum(map(str.isalpha, written)) < sum(map(str.isalpha, letters)):
        return False  # a number, which only happens to spell it
    # "I" passes for "l", and "l" for "I" among capitals, but "mail" is not "mall".
    in_capitals = "".join(written).replace("l", "").isupper()
    return not any(
        (found, meant.lower()) == ("i", "l")
        or ((found, meant.lower()) == ("l", "i") and not in_capitals)
        for found, meant in zip(written, letters, strict=False)
    )


def _splits_word(pair: str, boundary: int) -> bool:
    """Whether a match starts or ends mid-word. It never does in CJK text or at a camelCase hump."""
    if not boundary or len(pair) < 2 or not all(c.islower() or c.isupper() for c in pair):
        return False
    return not (pair[0].islower() and pair[1].isupper())
