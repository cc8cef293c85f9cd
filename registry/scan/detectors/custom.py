"""A project's own patterns. They run under a time limit, because they may backtrack."""

from collections.abc import Iterator, Sequence

from registry import limits
from registry.scan.document import Document
from registry.scan.findings import Hit
from registry.settings import ScanPattern


def detect(document: Document, patterns: Sequence[ScanPattern]) -> Iterator[Hit]:
    if not patterns:
        return
    import regex

    seconds = limits.REGEX_SECONDS * (1 + len(document.text) / limits.MIB)
    for pattern in patterns:
        try:
            found = regex.finditer(pattern.regex, document.text, regex.MULTILINE, timeout=seconds)
            spans = [match.span() for match in found if match[0]]
        except (TimeoutError, regex.error) as error:
            cause = "took too long" if isinstance(error, TimeoutError) else f"failed: {error}"
            message = f"Not scanned in full: the pattern '{pattern.id}' {cause}. Simplify it"
            yield Hit("unreadable-file", 0, 0, message)
        else:
            yield from (Hit(pattern.id, *span, pattern.message) for span in spans)
