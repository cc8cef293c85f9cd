import os

import pytest

from registry.authoring.versions import create, promote
from registry.errors import RegistryError
from registry.tree.location import locate
from tests.support import shop, versions
from tests.support.versions import CONFIG, ID, system


@pytest.fixture
def versioned(project, server):
    project.commit(versions.files(server))
    return project


def listed(project):
    return {prompt["id"]: prompt for prompt in project.run("list", "-f", "json").json["prompts"]}


def test_a_promotion_and_its_rollback_change_one_value(versioned):
    before = versioned.read(CONFIG)

    assert "production 01 → 02" in versioned.run("promote", ID, "staging").stdout
    assert versioned.read(CONFIG) == before.replace('"01"', '"02"')
    versioned.run("promote", f"{ID}@1")
    assert versioned.read(CONFIG) == before


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_promote_keeps_comments_encoding_and_line_ends(versioned, encoding, ending):
    text = '# Café\nuser_input = "question"\n\n[labels]  # moved by CI\nproduction = "01"  # live\n'
    versioned.write({CONFIG: text.replace("\n", ending).encode(encoding)})

    promote(locate(versioned.root), ID, "02", "production")

    after = text.replace('"01"', '"02"').replace("\n", ending).encode(encoding)
    assert (versioned.root / CONFIG).read_bytes() == after


@pytest.mark.parametrize(
    "config", ["", "[checks]\nmax_words = 9", 'labels.production = "99"', "labels = {}\n[output]\n"]
)
def test_promote_adds_or_repairs_the_label_wherever_it_belongs(versioned, config):
    versioned.write({CONFIG: f'user_input = "question"\n{config}'})

    promote(locate(versioned.root), ID, "01", "production")

    assert listed(versioned)[ID]["labels"] == {"production": "01"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([ID, "03"], "intentionally vulnerable"),
        ([ID, "stagin"], "Did you mean 'staging'?"),
        (["shop/suport", "01"], f"Did you mean '{ID}'?"),
        ([ID, "04"], "broken template"),
        ([ID, "01", "--label", "02"], "cannot be a label"),
    ],
)
def test_a_refused_promotion_changes_nothing(versioned, arguments, message):
    versioned.commit({system("04"): "{% if %}"})

    result = versioned.run("promote", *arguments)

    assert (result.status, message in result.stderr) == (2, True)
    assert versioned.git("status", "--porcelain") == ""


def test_a_new_prompt_is_valid_as_it_stands(versioned):
    assert versioned.run("new", "shop/returns", "-d", "Handles returns").status == 0

    assert listed(versioned)["shop/returns"]["description"] == "Handles returns"
    assert versioned.run("validate").status == 0


def test_the_next_version_copies_the_live_one_and_does_not_go_live(versioned):
    versioned.write({CONFIG: 'user_input = "question"\n'})

    versioned.run("new", ID)

    assert versioned.read(system("04")) == shop.REWORDED
    assert listed(versioned)[ID]["live"] == "02"


def test_a_copy_of_a_weak_version_stays_marked(versioned):
    versioned.run("new", f"{ID}@03")

    assert versioned.run("promote", ID, "04").status == 2


def test_a_prompt_without_versions_gets_its_first_two(project, server):
    project.commit(shop.files(server))
    before = project.run("show", ID, "-f", "json").json

    project.run("new", ID)

    after = project.run("show", ID, "-f", "json").json
    assert (after["versions"], after["live"]) == (["01", "02"], "01")
    assert after["content_hash"] == before["content_hash"]
    assert project.run("validate").status == 0


@pytest.mark.parametrize("id", ["../out", "a/b/c", ".hidden", "packs/x", "Shop/Support", "a b", ""])
def test_an_unusable_id_is_refused(versioned, id):
    with pytest.raises(RegistryError):
        create(locate(versioned.root), id, "")

    assert versioned.git("status", "--porcelain") == ""


@pytest.mark.parametrize("writes", [0, 1])
@pytest.mark.parametrize("id", [ID, "shop/returns"])
def test_a_full_disk_leaves_no_half_written_file(versioned, monkeypatch, id, writes):
    allowed = iter(range(writes))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)

    with pytest.raises(RegistryError, match="No space"):
        create(locate(versioned.root), id, "")
    with pytest.raises(RegistryError, match="No space"):
        promote(locate(versioned.root), ID, "02", "production")
    assert versioned.git("clean", "-nd") == versioned.git("status", "--porcelain") == ""


def test_an_argument_that_is_not_unicode_is_written_with_a_replacement(versioned):
    assert versioned.run("init", "--config", "other", "--model", "caf\udce9").status == 0
    assert versioned.run("new", ID, "-d", "caf\udce9").status == 0
    assert (
        versioned.run("accept", f"{ID}@01", "--suite", "normal", "--reason", "\udce9").status == 0
    )
    assert versioned.run("validate").status == 0
