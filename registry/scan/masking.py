"""Stretches of a document with its secrets taken out. Only a file with findings needs this."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from registry.redaction import MASK
from registry.scan.detectors.hidden import spelled_out
from registry.scan.document import Document, positions
from registry.scan.findings import Hit

_CONTEXT, _LONGEST_HIT = 48, 120
# Searching for repeats costs one pass for each value, so it stops where a file is a list of keys.
_MOST_REPEATED = 200


class Masker:
    def __init__(self, document: Document, secrets: Sequence[Hit]) -> None:
        self._document = document
        text = document.text
        spans = [(hit.start, hit.end) for hit in secrets]
        self._values = list(dict.fromkeys(text[start:end] for start, end in spans))[:_MOST_REPEATED]
        for value in self._values:
            spans += ((start, start + len(value)) for start in positions(text, value))
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in sorted(spans):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(end, self._ends[-1])
            else:
                self._starts.append(start)
                self._ends.append(end)

    def excerpt(self, hit: Hit) -> str:
        document = self._document
        last = hit.start + len(document.after(hit.start, min(hit.end - hit.start, _LONGEST_HIT)))
        if (inside := bisect_right(self._starts, last) - 1) >= 0:
            last = max(last, self._ends[inside])
        before, after = document.before(hit.start, _CONTEXT), document.after(last, _CONTEXT)
        shown = self.between(hit.start - len(before), last + len(after)).strip()
        shown = "…" * (len(before) == _CONTEXT) + shown + "…" * (len(after) == _CONTEXT)
        return spelled_out(shown) if hit.rule == "hidden-unicode" else _without_tags(shown)

    def between(self, start: int, end: int) -> str:
        pieces = []
        index = bisect_right(self._ends, start)
        while index < len(self._starts) and self._starts[index] < end:
            pieces += [self._document.text[start : self._starts[index]], MASK]
            start = self._ends[index]
            index += 1
        return "".join([*pieces, self._document.text[start:end]])

    def message(self, text: str) -> str:
        """For messages that quote the file, as a template parser's do."""
        for value in self._values:
            text = text.replace(value, MASK)
        return text


def _without_tags(text: str) -> str:
    """Hidden text could spell a secret, or instruct a model that reads the report."""
    return text if text.isascii() else re.sub("[\U000e0000-\U000e01ef]", "", text)
