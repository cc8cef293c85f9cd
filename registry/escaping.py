"""Escapes text from files and models, so that it cannot control a terminal or a CI log."""

import re

# Control characters except tab and newline, bidirectional controls, and lone surrogates.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def visible(text: str) -> str:
    """Escape the characters that would move the cursor or reorder a line."""
    return re.sub(_ACTIVE, lambda match: ascii(match[0])[1:-1], text)


def for_terminal(text: str) -> str:
    """Like `visible`, and also disable the log commands of GitHub Actions and Azure Pipelines."""
    text = re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", visible(text))
    return re.sub(r"##(?=(?:vso)?\[)", "## ", text)
