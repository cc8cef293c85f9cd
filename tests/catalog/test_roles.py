import pytest

from registry.catalog.chains import PipelineFile
from registry.catalog.files import CaseFile, PromptFile
from registry.catalog.roles import Grading, Role, Sent, declared
from registry.shapes import Shape


@pytest.mark.parametrize("shape", [PromptFile, PipelineFile, CaseFile])
def test_every_key_is_declared_as_sent_or_as_grading(shape):
    undeclared = [".".join(key) for key, roles in declared(shape) if not roles]
    assert not undeclared, "Wrap each key's type in Sent[...] or Grading[...]: see catalog/roles.py"


def test_a_key_with_no_declaration_is_found_inside_a_table():
    class Table(Shape):
        both: Sent[Grading[int]] = 0
        forgotten: int = 0

    class File(Shape):
        table: Table | None = None
        whole: Grading[Table | None] = None

    assert dict(declared(File)) == {
        ("table", "both"): {Role.SENT, Role.GRADING},
        ("table", "forgotten"): set(),
        ("whole",): {Role.GRADING},
    }
