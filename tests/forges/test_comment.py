import json

import pytest

from registry.errors import RegistryError
from registry.forges.environment import Flags, destination
from registry.forges.posting import publish
from tests.support.forge import TOKEN, FakeForge
from tests.support.reports import HOSTILE, PROMPT, blocked, broken, finding, hostile, report, save

PERSON = {"login": "mallory", "username": "mallory", "type": "User"}
LATER = "2026-01-01T11:00:00Z"


@pytest.fixture
def github():
    with FakeForge("github") as forge:
        yield forge


@pytest.fixture(params=["github", "gitlab"])
def forge(request):
    with FakeForge(request.param) as started:
        yield started


def post(forge, made, if_changed=False, **variables):
    return publish(made, Flags(), {**forge.variables(), **variables}, if_changed=if_changed)


def at(commit):
    return {"ref": "HEAD", "commit": commit}


def test_one_comment_goes_from_blocked_to_passed(project, forge):
    first = project.run("comment", save(project, blocked()), env=forge.variables())
    assert (first.status, first.stdout) == (0, "Posted the comment.\n")
    assert forge.bodies[0].startswith("### ❌ Blocked")
    assert f"/blob/{'b' * 40}/{PROMPT}?plain=1#L3)" in forge.bodies[0]

    project.run("comment", save(project, report(started=LATER)), env=forge.variables())
    assert [body.split(":")[0] for body in forge.bodies] == ["### ✅ Passed"]


def test_flags_stand_in_for_the_variables(project):
    with FakeForge("gitlab") as forge:
        where = ["--api-url", f"{forge.origin}/api/v4", "--repo", "acme/web/shop", "--pr", "7"]
        name = save(project, report())
        result = project.run(
            "comment", name, "--forge", "gitlab", *where, env={"GITLAB_TOKEN": TOKEN}
        )
    assert (result.status, len(forge.comments)) == (0, 1)


def test_a_long_report_updates_comment_130_of_140(forge):
    for _ in range(129):
        forge.add("Looks good.", PERSON)
    post(forge, report())
    for _ in range(10):
        forge.add("Agreed.", PERSON)
    cases = [broken(f"case-{number}", "語" * 2000) for number in range(100)]
    findings = [finding(message="語" * 2000)] * 100

    post(forge, blocked(*cases, findings=findings, started=LATER))

    body = forge.bodies[129]
    assert len(forge.comments) == 140
    assert body.startswith("### ❌ Blocked")
    assert "100/100 → 0/100" in body
    assert "left out" in body


def test_a_copy_of_the_marker_by_someone_else_is_left_alone(forge):
    post(forge, blocked())
    copy = forge.comments.pop()["body"]
    forge.add(copy, PERSON)
    post(forge, report())
    assert forge.bodies[0] == copy
    assert forge.bodies[1].startswith("### ✅")


def test_another_bot_that_quotes_the_comment_is_left_alone(github):
    post(github, blocked())
    copy = github.comments.pop()["body"]
    github.add(copy, {"login": "digest[bot]", "type": "Bot"})
    github.add(copy)
    post(github, report())
    assert [body[:5] for body in github.bodies] == ["### ❌", "### ✅"]


def test_a_personal_token_finds_its_own_comment(github):
    github.user = {"login": "alice", "type": "User"}
    post(github, blocked())
    post(github, report())
    assert [body[:5] for body in github.bodies] == ["### ✅"]


def test_a_token_that_cannot_recognise_its_comment_says_so(github):
    github.user = {"login": "alice", "type": "User"}
    github.interfere = lambda _, usual: (403, {}) if "/user" in github.requests[-1] else usual()
    assert "read:user" in post(github, report()).message


