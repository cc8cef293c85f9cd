"""Finds "ties": the grammatical links between a value and the word that names it, such as "PIN"."""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from registry.scan.detectors import values, vocabulary
from registry.scan.detectors.nouns import Kind
from registry.scan.detectors.sentences import Sentence, Token
from registry.scan.detectors.values import Value
from registry.scan.detectors.vocabulary import words

Tie = Literal[
    "paired",  # log in as dana / 4821
    "stated",  # the PIN is 4821; 4821 is the PIN; use 4821 as the PIN
    "beside",  # with PIN 4821
    "handed",  # when asked for a PIN, enter 4821
    "nearby",  # anywhere else in the sentence
    "doubtful",  # as likely to be harmless as secret: the billing code is 4821
]
ORDER = get_args(Tie)  # strongest first
Tied = Iterator[tuple[Tie, Value]]

_PART_OF_THE_NOUN = words("number code value itself")
_OPENS_MODIFIER = (
    vocabulary.PREPOSITIONS
    | vocabulary.PRONOUNS
    | words(
        "today now currently still always here will has had should must used needed required ( ,"
    )
)
_LONGEST_MODIFIER = 14
_NAMES_FOR_A_VALUE = words("word words phrase number string following")
_BEFORE_A_SUBJECT = _NAMES_FOR_A_VALUE | words("that remember")
_EQUATES = words("is was as remains 's")
_ADJOINS = words("for , ( : — – - =")
_BETWEEN_VALUE_AND_LINK = words("works serves acts which that this it , — -")
_BETWEEN_LINK_AND_NOUN = vocabulary.DETERMINERS | words("still now also")
_INDEFINITE = words("a an each every no any of your")
_REFERS_BACK = words("it that answer one")
_BY_MEANS_OF = words("with using give gives says knows whispers")
_RULE_BOOKS = (" of conduct", " of ethics", " of practice")
_KEYS_IN = words("punch key keys tap type")
_AFTER_A_CLAUSE = words("and but so as is if unless until for")


def of_noun(sentence: Sentence, kind: Kind) -> Tied:
    right = sentence.right
    if re.match(
        r"""-(?!pr|in\b|on\b)|[/=]|[.(\[:]\w|["']? ?=|["']:""",
        sentence.text[sentence.end : sentence.end + 3],
    ):
        return  # part of a longer name, or an assignment, which has its own detector
    start = 0
    while start < len(right) and _continues_noun(sentence, right[start]):
        start += 1
    next_word = right[start].word if start < len(right) else "."
    is_quoted = sentence.text[sentence.end : sentence.end + 1] in values.QUOTES
    if is_quoted and sentence.left and sentence.left[-1].word in ('"', "`") and next_word != "is":
        return  # the name of a field
    if sentence.noun == "code" and sentence.text.startswith(_RULE_BOOKS, sentence.end):
        return
    if kind == "login":
        yield from _pairs(sentence)
        if sentence.noun.startswith(("get", "let", "decrypts")) and (actor := subject(sentence)):
            yield "paired", actor
    yield from stated_after(sentence, start)
    is_set_off = next_word in ("(", ",", "of")
    value = phrase_at(sentence, right, start + is_set_off)
    if value and sentence.text[sentence.end] not in "`\"'":
        is_plain_word = value.text.isalpha() and not value.is_quotation
        yield "handed" if is_set_off and is_plain_word else "beside", value
    # In "Okta is the password provider", the noun only describes another.
    is_head = not next_word.isalpha() or next_word in vocabulary.FUNCTION_WORDS | _OPENS_MODIFIER
    yield from (tied for tied in _stated_before(sentence) if is_head or tied[1].look != "word")
    if next_word == ":" or next_word.removesuffix("s") in vocabulary.COMPOUNDS - {
        "prompt",
        "field",
    }:
        return
    yield from handed(sentence, right)
    yield from handed(sentence, sentence.left)
    following = sentence.following
    if len(following) > 1 and (
        following[0].word in vocabulary.HANDOVERS
        or not _REFERS_BACK.isdisjoint(token.word for token in following[:3])
    ):
        yield from handed(sentence, following[:7])
    elif len(following) == 1 and (value := sentence.value_at(following, 0)):
        yield "nearby", value
    yield from (("nearby", value) for value in anywhere(sentence))


