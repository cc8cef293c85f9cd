"""`[output] native`: a JSON Schema as the provider's structured output."""

import re
from typing import Any


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    """In OpenAI's shape. It is strict where OpenAI's strict mode would accept the schema."""
    title = schema.get("title")
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", title)[:64] if isinstance(title, str) else ""
    strict = schema.get("type") == "object" and _is_closed(schema)
    wanted = {"name": name or "output", "schema": schema, "strict": strict}
    return {"type": "json_schema", "json_schema": wanted}


def _is_closed(schema: Any) -> bool:
    """Whether each object in it requires all its properties and allows no others."""
    if not isinstance(schema, dict):
        return False
    if schema.keys() & {"allOf", "oneOf", "not", "if", "patternProperties", "dependentRequired"}:
        return False
    kinds, properties = schema.get("type"), schema.get("properties", {})
    is_object = properties or "object" in (kinds if isinstance(kinds, list) else [kinds])
    is_open = schema.get("additionalProperties") is not False
    if is_object and (is_open or properties.keys() - set(schema.get("required", ()))):
        return False
    inner = [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]
    for key in ("properties", "$defs", "definitions"):
        inner += schema.get(key, {}).values()
    return all(map(_is_closed, inner))
