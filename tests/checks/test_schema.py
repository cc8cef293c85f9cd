import pytest

from registry.checks.schemas import schema_validator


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
