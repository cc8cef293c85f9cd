"""The many states that a clone can be in."""

import json

import pytest

from tests.support import shop
from tests.support.project import Project
from tests.support.shop import SYSTEM, cases


@pytest.fixture
def broken(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    return project


def clone(project, *options):
    copy = Project(project.root.with_name("clone"))
    project.git("clone", "-q", *options, project.root.as_uri(), copy.root)
    return copy


def test_the_work_tree_index_and_refs_stay_untouched(broken):
    broken.write({SYSTEM: "{% half-written"})
    git = broken.root / ".git"
    before = (git / "index").read_bytes(), broken.git("for-each-ref"), (git / "HEAD").read_text()

    assert broken.diff().status == 1
    assert broken.run("diff", "main").status == 2

    after = (git / "index").read_bytes(), broken.git("for-each-ref"), (git / "HEAD").read_text()
    assert (after, broken.read(SYSTEM)) == (before, "{% half-written")


def test_a_bare_diff_compares_the_work_tree_with_the_default_branch(project, server):
    project.commit(shop.files(server))
    project.write(
        {SYSTEM: shop.UNGUARDED, f"{shop.FOLDER}/normal/new.toml": shop.case("Untracked")}
    )
    result = project.run("diff", "-f", "json")
    assert (result.status, result.json["head"]["commit"]) == (1, None)
    assert "normal/new" in cases(result.json)


@pytest.mark.parametrize("dots", ["..", "..."])
def test_later_changes_on_main_are_not_blamed_on_the_branch(project, server, dots):
    project.commit({**shop.files(server), SYSTEM: shop.UNGUARDED})
    project.branch({"README.md": "Hello"})
    project.git("checkout", "-q", "main")
    project.commit({SYSTEM: shop.TEXT})
    assert (project.run("diff", f"main{dots}change").status, server.calls) == (0, [])


def test_from_a_subfolder_on_a_detached_head(broken):
    broken.git("checkout", "-q", "--detach")
    report = broken.diff(cwd="data/shop").json
    assert cases(report)["attack/leak"]["cause"]["path"] == SYSTEM


def test_a_linked_work_tree_shares_the_cache(broken):
    broken.diff()
    linked = Project(broken.root.with_name("linked"))
    broken.git("worktree", "add", "-q", "--detach", linked.root)
    result = linked.diff()
    assert (result.status, result.json["usage"]["calls"]) == (1, 0)


def test_a_branch_that_exists_on_origin_alone(broken):
    assert clone(broken).diff().status == 1


@pytest.mark.parametrize("options", [(), ("--no-single-branch",)])
def test_a_shallow_clone_is_told_what_to_fetch_and_that_works(broken, options):
    copy = clone(broken, "--depth=1", *options)
    refused = copy.diff()
    assert refused.status == 2
    command = refused.stderr.partition("with: ")[2].partition(" (")[0]
    assert copy.execute(["sh", "-c", command]).status == 0
    assert copy.diff().status == 1


def test_ci_takes_its_base_from_the_pull_request(broken, tmp_path):
    broken.git("branch", "-m", "main", "release/7")
    assert broken.run("diff", env={"CI": "true", "GITHUB_BASE_REF": "release/7"}).status == 1

    event = tmp_path / "event.json"
    event.write_text(json.dumps({"merge_group": {"base_sha": broken.git("rev-parse", "HEAD~")}}))
    queue = {"CI": "true", "GITHUB_EVENT_NAME": "merge_group", "GITHUB_EVENT_PATH": str(event)}
    assert broken.run("diff", env=queue).status == 1


def test_a_monorepo_config_starts_paths_at_its_folder(project, server):
    project.commit({f"services/a/{path}": text for path, text in shop.files(server).items()})
    project.branch({f"services/a/{SYSTEM}": shop.UNGUARDED})
    report = project.diff("--config", "services/a/registry.toml").json
    assert cases(report)["attack/leak"]["cause"]["path"] == f"services/a/{SYSTEM}"


def test_a_sha256_repository(tmp_path, server):
    project = Project(tmp_path)
    project.git("init", "-q", "-b", "main", "--object-format=sha256")
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    assert project.diff().status == 1


def test_refusals_say_what_to_do(project, server, tmp_path):
    assert "no commit yet" in project.diff().stderr
    project.commit(shop.files(server))
    assert "Did you mean 'main'" in project.run("diff", "mian..HEAD").stderr
    (tmp_path / "plain").mkdir()
    assert "not in a git repository" in Project(tmp_path / "plain").diff().stderr