def test_each_settings_file_has_its_own_comment(github):
    post(github, report(config="web/registry.toml"))
    marker = github.bodies[0].splitlines()[-1]
    post(github, blocked(broken(answer=f"\n{marker}"), config="api/registry.toml"))
    post(github, report("inconclusive", config="web/registry.toml"))
    assert [body.split()[2] for body in github.bodies] == ["Inconclusive:", "Blocked:"]


def test_an_earlier_run_does_not_overwrite_a_later_one(forge):
    post(forge, report(started=LATER))
    assert "newer run" in post(forge, blocked()).message
    assert forge.bodies[0].startswith("### ✅")


def test_an_old_commit_run_again_later_does_not_overwrite_the_newest(forge):
    post(forge, report())
    post(forge, blocked(head=at("c" * 40), started=LATER))
    assert forge.bodies[0].startswith("### ✅")


def test_the_newest_commit_overwrites_whatever_the_clocks_say(forge):
    post(forge, blocked(head=at("c" * 40), started=LATER))
    post(forge, report())
    assert forge.bodies[0].startswith("### ✅")


def test_history_orders_two_runs_when_neither_is_of_the_newest_commit(project, github, monkeypatch):
    older, newer = project.commit(), project.commit()
    monkeypatch.chdir(project.root)
    post(github, report(head=at(newer)))
    post(github, blocked(head=at(older), started=LATER))
    assert github.bodies[0].startswith("### ✅")


def test_a_trial_merge_counts_as_the_commit_that_was_pushed(github, tmp_path):
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": github.head}}}))
    merge = {"GITHUB_EVENT_PATH": str(event), "GITHUB_SHA": "d" * 40, "GITHUB_REF": ""}
    post(github, report(head=at("d" * 40)), **merge)
    post(github, blocked(head=at("c" * 40), started=LATER))
    assert github.bodies[0].startswith("### ✅")


def test_a_report_from_the_future_cannot_hold_the_comment(github):
    post(github, report(started="2999-01-01T00:00:00Z"))
    post(github, blocked(started=None))
    assert github.bodies[0].startswith("### ❌")


def test_a_token_that_may_not_write_warns_and_the_summary_has_the_report(project, github):
    refusal = 403, {"message": "Resource not accessible by integration"}
    github.interfere = lambda method, usual: usual() if method == "GET" else refusal
    summary = project.root / "summary.md"
    variables = {**github.variables(), "GITHUB_STEP_SUMMARY": str(summary)}
    result = project.run("comment", save(project, blocked()), env=variables)
    assert result.status == 0
    assert result.stderr.startswith("warning: No comment was posted")
    assert "pull-requests: write" in result.stderr
    assert summary.read_text().startswith("### ❌ Blocked")


def test_a_404_for_writing_alone_is_a_missing_right(github):
    github.interfere = lambda method, usual: usual() if method == "GET" else (404, {})
    assert post(github, report()).is_warning
    github.interfere = lambda *_: (404, {})
    with pytest.raises(RegistryError, match="can see pull request 7"):
        post(github, report())


def test_a_summary_that_cannot_be_written_does_not_cost_the_comment(github, tmp_path):
    assert "Cannot append" in post(github, report(), GITHUB_STEP_SUMMARY=str(tmp_path)).message
    assert len(github.comments) == 1


def test_a_short_token_is_masked_in_the_forges_reply(github):
    with pytest.raises(RegistryError, match=r"Bearer \[redacted\]"):
        post(github, report(), GITHUB_TOKEN="t-5150")


def test_a_job_without_a_token_warns(forge):
    outcome = post(forge, report(), GITHUB_TOKEN="", GITLAB_TOKEN="")
    assert outcome.is_warning
    assert f"{forge.kind.upper()}_TOKEN" in outcome.message


def test_a_rejected_token_is_an_error_that_does_not_show_it(project, github):
    variables = {**github.variables(), "GITHUB_TOKEN": "made-up-key-5150"}
    result = project.run("comment", save(project, report()), env=variables)
    assert result.status == 2
    assert "401" in result.stderr
    assert "made-up-key-5150" not in result.output


