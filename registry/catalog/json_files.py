"""Reads a prompt's JSON files: the schema of its answers, and its tools."""

from collections.abc import Iterator
from typing import Any

from registry import jsonfile
from registry.errors import invalid

_CHECK_SYNTAX = "Check the commas, quotes and brackets."


def read_schema(text: str, path: str) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = jsonfile.parse(text, path, _CHECK_SYNTAX)
    if not isinstance(schema, dict):
        raise invalid(path, 1, "a JSON Schema is an object", 'Start it with {"type": "object"}.')
    try:
        known = isinstance(schema.get("$schema", ""), str)
        validator = validators.validator_for(schema if known else {}, Draft202012Validator)
        validator.check_schema(schema)
    except SchemaError as error:
        cause = f"invalid JSON Schema at {error.json_path}: {error.message}"
        raise invalid(
            path, jsonfile.line_holding(text, *error.path), cause, "Correct it."
        ) from error
    for reference in _references(schema):
        if not reference.startswith("#") or not _resolves(schema, reference):
            cause = f"the $ref '{reference}' leads to nothing in this file"
            fix = "Put the definition under $defs here; other files are never fetched."
            raise invalid(path, jsonfile.line_holding(text, reference), cause, fix)
    return schema


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)


def _resolves(schema: dict[str, Any], reference: str) -> bool:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
    except Unresolvable:
        return False
    return True


def read_tools(text: str, path: str) -> list[dict[str, Any]]:
    """Tools as OpenAI, Anthropic or MCP's tools/list writes them, in OpenAI's shape."""
    data = jsonfile.parse(text, path, _CHECK_SYNTAX)
    listed = data.get("tools") if isinstance(data, dict) else data
    fix = 'Write a list such as [{"name": "pay", "description": "…", "parameters": {…}}].'
    if not isinstance(listed, list):
        raise invalid(path, 1, "the file holds no list of tools", fix)
    tools: dict[str, dict[str, Any]] = {}
    for position, entry in enumerate(listed, 1):
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(name := tool.get("name"), str):
            raise invalid(path, 1, f"tool {position} has no name", fix)
        if name in tools:
            raise invalid(
                path, jsonfile.line_holding(text, name), f"'{name}' appears twice", "Remove one."
            )
        function = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
        for key in ("parameters", "input_schema", "inputSchema"):
            if key in tool:
                function["parameters"] = tool[key]
        tools[name] = {"type": "function", "function": function}
    return list(tools.values())
