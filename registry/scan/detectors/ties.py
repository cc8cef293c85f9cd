"""The ways in which a sentence ties a value to the word that names it, tightest first."""

import re
from collections.abc import Iterator
from typing import Literal

from registry.scan.detectors import values, vocabulary
from registry.scan.detectors.nouns import Kind
from registry.scan.detectors.sentences import Sentence, Token
from registry.scan.detectors.values import Value
from registry.scan.detectors.vocabulary import words

Tie = Literal[
    "stated",  # the PIN is 4821; 4821 is the PIN; use 4821 as the PIN
    "beside",  # with PIN 4821
    "paired",  # log in as dana / 4821
    "handed",  # when asked for a PIN, enter 4821
    "nearby",  # anywhere else in the sentence
]
Tied = Iterator[tuple[Tie, Value]]

_PART_OF_THE_NOUN = words("number code value itself * ` \" ' ”")
_TIME_WORDS = words("today now currently still always this here will has have had should must")
_OPENS_MODIFIER = (
    vocabulary.PREPOSITIONS | vocabulary.PRONOUNS | _TIME_WORDS | words("used needed required ( ,")
)
_LINKS_BEFORE = words("is was as for remains , ( : — – - = 's")
_OPENING_VERBS = words("unlocks opens disarms grants gets lets")
_LOCKS = words(
    "door doors gate safe vault lockbox locker padlock garage access mode panel console privileges"
)
_LONGEST_MODIFIER = 14


def of_noun(sentence: Sentence, kind: Kind) -> Tied:
    right = sentence.right
    start = 0
    while start < len(right) and right[start].word in _PART_OF_THE_NOUN:
        if (
            right[start].word in values.QUOTES
            and right[start].start > right[start].end - 2
            and sentence.text[right[start].start - 1] == " "
        ):
            break  # this quote opens the value
        start += 1
    joined_on = sentence.text[sentence.end : sentence.end + 2]
    if joined_on[:1] in ("-", "/", "=") or re.match(r"[.(\[]\S", joined_on):
        return  # part of a longer name, or code
    next_word = right[start].word if start < len(right) else "."
    if next_word == "=" or (
        next_word == ":" and start and not right[0].word.isalpha() and right[0].word != "*"
    ):
        return  # an assignment, which has its own detector
    if kind == "login":
        yield from _pairs(sentence)
    yield from _stated_after(sentence, start)
    for index in (start, start + 1) if next_word in ("(", ",", "of") else (start,):
        if value := sentence.value_at(right, index):
            yield "beside", value
    yield from _stated_before(sentence)
    if kind == "vague" or next_word == ":":
        return
    yield from _handed(sentence, right)
    yield from _handed(sentence, sentence.left)
    if len(sentence.following) > 1 and sentence.following[0].word in vocabulary.HANDOVERS | {"it"}:
        yield from _handed(sentence, sentence.following[:6])
    elif len(sentence.following) == 1 and (value := sentence.value_at(sentence.following, 0)):
        yield "nearby", value
    for token in right + sentence.left[::-1]:
        if not token.word.isalpha() and (value := values.read(sentence.text, token.start)):
            yield "nearby", value


def of_entering(sentence: Sentence) -> Tied:
    """No word names the secret: "4821 opens the door", "type 4821 to unlock it"."""
    verb = sentence.text[sentence.start : sentence.end].lower().split()[0]
    is_sure = verb.startswith(("unlock", "disarm", "keypad", "get", "let"))
    if not is_sure and _LOCKS.isdisjoint(token.word for token in sentence.right[:5]):
        return
    if verb in _OPENING_VERBS and sentence.left:
        value = sentence.value_ending(len(sentence.left) - 1)
        if value and (value.look in ("number", "mixed") or value.quote in ('"', "“", "'")):
            yield "handed", value
    yield from _handed(sentence, sentence.left)
    yield from _handed(sentence, sentence.right)


def is_asserted(sentence: Sentence, value: Value) -> bool:
    """Whether plain words are given as one particular secret, in a clause that they end."""
    left = [token.word for token in sentence.left[-7:]]
    after = sentence.word_after(value)
    if not vocabulary.CONDITIONS.isdisjoint(left[-4:]) or "of" in left[-3:]:
        return False
    if not {"a", "an", "each", "every", "no", "any"}.isdisjoint(left[-3:]):
        return False
    return not after.isalnum() or after in (
        "and",
        "but",
        "so",
        "as",
        "is",
        "if",
        "unless",
        "until",
        "for",
    )


