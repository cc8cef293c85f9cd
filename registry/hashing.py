"""Stable content hashes."""

import hashlib
import json


def digest(*parts: object) -> str:
    """A SHA-256 of JSON-like values that does not depend on key order."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()
