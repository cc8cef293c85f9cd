import json

import pytest

from tests.support import shop
from tests.support.project import settings

FOLDER = "data/prompts/triage"
SCHEMA = {"type": "object", "required": ["level"], "properties": {"level": {"type": "integer"}}}
MODEL = """
import os
from pydantic import BaseModel

print("noise on standard output")

class Triage(BaseModel):
    level: int = {default}
    key: str = os.environ.get("SHOP_KEY", "withheld")
"""


def triage(server, config, expected="level = 3"):
    return {
        "registry.toml": settings(server),
        f"{FOLDER}/prompt.toml": config,
        f"{FOLDER}/schema.json": json.dumps(SCHEMA),
        f"{FOLDER}/user-prompt.jinja": "Triage {{ claim }}",
        f"{FOLDER}/normal/roof.toml": f'[input]\nclaim = "a roof"\n[expected]\n{expected}',
    }


def test_validation_errors_go_back_to_the_model(project, server):
    project.write(triage(server, '[output]\nschema = "schema.json"'))
    replies = iter(["Not JSON", '{"level": "high"}', '```json\n{"level": 3}\n```'])
    server.script = lambda call: next(replies)

    assert project.run("test").status == 0

    last = server.calls[-1]
    assert last.content("assistant") == ["Not JSON", '{"level": "high"}']
    assert "$.level: 'high' is not of type 'integer'" in last.user


@pytest.mark.parametrize(("config", "calls"), [('[output]\nschema = "schema.json"', 3), ("", 1)])
def test_a_malformed_answer_is_a_failure_and_not_an_error(project, server, config, calls):
    project.write(triage(server, config))
    server.script = lambda call: "Not JSON"
    result = project.run("test", "-f", "json")
    assert (result.status, len(server.calls)) == (1, calls)
    assert shop.cases(result.json)["normal/roof"]["head"] == {"passed": 0, "failed": 1, "errors": 0}


def test_a_pydantic_model_needs_permission_and_then_coerces(project, server):
    project.write(triage(server, '[output]\nmodel = "app.shapes:Triage"'))
    project.write({"app/shapes.py": MODEL.format(default=0)})
    server.script = lambda call: '{"level": "3"}'

    refused = project.run("test")
    assert (refused.status, "--allow-code" in refused.stderr, server.calls) == (2, True, [])
    assert project.run("test", "--allow-code").status == 0

    project.write({"app/shapes.py": "import absent_module"})
    unloaded = project.run("test", "--allow-code")
    assert (unloaded.status, "absent_module" in unloaded.output) == (2, True)


def test_each_side_runs_its_own_code_without_credentials(project, server):
    files = triage(server, '[output]\nmodel = "app.shapes:Triage"', 'level = 3\nkey = "withheld"')
    project.commit({**files, "app/shapes.py": MODEL.format(default=3)})
    project.branch({"app/shapes.py": MODEL.format(default=4)})
    server.script = lambda call: "{}"

    report = project.diff("--allow-code", env={"SHOP_KEY": "made-up-key-5150"}).json

    assert shop.cases(report)["normal/roof"]["status"] == "regressed"


def test_examples_and_history_come_between_the_templates(project, server):
    turn = '[[{}]]\nrole = "{}"\ncontent = "{}"\n'
    project.write(
        {
            **triage(server, "", "level = 3\n" + turn.format("history", "assistant", "{{ 7*7 }}")),
            f"{FOLDER}/system-prompt.jinja": "Rules\n",
            f"{FOLDER}/examples.toml": turn.format("turns", "user", "Example"),
        }
    )
    project.run("test")
    assert [tuple(message.values()) for message in server.calls[0].body["messages"]] == [
        ("system", "Rules"),
        ("user", "Example"),
        ("assistant", "{{ 7*7 }}"),
        ("user", "Triage a roof"),
    ]


def test_code_that_leaves_a_child_behind_does_not_hold_the_run(project, server):
    forks = "import os\nif os.fork() == 0:\n    os.read(3, 1)\n    os._exit(0)\n"
    project.write(triage(server, '[output]\nmodel = "shapes:Triage"'))
    project.write({"shapes.py": forks + MODEL.format(default=3)})
    server.script = lambda call: "{}"
    result = project.run("test", "--allow-code")
    assert (result.status, result.stderr) == (0, "")
