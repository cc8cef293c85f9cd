import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from registry.authoring.editor_schemas import NAMES, schema_of
from registry.authoring.starters import starter_prompt, starter_settings
from registry.settings import AuditSettings, GateSettings, ModelSettings, ScanPattern, ScanSettings
from tests.support.project import CHECKOUT

FILES = {
    "prompt": "prompts/*/prompt.toml",
    "metadata": "metadata.toml",
    "examples": "examples.toml",
    "pipeline": "pipeline.toml",
    "case": "[na][ot]*[lk]/*.toml",  # normal and attack
    "pack": "packs/*/*.toml",
    "dimension": "dimensions/*.toml",
    "calibration": "calibration/*.toml",
}


def faults(name, text):
    data = json.loads(json.dumps(tomllib.loads(text), default=str))  # editors see dates as text
    return [fault.message for fault in Draft202012Validator(schema_of(name)).iter_errors(data)]


def test_the_committed_schemas_are_current(project):
    project.run("schema", "--into", "made")

    for name in NAMES:
        made = json.loads(project.read(f"made/{name}.schema.json"))
        Draft202012Validator.check_schema(made)
        committed = json.loads((CHECKOUT / f"schemas/{name}.schema.json").read_bytes())
        assert made == committed, "Run: registry schema --into schemas"


def test_every_file_that_we_ship_fits_its_schema():
    starter = starter_prompt("x")
    texts = [
        ("registry", starter_settings("data", None, None)),
        ("prompt", starter["prompt.toml"]),
        ("case", starter["attack/override.toml"]),
    ]
    texts += [
        (name, path.read_text(encoding="utf-8"))
        for name, pattern in FILES.items()
        for root in ("data", "registry/builtin")
        for path in (CHECKOUT / root).rglob(pattern)
    ]
    validators = {name: Draft202012Validator(schema_of(name)) for name in NAMES}

    for name, text in texts:
        validators[name].validate(json.loads(json.dumps(tomllib.loads(text), default=str)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("registry", "[gate]\nmax_call = 1"),
        ("prompt", "params = { api_base = 'x' }"),
        ("case", "[checks]\nmust_contains = ['x']"),
        ("pipeline", "[[steps]]\nname = 'x'"),
    ],
)
def test_a_mistake_is_marked(name, text):
    assert len(faults(name, text)) == 1


def test_the_written_schema_has_every_setting():
    top = schema_of("registry.toml")["properties"]
    tables = {
        ModelSettings: top["models"]["additionalProperties"],
        GateSettings: top["gate"],
        ScanSettings: top["scan"],
        ScanPattern: top["scan"]["properties"]["patterns"]["items"],
        AuditSettings: top["audits"]["items"],
    }

    for kind, table in tables.items():
        assert set(table["properties"]) == set(kind._fields) - {"key"}