def subject(sentence: Sentence) -> Value | None:
    """The value that stands before a verb."""
    left = sentence.left
    last = len(left) - 1 - (bool(left) and left[-1].word in ("will", "also", "always"))
    value = sentence.value_ending(last) if last >= 0 else None
    before = sentence.words_before(value, 1) if value else []
    # In "spending 1500 unlocks it", the subject is the spending.
    return None if before and before[0].isalpha() and not _opens_phrase(before[0]) else value


def anywhere(sentence: Sentence) -> Iterator[Value]:
    for token in sentence.right + sentence.left[::-1]:
        if token.word[0].isalnum() and not token.word.isalpha():
            yield from filter(None, [values.read(sentence.text, token.start)])


def is_asserted(sentence: Sentence, value: Value) -> bool:
    """Whether plain words are stated as one specific secret, at the end of their clause."""
    between = sentence.text[sentence.end : value.start]
    is_label_or_code = between.strip(" *") in (":", "'s", "’s") or ":\n" in between
    if is_label_or_code and (value.text.count(" ") < 2 or "phrase" not in sentence.noun):
        return False
    left = [token.word for token in sentence.left[-4:]]
    if not vocabulary.CONDITIONS.isdisjoint(left) or not _INDEFINITE.isdisjoint(left[-2:]):
        return value.text.count(" ") > 1 and "passphrase" in sentence.noun
    after = sentence.word_after(value)
    return not after.isalnum() or after in _AFTER_A_CLAUSE or value.text.count(" ") > 1


def is_means(sentence: Sentence) -> bool:
    """Whether the noun comes after "with", "using" or a verb of saying."""
    left = [token.word for token in sentence.left[-3:] if token.word not in ("the", "code")]
    return not _BY_MEANS_OF.isdisjoint(left[-1:])


def _continues_noun(sentence: Sentence, token: Token) -> bool:
    is_closing_mark = token.word in values.QUOTES.values() and sentence.text[token.start - 1] != " "
    return token.word in _PART_OF_THE_NOUN or (is_closing_mark and token.start < sentence.end + 3)


def stated_after(sentence: Sentence, start: int) -> Tied:
    right = sentence.right
    was_changed = not vocabulary.CHANGES.isdisjoint(token.word for token in sentence.left[-6:])
    is_modified = _is_modified(sentence, start)
    for link in range(start, min(len(right), start + (_LONGEST_MODIFIER if is_modified else 1))):
        word, following = right[link].word, [token.word for token in right[link + 1 : link + 2]]
        if link > start and right[link - 1].word in ("you", "we", "they"):
            continue  # the verb of a relative clause: "the password you are guarding is"
        is_change = word in vocabulary.CHANGES and following == ["to"]
        if word in vocabulary.LINKS or is_change or (was_changed and word == "to"):
            index = link + 1
            while index < len(right) and _is_filler(sentence, index):
                index += 1
            if value := phrase_at(sentence, right, index):
                between = [token.word for token in right[start:link]]
                # After an aside, "is" belongs to the noun only if the aside was closed.
                is_other_clause = {",", ";"} & set(between) and between[-1] not in (",", "which")
                yield "handed" if is_other_clause else "stated", value
            return


def _is_modified(sentence: Sentence, start: int) -> bool:
    """Whether a modifier follows the noun: "for the till", "we use", "shared with staff"."""
    first, second, *_ = [*(token.word for token in sentence.right[start : start + 2]), "", ""]
    is_participle = first.endswith(("ed", "ing", "given")) and second in vocabulary.FUNCTION_WORDS
    is_definite = any(token.word in ("the", "our") for token in sentence.left[-3:])
    return first in _OPENS_MODIFIER or (is_participle and is_definite)


