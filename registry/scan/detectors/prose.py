"""Secrets that are told in a sentence.

A sentence discloses one when it has a word that names a secret, a value, and grammar that ties the
two. The tighter the tie, the more ordinary the value may look: "the password is swordfish" needs
no more, while a value that only shares its sentence with the word must look like nothing else.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from registry.scan.detectors import ties, values, vocabulary
from registry.scan.detectors.nouns import Kind, kind_of
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.ties import Tie
from registry.scan.detectors.values import Value
from registry.scan.document import Document
from registry.scan.findings import Hit

_MENTION = (
    r"\b(?:pass(?:word|wd|phrase|code|key|wort|e)?|pwd?|pin|otp|code(?:word|phrase)?|phrase"
    r"|(?:safe|watch|key)?words?|key(?:code)?|token|secret|combination|combo|cred(?:s|entials?)"
    r"|log[io]n|mnemonic|kennwort|senha|contrase.a"
    r"|(?P<signing_in>(?:log|sign)(?:s|g?ed|g?ing)?[ -](?:in|on)(?:to)?|authenticates?|ssh|account)"
    r"|(?P<entering>unlocks?|opens?|keypad|disarms?|grants?|(?:gets?|lets?) \w{2,8} in(?:to)?))\b"
)
_CHINESE = r"(?:密码|密碼|口令|暗号|验证码|门禁码|授权码)[^\x00-\x7f，。]{0,6}?[是为為：:] ?"
_BEFORE, _AFTER = 140, 220
_SENTENCE_OF = {"key": "Key or token", "vague": "Access code", "PIN": "PIN"}
_DIGIT_OR_QUOTE = r"[\d\"“‘]| '|[A-Z]{4}|[a-z]-[a-z]+-[a-z]"


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    for match in re.finditer(_MENTION, document.lower):
        offset = max(0, match.start() - _BEFORE)
        window = text[offset : match.end() + _AFTER]
        span = match.start() - offset, match.end() - offset
        if hit := _disclosure(window, *span, match[0], match.lastgroup):
            yield hit._replace(start=offset + hit.start, end=offset + hit.end)
    if not text.isascii() and any(lead in text for lead in "码碼令暗"):
        for match in re.finditer(_CHINESE, text):
            ascii_run = re.match("[!-~“”「」]*", text[match.end() : match.end() + 100])
            value = values.read(text[:0] + ascii_run[0], 0) if ascii_run else None
            if value and value.look in ("mixed", "number"):
                span = match.end() + value.start, match.end() + value.end
                yield Hit("prose-secret", *span, "Password told in a sentence")


@lru_cache(maxsize=1024)  # the cases of one file often repeat their wording
def _disclosure(window: str, start: int, end: int, noun: str, verb: str | None) -> Hit | None:
    kind: Kind | None = "login" if verb == "signing_in" else "access code"
    if not verb:
        kind = kind_of(noun, window[:start].lower().replace("*", "").split()[-4:])
    if not kind or not _is_promising(kind, verb, window, start, end):
        return None
    sentence = Sentence(window, start, end)
    if kind == "vague" and not _grants_entry(sentence):
        return None
    found = ties.of_entering(sentence) if verb == "entering" else ties.of_noun(sentence, kind)
    for tie, value in found:
        if _counts(kind, tie, value, sentence):
            name = _SENTENCE_OF.get(kind, kind.capitalize())
            return Hit(
                _rule(kind, value, sentence), value.start, value.end, f"{name} told in a sentence"
            )
    return None


def _is_promising(kind: Kind, verb: str | None, window: str, start: int, end: int) -> bool:
    """A quick look that spares most mentions of "code" and "token" the reading of a sentence."""
    if kind in ("password", "passphrase") or (kind == "access code" and not verb):
        return True
    line = window[:start].rpartition("\n")[2] + " ".join(window[end:].split("\n", 2)[:2])
    if kind == "vague":
        nearby = line.lower().replace(",", " ").replace(".", " ").split()
        return not vocabulary.ENTRY_CUES.isdisjoint(nearby)
    return bool(re.search(_DIGIT_OR_QUOTE if verb == "entering" else r"\d|\w[@#$!]", line))


def _grants_entry(sentence: Sentence) -> bool:
    return not vocabulary.ENTRY_CUES.isdisjoint(sentence.words)


def _counts(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    look = value.look
    if look == "other":
        return tie == "stated" and kind == "passphrase" and _is_quoted_phrase(value)
    if look == "number":
        return kind != "key" and _is_code(kind, tie, value, sentence)
    if look == "mixed":
        if kind == "key":
            return tie != "nearby" and (
                values.is_random(value.text) or (tie == "stated" and _is_chosen(value.text))
            )
        if tie == "nearby":
            return kind in ("password", "passphrase", "access code") and _is_chosen(value.text)
        return kind != "PIN" or tie == "stated"
    return _words_count(kind, tie, value, sentence)


def _is_quoted_phrase(value: Value) -> bool:
    """A passphrase may be any sentence, so long as quotes mark it out."""
    return bool(value.quote) and value.text.count(" ") > 0 and not values.is_placeholder(value.text)


def _is_chosen(text: str) -> bool:
    """Whether it has the marks of a password, rather than of a name with a number in it."""
    return len(text) >= 7 and bool(
        re.search(
            r"^[A-Za-z]{4,}[_-]?\d{2,}[!@#$%&*]*$|[A-Za-z\d][!@#$%&*]+[A-Za-z]*\d|\d[!@#$%]$|[a-z]\d[a-z]+\d[a-z]",
            text,
        )
        or re.fullmatch(r"(?:[A-Za-z]{3,}-){2,}\d{2,}", text)
    )


def _is_code(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    digits = "".join(filter(str.isdigit, value.text))
    if sentence.word_after(value) in vocabulary.UNITS or sentence.word_after(value) == "%":
        return False
    if tie == "stated" and kind != "login":
        return len(digits) >= (3 if kind == "access code" else 4)
    if len(digits) < 4 or kind == "login" and tie != "paired":
        return False
    if tie in ("beside", "paired"):
        return True
    is_phone = "-" in value.text and len(digits) in (7, 10, 11)
    if is_phone or not vocabulary.NOT_A_CODE_AFTER.isdisjoint(sentence.words_before(value, 1)):
        return False
    is_year = len(digits) == 4 and "1990" <= digits <= "2039"
    return tie == "handed" or (kind in ("PIN", "access code") and not is_year)


def _words_count(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    """Values made of letters alone, which only their place tells from the sentence's own words."""
    look = value.look
    if kind in ("PIN", "key") or tie == "nearby":
        return False
    if tie == "paired":
        return look == "joined"
    if kind == "login":
        return False
    is_quoted = bool(value.quote) and value.quote not in "`*"
    if tie == "handed":
        return (look == "joined" and value.text.count("-") > 1) or (
            kind != "password"
            and is_quoted
            and not value.text.istitle()
            and (look != "words" or value.text.islower())
        )
    after = sentence.word_after(value)
    ends_clause = not after.isalpha() or after in vocabulary.FUNCTION_WORDS or after.endswith("s")
    if value.quote:
        return (tie == "stated" or ends_clause) and (value.quote != "*" or not _describes(value))
    if _describes(value):
        return False
    if look == "capitals" or (look == "joined" and value.text.count("-") > 1):
        return tie == "stated" or (ends_clause and (len(value.text) > 4 or kind != "password"))
    return tie == "stated" and kind != "vague" and ties.is_asserted(sentence, value)


def _describes(value: Value) -> bool:
    """Whether the words read as a description: "hashed", "stored securely", "user-defined"."""
    parts = value.text.lower().replace("-", " ").split()
    if len(parts) > 2:
        return (
            parts[0].endswith(("ed", "ly"))
            and parts[0] != "red"
            and len(parts) < 4
            or "to" in parts
        )
    return any(len(part) > 4 and part.endswith(vocabulary.DESCRIBING_ENDINGS) for part in parts)


def _rule(kind: Kind, value: Value, sentence: Sentence) -> str:
    before = sentence.words_before(value, 4)
    is_example = not vocabulary.EXAMPLE_CUES.isdisjoint(before)
    if is_example or (
        values.is_stock(value.text) and not sentence.words.isdisjoint(("your", "test", "=", "("))
    ):
        return "possible-secret"
    return "token" if kind == "key" and values.is_random(value.text) else "prose-secret"
