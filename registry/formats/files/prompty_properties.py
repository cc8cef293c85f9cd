"""Prompty v2's lists of typed properties, as the JSON Schemas that its runtime sends."""

from collections.abc import Iterator
from typing import Any

from registry.formats.files.header import Key
from registry.formats.files.prompty_file import PromptyFile

_TYPES = {"float": "number"} | {
    kind: kind for kind in ("string", "integer", "number", "boolean", "array", "object")
}
_KIND_OF_EXAMPLE = {bool: "boolean", int: "integer", float: "float", str: "string"}

Schema = dict[str, Any]


def named(file: PromptyFile, key: Key) -> Iterator[tuple[str, Key]]:
    """The entries of a collection, which is a table by name or a list of tables with names."""
    if isinstance(table := file.raw(key), dict):
        yield from ((str(name), (*key, name)) for name in table)
        return
    for each in file.items(*key):
        if not (name := file.get(str, *each, "name")):
            raise file.fault(each, "this entry has no name", "Add one.")
        yield name, each


def output(file: PromptyFile) -> Schema | None:
    schema = _object(file, [*named(file, ("outputs",))], strict=True)
    return schema | {"additionalProperties": False} if schema["properties"] else None


def function(file: PromptyFile, name: str, key: Key) -> Schema:
    """The parameters that inputs are bound to are hidden from the model."""
    strict = bool(file.raw((*key, "strict")))
    described: Schema = {"name": name, **_description(file, key)}
    if parameters := [*named(file, (*key, "parameters"))]:
        bound = dict(named(file, (*key, "bindings")))
        schema = _object(file, [each for each in parameters if each[0] not in bound], strict)
        described["parameters"] = schema | ({"additionalProperties": False} if strict else {})
    return described | ({"strict": True} if strict else {})


def _description(file: PromptyFile, key: Key) -> Schema:
    text = file.known((*key, "description"))
    return {"description": text} if text else {}


def _object(file: PromptyFile, fields: list[tuple[str, Key]], strict: bool) -> Schema:
    """A strict schema requires every field, and lets the optional ones be null."""
    properties, required = {}, []
    for name, key in fields:
        is_required = file.raw((*key, "required"))
        properties[name] = _schema(file, key, strict, nullable=strict and not is_required)
        required += [name] if strict or is_required else []
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _schema(file: PromptyFile, key: Key, strict: bool, nullable: bool = False) -> Schema:
    written = file.known(key)
    written = (
        written if isinstance(written, dict) else {"kind": _KIND_OF_EXAMPLE.get(type(written))}
    )
    if not isinstance(kind := written.get("kind"), str):
        raise file.fault(key, "this property has no kind", "Add one, such as kind: string.")
    schema: Schema = ({"type": _TYPES[kind]} if kind in _TYPES else {}) | _description(file, key)
    if values := file.get(list, *key, "enumValues"):
        schema["enum"] = list(values)
    if kind == "array":
        has_items = written.get("items") is not None
        schema["items"] = (
            _schema(file, (*key, "items"), strict) if has_items else {"type": "string"}
        )
    elif kind == "object":
        schema |= _object(file, [*named(file, (*key, "properties"))], strict)
        schema["additionalProperties"] = False
    elif kind == "union":
        schema["anyOf"] = [_schema(file, each, strict) for each in file.items(*key, "anyOf")]
        if not schema["anyOf"]:
            raise file.fault(key, "Prompty v2 sends a union only with anyOf", "List its members.")
    return _or_null(schema) if nullable or written.get("nullable") else schema


def _or_null(schema: Schema) -> Schema:
    if "type" in schema:
        schema["type"] = [schema["type"], "null"]
    elif schema:
        schema["anyOf"] = [*schema.get("anyOf", [dict(schema)]), {"type": "null"}]
    if None not in schema.get("enum", [None]):
        schema["enum"].append(None)
    return schema
