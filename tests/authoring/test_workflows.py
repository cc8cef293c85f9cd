import sys

import pytest
import yaml

from registry import installation
from registry.authoring.workflows import PLACEHOLDER, starter_workflow
from tests.support import shop
from tests.support.forge import FakeForge
from tests.support.project import Project

COMMIT = "c" * 40


def action_step(root, config="registry.toml"):
    (text,) = starter_workflow(root, config).values()
    (job,) = yaml.safe_load(text)["jobs"].values()
    return job["steps"][-1]


@pytest.mark.parametrize(
    ("source", "uses"),
    [
        (f"git+https://github.com/acme/registry.git@{COMMIT}", f"acme/registry@{COMMIT}"),
        (f"git+ssh://git@github.com/acme/registry@{COMMIT}", f"acme/registry@{COMMIT}"),
        (f"git+https://git.example/acme/registry@{COMMIT}", PLACEHOLDER),
        ("file:///somewhere/registry", PLACEHOLDER),
        (None, PLACEHOLDER),
    ],
)
def test_the_action_is_pinned_to_where_this_copy_came_from(project, monkeypatch, source, uses):
    monkeypatch.setattr(installation, "source", lambda: source)
    assert action_step(project.root)["uses"] == uses


def test_each_settings_file_gets_a_workflow_with_its_own_keys(project):
    config = "web app/registry.toml"
    models = '[models.default]\nname = "anthropic/claude"\n[models.judge]\nname = "local/a/b"\n'
    project.write({config: models})
    assert list(starter_workflow(project.root, config)) == [
        ".github/workflows/registry-web-app.yml"
    ]
    step = action_step(project.root, config)
    assert step["with"] == {"config": config, "extras": "ci,local", "warm-cache": "true"}
    assert step["env"] == {"ANTHROPIC_API_KEY": "${{ secrets.ANTHROPIC_API_KEY }}"}


def test_gitea_gets_its_own_folder_and_the_actions_whole_address(project, monkeypatch):
    monkeypatch.setattr(
        installation, "source", lambda: f"git+https://git.example:3000/a/b@{COMMIT}"
    )
    project.write({".gitea/workflows/other.yml": ""})
    assert list(starter_workflow(project.root, "registry.toml")) == [
        ".gitea/workflows/registry.yml"
    ]
    assert action_step(project.root)["uses"] == f"https://git.example:3000/a/b@{COMMIT}"


def test_the_workflow_runs_on_the_default_branch_too(project):
    project.commit()
    project.git("branch", "-m", "trunk")
    (text,) = starter_workflow(project.root, "registry.toml").values()
    assert yaml.safe_load(text)[True]["push"] == {"branches": ["trunk"]}  # YAML reads `on` as true


@pytest.mark.parametrize("pipeline", ["merge request", "branch"])
def test_the_gitlab_job_is_valid_and_blocks_a_break(project, server, tmp_path, pipeline):
    project.git("remote", "add", "origin", "git@gitlab.example:acme/web/shop.git")
    files = starter_workflow(project.root, "registry.toml")
    ((path, text),) = files.items()
    project.commit({**shop.files(server), **files})
    schema = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    assert project.execute([*schema, path]).status == 0

    head = project.branch({shop.SYSTEM: shop.UNGUARDED})
    project.git("clone", "-q", "--single-branch", ".", tmp_path / "job")
    checkout, job = Project(tmp_path / "job"), yaml.safe_load(text)["registry"]
    with FakeForge("gitlab") as forge:
        variables = forge.variables() | {
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_COMMIT_SHA": head,
            "REGISTRY_SETTINGS": job["variables"]["REGISTRY_SETTINGS"],
        }
        if pipeline == "branch":
            number = variables.pop("CI_MERGE_REQUEST_IID")
            path = variables.get("CI_MERGE_REQUEST_PROJECT_PATH") or variables["CI_PROJECT_PATH"]
            variables["CI_DEFAULT_BRANCH"] = variables.pop("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
            variables["CI_OPEN_MERGE_REQUESTS"] = f"other/fork!1,{path}!{number}"
        script, after = (
            checkout.execute(["sh", "-ec", "\n".join(job[part])], env=variables)
            for part in ("script", "after_script")
        )

    # GitLab starts no pipeline for this stage alone, and every list of stages has it.
    assert (job["stage"], job["needs"]) == (".post", [])
    assert (script.status, after.status) == (1, 0), script.output
    assert forge.bodies[0].startswith("### ❌ Blocked")
    assert 'failures="1"' in checkout.read(job["artifacts"]["reports"]["junit"])
