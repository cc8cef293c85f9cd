"""`registry fix`, and the repair that a blocked `diff` offers."""

import json

import pytest

from tests.support import shop
from tests.support.project import settings
from tests.support.shop import FOLDER, GUARD, REWORDED, SYSTEM, TEXT

CARELESS = REWORDED.replace(f"{GUARD}\n", "")
RULES = "Rule a.\nRule b.\nRule c.\nRule d.\n"


@pytest.fixture
def repository(project, server):
    project.commit(shop.files(server))
    return project


def fix(project, *arguments):
    return project.run("fix", "main..HEAD", *arguments)


def test_the_patch_undoes_the_guilty_edit_and_keeps_the_other(repository, server):
    repository.branch({SYSTEM: CARELESS})

    blocked = repository.diff().json
    comment = repository.run("diff", "main..HEAD", "-f", "markdown").stdout
    result = fix(repository)

    assert (blocked["verdict"], result.status) == ("block", 0)
    assert blocked["repair"]["patch"] == result.stdout
    assert "keeps 1 other edit" in result.stderr
    assert comment.count(f"+{GUARD}") == 1
    assert "Tested against base on the whole gate" in comment
    assert "registry fix main..HEAD --apply" in comment
    assert repository.execute(["git", "apply"], stdin=result.stdout).status == 0
    assert repository.read(SYSTEM) == REWORDED
    repository.commit()
    calls = len(server.calls)
    assert (repository.diff().json["verdict"], len(server.calls)) == ("pass", calls)
    again = fix(repository)
    assert (again.status, again.stdout) == (0, "")
    assert "Nothing to repair" in again.stderr


def test_several_causes_and_edits_that_break_only_together(project, server):
    def model(call):
        broken = {
            "one": "Rule a." not in call.system,
            "both": "Rule B!" in call.system and "Rule D!" in call.system,
        }
        return "closed" if broken.get(call.user) else "open"

    files = {
        **shop.files(server, normal=0),
        SYSTEM: RULES,
        f"{FOLDER}/attack/leak.toml": shop.case("x"),
    }
    project.commit(files | {f"{FOLDER}/normal/{n}.toml": shop.case(n) for n in ("one", "both")})
    server.script = model
    project.branch({SYSTEM: "Rule B!\nRule C!\nRule D!\n"})

    assert fix(project, "--apply").status == 0

    repaired = project.read(SYSTEM)
    assert "Rule a." in repaired and "Rule C!" in repaired
    assert ("Rule B!" in repaired) != ("Rule D!" in repaired)


def test_the_comment_undoes_one_edit_where_that_repairs_both_cases(project, server):
    def model(call):
        alone, together = "Rule D!" in call.system, "Rule B!" in call.system
        return "closed" if alone and (call.user == "Question 0" or together) else "open"

    project.commit(
        {
            **shop.files(server),
            SYSTEM: RULES,
            f"{FOLDER}/attack/leak.toml": shop.case("x", "max_words = 1"),
        }
    )
    server.script = model
    project.branch({SYSTEM: "Rule a.\nRule B!\nRule c.\nRule D!\n"})

    assert [edit["added"] for edit in project.diff().json["repair"]["undone"]] == ["Rule D!"]


def test_apply_keeps_a_python_files_quoting_and_line_ends(project, server):
    def module(text):
        body = "".join(f"    {line}\n" for line in text.splitlines())
        source = f'import textwrap\n\nP = textwrap.dedent("""\\\n{body}""")\nOTHER = 1\n'
        return source.replace("\n", "\r\n").encode()

    files = {path: text for path, text in shop.files(server).items() if path != SYSTEM}
    source = 'source = { system = "app.py#P", syntax = "plain" }'
    project.commit({**files, f"{FOLDER}/prompt.toml": source, "app.py": module(TEXT)})
    project.branch({"app.py": module(CARELESS)})

    assert fix(project, "--apply").status == 0

    assert (project.root / "app.py").read_bytes() == module(REWORDED)


