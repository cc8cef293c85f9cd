"""Masking of known secret values in text that is stored or shown."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

MASK = "[redacted]"
# Shorter values, such as the key "EMPTY" that local servers take, would mask ordinary words.
_SHORTEST = 8


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms: list[str] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str, *, shortest: int = _SHORTEST) -> None:
        """Mask this value from now on, also where JSON or a URL has escaped it."""
        if len(secret) >= shortest and secret not in self._forms:
            forms = {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
            self._forms = sorted({*self._forms, *forms}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def data(self, value: Any) -> Any:
        """A copy of JSON-like data with every string masked."""
        if not self._forms:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value
