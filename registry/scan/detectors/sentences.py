"""Splits the sentence around a given word into tokens."""

import re
from typing import NamedTuple

from registry.scan.detectors import values, vocabulary

_TOKEN = r"""['’]s\b|->|[\w$@#][^\s"`“”«»,;()\[\]|—–]*(?<![.:?'’*])|\n\s*|\S"""
_ENDS = (".", "?", "!", "。")
_ABBREVIATIONS = ("e.g", "i.e", "etc", "vs", "no", "dr", "mr", "ms", "mrs")


class Token(NamedTuple):
    word: str  # in lower case; a line break with its indentation is "\n"
    start: int
    end: int


class Sentence:
    """`left` and `right` surround a word of `text`, and `following` is the next sentence."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.end, self.noun = text, end, text[start:end].lower()
        self.left = self._sentences(0, start)[-1]
        self.right, self.following, *_ = [*self._sentences(end, len(text)), []]
        self.words = {token.word for token in self.left + self.right}

    def _sentences(self, start: int, end: int) -> list[list[Token]]:
        sentences: list[list[Token]] = [[]]
        previous = "word"
        for match in re.compile(_TOKEN).finditer(self.text, start, end):
            word = match[0].lower()
            if word[0] == "\n":
                if not self._wraps(previous, match):
                    sentences += [[]] if previous not in _ENDS else []
                continue
            if word in _ENDS and previous not in _ABBREVIATIONS:
                sentences.append([])
            elif word != ".":
                sentences[-1].append(Token(word, *match.span()))
            previous = word
        return sentences

    def _wraps(self, previous: str, line_break: re.Match[str]) -> bool:
        """Whether the sentence goes on after a line break."""
        if previous == ":":
            return True
        upcoming = self.text[line_break.end() : line_break.end() + 3]
        if line_break[0].count("\n") > 1 or re.match(r"[-*#|>] |\d[.)] |##|``", upcoming):
            return False
        return (
            previous in vocabulary.FUNCTION_WORDS
            or previous == ","
            or (previous.isalpha() and upcoming[:1].islower())
        )

    def value_at(self, tokens: list[Token], index: int) -> values.Value | None:
        return values.read(self.text, tokens[index].start) if index < len(tokens) else None

    def value_ending(self, index: int) -> values.Value | None:
        """The value whose last token, or closing quote, is `left[index]`."""
        last = self.left[index]
        if last.word not in values.QUOTES.values():
            while index and last.word.isdigit() and self.left[index - 1].word.isdigit():
                index -= 1
            return self.value_at(self.left, index)
        for opening in reversed(self.left[max(0, index - 12) : index]):
            value = values.read(self.text, opening.start) if opening.word in values.QUOTES else None
            if value and 0 <= last.end - value.end <= 4:
                return value
        return None

    def word_after(self, value: values.Value) -> str:
        """The next word or sign after a value, past its quotes."""
        token = re.search(_TOKEN, self.text[value.end :].lstrip("\"'`”’»*"))
        return (token[0].lower().strip() or ".") if token else "."

    def words_before(self, value: values.Value, count: int) -> list[str]:
        noun = Token(self.noun, self.end - len(self.noun), self.end)
        tokens = [*self.left, noun, *self.right, *self.following]
        earlier = [t.word for t in tokens if t.end <= value.start and t.word not in values.QUOTES]
        return earlier[-count:]