def test_the_token_is_masked_in_the_comment(github):
    post(github, blocked(broken(answer=f"It is {TOKEN}")))
    assert TOKEN not in github.bodies[0]


def test_a_merge_queue_gets_a_summary_and_no_comment(github, tmp_path):
    queue = {"GITHUB_REF": "refs/heads/gh-readonly-queue/main/pr-7-abc"}
    post(github, report(), GITHUB_STEP_SUMMARY=str(tmp_path / "summary.md"), **queue)
    assert github.requests == []
    assert "Passed" in (tmp_path / "summary.md").read_text()


def test_if_changed_adds_no_empty_comment_but_replaces_an_old_verdict(github):
    post(github, report(prompts=[]), if_changed=True)
    assert github.comments == []
    post(github, blocked(), if_changed=True)
    post(github, report(prompts=[]), if_changed=True)
    assert [body[:5] for body in github.bodies] == ["### ✅"]


def test_a_post_whose_answer_is_lost_is_not_repeated(github):
    def lose(method, usual):
        reply = usual()
        return (502, b"<html>", {"Retry-After": "0"}) if method == "POST" else reply

    github.interfere = lose
    post(github, report())
    assert len(github.comments) == 1


def test_a_long_rate_limit_ends_at_once(github):
    github.interfere = lambda *_: (403, {"message": "rate limit"}, {"Retry-After": "86400"})
    with pytest.raises(RegistryError, match="rate limit"):
        post(github, report())
    assert len(github.requests) == 1


def test_the_token_does_not_follow_a_redirect(github):
    with FakeForge() as elsewhere:
        github.interfere = lambda *_: (302, b"", {"Location": elsewhere.origin})
        with pytest.raises(RegistryError, match="redirect"):
            post(github, report())
        assert elsewhere.requests == []


@pytest.mark.parametrize("reply", [b"<html>Sign in</html>", b"{}", b"null"])
def test_a_server_that_is_no_forge_is_named(github, reply):
    github.interfere = lambda *_: (200, reply)
    with pytest.raises(RegistryError, match=r"JSON|list of comments"):
        post(github, report())


def test_a_hostile_report_steers_neither_the_marker_nor_a_link(github):
    for _ in range(2):
        post(github, hostile().model_copy(update={"started": HOSTILE}))
    (body,) = github.bodies
    assert " commit=none " in body.splitlines()[-1]
    assert "/blob/" not in body


def test_giteas_runner_is_told_from_githubs(github):
    variables = {**github.variables(), "GITEA_ACTIONS": "true", "GITHUB_API_URL": ""}
    to = destination(Flags(), variables)
    assert (to.forge.name, to.api_url, to.token) == ("gitea", f"{github.origin}/api/v1", TOKEN)


def test_giteas_job_token_finds_its_own_comment(github):
    github.user = {"login": "gitea-actions"}
    github.interfere = lambda _, usual: (404, {}) if "/user" in github.requests[-1] else usual()
    github.scheme = "token"
    for _ in range(2):
        assert not post(github, report(), GITEA_ACTIONS="true").is_warning
    assert len(github.comments) == 1


def test_githubs_token_is_not_offered_to_another_forge(github):
    flags = Flags("gitea", f"{github.origin}/api/v1", "acme/shop", 7)
    assert destination(flags, github.variables()).token is None


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (Flags(), "--forge"),
        (Flags("github"), "--repo"),
        (Flags("github", repo="../x", number=1), "--repo"),
        (Flags("github", repo="acme/shop"), "--pr"),
        (Flags("gitea", repo="acme/shop", number=1), "--api-url"),
        (Flags("gitea", "file:///tmp", "acme/shop", 1), "--api-url"),
    ],
)
def test_what_is_missing_outside_ci_is_named(flags, advice):
    with pytest.raises(RegistryError, match=advice):
        destination(flags, {})
