"""Picoschema, Dotprompt's short way to write a JSON Schema."""

from collections.abc import Mapping
from typing import Any

_SCALARS = ("any", "boolean", "integer", "null", "number", "string")

Schema = dict[str, Any]


class NamedSchema(ValueError):
    """A type that the application registers in its code."""


def json_schema(written: Any, named: Mapping[str, Schema] = {}) -> Schema:
    """Raises NamedSchema, or ValueError for what is not Picoschema."""
    if isinstance(written, dict) and written.get("type") in (*_SCALARS, "object", "array"):
        return written
    if isinstance(written, dict) and isinstance(written.get("properties"), dict):
        return {**written, "type": "object"}
    return _schema(written, named)


def _schema(written: Any, named: Mapping[str, Schema]) -> Schema:
    if isinstance(written, str):
        kind, described = _described(written)
        if kind not in _SCALARS and kind not in named:
            raise NamedSchema(kind)
        plain = {} if kind == "any" else {"type": kind}
        return (plain if kind in _SCALARS else named[kind]) | described
    if not isinstance(written, dict):
        raise ValueError(f"{repr(written)[:40]} is neither a type nor a table of fields")
    schema: Schema = {"type": "object", "properties": {}, "additionalProperties": False}
    for key, value in written.items():
        if key == "(*)":
            schema["additionalProperties"] = _schema(value, named)
            continue
        name, _, kind = str(key).partition("(")
        field = _field(kind[:-1], value, name.endswith("?"), named)
        schema["properties"][name.removesuffix("?")] = field
        if not name.endswith("?"):
            schema.setdefault("required", []).append(name)
    return schema


def _field(written: str, value: Any, optional: bool, named: Mapping[str, Schema]) -> Schema:
    kind, described = _described(written)
    if kind == "enum" and isinstance(value, list):
        return {"enum": value + [None] * (optional and None not in value), **described}
    if kind not in ("", "object", "array"):
        raise ValueError(f"'({kind})' is not (array), (object), or (enum) with a list")
    inner = _schema(value, named)
    schema: Schema = {"type": "array", "items": inner} if kind == "array" else inner
    if optional and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    return schema | described


def _described(written: str) -> tuple[str, Schema]:
    kind, _, description = written.partition(",")
    return kind, {"description": description.lstrip(" ")} if description.strip() else {}
