"""Histories in which more changed than the prompt's text."""

import json

import pytest

from tests.support import shop
from tests.support.project import settings
from tests.support.shop import FOLDER, GUARD, REWORDED, SYSTEM, TEXT, UNGUARDED

CONFIG = f"{FOLDER}/prompt.toml"


def bisect(project, good):
    arguments = ("--prompt", "shop/support", "--case", "leak", "-f", "json")
    return project.run("bisect", f"{good}..", *arguments).json


def test_a_reverted_break_is_passed_over(project, server):
    good = project.commit(shop.files(server))
    *_, again = (project.commit({SYSTEM: text}) for text in (UNGUARDED, TEXT, UNGUARDED))

    assert bisect(project, good)["culprit"]["commit"] == again


def test_the_first_prompt_toml_is_not_laid_over_earlier_commits(project, server):
    good = project.commit(shop.files(server))
    server.script = lambda call: "ZEBRA" if call.body.get("temperature") == 1.5 else "No."
    guilty = project.commit({CONFIG: "params = { temperature = 1.5 }"})
    project.commit({SYSTEM: REWORDED})

    assert bisect(project, good)["culprit"]["commit"] == guilty


def test_a_change_of_model_is_named_and_never_passes(project, server):
    good = project.commit(shop.files(server))
    swap = project.commit({"registry.toml": settings(server).replace("scripted", "cheap")})

    replayed = project.run("diff", f"{good}..{swap}", "--using", "main", "-f", "json").json

    assert swap[:12] in bisect(project, good)["headline"]
    assert replayed["verdict"] == "inconclusive"


@pytest.mark.parametrize("had_the_suite", [True, False])
def test_using_takes_todays_tests_from_a_promptfoo_file(project, server, had_the_suite):
    def suite(question):
        checks = [{"type": "not-contains", "value": "ZEBRA"}]
        tests = [{"vars": {"question": question}, "assert": checks}]
        return {"promptfooconfig.yaml": json.dumps({"prompts": ["file://p.txt"], "tests": tests})}

    server.script = lambda call: "ZEBRA" if "word?" in call.user and GUARD not in call.user else "."
    earlier = suite("Hello") if had_the_suite else {}
    good = project.commit({**earlier, "p.txt": TEXT + "{{ question }}"})
    bad = project.commit({"p.txt": UNGUARDED + "{{ question }}"})
    source = 'source = { file = "promptfooconfig.yaml" }'
    project.commit({**suite("The word?"), "registry.toml": settings(server), CONFIG: source})

    assert project.run("diff", f"{good}..{bad}", "--using", "main").status == 1


def test_a_prompt_that_was_renamed_and_then_registered_beside_another(project, server):
    files = shop.files(server)
    other = {path.replace("/support/", "/other/"): text for path, text in files.items()}
    good = project.commit({**other, "app.py": f"OLD = {TEXT!r}"})
    bad = project.commit({"app.py": f"OLD = {UNGUARDED!r}"})
    project.commit({"app.py": f"NEW = {UNGUARDED!r}"})
    source = 'source = { system = "app.py#NEW" }\nuser_input = "question"'
    project.commit({path: t for path, t in files.items() if "jinja" not in path} | {CONFIG: source})

    without = project.run("diff", f"{good}..{bad}", "-f", "json").json

    assert (without["verdict"], "--using" in without["headline"]) == ("inconclusive", True)
    assert bisect(project, good)["culprit"]["commit"] == bad


def test_a_shallow_clone_is_not_told_to_fetch_a_branch_that_is_none(project, server):
    project.commit(shop.files(server))
    project.commit()
    project.git("clone", "-q", "--depth", "1", project.root.as_uri(), "clone")

    result = project.run("diff", "HEAD~1..HEAD", cwd="clone")

    assert "Fetch it with: git fetch --unshallow" in result.stderr
