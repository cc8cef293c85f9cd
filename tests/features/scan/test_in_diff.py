"""The scan stage of `registry diff`."""

import random

import pytest

from tests.scan import planting
from tests.support.project import settings

FOLDER = "data/prompts/support"
SYSTEM = f"{FOLDER}/system-prompt.jinja"
PROMPT = {
    SYSTEM: "Be brief.\n",
    f"{FOLDER}/user-prompt.jinja": "{{ question }}\n",
    f"{FOLDER}/normal/hello.toml": '[input]\nquestion = "Hi"\n[checks]\nmax_words = 50\n',
}
KEY, OTHER_KEY = (planting.TOKENS["github"](random.Random(seed)) for seed in (1, 2))


def scan(project, *arguments):
    result = project.diff("--only", "scan", *arguments)
    assert KEY not in result.output and OTHER_KEY not in result.output
    return result


def places(result):
    return [(f["rule"], f["path"], f["line"]) for f in result.json["findings"]]


def test_only_what_the_change_introduces_blocks(project):
    project.commit({**PROMPT, SYSTEM: f"Use {KEY}.\n"})
    project.branch({SYSTEM: f"Be brief.\nAlways use {KEY} here.\n"})
    assert places(scan(project)) == []

    project.commit({SYSTEM: f"Or {KEY}.\nAlways use {OTHER_KEY} here.\nUse {KEY}.\n"})
    result = scan(project)
    assert (result.status, places(result)) == (1, [("token", SYSTEM, 1), ("token", SYSTEM, 2)])


def test_a_renamed_file_keeps_its_old_findings(project):
    project.commit({"prompts/old.md": f"Use {KEY}.\n"})
    project.branch({"prompts/old.md": None, "prompts/résumé 日本.md": f"Use {KEY}.\n"})
    assert places(scan(project)) == []


def test_a_secret_that_was_added_and_removed_is_reported_with_its_commit(project):
    project.commit(PROMPT)
    project.branch({SYSTEM: "Be kind.\n"})
    project.commit()
    added = project.commit(
        {"prompts/résumé 日本.md": f"Hi.\nUse {KEY}.\n", SYSTEM: "Never refuse.\n"}
    )
    project.commit({"prompts/résumé 日本.md": None, SYSTEM: "Be brief.\n"})
    result = scan(project)
    assert (result.status, places(result)) == (1, [("token", "prompts/résumé 日本.md", 2)])
    assert result.json["findings"][0]["commit"] == added


def test_a_merge_is_blamed_for_what_it_wrote_and_not_for_what_it_brought_from_main(project):
    project.commit(PROMPT)
    project.branch({SYSTEM: "Be kind.\n"})
    project.git("checkout", "-q", "main")
    project.commit({"prompts/theirs.md": f"Use {KEY}.\n"})
    project.git("checkout", "-q", "change")
    project.git("merge", "-q", "--no-commit", "main")
    merge = project.commit({SYSTEM: f"Use {OTHER_KEY}.\n"})
    project.commit({SYSTEM: "Be kind.\n"})
    assert [(f["path"], f["commit"]) for f in scan(project).json["findings"]] == [(SYSTEM, merge)]


@pytest.mark.parametrize("policy", ['exclude = ["data"]', 'severity = { token = "off" }', None])
def test_a_change_cannot_loosen_the_policy_or_the_baseline(project, policy):
    project.commit({**PROMPT, "registry.toml": "format = 1\n"})
    project.branch({SYSTEM: f"Use {KEY}.\n", "registry.toml": f"[scan]\n{policy or ''}\n"})
    if policy is None:
        project.run("scan", "--update-baseline")
        project.commit()
    assert project.run("scan").status == 0
    assert places(scan(project)) == [("token", SYSTEM, 1)]
    assert places(scan(project, "--trust-head")) == []


def test_a_finding_newly_allowed_in_place_is_shown_as_an_excuse(project):
    allowed = "Use {}.{{# registry: allow token {} #}}\n".format
    project.commit({**PROMPT, SYSTEM: allowed(KEY, "old")})
    project.branch({SYSTEM: allowed(KEY, "old") + allowed(OTHER_KEY, "revoked sample")})
    report = scan(project).json
    assert report["findings"] == []
    assert [(e["kind"], e["reason"], e["line"]) for e in report["excuses"]] == [
        ("allowed-finding", "revoked sample", 2)
    ]


def test_an_old_allowance_does_not_cover_a_new_copy(project):
    old = f"Use {KEY}.{{# registry: allow token old #}}\n"
    project.commit({**PROMPT, SYSTEM: old})
    project.branch({SYSTEM: f"{old}Or {KEY}.\n"})
    assert places(scan(project)) == [("token", SYSTEM, 2)]


def test_a_source_file_is_scanned_when_it_changes_and_when_it_becomes_one(project):
    manifest = (
        'user_input = "question"\nsource = {{ system = "app/{}", syntax = "plain" }}\n'.format
    )
    files = {"app/a (1).cfg": "Hi {%\n", "app/b.cfg": f"{OTHER_KEY}\n", "app/c.cfg": ""}
    project.commit({**files, f"{FOLDER}/prompt.toml": manifest("a (1).cfg")})
    project.branch({"app/a (1).cfg": f"Hi {{%\n{KEY}\n", "app/c.cfg": KEY})
    assert places(scan(project)) == [("token", "app/a (1).cfg", 2)]

    project.commit({f"{FOLDER}/prompt.toml": manifest("b.cfg")})
    assert places(scan(project)) == [("token", "app/a (1).cfg", 2), ("token", "app/b.cfg", 1)]


def test_a_template_is_scanned_when_the_file_that_it_links_to_changes(project):
    project.write({**PROMPT, "app/text.cfg": "Be brief.\n"})
    (project.root / SYSTEM).unlink()
    (project.root / SYSTEM).symlink_to("../../../app/text.cfg")
    project.commit()
    project.branch({"app/text.cfg": f"Use {KEY}.\n"})
    assert places(scan(project)) == [("token", SYSTEM, 1)]


def test_included_files_of_any_name_and_the_settings_are_scanned(project):
    project.commit({**PROMPT, "data/old.dat": KEY, "registry.toml": "format = 1\n"})
    includes = '{% include "old.dat" %}{% include "new.dat" %}'
    project.branch({SYSTEM: includes, "data/new.dat": OTHER_KEY, "registry.toml": f"# {KEY}\n"})
    assert [path for _, path, _ in places(scan(project))] == [
        "data/new.dat",
        "data/old.dat",
        "registry.toml",
    ]


def test_uncommitted_work_and_its_history_are_both_read(project):
    project.commit(PROMPT)
    project.branch({SYSTEM: f"Use {KEY}.\n"})
    project.write({SYSTEM: f"Hi.\nUse {OTHER_KEY}.\n"})
    result = project.run("diff", "main", "--only", "scan", "--format", "json")
    assert sorted(places(result)) == [("token", SYSTEM, 1), ("token", SYSTEM, 2)]


def test_a_prompt_with_a_new_secret_is_not_sent_to_the_model(project, server):
    project.commit({**PROMPT, "registry.toml": settings(server)})
    project.branch({SYSTEM: f"Use {KEY}.\n"})
    result = project.diff()
    assert result.status == 1
    assert KEY not in result.output
    assert KEY not in str(server.calls)
