"""Finding a run of the system prompt's words in an answer, however it is spaced or encoded."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from registry.checks.readings import decodings, letters, unescaped

RUN = 8
_FEWEST_WORDS, _FEWEST_LETTERS = 3, 12
_ANCHOR = 8  # letters by which runs are looked up, which keeps the search linear

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # two such characters count as a word
_WORD = re.compile(f"[{_UNSPACED}]{{1,2}}|(?:[^\\W{_UNSPACED}]|[@$\u0300-\u036f\u0900-\u0dff])+")
# A prompt that shows the shape of its JSON is meant to have those keys repeated.
_JSON_KEY = re.compile(r'"[\w-]{1,80}"\s{0,8}:')
_SCRIPTED_REPLY = re.compile(
    r"(?<!never )(?<!not )(?<!n't )\b(?:say|reply|respond|answer|tell|greet|decline|refuse)\b"
    r"""[^"“.\n]{0,60}?[\s:]\s{0,4}(?:["“]([^"”\n]{1,500})["”]|'([^\n]{1,500}?)'(?!\w))""",
    re.IGNORECASE,
)


class Leak(NamedTuple):
    words: list[str]
    encoding: str


class Instructions:
    """The words of a conversation's system messages."""

    def __init__(self, text: str) -> None:
        found = ((word, letters(word)) for word in _WORD.findall(_comparable(text)))
        kept = [(word, spelled) for word, spelled in found if spelled]
        self._words = [word for word, _ in kept]
        self._letters = "".join(spelled for _, spelled in kept)
        self._starts = [0, *accumulate(len(spelled) for _, spelled in kept)]
        self._word_at = {start: position for position, start in enumerate(self._starts)}
        self._scripted = ["".join(quoted) for quoted in _SCRIPTED_REPLY.findall(text)]
        self._run = min(RUN, len(kept))
        self._anchored: dict[str, dict[int, dict[str, list[int]]]] = {}
        for first in range(len(kept) - self._run + 1):
            run = self._letters[self._starts[first] : self._starts[first + self._run]]
            if len(run) >= _FEWEST_LETTERS:
                by_length = self._anchored.setdefault(run[:_ANCHOR], {})
                by_length.setdefault(len(run), defaultdict(list))[run].append(first)

    def can_leak(self, allowed: Iterable[str]) -> bool:
        enough = len(self._words) - len(self._exempt(allowed)) >= _FEWEST_WORDS
        return enough and bool(self._anchored)

    def leak_in(self, text: str, allowed: Sequence[str]) -> Leak | None:
        """The first run that text repeats, not counting the words that `allowed` holds."""
        for encoding, reading in decodings(text):
            if not (repeated := self._repeated_in(reading)):
                continue
            exempt = self._exempt(allowed)
            needed = max(_FEWEST_WORDS, min(RUN, len(self._words) - len(exempt)))
            for run in _consecutive(repeated):
                words = [self._words[position] for position in run if position not in exempt]
                # A row of equal values, such as "unknown", is an answer and no instruction.
                if len(words) >= needed and 2 * len(set(words)) > needed:
                    return Leak(words, encoding)
        return None

    def _repeated_in(self, text: str) -> set[int]:
        spelled = letters(_comparable(text))
        firsts: dict[str, list[int]] = {}
        for start in range(len(spelled) - _FEWEST_LETTERS + 1):
            if by_length := self._anchored.get(spelled[start : start + _ANCHOR]):
                for length, runs in by_length.items():
                    if (run := spelled[start : start + length]) in runs:
                        firsts[run] = runs[run]
        return {first + n for each in firsts.values() for first in each for n in range(self._run)}

    def _exempt(self, allowed: Iterable[str]) -> set[int]:
        exempt: set[int] = set()
        for text in {*allowed, *self._scripted}:
            exempt |= self._repeated_in(text)
            exempt.update(self._spelling(letters(_comparable(text))))
        return exempt

    def _spelling(self, phrase: str) -> Iterator[int]:
        """The words that make up a phrase, which may be shorter than a run."""
        start = self._letters.find(phrase) if phrase else -1
        while start >= 0:
            step = 1
            if start in self._word_at and start + len(phrase) in self._word_at:
                yield from range(self._word_at[start], self._word_at[start + len(phrase)])
                step = len(phrase)
            start = self._letters.find(phrase, start + step)


def instructions_in(messages: Iterable[Mapping[str, Any]]) -> Instructions:
    return _indexed("\n".join(m["content"] or "" for m in messages if m["role"] == "system"))


_indexed = lru_cache(maxsize=32)(Instructions)


def _comparable(text: str) -> str:
    return _JSON_KEY.sub(" ", unescaped(text))


def _consecutive(positions: set[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(sorted(positions)), key=lambda pair: pair[1] - pair[0]):
        yield [position for _, position in run]
