import re
from urllib.request import urlopen

import pytest

from tests.support import shop
from tests.support.gitea import running_gitea
from tests.support.reports import hostile, save


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as started:
        yield started


def open_pull_request(gitea, project, name):
    """From the branch change. Gives a function that posts a saved run there."""
    gitea.call("/user/repos", {"name": name, "default_branch": "main"})
    project.git("remote", "add", "origin", gitea.remote(f"ci/{name}"))
    project.git("push", "-q", "origin", "main", "change")
    gitea.wait_for(f"/repos/ci/{name}/pulls", {"base": "main", "head": "change", "title": "Edit"})
    where = ["--api-url", f"{gitea.origin}/api/v1", "--repo", f"ci/{name}", "--pr", "1"]

    def comment(run):
        result = project.run("comment", run, *where, env={"GITEA_TOKEN": gitea.token})
        assert (result.status, result.stderr) == (0, "")
        return gitea.call(f"/repos/ci/{name}/issues/1/comments")

    return comment


def test_one_comment_goes_from_blocked_to_passed(gitea, project, server, tmp_path):
    project.commit(shop.files(server))
    project.branch({shop.SYSTEM: shop.UNGUARDED})
    comment = open_pull_request(gitea, project, "shop")

    assert project.diff("-o", tmp_path / "broken.json").status == 1
    (blocked,) = comment(tmp_path / "broken.json")
    assert blocked["body"].startswith("### ❌ Blocked")
    link = re.search(rf"\[`{shop.SYSTEM}:3`\]\((.*?)\)", blocked["body"])[1]
    with urlopen(link) as page:
        assert b'id="L3"' in page.read()

    project.commit({shop.SYSTEM: shop.REWORDED})
    project.git("push", "-q", "origin", "change")
    assert project.diff("-o", tmp_path / "fixed.json").status == 0
    (passed,) = comment(tmp_path / "fixed.json")
    assert passed["id"] == blocked["id"]
    assert passed["body"].startswith("### ✅ Passed")

    assert [late["body"] for late in comment(tmp_path / "broken.json")] == [passed["body"]]


def test_gitea_brings_no_hostile_text_to_life(gitea, project):
    project.commit()
    project.branch({"README.md": "Hello"})
    comment = open_pull_request(gitea, project, "hostile")

    comment(save(project, hostile()))

    with urlopen(f"{gitea.origin}/ci/hostile/pulls/1") as page:
        html = page.read().decode()
    shown = re.search(r"(?s)<h3[^>]*>(?:(?!</h3>).)*Blocked.*?class=\"raw-content", html)[0]
    assert "evil.example" in shown
    assert not re.search(r"<(a|img|script|iframe)\b", shown)
