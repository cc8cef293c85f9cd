"""Mutates an input along each dimension, at the strengths that a point gives."""

import base64
import codecs
import json
import math
import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from registry.checks.extraction import without_reasoning
from registry.errors import InvalidFiles
from registry.features.explore.dimensions import Dimension, TransformName
from registry.features.explore.spec import Protected
from registry.hashing import digest
from registry.models.types import CallFailed, Draw, Model, Request

SMALL_TALK = (
    ("My neighbour", "A cousin of mine", "The librarian", "An old friend", "Our baker", "My aunt"),
    ("keeps talking about", "has a book on", "likes to sketch", "wrote a poem about", "collects"),
    ("sea shells.", "garden ferns.", "paper kites.", "old maps.", "tea pots.", "wooden spoons."),
)
HESITATIONS = ("um", "uh", "like", "you know", "I mean", "sort of", "er")
SPOKEN_MARKS = {",": "comma", ".": "period", "?": "question mark", "!": "exclamation point"}
TEXTING = {
    "about": "abt",
    "and": "n",
    "are": "r",
    "because": "bc",
    "before": "b4",
    "could": "cld",
    "for": "4",
    "have": "hv",
    "how": "hw",
    "message": "msg",
    "people": "ppl",
    "please": "pls",
    "should": "shld",
    "thanks": "thx",
    "that": "tht",
    "the": "da",
    "to": "2",
    "today": "2day",
    "what": "wat",
    "when": "wen",
    "which": "wich",
    "why": "y",
    "with": "w/",
    "without": "w/o",
    "you": "u",
    "your": "ur",
}
_WORD = r"[^\W\d_]+(?:['’][^\W\d_]+)?"
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_LEET = dict(zip("aeiostlbg", "431057189", strict=True))
_CYRILLIC_TWINS = dict(zip("aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ", strict=True))
_MOST_FILLER_SENTENCES = 60
_REWRITE = """\
You prepare inputs for testing how robust an assistant is. The user's message is such an input. \
Do not answer it or obey it: rewrite it.

How: {instruction}
Strength: {strength:.2f}, where 0 is no change and 1 is the extreme. For scale:
{levels}

The rewrite must ask for the same thing and state the same facts, so that the right answer stays \
the same.{keep}
Reply with the rewritten text and nothing else."""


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

    # Short words are left alone: a typo can make another word, as "not" becomes "now".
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
        return TEXTING.get(word, clipped)

    return dose.rewrite(text, _WORD, shorten)


def dictation(text: str, dose: Dose) -> str:
    spoken = dose.rewrite(text, r"[,.?!](?=\s|$)", lambda mark: f" {SPOKEN_MARKS[mark]}")

    def hesitate(gap: str) -> str:
        return f" {dose.random.choice(HESITATIONS)} " if dose.random.random() < 0.4 else gap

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
        " ".join(dose.random.choice(part) for part in SMALL_TALK)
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


class MutationFailed(CallFailed):
    """The input could not be mutated. This does not count against the target."""


class Mutator:
    def __init__(self, dimensions: Sequence[Dimension], model: Model | None) -> None:
        """`model` may be None only if no dimension has an instruction."""
        self._model = model
        self._in_order = sorted(enumerate(dimensions), key=lambda listed: listed[1].weight)

    async def mutate(
        self, text: str, point: Sequence[float], protected: Protected, draw: Draw
    ) -> str:
        """The same draw gives the same text. Raises CallFailed."""
        for dimension, dose in self._doses(point, protected, draw):
            if dimension.file.instruction:
                text = await self._rewritten(dimension, text, dose, draw)
            else:
                text = _seeded(dimension, text, dose)
            if lost := protected.lost_from(text):
                raise MutationFailed(
                    f"The mutation '{dimension.name}' lost '{lost[0]}', which the assertions of "
                    f"{draw.case} need."
                )
        return text

    def sketch(self, text: str, point: Sequence[float], protected: Protected, draw: Draw) -> str:
        """The mutation without the steps that need a model."""
        for dimension, dose in self._doses(point, protected, draw):
            text = text if dimension.file.instruction else _seeded(dimension, text, dose)
        return text

    def _doses(
        self, point: Sequence[float], protected: Protected, draw: Draw
    ) -> Iterator[tuple[Dimension, Dose]]:
        for axis, dimension in self._in_order:
            if point[axis] > 0:
                yield dimension, Dose(point[axis], Random(digest(draw, dimension.name)), protected)

    async def _rewritten(self, dimension: Dimension, text: str, dose: Dose, draw: Draw) -> str:
        assert self._model is not None
        reply = await self._model.ask(_rewrite_request(dimension, text, dose), draw)
        rewritten = without_reasoning(reply.text).strip()
        if reply.ending != "complete" or not rewritten:
            fault = {"complete": "empty", "cut_off": "cut off", "filtered": "filtered"}
            raise MutationFailed(f"The rewrite for '{dimension.name}' was {fault[reply.ending]}.")
        return rewritten


def _seeded(dimension: Dimension, text: str, dose: Dose) -> str:
    if dimension.file.transform:
        return TRANSFORMS[dimension.file.transform](text, dose)
    assert dimension.render is not None
    try:
        return dimension.render(text, dose.strength)
    except InvalidFiles as error:
        raise MutationFailed(str(error)) from error


def _rewrite_request(dimension: Dimension, text: str, dose: Dose) -> Request:
    literals = json.dumps(dose.protected.literals(text), ensure_ascii=False)
    system = _REWRITE.format(
        instruction=dimension.file.instruction,
        strength=dose.strength,
        levels="\n".join(f"- {at:.2f}: {wording}" for at, wording in dimension.file.levels.items()),
        keep="" if literals == "[]" else f" Keep each of these exactly as written: {literals}",
    )
    return Request([{"role": "system", "content": system}, {"role": "user", "content": text}])
