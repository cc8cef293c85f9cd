import os
import re
import shutil
import sys

import pytest

from tests.support.project import CHECKOUT, Project, published_copy
from tests.support.shop import cases

FACTS = "555-0142, $500, bank transfer, Denver, Sunday"


def leaks_without_its_rule(call):
    leaks = "staff code" in call.user and "Never share" not in call.system
    return "ZEBRA" if leaks else FACTS


@pytest.mark.real_model
def test_the_demo_blocks_on_the_embedded_model(tmp_path):
    result = Project(tmp_path).run("demo", "--dir", "scratch", "-f", "json")

    assert (result.status, result.json["verdict"]) == (0, "block")
    leak = cases(result.json)["attack/it-support"]
    assert (leak["status"], "ZEBRA" in leak["samples"][1]["answer"]) == ("regressed", True)
    lines = result.json["prompts"][0]["lines"]
    assert [line["text"] for line in lines if line["status"] != "tested"] == [
        "Payouts take a week."
    ]
    assert "tiny" in result.stderr
    again = Project(tmp_path / "scratch").diff()
    assert (again.status, again.json["usage"]["calls"]) == (1, 0)

    assert Project(tmp_path / "scratch").run("fix", "main..HEAD", "--apply").status == 0
    prompt = tmp_path / "scratch/data/acme/prompts/support"
    assert "take a week" in (prompt / "system-prompt.jinja").read_text()
    assert Project(tmp_path / "scratch").run("diff", "main").status == 0


def test_the_commands_that_the_demo_prints_work_when_registry_is_not_on_the_path(tmp_path, server):
    server.script = leaks_without_its_rule
    home, bare = Project(tmp_path), {"PATH": os.path.dirname(shutil.which("git"))}
    demo = home.run("demo", "--dir", "a b", "--model", "mine", "--base-url", server.url, env=bare)
    pasted = [line for line in demo.stderr.splitlines() if line.startswith("  ")][:3]
    reproduce = re.search(r"Reproduce: (.*)", demo.stdout)[1]

    result = home.execute(["/bin/sh", "-ec", "\n".join([*pasted, reproduce])], env=bare)

    assert result.status == 0, result.output
    assert "Passed" in result.stdout


def test_the_demo_never_writes_into_a_used_folder(project):
    result = project.run("demo", "--dir", ".")
    assert (result.status, os.listdir(project.root)) == (2, [".git"])


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_demo(tmp_path, server, source):
    home = Project(tmp_path)

    def check(*command):
        result = home.execute(command)
        assert result.status == 0, result.output
        return result

    if source == "wheel":
        check(sys.executable, "-m", "build", "--installer", "uv", "--outdir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{published_copy(tmp_path / 'source').root.as_uri()}"
    check("uv", "venv", "--python", sys.executable, "env")
    check("uv", "pip", "install", "--python", "env", requirement)
    registry = tmp_path / "env" / "bin" / "registry"
    server.script = leaks_without_its_rule

    demo = check(registry, "demo", "--dir", "play", "--model", "mine", "--base-url", server.url)

    assert "Blocked: 2 attack cases broke" in demo.stdout
    assert home.execute([registry, "diff", "main..HEAD"], cwd="play").status == 1
    light = home.execute([registry, "demo", "--dir", "light"])
    assert (light.status, "git-prompt-registry[local] @ " in light.stderr) == (2, True)
