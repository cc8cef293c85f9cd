"""YAML 1.2's core schema, which JavaScript tools use: `no`, `12:30` and dates stay text."""

import re
from typing import Any

from registry.yamlfile import Document

_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
} | {"~": None, "": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}|0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300}")
_DECIMAL = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")


class CoreDocument(Document):
    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.tag or event.style or text == "<<":
            return super()._scalar(event)
        if text in _WORDS:
            return _WORDS[text]
        if _INTEGER.fullmatch(text):
            return int(text, 0 if text[:2] in ("0o", "0x") else 10)
        return float(text) if len(text) < 200 and _DECIMAL.fullmatch(text) else text
