"""Declares what each key of prompt.toml, pipeline.toml and a case does to a comparison.

Wrap a key's type in one of these, as in `public: Grading[list[Name]] = []`. A key that does two
jobs takes both: `Sent[Grading[...]]`. A table's declaration covers the keys inside it.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Annotated, TypeVar

from pydantic import BaseModel

from registry.shapes import shape_within

T = TypeVar("T")


class Role(Enum):
    SENT = "what is sent"
    GRADING = "how it is graded"
    DESCRIPTIVE = "for people only"


# Head supplies it, as the change under test. An edit must alter the subject's fingerprint.
Sent = Annotated[T, Role.SENT]
# Base's form still applies, and head's edit is shown first.
Grading = Annotated[T, Role.GRADING]
# It reaches no model and no check.
Descriptive = Annotated[T, Role.DESCRIPTIVE]


def declared(shape: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], set[Role]]]:
    """Each key, as a path of attribute names, with its roles. An undeclared key has none."""
    for name, field in shape.model_fields.items():
        roles = {mark for mark in field.metadata if isinstance(mark, Role)}
        if not roles and (table := shape_within(field.annotation)):
            yield from (((name, *inner), found) for inner, found in declared(table))
        else:
            yield (name,), roles
