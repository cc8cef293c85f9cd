import re
import shutil

import yaml

from registry.authoring.workflows import PLACEHOLDER, starter_workflow
from tests.support.action import ACTION
from tests.support.project import CHECKOUT
from tests.support.tools import tool


def test_every_workflow_and_the_action_pass_actionlint(project):
    tool("shellcheck")  # actionlint skips scripts without it
    shipped = [*CHECKOUT.glob(".github/workflows/*.yml"), *CHECKOUT.glob("examples/ci/*.yml")]
    texts = {f".github/workflows/{p.name}": p.read_text("utf-8") for p in shipped}
    assert len(texts) == len(shipped)
    texts[".github/workflows/own-registry.yml"] = texts.pop(".github/workflows/registry.yml")
    texts |= starter_workflow(project.root, "services/web/registry.toml")
    # actionlint reads an action's inputs and outputs but not its steps, so they become a job's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    texts[".github/workflows/action-steps.yml"] = yaml.safe_dump(as_workflow)
    project.write({path: text.replace(PLACEHOLDER, "./").encode() for path, text in texts.items()})
    shutil.copy(CHECKOUT / "action.yml", project.root)

    result = project.execute([tool("actionlint")])

    assert (result.status, result.output) == (0, "")


def test_the_scripts_pass_shellcheck(project):
    scripts = sorted(CHECKOUT.glob("action/*.sh"))
    result = project.execute([tool("shellcheck"), "-x", *scripts], cwd=CHECKOUT)
    assert (result.status, result.output) == (0, "")


def test_the_manual_lists_every_input_of_the_action():
    manual = (CHECKOUT / "docs/pull-requests.md").read_text(encoding="utf-8")
    assert set(ACTION["inputs"]) <= set(re.findall(r"(?m)^\| `([\w-]+)` \|", manual))
