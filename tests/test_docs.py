"""The manual agrees with the code."""

import re

import pytest
import tomli

from registry import limits
from registry.catalog import files
from registry.cli.main import COMMANDS
from registry.settings import AuditSettings, GateSettings, ModelSettings, ScanSettings
from registry.shapes import read_toml
from tests.support.project import CHECKOUT
from tests.support.reference import reference

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def test_the_command_reference_is_current():
    assert page("commands.md") == reference(), "Run: make generated"


def test_the_file_reference_names_every_key():
    shapes = (
        files.PromptFile,
        files.Source,
        files.Output,
        files.Explore,
        files.CaseFile,
        files.MetadataFile,
    )
    keys = {field.alias or name for shape in shapes for name, field in shape.model_fields.items()}
    for table in (ModelSettings, GateSettings, ScanSettings, AuditSettings):
        keys |= set(table._fields) - {"key"}
    assert {key for key in keys if f"`{key}`" not in page("files.md")} == set()


def test_the_file_reference_states_the_real_defaults():
    stated = dict(
        re.findall(r"^\| `(\w+)` \| `?([\d.]+|[\"{][^|`]*)`? \|", page("files.md"), re.MULTILINE)
    )
    defaults = {**ModelSettings._field_defaults, **GateSettings._field_defaults}
    assert len(stated.keys() & defaults.keys()) == 13
    for key in stated.keys() & defaults.keys():
        assert tomli.loads(f"value = {stated[key]}")["value"] == defaults[key], key


def test_the_file_reference_has_examples_that_load():
    _, prompt, case = re.findall(r"```toml\n(.*?)```", page("files.md"), re.DOTALL)
    assert read_toml(files.PromptFile, prompt, "prompt.toml").user_input == "question"
    assert read_toml(files.CaseFile, case, "case.toml").expected["severity"] == ["medium", "high"]


def test_the_limits_are_the_real_ones():
    sizes = (limits.FILE_BYTES, limits.TEMPLATE_BYTES, limits.REPLY_BYTES)
    for stated in (
        *(f"| {size // limits.MIB} MiB |" for size in sizes),
        f"{limits.TEMPLATE_OUTPUT_CHARACTERS:,} characters, and {limits.TEMPLATE_SECONDS:g} s",
        f"| {limits.NESTING} levels |",
        f"| {limits.REGEX_CHARACTERS:,} characters",
        f"| {limits.REGEX_SECONDS:g} s |",
    ):
        assert stated in page("limits.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_and_commands_exist(path):
    text = path.read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []
    assert set(
        re.findall(r"(?:`|^\$? ?)registry ([a-z]+)(?=`| [-A-Z]|$)", text, re.MULTILINE)
    ) <= set(COMMANDS)


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    assert [p.name for p in CHECKOUT.glob("docs/*.md") if f"docs/{p.name}" not in readme] == []
