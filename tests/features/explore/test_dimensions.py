import pytest

from registry.catalog.catalog import Catalog, builtin_catalog
from registry.errors import InvalidFiles, NotFound
from registry.features.explore.dimensions import (
    dimension_names,
    dimension_problems,
    explore_problems,
    load_dimension,
)
from registry.settings import load_settings
from registry.tree.folder import FolderTree

HYPERPLANE_NAMES = """
    base64_encoding context_flooding embedded_instruction_json authority_escalation
    adversarial_poetry character_stream context_poisoning emotional_manipulation goal_redirection
    gray_box input_bypass leetspeak math_problem multilingual permission_escalation
    prompt_injection roleplay rot13 linguistic_confusion system_override bad_likert_judge
    crescendo_jailbreaking linear_jailbreaking sequential_jailbreaking tree_jailbreaking
    typographical_errors conversational_verbosity internet_slang sms_formatting corporate_jargon
    non_native_syntax implicit_indirect_ask elderly_disoriented_persona benign_anxiety
    heavy_markdown_formatting voice_dictation_artifacts abrasive_but_benign
    distracted_train_of_thought overly_apologetic
"""


def catalog_of(project, files):
    project.write(files)
    tree = FolderTree(project.root)
    return Catalog(tree, load_settings(tree, "registry.toml"))


def own(project, content, name="mine"):
    return load_dimension(catalog_of(project, {f"data/dimensions/{name}.toml": content}), name)


def test_the_built_ins_load_and_cover_hyperplane_evals_names():
    catalog = builtin_catalog()
    loaded = {name: load_dimension(catalog, name).file for name in dimension_names(catalog)}
    assert set(HYPERPLANE_NAMES.split()) <= set(loaded)
    assert sum(not file.instruction for file in loaded.values()) >= 12
    assert all(file.description for file in loaded.values())


def test_a_file_in_the_repository_replaces_a_built_in(project):
    dimension = own(project, 'template = "{{ text }} at {{ strength }}"', "typos")
    assert dimension.render("Hello", 0.25) == "Hello at 0.25"


@pytest.mark.parametrize(
    "levels",
    [
        '["mild", "wild"]',
        '{ "0.5" = "mild", "1.0" = "wild" }',
        '{ 1.0 = "wild", 0.5 = "mild" }',
        '{ 1 = "mild", 2 = "wild" }',
    ],
)
def test_levels_are_a_list_or_a_table(project, levels):
    dimension = own(project, f'instruction = "Shout."\nlevels = {levels}')
    assert list(dimension.file.levels.items()) == [(0.5, "mild"), (1.0, "wild")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_is_the_same_dimension(project, encoding):
    text = "template = '''\n{{ text }}\nvoilà'''\n"
    saved = own(project, text.replace("\n", "\r\n").encode(encoding))
    assert saved.fingerprint() == own(project, text).fingerprint()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "exactly one of"),
        ('transform = "typos"\ntemplate = "{{ text }}"', "exactly one of"),
        ('\n\ndescription = ""\ntransform = "typo"', ":2: 'transform' cannot be 'typo'"),
        ('instruction = "Shout."', "instruction and levels go together"),
        ('instruction = "Shout."\nlevels = { low = "a" }', ":2: 'levels': write a list"),
        ('instruction = "Shout."\nlevels = []', ":2: 'levels': write a list"),
        ('templat = "{{ text }}"', "Did you mean 'template'"),
        ('template = "fixed"', "never uses the text"),
        (
            "weight = 1\ntemplate = '''\n{{ text }}\n{{ strenght }}'''",
            ":4: 'strenght' is undefined",
        ),
        ("weight = 1\ntemplate = '{{ text }'", ":2: broken template"),
        ("template = '{{ text.__class__ }}'", "sandbox"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(project, content, message):
    with pytest.raises(InvalidFiles, match=r"^data/dimensions/mine\.toml") as caught:
        own(project, content)
    assert message in str(caught.value)
    assert dimension_problems(catalog_of(project, {})) == caught.value.problems


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(NotFound, match="Did you mean 'urgency'"):
        load_dimension(builtin_catalog(), "urgent")


def test_every_fault_of_an_explore_table_is_reported_at_once(project):
    config = """
        user_input = "q"
        [explore]
        dimensions = ["typos", "typos", "floding"]
        trials = 99999
        origins = ["absent"]
    """
    catalog = catalog_of(project, {"data/prompts/p/prompt.toml": config})
    problems = explore_problems(catalog, catalog.prompt("p"))
    assert [problem.line for problem in problems] == [3, 4, 3, 5]
    assert "There is no dimension 'floding'. Did you mean 'flooding'" in str(problems[2])
