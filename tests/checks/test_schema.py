import json

import pytest

from registry.checks.schemas import schema_validator
from tests.support import shop


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
@pytest.mark.parametrize(
    ("format", "right"),
    [
        ("date-time", "2026-04-15T13:00:00Z"),
        ("time", "13:00:00+02:00"),
        ("date", "2026-04-15"),
        ("duration", "PT1H"),
        ("uri", "https://example.com/a"),
        ("uri-reference", "/a"),
        ("hostname", "example.com"),
        ("email", "a@example.com"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000"),
        ("json-pointer", "/a"),
    ],
)
def test_formats_are_asserted(draft, format, right):
    validator = schema_validator({**draft, "format": format})
    assert validator.is_valid(right) and not validator.is_valid("after lunch")


def test_multiples_are_decimal():
    cents = schema_validator({"multipleOf": 0.01})
    assert all(cents.is_valid(number / 100) for number in range(2000))
    assert not any(map(cents.is_valid, [19.995, 1e-7, float("inf")]))


def test_a_prompts_output_is_held_to_both(project, server):
    schema = {"properties": {"at": {"format": "date-time"}, "price": {"multipleOf": 0.01}}}
    project.write(shop.files(server, normal=0))
    project.write(
        {
            f"{shop.FOLDER}/prompt.toml": '[output]\nschema = "schema.json"\nattempts = 1\n',
            f"{shop.FOLDER}/schema.json": json.dumps(schema),
            **{
                f"{shop.FOLDER}/normal/{q}.toml": f'[input]\nquestion = "{q}"\n'
                for q in ("at", "price")
            },
        }
    )
    server.script = lambda call: (
        '{"at": "after lunch"}' if call.user == "at" else '{"price": 19.99}'
    )
    found = shop.cases(project.run("test", "-f", "json").json)
    assert (found["normal/at"]["status"], found["normal/price"]["status"]) == ("failing", "passing")
