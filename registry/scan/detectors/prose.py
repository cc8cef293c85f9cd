"""Secrets that are told in a sentence.

A sentence discloses one when it has a word that names a secret, a value, and grammar that ties the
two. The tighter the tie, the more ordinary the value may look: "the password is swordfish" needs
no more, while a value that only shares its sentence with the word must look like nothing else.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from registry.scan.detectors import ties, values, vocabulary
from registry.scan.detectors.nouns import NAMES, Kind, kind_of
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.ties import Tie
from registry.scan.detectors.values import Look, Value
from registry.scan.detectors.vocabulary import words
from registry.scan.document import Document
from registry.scan.findings import Hit

_MENTION = (
    r"\b(?:pass(?:word|wd|phrase|code|key|wort|e)?|pwd?|pin|otp|code(?:word|phrase)?|phrase"
    r"|(?:safe|watch|key)?words?|key(?:code)?|token|secret|combination|combo|cred(?:s|entials?)"
    r"|log[io]n|mnemonic|answer|kennwort|senha|contrase.a"
    r"|(?P<signing_in>(?:log|sign)(?:s|g?ed|g?ing)?[ -](?:in|on)(?:to)?|authenticat\w+|username"
    r"|connects?|(?:get|let)s? (?:\w+ )?in(?:to)?)"
    r"|(?P<entering>unlock\w*|opens?|keypad|disarm\w*|grants?))\b"
)
_CHINESE = (
    r"(?:密码|密碼|口令|暗号|验证码|门禁码|授权码)[^\x00-\x7f，。]{0,6}?"
    r"[是为為：:] ?[“「]?([!-~]{4,64})"
)
_BEFORE, _AFTER = 140, 220

# For each kind of secret and look of value, the loosest tie that counts.
_LOOSEST: dict[Kind, dict[Look, Tie]] = {
    "password": {
        "random": "handed", "chosen": "nearby", "mixed": "beside", "number": "handed",
        "joined": "handed", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "passphrase": {
        "random": "handed", "chosen": "nearby", "mixed": "handed", "number": "beside",
        "joined": "handed", "capitals": "handed", "word": "handed", "words": "handed",
    },
    "access code": {
        "random": "beside", "chosen": "nearby", "mixed": "handed", "number": "nearby",
        "joined": "beside", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "vague": {
        "chosen": "handed", "mixed": "beside", "number": "handed",
        "joined": "beside", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "PIN": {"number": "nearby", "chosen": "stated"},
    "abbreviation": {"chosen": "beside", "random": "stated", "number": "stated"},
    "login": {"chosen": "handed", "random": "paired", "joined": "paired", "number": "paired"},
    "key": {"random": "beside", "chosen": "beside"},
}  # fmt: skip
_SIGNS_OF_A_SAMPLE = words("your test : = (")


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    for match in re.finditer(_MENTION, document.lower):
        offset = max(0, match.start() - _BEFORE)
        window = text[offset : match.end() + _AFTER]
        span = match.start() - offset, match.end() - offset
        for hit in _disclosures(window, *span, match[0], match.lastgroup):
            yield hit._replace(start=offset + hit.start, end=offset + hit.end)
    if not text.isascii() and any(lead in text for lead in "码碼令暗"):
        for match in re.finditer(_CHINESE, text):
            value = values.read(match[1], 0)
            if value and value.look in ("random", "chosen", "mixed", "number"):
                span = match.start(1) + value.start, match.start(1) + value.end
                yield Hit("prose-secret", *span, "Password told in a sentence")


@lru_cache(maxsize=1024)  # the cases of one file often repeat their wording
def _disclosures(window: str, start: int, end: int, noun: str, verb: str | None) -> tuple[Hit, ...]:
    kind: Kind | None = "login" if verb == "signing_in" else "access code"
    if not verb:
        clause = window[:start].rpartition("\n")[2].rpartition(". ")[2]
        kind = kind_of(noun, clause.lower().replace("*", "").split()[-4:])
    if not kind or not _is_promising(kind, window, start, end):
        return ()
    sentence = Sentence(window, start, end)
    if kind == "vague" and vocabulary.ENTRY_CUES.isdisjoint(sentence.words):
        return ()
    tied = ties.of_entering(sentence) if verb == "entering" else ties.of_noun(sentence, kind)
    found = next((value for tie, value in tied if _counts(kind, tie, value, sentence)), None)
    if not found:
        return ()
    rule, message = _rule(kind, found, sentence), f"{NAMES[kind]} told in a sentence"
    # "It is A for staging and B for production": B must not be left in the excerpt.
    others = (
        value
        for value in ties.anywhere(sentence)
        if value.start > found.end
        and value.look == found.look
        and _counts(kind, "nearby", value, sentence)
    )
    return tuple(Hit(rule, value.start, value.end, message) for value in (found, *others))


def _is_promising(kind: Kind, window: str, start: int, end: int) -> bool:
    """A quick look that spares most mentions of "code" and "token" the reading of a sentence."""
    if kind in ("password", "passphrase", "access code"):
        return True
    line = " ".join(window[:start].rsplit("\n", 2)[-2:] + window[end:].split("\n", 2)[:2])
    if kind == "vague":
        nearby = line.lower().replace(",", " ").replace(".", " ").split()
        return not vocabulary.ENTRY_CUES.isdisjoint(nearby)
    return bool(re.search(r"[a-zA-Z_!#-]\d|\d[\d a-zA-Z]\d| / |[a-z][A-Z]+[a-z]+[A-Z]", line))


def _counts(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    look = value.look
    if look == "other":
        # A passphrase may be any sentence, so long as quotes mark it out.
        is_phrase = (
            value.is_quotation and " " in value.text and not values.is_placeholder(value.text)
        )
        return is_phrase and kind == "passphrase" and tie in ("stated", "beside")
    loosest = _LOOSEST[kind].get(look)
    if not loosest or ties.ORDER.index(tie) > ties.ORDER.index(loosest):
        return False
    if look == "number":
        return _is_code(kind, tie, value, sentence)
    if look in ("word", "words", "capitals"):
        return _are_secret_words(kind, tie, value, sentence)
    return look != "joined" or not values.describes(value.text)


def _is_code(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    digits = "".join(filter(str.isdigit, value.text))
    if sentence.word_after(value) in vocabulary.UNITS or sentence.word_after(value) == "%":
        return False
    if tie == "stated":
        return len(digits) >= (3 if kind == "access code" else 4)
    is_phone = "-" in value.text and len(digits) in (7, 10, 11)
    is_year = len(digits) == 4 and "1990" <= digits <= "2039"
    is_round = digits.endswith("000") or digits in ("1024", "2048", "3600", "4096", "8080", "86400")
    if len(digits) < 4 or is_phone or (tie == "nearby" and (is_year or is_round)):
        return False
    return (
        vocabulary.NOT_A_CODE_AFTER.isdisjoint(sentence.words_before(value, 1)) or tie == "paired"
    )


def _are_secret_words(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    """Values made of letters alone, which only their place tells from the sentence's own words."""
    text, after = value.text, sentence.word_after(value)
    if sentence.noun in text.lower():
        return False  # a label or a message, such as "Password is required"
    if value.is_quotation:
        is_label = " " in text and text[0].isupper() and not text.isupper()
        return tie == "stated" or not (
            is_label or values.describes(text) or after in vocabulary.COMPOUNDS
        )
    if values.describes(text):
        return False
    if value.quote:
        return tie == "stated" or (tie == "beside" and kind == "passphrase")
    if value.look == "capitals":
        return tie == "stated" or sentence.words_before(value, 1) != ["("]
    if tie == "stated":
        return kind != "vague" and ties.is_asserted(sentence, value)
    if kind == "password":
        return tie == "beside" and ties.is_means(sentence) and not after.isalnum()
    is_long = text.count(" ") > 1 and text.islower()
    return is_long and (kind == "passphrase" or sentence.noun.startswith(("phrase", "unlock")))


def _rule(kind: Kind, value: Value, sentence: Sentence) -> str:
    is_example = not vocabulary.EXAMPLE_CUES.isdisjoint(sentence.words_before(value, 3))
    is_stock = values.is_stock(value.text) and not _SIGNS_OF_A_SAMPLE.isdisjoint(sentence.words)
    if is_example or is_stock:
        return "possible-secret"
    return "token" if kind == "key" and value.look == "random" else "prose-secret"
