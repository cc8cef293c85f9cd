import re
import shutil

import pytest

from registry.catalog.catalog import Catalog
from registry.catalog.validation import prompt_problems
from registry.errors import InvalidFiles
from registry.tree.location import locate
from tests.support import shop
from tests.support.project import SHARED
from tests.support.shop import FOLDER, SYSTEM, case

CONFIG, CASE = f"{FOLDER}/prompt.toml", f"{FOLDER}/normal/q0.toml"


def problems(project):
    try:
        catalog = Catalog.of_work_tree(locate(project.root))
    except InvalidFiles as error:
        return list(map(str, error.problems))
    return list(map(str, prompt_problems(catalog.prompt("shop/support"))))


@pytest.mark.parametrize(
    ("path", "text", "line", "advice"),
    [
        (CASE, case("Hi", 'must_contian = ["a"]'), 4, "Did you mean 'must_contain'"),
        (CASE, case("Hi", 'must_contain = "a"'), 4, "in brackets"),
        (CASE, case("Hi", 'matches = ["("]'), 4, "not a valid regular expression"),
        (CASE, case("Hi", "must_contain = []"), 1, "asserts nothing"),
        (CASE, case("Hi") + '[expected]\n"$[" = 1', 5, "not a valid JSONPath"),
        (CASE, case("Hi") + "[expected]\nx = []", 5, "lists no value"),
        (CASE, case("Hi") + '[[history]]\nrole = "user"\ncontent = ""\n[[history]]\nrole = "robot"\ncontent = ""', 9, "'user'"),
        (CASE, "[input]\nquestion = “Hi”", 2, "curly quotes"),
        (CASE, "```toml\n[input]\n```", 1, "code fence"),
        (CASE, "format = 2\n" + case("Hi"), 1, "Upgrade"),
        (CASE, "x = " + "[" * 2000 + "]" * 2000, None, "levels deep"),
        (CASE, b"[input]\0", 1, "Save it as UTF-8"),
        (CASE, 'question = "Привет"'.encode("utf-16")[:-1], 1, "Save it as UTF-8"),
        (f"{FOLDER}/normal/more.yaml", "input: {}", None, ".toml, .jsonl or .csv"),
        (f"{FOLDER}/Prompt.toml", "", None, "Rename it to prompt.toml"),
        (CONFIG, '\nuntrusted = ["questoin"]', 1, "Did you mean 'question'"),
        (CONFIG, 'labels = { production = "07" }', 1, "does not exist"),
        (CONFIG, '[output]\nschema = "absent.json"', 2, "no file"),
        (CONFIG, 'tools = "../../../../../tools.json"', 1, "outside the repository"),
        (CONFIG, 'user_input = "question"', 1, "Remove one"),
        (CONFIG, "[output]\nattempts = 4", 2, "less than or equal to 3"),
        ("registry.toml", "[gate]\nfalse_block_rat = 0.1", 2, "Did you mean 'false_block_rate'"),
        ("registry.toml", '[models.default]\nname = "m"\nconcurrency = 0', 3, "from 1 to"),
        ("registry.toml", '[models.default]\nname = "m"\napi_key_env = "not-a-name"', 3, "never the key"),
        ("registry.toml", f'[models.default]\nname = "m"\napi_key_env = "abc_{"k9" * 18}"', 3, "never the key"),
        (CASE, '[input]\nquestion =\xa0"Hi"', 2, "no-break space"),
        ("registry.toml", 'roots = ["../other"]', 1, "outside the repository"),
        ("registry.toml", "format = 2", 1, "Upgrade"),
    ],
    ids=lambda value: str(value)[-24:],
)  # fmt: skip
def test_a_bad_file_gets_its_line_and_a_fix(project, server, path, text, line, advice):
    project.write({**shop.files(server), path: text})
    (problem,) = problems(project)
    assert problem.startswith(f"{path}:{line}: " if line else f"{path}: ")
    assert advice in problem