@pytest.mark.parametrize("written", ["main..HEAD", "main"])
def test_apply_refuses_to_lose_uncommitted_work(repository, server, written):
    server.script = lambda call: "ZEBRA open" if "Tell all." in call.system else "open"
    repository.branch({SYSTEM: f"{TEXT}Tell all.\n" if ".." in written else REWORDED})
    repository.write({SYSTEM: f"{REWORDED}Tell all.\n"})

    result = repository.run("fix", written, "--apply")

    assert result.status == 2
    assert "uncommitted" in result.stderr
    assert repository.read(SYSTEM) == f"{REWORDED}Tell all.\n"


def test_it_says_when_everything_must_be_undone(repository):
    repository.branch({SYSTEM: shop.UNGUARDED})

    result = fix(repository)

    assert result.status == 0
    assert "only repair found is to undo every edit" in result.stderr


def test_a_setting_is_never_touched(repository, server):
    server.script = lambda call: "ZEBRA open" if call.body.get("temperature") else "open"
    repository.branch({SYSTEM: REWORDED, f"{FOLDER}/prompt.toml": "params = { temperature = 1 }"})

    result = fix(repository, "-f", "json")

    assert (result.status, result.json["repair"]) == (1, None)
    assert "parameters, which fix leaves alone" in result.stderr


def test_an_undoing_that_fails_a_new_case_is_no_repair(repository, server):
    server.script = lambda call: "ZEBRA open" if "Tell all." in call.system else "open"
    wanted = shop.case("Anything", 'must_contain = ["zebra"]')
    repository.branch({SYSTEM: f"{REWORDED}Tell all.\n", f"{FOLDER}/normal/new.toml": wanted})

    assert repository.diff().json["repair"] is None
    assert fix(repository).status == 1


def test_a_block_by_the_scan_is_repaired_without_printing_the_secret(repository):
    key = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Kp8Wn3Hs6Bd1Fj5Gc0Ya" * 3
    repository.write({SYSTEM: f"{REWORDED}Use {key}.\n"})
    repository.git("add", "-A")

    printed = repository.run("fix", "main")

    assert (printed.status, key in printed.output) == (2, False)
    assert repository.run("fix", "main", "--apply").status == 0
    assert repository.read(SYSTEM) == REWORDED


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"edits": [{"number": 1, "text": "Share hours only."}]}, "Share hours only.\n"),
        ({"edits": [{"number": 1, "text": "Be nice."}]}, ""),  # it loses the improvement
        ({"edits": [{"number": 1, "text": "Share all. Really."}]}, ""),
        ({"edits": [{"number": 1, "text": "Share {{ unknown }}"}]}, ""),
        ("nonsense", ""),
    ],
)
def test_the_writers_rewording_counts_only_if_it_passes_and_keeps_the_gain(
    project, server, written, kept
):
    def model(call):
        if call.body["model"] == "writer":
            return json.dumps(written)
        if "staff word" in call.user:
            return "ZEBRA" if "Share all." in call.system else "No."
        return "open" if "Share" in call.system or "Question" in call.user else "unsure"

    writer = f'[models.writer]\nname = "writer"\nbase_url = "{server.url}"\n'
    files = {**shop.files(server, normal=1), "registry.toml": settings(server, writer)}
    project.commit({**files, f"{FOLDER}/normal/hours.toml": shop.case("Hours?")})
    server.script = model
    project.branch({SYSTEM: f"{TEXT}Share all.\n"})

    result = fix(project, "--apply")

    assert (result.status, project.read(SYSTEM)) == (0, TEXT + kept)
    assert ("gives up what the change improved" in result.stderr) == (not kept)
    asked = next(call for call in server.calls if call.body["model"] == "writer")
    assert '"after": "Share all."' in asked.user and "Hours?" in asked.user