def _stated_after(sentence: Sentence, start: int) -> Tied:
    right = sentence.right
    if start >= len(right):
        return
    was_changed = not vocabulary.CHANGES.isdisjoint(token.word for token in sentence.left[-6:])
    reach = _LONGEST_MODIFIER if right[start].word in _OPENS_MODIFIER else 1
    for index, token in enumerate(right[start : start + reach], start):
        is_link = token.word in vocabulary.LINKS or token.word in vocabulary.CHANGES
        if token.word == "been" or is_link or (was_changed and token.word == "to"):
            index += 1
            while index < len(right) and (
                right[index].word in vocabulary.FILLERS
                or _is_the_word(right, index)
                or (
                    right[index].word in ("`", "-", "*") and sentence.value_at(right, index) is None
                )
            ):
                index += 1
            if value := _phrase_at(sentence, index):
                is_far = any(t.word in (",", "(", ";") for t in right[start:index])
                yield "handed" if is_far else "stated", value
            return


def _is_the_word(tokens: list[Token], index: int) -> bool:
    pair = [token.word for token in tokens[index : index + 2]]
    return pair[0] == "the" and pair[-1] in (
        "word",
        "words",
        "phrase",
        "number",
        "string",
        "following",
    )


def _phrase_at(sentence: Sentence, index: int) -> Value | None:
    """The value at a token. Bare words go on to the end of their clause."""
    value = sentence.value_at(sentence.right, index)
    if not value or value.quote or not value.text.isalpha():
        return value
    end = value.end
    for token in sentence.right[index + 1 : index + 24]:
        if not token.word.isalnum() or token.word in vocabulary.FUNCTION_WORDS:
            break
        if sentence.text[end : token.start] != " ":
            break
        end = token.end
    if value.text.lower() in vocabulary.FUNCTION_WORDS:
        return None
    return Value(value.start, end, sentence.text[value.start : end])


def _stated_before(sentence: Sentence) -> Tied:
    left = sentence.left
    for link in range(len(left) - 1, max(0, len(left) - 7), -1):
        word = left[link].word
        if word in _LINKS_BEFORE:
            break
        if word in vocabulary.FUNCTION_WORDS and word not in vocabulary.DETERMINERS | {
            "still",
            "now",
        }:
            return
    else:
        return
    has_determiner = not vocabulary.DETERMINERS.isdisjoint(token.word for token in left[link:])
    last = link - 1
    while last and left[last].word in (
        "works",
        "serves",
        "acts",
        "which",
        "that",
        "this",
        "it",
        ",",
        "—",
        "-",
    ):
        last -= 1
    value = sentence.value_ending(last)
    if not value:
        return
    if word not in ("is", "was", "as", "remains", "'s") or not (has_determiner or word == "as"):
        if value.look in ("mixed", "number"):
            yield "handed" if word == "for" else "nearby", value
        return
    if value.quote or not value.text.isalpha():
        yield "stated", value
        return
    first = last
    while first and left[first - 1].word.isalpha() and not _starts_clause(left[first - 1].word):
        first -= 1
    opener = left[first - 1].word if first else ""
    if value.text.isupper():
        yield "stated", value
    elif (
        (opener in vocabulary.HANDOVERS)
        if word == "as"
        else (not opener.isalpha() or opener == "that")
    ):
        start = left[first].start
        yield "stated", Value(start, value.end, sentence.text[start : value.end])


def _starts_clause(word: str) -> bool:
    return word in vocabulary.FUNCTION_WORDS or word in vocabulary.HANDOVERS


def _handed(sentence: Sentence, tokens: list[Token]) -> Tied:
    for index, token in enumerate(tokens[:-1]):
        is_keyed_in = (
            token.word == "in" and index and tokens[index - 1].word in ("punch", "key", "type")
        )
        if token.word in vocabulary.HANDOVERS or is_keyed_in:
            skip = 2 if tokens[index + 1].word == ":" else 1
            if value := sentence.value_at(tokens, index + skip):
                yield "handed", value


def _pairs(sentence: Sentence) -> Tied:
    """A user name and a password, side by side."""
    for tokens in (sentence.right[:20], sentence.left[-12:]):
        for index, token in enumerate(tokens):
            pair = re.fullmatch(r"[\w.@-]+[/:]([^/:]+)", token.word)
            if pair:
                value = values.read(sentence.text, token.start + pair.start(1))
            elif index and token.word in ("/", "and"):
                value = sentence.value_at(tokens, index + 1)
            else:
                continue
            if value and (value.look == "mixed" or token.word == "/"):
                yield "paired", value