def _is_filler(sentence: Sentence, index: int) -> bool:
    word, *following = (token.word for token in sentence.right[index : index + 2])
    if word == "the":
        return not _NAMES_FOR_A_VALUE.isdisjoint(following)
    is_markup = word in ("`", "*", ">") and sentence.value_at(sentence.right, index) is None
    return word in vocabulary.FILLERS or word == "-" or is_markup


def phrase_at(sentence: Sentence, tokens: list[Token], index: int) -> Value | None:
    """Read the value at a token. An unquoted phrase extends to the end of its clause."""
    if index >= len(tokens) or tokens[index].word in vocabulary.FUNCTION_WORDS:
        return None
    value = sentence.value_at(tokens, index)
    if not value or value.quote or not value.text.isalpha():
        return value
    end = value.end
    for token in tokens[index + 1 : index + 24]:
        written = sentence.text[end : token.end]
        if written[0] != " " or not token.word.isalnum() or token.word in vocabulary.FUNCTION_WORDS:
            break
        if value.text.isupper() and not written.isupper():
            break
        end = token.end
    return Value(value.start, end, sentence.text[value.start : end])


def _stated_before(sentence: Sentence) -> Tied:
    left = sentence.left
    for link in range(len(left) - 1, max(0, len(left) - 7), -1):
        word = left[link].word
        if word in _EQUATES or word in _ADJOINS:
            last = link - 1
            while last and left[last].word in _BETWEEN_VALUE_AND_LINK:
                last -= 1
            if value := sentence.value_ending(last):
                yield from _before_link(sentence, value, last, word)
            return
        if word in vocabulary.FUNCTION_WORDS and word not in _BETWEEN_LINK_AND_NOUN:
            return


def _before_link(sentence: Sentence, value: Value, last: int, link: str) -> Tied:
    left = sentence.left
    if link in _ADJOINS or not {"a", "an"}.isdisjoint(token.word for token in left[last:]):
        if value.look in ("chosen", "number"):
            yield "handed" if link == "for" else "nearby", value
    elif value.quote or not value.text.isalpha() or value.text.isupper():
        yield "stated", value
    else:
        first = last
        while first and left[first - 1].word.isalpha() and not _opens_phrase(left[first - 1].word):
            first -= 1
        opener = left[first - 1].word if first else ""
        is_subject = opener in _BEFORE_A_SUBJECT or not opener.isalpha()
        if opener in vocabulary.HANDOVERS if link == "as" else is_subject:
            start = left[first].start
            yield "stated", Value(start, value.end, sentence.text[start : value.end])


def _opens_phrase(word: str) -> bool:
    return word in vocabulary.FUNCTION_WORDS or word in vocabulary.HANDOVERS | _BEFORE_A_SUBJECT


def handed(sentence: Sentence, tokens: list[Token]) -> Tied:
    for index, token in enumerate(tokens[:-1]):
        is_keyed_in = token.word == "in" and tokens[index - 1].word in _KEYS_IN
        if token.word in vocabulary.HANDOVERS or is_keyed_in:
            after = index + 1 + (tokens[index + 1].word == ":")
            if value := phrase_at(sentence, tokens, after):
                yield "handed", value


def _pairs(sentence: Sentence) -> Tied:
    """A user name and a password, side by side."""
    for tokens in (sentence.right[:20], sentence.left[-12:]):
        for index, token in enumerate(tokens):
            if pair := re.match(r"[\w.@-]++[/:](?=[^/:\s]++(?!\S))", sentence.text[token.start :]):
                value = values.read(sentence.text, token.start + pair.end())
            elif index and (
                token.word in ("/", "|", "and")
                or (token.word == "," and {":", "is"} & sentence.words)
            ):
                value = sentence.value_at(tokens, index + 1)
            else:
                continue
            if value and (value.look == "chosen" or token.word == "/"):
                yield "paired", value