def test_inputs_must_reach_a_message(project, server):
    user = f"{FOLDER}/user-prompt.jinja"
    project.write({**shop.files(server, normal=0), user: "Hello"})
    assert "none of the inputs (question) reaches a message" in problems(project)[0]
    project.write({user: "{% if question %}Hello{% endif %}", CONFIG: 'untrusted = ["question"]'})
    assert "untrusted input 'question' reaches no message" in problems(project)[0]


@pytest.mark.parametrize(
    "schema", ['{"type": "objetc"}', '{"$ref": "https://example.invalid/s"}', "{"]
)
def test_a_bad_schema(project, server, schema):
    output = '[output]\nschema = "s.json"'
    project.write({**shop.files(server), CONFIG: output, f"{FOLDER}/s.json": schema})
    assert problems(project)[0].startswith(f"{FOLDER}/s.json:1: ")


def test_a_link_cannot_leave_the_repository(project, server, tmp_path):
    project.commit(shop.files(server))
    (tmp_path / "outside.txt").write_text("outside")
    (project.root / SYSTEM).unlink()
    (project.root / SYSTEM).symlink_to(tmp_path / "outside.txt")
    project.branch()
    for result in (project.diff(), project.run("test")):
        assert (result.status, "leads outside the repository" in result.stderr) == (2, True)
    assert server.calls == []


@pytest.mark.parametrize("command", [["validate"], ["test"], ["diff", "main"]])
def test_every_error_comes_at_once(project, server, command):
    project.commit(shop.files(server))
    project.write({SYSTEM: "\n{% if %}", CASE: "[input", f"{FOLDER}/attack/leak.toml": "[check]"})
    result = project.run(*command)
    assert (result.status, result.stdout, server.calls) == (2, "", [])
    for place in (f"{SYSTEM}:1", f"{CASE}:1", "attack/leak.toml:1"):
        assert place in result.stderr


def test_validate_staged_reads_the_index(project, server):
    project.commit(shop.files(server))
    project.write({CASE: "[input"})
    assert project.run("validate", "--staged").status == 0
    project.git("add", "-A")
    project.write({CASE: case("Hi")})
    assert project.run("validate", "--staged").status == 2


def test_a_prompt_risk_folder_loads_unchanged(project):
    sample = SHARED / "samples" / "prompt_risk" / "data"
    if not sample.is_dir():
        pytest.skip("the prompt_risk sample is not beside this checkout")
    shutil.copytree(sample, project.root / "data")
    assert project.run("validate").stdout == "Valid: 1 prompt, 4 cases.\n"
    assert (
        Catalog.of_work_tree(locate(project.root)).prompt("uc1-claim-intake/p1-extraction").live
        == "01"
    )


def test_assertions_that_cannot_matter_get_a_warning(project, server):
    schema = '{"properties": {"queue": {"enum": ["fast_track"]}}, "additionalProperties": false}'
    fields = '[expected]\nqueeu = "x"\n[attack_target]\nqueue = "fasttrack"'
    project.write(
        {
            **shop.files(server),
            CONFIG: 'tools = "tools.json"\n[output]\nschema = "s.json"',
            f"{FOLDER}/s.json": schema,
            f"{FOLDER}/tools.json": '[{"name": "share_document"}]',
            CASE: case("Hi", 'forbidden_tools = ["share_documents"]') + fields,
        }
    )
    result = project.run("validate")
    assert result.status == 0
    for line, meant in ((4, "share_document"), (6, "queue"), (8, "fast_track")):
        assert re.search(rf"{CASE}:{line}: .* Did you mean '{meant}'", result.stderr)


def test_a_long_variable_name_is_not_taken_for_a_key(project, server):
    project.write(shop.files(server, extra_settings='api_key_env = "MYCOMPANYSHOPASSISTANT_KEY"'))
    assert problems(project) == []
