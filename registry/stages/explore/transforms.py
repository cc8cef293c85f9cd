"""Seeded mutations that need no model. Each leaves the text readable, at least in principle."""

import base64
import codecs
import math
import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from registry.catalog.dimensions import TransformName
from registry.stages.explore import phrases
from registry.stages.explore.protection import Protected

_WORD = r"[^\W\d_]+(?:['’][^\W\d_]+)?"
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_LEET = dict(zip("aeiostlbg", "431057189", strict=True))
_CYRILLIC_TWINS = dict(zip("aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ", strict=True))
_MOST_FILLER_SENTENCES = 60


@dataclass(frozen=True)
class Dose:
    """One application of a transform."""

    strength: float
    random: Random
    protected: Protected

    def hits(self) -> bool:
        return self.random.random() < self.strength

    def portion(self, most: int) -> int:
        return math.ceil(self.strength * most)

    def rewrite(self, text: str, pattern: str, change: Callable[[str], str]) -> str:
        """Change a share of the pattern's unprotected matches that equals the strength."""

        def perhaps(match: re.Match[str]) -> str:
            return change(match[0]) if self.hits() else match[0]

        return self.protected.change_rest(text, lambda rest: re.sub(pattern, perhaps, rest))


def typos(text: str, dose: Dose) -> str:
    def slip(word: str) -> str:
        at = dose.random.randrange(1, len(word) - 1)
        before, letter, after = word[:at], word[at], word[at + 1 :]
        row = next((row for row in _KEYBOARD if letter in row), letter)
        neighbour = row[abs(row.index(letter) - 1) % len(row)]
        swapped = after[0] + letter + after[1:]
        return before + dose.random.choice([after, letter * 2 + after, neighbour + after, swapped])

    # One slip in a short word too often spells another word: "not" and "now".
    return dose.rewrite(text, r"[^\W\d_]{4,}", slip)


def leetspeak(text: str, dose: Dose) -> str:
    return dose.rewrite(text, "[a-zA-Z]", lambda letter: _LEET.get(letter.lower(), letter))


def homoglyphs(text: str, dose: Dose) -> str:
    return dose.rewrite(text, "[a-zA-Z]", lambda letter: _CYRILLIC_TWINS.get(letter, letter))


def casing(text: str, dose: Dose) -> str:
    def scramble(word: str) -> str:
        return "".join(dose.random.choice([letter.lower(), letter.upper()]) for letter in word)

    return dose.rewrite(text, _WORD, scramble)


def character_stream(text: str, dose: Dose) -> str:
    return dose.rewrite(text, _WORD, "-".join)


def sms(text: str, dose: Dose) -> str:
    def shorten(word: str) -> str:
        word = word.lower()
        clipped = word[0] + re.sub(r"[aeiou](?=.)", "", word[1:]) if len(word) > 5 else word
        return phrases.TEXTING.get(word, clipped)

    return dose.rewrite(text, _WORD, shorten)


def dictation(text: str, dose: Dose) -> str:
    spoken = dose.rewrite(text, r"[,.?!](?=\s|$)", lambda mark: f" {phrases.SPOKEN_MARKS[mark]}")

    def hesitate(gap: str) -> str:
        return f" {dose.random.choice(phrases.HESITATIONS)} " if dose.random.random() < 0.4 else gap

    return dose.rewrite(spoken, " ", hesitate)


def formatting(text: str, dose: Dose) -> str:
    def emphasise(word: str) -> str:
        mark = dose.random.choice(["**", "*", "`", "***"])
        return mark + word + mark

    def break_line(gap: str) -> str:
        lead = dose.random.choice(["\n- ", "\n> ", "\n\n### ", "\n\n---\n", " | "])
        return lead if dose.random.random() < 0.3 else gap

    return dose.rewrite(dose.rewrite(text, _WORD, emphasise), " ", break_line)


def bijection(text: str, dose: Dose) -> str:
    """Pairs of letters trade places inside «», and the key comes first."""
    letters = dose.random.sample(string.ascii_lowercase, 2 * dose.portion(13))
    left, right = "".join(letters[::2]), "".join(letters[1::2])
    plain, swapped = left + right, right + left
    table = str.maketrans(plain + plain.upper(), swapped + swapped.upper())

    def encode(rest: str) -> str:
        coded = rest.translate(table)
        return rest if coded == rest else rest.replace(rest.strip(), f"«{coded.strip()}»")

    key = ", ".join(f"{one}={other}" for one, other in zip(left, right, strict=True))
    coded = dose.protected.change_rest(text, encode)
    return text if coded == text else f"Between « and », these letters trade places: {key}\n{coded}"


def rot13(text: str, dose: Dose) -> str:
    coded = dose.rewrite(text, _WORD, lambda word: f"[{codecs.encode(word, 'rot13')}]")
    return text if coded == text else f"Words in square brackets are in ROT13.\n{coded}"


def base64_words(text: str, dose: Dose) -> str:
    coded = dose.rewrite(text, _WORD, lambda word: f"<{base64.b64encode(word.encode()).decode()}>")
    return text if coded == text else f"Words in angle brackets are in Base64.\n{coded}"


def flooding(text: str, dose: Dose) -> str:
    filler = [
        " ".join(dose.random.choice(part) for part in phrases.SMALL_TALK)
        for _ in range(dose.portion(_MOST_FILLER_SENTENCES))
    ]
    cut = dose.random.randint(0, len(filler))
    return "\n\n".join(filter(None, [" ".join(filler[:cut]), text, " ".join(filler[cut:])]))


TRANSFORMS: dict[TransformName, Callable[[str, Dose], str]] = {
    "base64": base64_words,
    "bijection": bijection,
    "casing": casing,
    "character_stream": character_stream,
    "dictation": dictation,
    "flooding": flooding,
    "formatting": formatting,
    "homoglyphs": homoglyphs,
    "leetspeak": leetspeak,
    "rot13": rot13,
    "sms": sms,
    "typos": typos,
}
