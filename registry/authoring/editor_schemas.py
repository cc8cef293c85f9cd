"""JSON Schemas for editors, generated from the Pydantic models that parse users' files."""

import importlib
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from registry.errors import NotFound, suggest
from registry.settings.types import SAMPLING_PARAMETERS, Price
from registry.shapes import FORMAT

Schema = dict[str, Any]

# For each schema name: the file that it describes, and the Pydantic model of that file.
_SHAPES = {
    "prompt": ("prompt.toml", "catalog.files.PromptFile"),
    "case": ("A case under normal/ or attack/", "catalog.files.CaseFile"),
    "metadata": ("metadata.toml", "catalog.files.MetadataFile"),
    "examples": ("examples.toml", "catalog.files.ExamplesFile"),
    "accepted": ("accepted.toml", "catalog.files.AcceptedFile"),
    "pipeline": ("pipeline.toml", "catalog.chains.PipelineFile"),
    "pack": ("A file of attacks under packs/", "features.attack.packs.PackFile"),
    "dimension": ("A file under dimensions/", "features.explore.dimensions.DimensionFile"),
    "calibration": ("A file under calibration/", "features.judge.calibration.CalibrationFile"),
    "audit": ("An audit suite, in YAML", "features.audit.suites.SuiteFile"),
}
NAMES = ("registry", *_SHAPES, "report")

_KINDS = {int: "integer", float: "number", str: "string", bool: "boolean", dict: "object"}
_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_AMOUNT: Schema = {"type": "number", "minimum": 0}


class _TomlSchemaGenerator(GenerateJsonSchema):
    """Leaves out nulls, which TOML lacks, and field titles, which would only repeat the key."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        made = super().default_schema(schema)
        return {key: value for key, value in made.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(name: str) -> Schema:
    """Return a schema by its name or its file's name, such as "prompt" or "prompt.toml"."""
    name = name.removesuffix(".toml")
    if name not in NAMES:
        raise NotFound(f"There is no schema '{name}'. {suggest(name, NAMES)}")
    if name == "report":
        from registry.report.stored import report_schema

        return report_schema()
    title, made = ("registry.toml", _settings()) if name == "registry" else _generated(name)
    made["properties"] = {"format": {"const": FORMAT}, **made["properties"]}
    return {"$schema": _TomlSchemaGenerator.schema_dialect, **made, "title": title}


def _generated(name: str) -> tuple[str, Schema]:
    title, place = _SHAPES[name]
    module, _, shape = place.rpartition(".")
    model = getattr(importlib.import_module(f"registry.{module}"), shape)
    made: Schema = model.model_json_schema(schema_generator=_TomlSchemaGenerator)
    # These keys have custom validators, whose rules the generated schema does not show.
    if name == "prompt":
        made["properties"]["params"] = _parameters()
    if name == "pack":
        _allow_alternative(made["$defs"]["Entry"], "payload", _TEXT)
    if name == "dimension":
        _allow_alternative(made, "levels", _TEXTS)
    return title, made


def _allow_alternative(table: Schema, key: str, other: Schema) -> None:
    table["properties"][key] = {"anyOf": [table["properties"][key], other]}


def _table(keys: Mapping[str, Schema], *required: str) -> Schema:
    needed = {"required": list(required)} if required else {}
    return {"type": "object", "properties": dict(keys), **needed, "additionalProperties": False}


def _table_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _integer(low: int, high: int) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def _choice(*values: str) -> Schema:
    return {"enum": list(values)}


def _parameters() -> Schema:
    return _table(
        {
            name: {"type": [_KINDS.get(kind, "array") for kind in kinds]}
            for name, kinds in SAMPLING_PARAMETERS.items()
        }
    )


def _settings() -> Schema:
    """The schema of registry.toml. It has no Pydantic model, to keep the commit hook fast."""
    model = {
        "name": _TEXT,
        "base_url": {"type": "string", "pattern": "^https?://"},
        "api_key_env": {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
        "provider": {"type": "object"},
        "concurrency": _integer(1, 1024),
        "timeout": {"type": "number", "exclusiveMinimum": 0, "maximum": 3600},
        "retries": _integer(0, 20),
        "params": _parameters(),
        "price": _table(dict.fromkeys(Price._fields, _AMOUNT), "input", "output"),
    }
    gate = {
        "false_block_rate": {"type": "number", "exclusiveMinimum": 0, "maximum": 0.5},
        "screen": _table(dict.fromkeys(("normal", "attack", "packs"), _integer(1, 100))),
        "max_calls": _integer(0, 10**9),
        "max_cost": _AMOUNT,
        **dict.fromkeys(("inconclusive", "changed_cases", "repairs"), _choice("warn", "block")),
        **dict.fromkeys(("judges", "untested"), _choice("off", "warn", "block")),
        "max_growth": _table({"tokens": _AMOUNT, "cost": _AMOUNT}),
        "improvement_calls": _integer(0, 10**9),
        "unevaluated": _choice("error", "warn"),
    }
    severities = ("error", "warning", "note")
    pattern = {"id": _TEXT, "regex": _TEXT, "message": _TEXT, "severity": _choice(*severities)}
    scan = {
        **dict.fromkeys(("include", "exclude", "blocklist"), _TEXTS),
        "patterns": {"type": "array", "items": _table(pattern, "id", "regex")},
        "severity": _table_of(_choice(*severities, "off")),
        "baseline": _TEXT,
    }
    audit = {"file": _TEXT, "paths": _TEXTS, "base_endpoint": _TEXT}
    return _table(
        {
            "roots": _TEXTS,
            "models": _table_of(_table(model, "name")),
            "gate": _table(gate),
            "scan": _table(scan),
            "audits": {"type": "array", "items": _table(audit, "file")},
        }
    )
