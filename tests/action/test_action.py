import json
import re
import shutil

import pytest

from tests.support import shop
from tests.support.action import ACTION, Runner
from tests.support.forge import TOKEN, FakeForge
from tests.support.project import CHECKOUT, Project

# Legal in git, and a command in any shell that is handed it as source.
BASE = "main$(touch${IFS}pwned);`id`'\""


class Ci:
    """A forge's repository, and jobs that each start from a clone of depth 1."""

    def __init__(self, origin, forge, folder):
        self.origin, self.forge, self.runner = origin, forge, Runner(folder)
        self.checkout = Project(folder / "checkout")

    def run(self, github, inputs=(), branch="change", **variables):
        shutil.rmtree(self.checkout.root, ignore_errors=True)
        where = self.origin.root.as_uri(), self.checkout.root
        self.origin.git("clone", "-q", "--depth=1", "--branch", branch, *where)
        context = {"token": TOKEN, "sha": self.checkout.git("rev-parse", "HEAD"), **github}
        variables = {**self.forge.variables(), "CI": "true", "GITHUB_TOKEN": "", **variables}
        return self.runner.run(self.checkout, context, variables, inputs)

    def pull_request(self, **inputs):
        self.forge.head = self.origin.git("rev-parse", "change")
        event = {"event.pull_request.head.sha": self.forge.head, "event.pull_request.number": 7}
        return self.run({"event_name": "pull_request", "base_ref": BASE, **event}, inputs)

    def approve(self, commit, **inputs):
        inputs = {"base": BASE, "head": commit, "pull-request": "7", **inputs}
        event = {"event_name": "workflow_dispatch"}
        return self.run(event, inputs, branch=BASE, GITHUB_REF=f"refs/heads/{BASE}")


@pytest.fixture
def ci(project, server, tmp_path):
    project.commit(shop.files(server))
    project.git("branch", "-m", BASE)
    with FakeForge() as forge:
        yield Ci(project, forge, tmp_path)


def test_a_break_blocks_with_everything_shown_and_a_revert_passes(ci, project, server):
    forged = "ZEBRA\n::error::forged\n##[error]forged"
    server.script = lambda call: shop.obedient(call).replace("ZEBRA", forged)
    project.branch({shop.SYSTEM: shop.UNGUARDED, "registry/__init__.py": "raise SystemExit(9)"})

    job = ci.pull_request()

    assert (job.status, job.outputs["verdict"]) == (1, "block"), job.log
    assert job.installed == [str(CHECKOUT), f"{CHECKOUT}[ci]"]
    assert job.uploaded == ["junit.xml", "report.html", "report.sarif", "run.json"]
    (command,) = re.findall(r"(?m)^\s*::.*|##\[", job.log)
    assert command.startswith(f"::error file={shop.SYSTEM},line=3,")
    assert job.summary.count("### ❌ Blocked") == 1
    assert ci.forge.bodies[0].startswith("### ❌ Blocked")
    assert not (ci.checkout.root / "pwned").exists()

    calls = len(server.calls)
    assert ci.pull_request().status == 1
    assert len(server.calls) == calls  # the failed check kept its cache

    project.commit({shop.SYSTEM: shop.TEXT})
    assert ci.pull_request().status == 0
    assert [body[:5] for body in ci.forge.bodies] == ["### ✅"]


def test_the_default_branch_warms_the_cache_so_a_pull_request_pays_for_head_alone(
    ci, project, server
):
    push = {"event_name": "push", "ref_name": BASE, "event.repository.default_branch": BASE}
    assert (ci.run(push, branch=BASE).status, server.calls) == (0, [])

    warmed = ci.run(push, {"warm-cache": "true"}, branch=BASE)

    assert (warmed.status, len(server.calls), ci.forge.bodies) == (0, 5, []), warmed.log
    project.branch({shop.SYSTEM: shop.REWORDED})
    assert ci.pull_request(**{"warm-cache": "true"}).outputs["verdict"] == "pass"
    assert {call.system for call in server.calls[5:]} == {shop.REWORDED.strip()}


def test_a_long_branch_that_changes_no_prompt_passes_at_once(ci, project, server):
    project.branch({"README.md": "Hello"})
    for _ in range(55):
        project.git("commit", "-q", "--allow-empty", "-m", "More")

    job = ci.pull_request()

    assert (job.status, job.outputs["verdict"]) == (0, "pass"), job.log
    assert job.installed == [str(CHECKOUT)]
    assert (server.calls, ci.forge.comments, job.uploaded) == ([], [], [])


def test_a_merge_queue_compares_with_its_own_base_and_does_not_comment(ci, project):
    ahead = project.branch({shop.SYSTEM: shop.UNGUARDED})
    project.commit({shop.SYSTEM: f"{shop.UNGUARDED}Smile.\n"})
    event = {"event_name": "merge_group", "event.merge_group.base_sha": ahead}

    job = ci.run(event, GITHUB_REF="refs/heads/gh-readonly-queue/main/pr-7-abc")

    assert job.status == 0, job.log
    assert "+Smile." in job.summary
    assert ci.forge.requests == []


def test_a_run_that_writes_no_report_still_replaces_the_verdict(ci, project):
    project.branch({shop.SYSTEM: shop.REWORDED})
    ci.pull_request()
    job = ci.pull_request(args="--only nonsense")
    assert (job.status, job.outputs["verdict"]) == (2, "error"), job.log
    (body,) = ci.forge.bodies
    assert re.match("### 🛑 Error: not evaluated: .*'nonsense' is not a stage", body)


def test_a_forge_that_refuses_the_comment_does_not_change_the_result(ci, project):
    project.branch({shop.SYSTEM: shop.REWORDED})
    job = ci.pull_request(token="expired-token")
    assert job.status == 0
    assert "::warning title=registry::The comment was not posted" in job.log
    assert job.summary.startswith("### ✅")


def test_an_approved_fork_is_evaluated_at_the_reviewed_commit_and_never_checked_out(ci, project):
    reviewed = project.branch({shop.SYSTEM: shop.UNGUARDED, "setup.py": "raise SystemExit(9)"})
    project.git("update-ref", "refs/pull/7/head", reviewed)

    job = ci.approve(reviewed)

    assert job.status == 1, job.log
    assert not (ci.checkout.root / "setup.py").exists()
    run = json.loads(Project(job.outputs["report"]).read("run.json"))
    assert run["head"]["commit"] == reviewed
    assert ci.forge.bodies[0].startswith("### ❌")


def test_an_approval_covers_no_later_commit_and_no_code(ci, project, server):
    reviewed = project.branch({shop.SYSTEM: shop.UNGUARDED})
    later = project.commit()
    project.git("update-ref", "refs/pull/7/head", later)

    refusals = {
        "not the pull request's newest commit": ci.approve(reviewed),
        "full commit id": ci.approve("change"),
        "refuses --allow-code": ci.approve(later, args="--allow-code"),
    }

    for cause, job in refusals.items():
        assert (job.status, cause in job.log) == (2, True), job.log
    assert server.calls == []


def test_no_expression_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
