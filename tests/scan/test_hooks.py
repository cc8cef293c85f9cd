"""Real commits, through the shims and through pre-commit."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from registry.authoring import hooks
from tests.scan import planting
from tests.support.project import CHECKOUT, Project, environment, published_copy

KEY = planting.TOKENS["google"](random.Random(0))
SYSTEM = "data/prompts/support/system-prompt.jinja"
INSTALL = """
import pathlib, sys
from registry.authoring.hooks import install_hooks
print(*install_hooks(pathlib.Path.cwd(), *sys.argv[1:]))
"""


def install(project, *arguments, **options):
    done = project.execute([sys.executable, "-c", INSTALL, *arguments], **options)
    assert done.status == 0, done.stderr
    return done.stdout.strip()


def commit(project, *arguments, **options):
    return project.execute(["git", "commit", "-m", "Change", *arguments], **options)


def test_the_packaged_shim_is_the_one_in_hooks():
    packaged = Path(hooks.__file__).with_name("shims") / "pre-commit"
    assert packaged.read_bytes() == (CHECKOUT / "hooks/pre-commit").read_bytes()


def test_the_shim_judges_what_each_kind_of_commit_holds(project):
    project.commit({SYSTEM: "Be brief.\n", "notes.txt": "One\n"})
    assert install(project) == "Installed the commit hook: .git/hooks/pre-commit"
    project.write({SYSTEM: f"Use {KEY}.\n", "notes.txt": "Two\n"})
    for arguments in (["-a"], [SYSTEM]):
        refused = commit(project, *arguments)
        assert refused.status == 1 and f"{SYSTEM}:1:5" in refused.output

    project.git("add", SYSTEM)
    assert commit(project, "notes.txt").status == 0
    project.write({SYSTEM: "Be kind.\n"})
    assert commit(project).status == 1
    assert project.read(SYSTEM) == "Be kind.\n"


def test_the_shim_validates_and_runs_outside_the_virtual_environment(project):
    project.write({"svc/registry.toml": "format = 1\n", f"svc/{SYSTEM}": "Hi"})
    project.write({"svc/data/prompts/support/prompt.toml": "untrustd = []\n"})
    install(project, "svc/registry.toml")
    project.git("add", "-A")
    refused = commit(project, env={"PATH": os.path.dirname(shutil.which("git"))})
    assert refused.status == 1 and "untrustd" in refused.output


def test_an_existing_hook_is_kept(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\necho mine\n"})
    assert install(project).startswith("Kept the existing hook")
    assert project.read(".git/hooks/pre-commit") == "#!/bin/sh\necho mine\n"


def test_hooks_path_and_linked_work_trees(project, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    install(Project(tmp_path / "linked"))
    assert install(project) == "The commit hook is already installed: .git/hooks/pre-commit"
    project.git("config", "core.hooksPath", "tools/hooks")
    assert install(project) == "Installed the commit hook: tools/hooks/pre-commit"
    assert os.access(project.root / "tools/hooks/pre-commit", os.X_OK)


def test_a_hooks_folder_that_other_repositories_share_is_left_alone(project, tmp_path):
    (tmp_path / "gitconfig").write_text(f"[core]\nhooksPath = {tmp_path}/all\n")
    said = install(project, env={"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")})
    assert said.startswith("Other repositories share") and not (tmp_path / "all").exists()


def test_the_push_shim_compares_the_pushed_branch(project, tmp_path):
    project.git("init", "-q", "--bare", str(tmp_path / "remote"))
    project.git("remote", "add", "origin", str(tmp_path / "remote"))
    shutil.copy(CHECKOUT / "hooks/pre-push", project.root / ".git/hooks")
    project.commit({SYSTEM: "Be brief.\n"})
    project.git("push", "-q", "origin", "main")
    project.branch({SYSTEM: f"Use {KEY}.\n"})
    project.git("checkout", "-q", "main")
    refused = project.execute(["git", "push", "origin", "change"])
    assert refused.status == 1 and "Google API key" in refused.output


@pytest.mark.installs
def test_pre_commit_installs_a_light_environment_and_blocks_a_commit(project, tmp_path):
    source = published_copy(tmp_path / "source")
    ids = "[{id: registry-scan}, {id: registry-validate}, {id: registry-diff}]"
    config = f"repos: [{{repo: '{source.root}', rev: '{source.git('rev-parse', 'HEAD')}', hooks: {ids}}}]\n"
    project.commit({".pre-commit-config.yaml": config})
    # Without this environment's own `registry` on PATH, only the installed one can pass.
    path = environment()["PATH"].replace(f"{Path(sys.executable).parent}{os.pathsep}", "")
    env = {"PRE_COMMIT_HOME": str(tmp_path / "home"), "PATH": path}
    pre_commit = [sys.executable, "-m", "pre_commit"]
    installed = project.execute([*pre_commit, "install", "--install-hooks"], env=env)
    assert installed.status == 0, installed.output

    project.write({SYSTEM: f"Use {KEY}.\n", "notes.txt": KEY})
    project.git("add", "-A")
    project.write({SYSTEM: "Be brief.\n"})
    refused = commit(project, env=env)
    assert refused.status == 1 and "1 error in 1 file" in refused.output, refused.output
    accepted = commit(project, "-a", env=env)
    assert accepted.status == 0 and accepted.output.count("Passed") == 2, accepted.output

    project.write({SYSTEM: f"Use {KEY}.\n"})
    assert project.execute([*pre_commit, "run", "--all-files"], env=env).status == 1
    packages = {path.name for path in (tmp_path / "home").glob("*/py_env*/lib/*/site-packages/*")}
    assert "registry" in packages and packages.isdisjoint({"litellm", "numpy", "scipy"})
