"""The last step before a report leaves the process: no secret in it, and no endless text."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from registry.redaction import Redactor
from registry.report.shape.run import Report
from registry.wording import shortened

_LONGEST = {"answer": 20_000, "input": 2_000, "details": 2_000, "error": 2_000, "message": 2_000}
# Names and codes that readers match on. A short secret, such as a PIN, can occur in one by chance.
_NOT_PROSE = {"commit", "content_hash", "run", "started", "tool_version", "path", "id", "rule"}
_NOT_PROSE |= {"verdict", "status", "side", "severity", "kind", "stage", "outcome", "command"}
_SHORTEST_SECRET = 3


def masked(report: Report, redactor: Redactor, secrets: Collection[str]) -> Report:
    """Masks in place, and shortens only afterwards, so that no half of a secret is left."""
    for secret in secrets:
        redactor.add(secret, shortest=_SHORTEST_SECRET)
    _clean(report, "", redactor)
    return report


def _clean(value: Any, name: str, redactor: Redactor) -> Any:
    if isinstance(value, str):
        # A lone surrogate, from a model or a file name, cannot be written as JSON.
        text = value if value.isascii() else value.encode(errors="replace").decode()
        text = text if name in _NOT_PROSE else redactor.text(text)
        return shortened(text, _LONGEST.get(name, len(text)))
    if isinstance(value, list):
        return [_clean(item, name, redactor) for item in value]
    if isinstance(value, dict):
        return {key: _clean(item, name, redactor) for key, item in value.items()}
    if isinstance(value, BaseModel):
        fields = value.__dict__
        for key, item in fields.items():
            if item and not isinstance(item, int | float):
                fields[key] = _clean(item, key, redactor)
    return value
