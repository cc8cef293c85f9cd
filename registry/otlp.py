"""Reads the attributes of an OpenTelemetry span from JSON."""

from collections.abc import Mapping
from typing import Any


def read_attributes(written: Any) -> dict[str, Any]:
    """The SDK writes a plain table, and OTLP a list of keys and typed values."""
    if isinstance(written, dict):
        return written
    return {pair["key"]: _value(pair.get("value") or {}) for pair in written}


def _value(typed: Mapping[str, Any]) -> Any:
    for kind, content in typed.items():
        if kind in ("arrayValue", "array_value"):
            return [_value(item) for item in content.get("values", ())]
        if kind in ("kvlistValue", "kvlist_value"):
            return read_attributes(content.get("values", ()))
        return int(content) if kind in ("intValue", "int_value") else content
    return None
