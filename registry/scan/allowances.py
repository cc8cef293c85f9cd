"""Reads `registry: allow RULE REASON` comments, which suppress a finding.

The comment goes on the finding's line, or alone on the line above.
"""

import re

from registry.errors import suggest
from registry.scan.document import Document
from registry.scan.findings import Hit
from registry.scan.policy import Policy

# The reason ends with the comment, the string or the line.
_ALLOWANCE = (
    r"(?i)registry: ?allow\b[ \t]*+(?P<rules>\w[\w./-]*+(?:, ?\w[\w./-]*+){0,20})?"
    r"(?:(?! *-->)[ \t:,\-–—]){0,8}(?P<reason>(?:(?!-?#\}|-->|(?:--)?\}\}|\*/|\"[,}\n]).){0,300})"
)
_COMMENTS = {
    "jinja": "{{# {} #}}",
    "prompty": "{{# {} #}}",
    "dotprompt": "{{{{! {} }}}}",
    "toml": "# {}",
    "yaml": "# {}",
    "github-models": "# {}",
    "json": '"note": "{}"',
    "csv": "{}",
}


def example(rule: str, syntax: str) -> str:
    """Return an example allow comment in this file syntax."""
    return _COMMENTS.get(syntax, "<!-- {} -->").format(f"registry: allow {rule} REASON")


def read(document: Document, policy: Policy) -> tuple[dict[tuple[int, str], Hit], list[Hit]]:
    """Return the reason's span for each allowed (line, rule), and the invalid allow comments."""
    allowed: dict[tuple[int, str], Hit] = {}
    faults = []
    if "registry:" not in document.lower:
        return allowed, []
    for match in re.finditer(_ALLOWANCE, document.text):
        rules = [rule.strip() for rule in (match["rules"] or "").split(",")]
        if fault := _fault(rules, match["reason"], policy):
            faults.append(Hit("invalid-allowance", *match.span(), fault))
            continue
        line, column = document.place(match.start())
        opener = document.before(match.start(), 80)
        stands_alone = column <= 80 and not any(map(str.isalnum, opener))
        for rule in rules:
            reason = Hit(rule, *match.span("reason"), "")
            allowed[line, rule] = reason
            if stands_alone:
                allowed[line + 1, rule] = reason
    return allowed, faults


def _fault(rules: list[str], reason: str, policy: Policy) -> str | None:
    for rule in rules:
        if rule not in policy.rules:
            return f"This allow comment names no known rule. {suggest(rule, policy.rules)}"
    if not any(map(str.isalnum, reason)) or reason.strip() == "REASON":
        return "This allow comment gives no reason, so it allows nothing"
    return None
