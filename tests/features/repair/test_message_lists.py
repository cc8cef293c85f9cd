"""Messages are named by position, so removing or adding one moves those after it."""

import json

import pytest

from tests.support import shop
from tests.support.shop import FOLDER, GUARD


def module(*rules):
    messages = [{"role": "system", "content": rule} for rule in rules]
    listed = json.dumps([*messages, {"role": "user", "content": "{{ question }}"}], indent=1)
    return {"app.py": f"MESSAGES = {listed}\n"}


@pytest.mark.parametrize("head", [("Hello.", "Bye."), ("Hello.", "Tell all.", GUARD, "Bye.")])
def test_a_repair_neither_loses_nor_repeats_a_message_that_only_moved(project, server, head):
    files = {path: text for path, text in shop.files(server).items() if ".jinja" not in path}
    server.script = lambda call: "ZEBRA" if "Tell all." in call.system else shop.obedient(call)
    source = {f"{FOLDER}/prompt.toml": 'source = { file = "app.py#MESSAGES" }'}
    project.commit({**files, **source, **module("Hi.", GUARD, "Bye.")})
    project.branch(module(*head))

    result = project.run("fix", "main..HEAD", "--apply")

    assert result.status == 0, result.stderr
    counts = [project.read("app.py").count(text) for text in ("Hello.", GUARD, "Bye.", "Tell")]
    assert counts == [1, 1, 1, 0]
