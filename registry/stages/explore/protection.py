"""The parts of an input that a mutation must keep, so that the right answer stays the same."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

# A word with a digit, an address or a link: one wrong character makes it another fact.
_EXACT = r"(?<![!-~])(?=[!-~]*?(?:\d|\w@\w|://))[!-~]+"
_SHORTEST_PART_OF_A_WORD = 4


@dataclass(frozen=True)
class Protected:
    values: tuple[str, ...] = ()  # that assertions name, as the input spells them
    exact_words: frozenset[str] = frozenset()  # the origin's own, not those that leetspeak makes

    @classmethod
    def within(cls, text: str, assertions: object) -> "Protected":
        """The values that nested assertions name and that the text really holds."""
        found = (re.search(_pattern(value), text, re.IGNORECASE) for value in _leaves(assertions))
        values = dict.fromkeys(match[0] for match in found if match)
        return cls(tuple(values), frozenset(re.findall(_EXACT, text)))

    def lost_from(self, text: str) -> list[str]:
        return [value for value in self.values if not re.search(_pattern(value), text, re.I)]

    def literals(self, text: str) -> list[str]:
        """Everything in the text that `change_rest` would keep."""
        return list(dict.fromkeys(text[start:end] for start, end in self._spans(text)))

    def change_rest(self, text: str, change: Callable[[str], str]) -> str:
        """Pass each stretch between the protected ones through `change`."""
        pieces, position = [], 0
        for start, end in self._spans(text):
            pieces += [change(text[position:start]), text[start:end]]
            position = end
        return "".join([*pieces, change(text[position:])])

    def _spans(self, text: str) -> list[tuple[int, int]]:
        matches = [word for word in re.finditer(_EXACT, text) if word[0] in self.exact_words]
        for value in self.values:
            matches += re.finditer(_pattern(value), text, re.IGNORECASE)
        merged: list[tuple[int, int]] = []
        for start, end in sorted(match.span() for match in matches):
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged


def _pattern(value: str) -> str:
    # A short value counts only as a whole word: "no" is not in "nothing", nor 30 in 300.
    whole_word = len(value) < _SHORTEST_PART_OF_A_WORD and value.isascii()
    return rf"(?<![^\W_]){re.escape(value)}(?![^\W_])" if whole_word else re.escape(value)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield str(value).strip()
