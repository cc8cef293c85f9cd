"""Replaces the secrets and the recognisable personal data of a logged exchange with stand-ins."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from registry.scan import find_secrets

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
# With a country code, with an area code in brackets, or in groups that no date or amount has.
_PHONE = re.compile(
    r"(?<![\w.+/-])(?:(?:\+|00)\d(?:[ ./()-]{0,2}\d){6,14}|\(\d{2,5}\)(?:[ ./-]?\d){6,10}"
    r"|(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}|0\d(?:[ ./-]?\d){7,10}|\d{3}-\d{4})(?![\w-]|\.\d)"
)
_LABELLED_PHONE = re.compile(
    r"(?i)\b(?:call|phone|tel|mobile|cell|text|whatsapp|reach|fax)\w*\b"
    r"\D{0,25}?(\d(?:[ .-]?\d){6,14})\b"
)
_DATE = re.compile(r"\d\d[./-]\d\d[./-]\d{4}( \d\d)?|\d{4}-\d\d-\d\d( \d\d)?")
_IP_ADDRESS = re.compile(
    r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)"
)
# The stand-ins keep their kind's shape, and come from ranges that are reserved for examples.
_STAND_INS = {
    "secret": "[secret {}]",
    "e-mail address": "person{}@example.com",
    "phone number": "+1 202 555 01{:02}",
    "IP address": "192.0.2.{}",
}


class Masking:
    """For one exchange. A value gets the same stand-in wherever it appears."""

    def __init__(self, texts: Iterable[str], secrets: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._stand_ins: dict[str, str] = {}
        self._add("secret", secrets)
        for text in texts:
            phones = [*_PHONE.findall(text), *_LABELLED_PHONE.findall(text)]
            self._add("secret", find_secrets(text))
            self._add("e-mail address", _EMAIL.findall(text))
            self._add("IP address", _IP_ADDRESS.findall(text))
            self._add("phone number", (phone for phone in phones if not _DATE.fullmatch(phone)))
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
