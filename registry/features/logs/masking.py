"""Replaces the secrets and the recognisable personal data of a logged exchange with stand-ins."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from registry.scan import find_secrets

# Scripts that put no space between words, so their letters are no part of an address beside them.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W{_UNSPACED}]"
_EMAIL = re.compile(
    rf"(?:(?<!{_LETTER}){_LETTER}(?:{_LETTER}|[.%+'-]){{0,63}}|[{_UNSPACED}]{{1,8}})(?:@|%40)"
    rf"[\w-]+(?:\.(?:(?:{_LETTER}|-)+|[{_UNSPACED}]{{2,4}}(?!\w)))+"
)
# With a country code, with an area code in brackets, or in groups that no date or amount has.
_PHONE = re.compile(
    r"(?<![\w+])(?<!\d[.-])(?:(?:\+|00)\d(?:[ ./()-]{0,2}\d){6,14}|\(\d{2,5}\)(?:[ ./-]?\d){6,10}"
    r"|(?:1[ .-])?\d{3}[ .-]\d{3,4}[ .-]\d{4}|(?<![./-])(?:0\d(?:[ ./-]?\d){7,10}|\d{3}-\d{4}))"
    r"(?![^\Wx]|[.-]\d)",
    re.ASCII,
)
_LABELLED_PHONE = re.compile(
    r"(?i)(?:phone|mobil|whatsapp|t[eé]l[eé]fon|电话|電話|手机|전화|(?<![a-z])"
    r"(?:call|tel|cell|text|reach|fax|sms|contact|my number)(?:s|ed|ing|back)?(?![a-z]))"
    r"(?:(?!order|invoice|ticket)\D){0,25}?(\d(?:[ .-]?\d){6,14})(?!\d)"
)
# Word processors and phones put these in numbers. Each stands for one character, so places hold.
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-") | dict.fromkeys("\u00a0\u2009\u202f", " ")
)
_DATE = re.compile(r"\d\d[./-]\d\d[./-]\d{4}( \d\d)?|\d{4}-\d\d-\d\d( \d\d)?")
_IP_ADDRESS = re.compile(
    r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)",
    re.ASCII,
)
# Eight groups, or "::" after a group of four digits, which neither a time nor a slice has.
_IPV6_ADDRESS = re.compile(
    r"(?i)(?<![\w:])(?:(?:[\da-f]{1,4}:){7}|[23f][\da-f]{3}(?::[\da-f]{1,4}){0,5}::(?:[\da-f]{1,4}:){0,5})"
    r"[\da-f]{1,4}(?![\w:])"
)
# The stand-ins keep their kind's shape, and come from ranges that are reserved for examples.
_STAND_INS = {
    "secret": "[secret {}]",
    "e-mail address": "person{}@example.com",
    "phone number": "+1 202 555 01{:02}",
    "IP address": "192.0.2.{}",
}


def _phones(text: str) -> Iterator[str]:
    plain = text.translate(_PLAIN)
    for pattern, group in ((_PHONE, 0), (_LABELLED_PHONE, 1)):
        for found in pattern.finditer(plain):
            if not _DATE.fullmatch(found[group]):
                yield text[slice(*found.span(group))]


class Masking:
    """For one exchange. A value gets the same stand-in wherever it appears."""

    def __init__(self, texts: Iterable[str], secrets: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._stand_ins: dict[str, str] = {}
        self._add("secret", secrets)
        for text in texts:
            self._add("secret", find_secrets(text))
            self._add("e-mail address", _EMAIL.findall(text))
            self._add("IP address", _IP_ADDRESS.findall(text))
            self._add("IP address", _IPV6_ADDRESS.findall(text))
            self._add("phone number", _phones(text))
        longest_first = sorted(self._stand_ins, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def _add(self, kind: str, values: Iterable[str]) -> None:
        for value in values:
            if value not in self._stand_ins:
                self.counts[kind] += 1
                self._stand_ins[value] = _STAND_INS[kind].format(self.counts[kind])

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        masked = self._pattern.sub(lambda found: self._stand_ins[found[0]], str(value))
        return value if masked == str(value) else masked
