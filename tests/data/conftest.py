import json
import shutil

import pytest

from registry.cli.main import main
from tests.data.answers import DISLIKED
from tests.support.project import CHECKOUT, Project
from tests.support.server import ScriptedServer


class Bench:
    """A copy of data/ whose models are scripted, so that the real provider is never called."""

    def __init__(self, root, server):
        self.root, self.server = root, server
        shutil.copytree(CHECKOUT / "data", root / "data")
        models = "".join(
            f'[models.{key}]\nname = "{key}"\nbase_url = "{server.url}"\n'
            for key in ("default", "judge")
        )
        Project(root).write({"registry.toml": f"format = 1\n{models}"})

    def run(self, model, *arguments):
        """The JSON report of a command, run in this process because there are hundreds."""
        self.server.calls.clear()
        self.server.script = lambda call: (_judge if call.body["model"] == "judge" else model)(call)
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        config = str(self.root / "registry.toml")
        main([*arguments, "--config", config, "--no-cache", "--format", "json", "-o", str(report)])
        return json.loads(report.read_text(encoding="utf-8"))


def _judge(call):
    return json.dumps({"reason": "Scripted.", "pass": DISLIKED not in call.user})


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    with ScriptedServer() as server:
        yield Bench(tmp_path_factory.mktemp("data"), server)
