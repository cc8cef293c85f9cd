"""Finds secrets written in prose. This picks candidate sentences, and disclosure.py parses them."""

import re
from collections.abc import Iterator
from functools import lru_cache

from registry.scan.detectors import nouns, values, vocabulary
from registry.scan.detectors.nouns import Kind
from registry.scan.document import Document
from registry.scan.findings import Hit

_CHINESE = (
    r"(?:密码|密碼|口令|暗号|验证码|门禁码|授权码)[^\x00-\x7f，。]{0,6}?"
    r"[是为為：:] ?[“「]?([!-~]{4,64})"
)
_MAY_BE_A_VALUE = r"\d(?:[\d a-zA-Z]\d|(?<=[a-zA-Z_!#-].))|/ "
_MAY_BE_A_KEY = r'[\w-]\d\d|["“]\w|[A-Z]{5}'
_MARKUP = str.maketrans(dict.fromkeys('*|"“(`', " "))
_BEFORE, _AFTER = 140, 220


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    for start, end in document.words(nouns.MENTIONS):
        offset = max(0, start - _BEFORE)
        window = text[offset : end + _AFTER]
        for hit in _hits(window, start - offset, end - offset, document.lower[start:end]):
            yield hit._replace(start=offset + hit.start, end=offset + hit.end)
    if not text.isascii() and any(lead in text for lead in "码碼令暗"):
        for match in re.finditer(_CHINESE, text):
            value = values.read(match[1], 0)
            if value and value.look in ("random", "chosen", "mixed", "number"):
                span = match.start(1) + value.start, match.start(1) + value.end
                yield Hit("prose-secret", *span, "Password told in a sentence")


@lru_cache(maxsize=1024)  # the cases of one file often repeat their wording
def _hits(window: str, start: int, end: int, word: str) -> tuple[Hit, ...]:
    kind = _kind(word, window[:start], window[end:])
    if not kind or not _is_promising(kind, word, window[:start], window[end:]):
        return ()
    from registry.scan.detectors.disclosure import disclosures

    return disclosures(kind, window, start, end)


def _kind(word: str, before: str, after: str) -> Kind | None:
    if word in nouns.SIGNING_IN_WITH_A_PARTICLE:
        following = re.findall("[a-z]+", after[:20].lower())[:2]
        if not {"in", "into", "on", "onto"}.isdisjoint(following):
            return "login"
    if implied := nouns.kind_implied_by(word):
        return implied
    clause = before.rpartition("\n")[2].rpartition(". ")[2].lower().translate(_MARKUP)
    return nouns.kind_of(word, clause.rstrip("-").split()[-6:])


def _is_promising(kind: Kind, word: str, before: str, after: str) -> bool:
    """A cheap filter, so that most sentences that mention "code" or "token" are never parsed."""
    if kind in ("password", "passphrase", "access code") and word not in nouns.IMPLYING:
        return True
    nearby = " ".join(before.rsplit("\n", 2)[-2:] + after.split("\n", 2)[:2])
    if word in nouns.UTTERING and after[:1] == " ":
        upcoming = [w for w in after.split(maxsplit=4)[:4] if w not in vocabulary.BEFORE_UTTERANCE]
        is_plain = not upcoming or (upcoming[0].islower() and upcoming[0].strip(".,:").isalpha())
        if word.startswith("say") or not is_plain:
            return _has_cue(nearby) or any(map(str.isdigit, "".join(upcoming[:1])))
    if word in nouns.GRANTING and word not in nouns.ENTERING:
        return _has_cue(nearby) and bool(re.search(_MAY_BE_A_KEY, f"{before[-40:]} {after[:50]}"))
    if word in nouns.UTTERING:
        return False
    if kind == "vague":
        return _may_name_a_value(word, before, after, nearby)
    is_told = word in ("secret", "key", "protected", "unlocks") and after[:4] in (
        " is ",
        " by ",
        " the",
    )
    return is_told or bool(re.search(_MAY_BE_A_VALUE, nearby))


def _may_name_a_value(word: str, before: str, after: str, nearby: str) -> bool:
    if word not in nouns.CODES:
        return _has_cue(nearby)
    is_named = not nouns.BARE.isdisjoint(before.lower().split()[-1:]) or after.startswith(" is ")
    is_followed_by_prose = after[:1] == " " and after[1:3].islower()
    # Source code is the most common "code" by far, and its sentences hold no value.
    if is_followed_by_prose and not re.search(_MAY_BE_A_KEY, f"{before[-40:]} {after[:100]}"):
        return False
    return is_named or _has_cue(nearby)


def _has_cue(text: str) -> bool:
    said = text.lower().replace(",", " ").replace(".", " ").split()
    return not (
        vocabulary.ENTRY_CUES.isdisjoint(said) and vocabulary.PRIVILEGE_CUES.isdisjoint(said)
    )
