import pytest

from tests.support import shop, versions
from tests.support.project import Project
from tests.support.versions import CONFIG, ID, system


def by(name, day):
    date = f"2025-03-{day:02}T12:00:00+00:00"
    return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}


def commit(project, name, day, files=None):
    project.write(files or {})
    project.git("add", "-A")
    project.git("commit", "-q", "-m", f"Day {day}", env=by(name, day))
    return project.git("rev-parse", "HEAD")


def live(version):
    return {CONFIG: f'user_input = "question"\nlabels = {{ production = "{version}" }}\n'}


def log(project, *arguments):
    return project.run("log", *arguments, "-f", "json").json["entries"]


@pytest.fixture
def past(project, server):
    """Created, promoted, renamed, rolled back; with other commits in between."""
    commit(project, "Ann", 1, {**versions.files(server), **live("01")})
    commit(project, "Bo", 2, {system("02"): "A draft.", f"{shop.FOLDER}/normal/q1.toml": None})
    project.promotion = commit(project, "Cy", 5, live("02"))
    project.git("mv", "data/shop", "data/store")
    commit(project, "Di", 8)
    commit(project, "Ed", 9, {CONFIG.replace("shop", "store"): live("01")[CONFIG]})
    return project


def test_it_says_who_made_which_version_live_through_a_rename(past):
    past.git("config", "log.follow", "true")

    entries = log(past, "store/support")

    assert [(e["author"], e["id"], e["version"], e["changes"][0]) for e in entries] == [
        ("Ed", "store/support", "01", "02 → 01"),
        ("Di", "store/support", "02", f"renamed from {ID}"),
        ("Cy", ID, "02", "01 → 02"),
        ("Ann", ID, "01", "created"),
    ]
    assert (entries[2]["commit"], entries[2]["date"]) == (
        past.promotion,
        "2025-03-05T12:00:00+00:00",
    )
    assert entries[0]["content_hash"] == entries[3]["content_hash"]


@pytest.mark.parametrize(
    ("moment", "versions"),
    [("2025-02-28", []), ("2025-03-05T12:30+01:00", ["01"]), ("2025-03-05", ["02"])],
)
def test_at_a_moment(past, moment, versions):
    assert [entry["version"] for entry in log(past, "store/support", "--at", moment)] == versions


def test_the_answer_names_a_command_that_shows_the_text(past):
    said = past.run("log", "store/support", "--at", "2025-03-06").stdout
    command = said.splitlines()[0].partition("To read it: registry ")[2]

    assert "A draft." in past.run(*command.split()).stdout


def test_a_removed_prompt_still_has_its_history(past):
    assert [entry["changes"][0] for entry in log(past, ID)] == ["removed", "01 → 02", "created"]


def test_a_version_goes_live_when_it_is_merged(project, server):
    commit(project, "Ann", 1, versions.files(server))
    project.git("checkout", "-q", "-b", "promotion")
    commit(project, "Bo", 2, live("02"))
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--no-ff", "promotion", env=by("Cy", 7))

    merged = log(project, ID)[0]

    assert (merged["author"], merged["merged_authors"]) == ("Cy", ["Bo"])
    assert log(project, ID, "--at", "2025-03-04")[0]["version"] == "01"
    assert [entry["version"] for entry in log(project, f"{ID}@staging")] == [None, "02"]


def test_edits_of_text_kept_elsewhere_count_and_so_does_a_broken_spell(project):
    config = 'user_input = "q"\nsource = { system = "app/é.j2" }'
    first = {"data/prompts/p/prompt.toml": config, "app/é.j2": '{% include "a.j2" %}'}
    commit(project, "Ann", 1, {**first, "data/a.j2": "One"})
    commit(project, "Bo", 2, {"data/a.j2": "Two"})
    commit(project, "Cy", 3, {"data/a.j2": None})
    commit(project, "No", 4, {"other.txt": "x"})
    commit(project, "Di", 5, {"app/é.j2": "Three"})

    assert [(entry["author"], *entry["changes"]) for entry in log(project, "p")] == [
        ("Di", "can be served"),
        ("Cy", "nothing valid to serve"),
        ("Bo", "edited in place"),
        ("Ann", "created"),
    ]


def test_a_shallow_clone_does_not_pass_for_the_whole_history(past, tmp_path):
    past.git("clone", "-q", "--depth", "1", past.root.as_uri(), tmp_path / "shallow")
    clone = Project(tmp_path / "shallow")

    early = clone.run("log", "store/support", "--at", "2025-03-06")

    assert "--unshallow" in clone.run("log", "store/support").stderr
    assert (early.status, "--unshallow" in early.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["store/suport"], "Did you mean 'store/support'?"),
        (["store/support@prod"], "never had the label 'prod'"),
        (["store/support", "--at", "01/02/2025"], "not an ISO date"),
    ],
)
def test_a_mistake_gets_its_fix(past, arguments, message):
    result = past.run("log", *arguments)

    assert (result.status, message in result.stderr) == (2, True)
