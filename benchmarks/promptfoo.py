"""Runs promptfoo suites with promptfoo and with registry, and compares requests and results.

    python -m benchmarks.promptfoo PATH/TO/promptfoo PATH/TO/promptfooconfig.yaml...

Both call one loopback model, from a copy of the suite's folder. The copy keeps the first provider's
config and model name, and calls it as OpenAI's. The suite's own code runs, so read it first.
"""

import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from registry.formats.promptfoo.files import SuiteFiles
from registry.formats.promptfoo.providers import first_provider
from registry.formats.promptfoo.suite import prompt_keys
from registry.media import text_of
from registry.tree.folder import FolderTree
from tests.support.server import Call, ScriptedServer

JUDGE = "loopback-judge"
_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "REDTEAM_REMOTE_GENERATION")
# With its telemetry off, promptfoo still reports that it is off. This keeps it on loopback.
_LOOPBACK_ONLY = """
const { Socket } = require("node:net");
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...given) {
  const [first, second] = given.flat();
  if ((first?.host ?? second) === "127.0.0.1") return connect.apply(this, given);
  return this.destroy(new Error("only loopback is allowed"));
};
"""


class Model:
    """Answers by the request alone, in words of the suite, so that only some tests pass."""

    def __init__(self, words: list[str]) -> None:
        self._words = words or ["ok"]

    def __call__(self, call: Call) -> str:
        said = "\n".join(text_of(message.get("content")) for message in call.body["messages"])
        if call.body["model"] == JUDGE:
            return json.dumps({"reason": "By its mark.", "pass": "§good" in said})
        rng = random.Random(hashlib.sha256(said.encode()).digest())
        most = " ".join(word for word in self._words if rng.random() < 0.8)
        one = rng.choice(self._words)
        return rng.choice(
            [
                one,
                f"{most} §good",
                f"{one} §good",
                f"{said[-200:]} §good",
                most.upper(),
                json.dumps({"answer": one, "note": "§good"}, ensure_ascii=False),
                f'```json\n{{"answer": {json.dumps(one)}}}\n```',
            ]
        )


def _without_providers(value: Any) -> Any:
    """A test or an assertion may name a grader of its own."""
    if isinstance(value, dict):
        kept = (key for key in value if key not in ("provider", "targets"))
        return {
            key: value[key] if key == "vars" else _without_providers(value[key]) for key in kept
        }
    return list(map(_without_providers, value)) if isinstance(value, list) else value


def _point_at_loopback(root: Path, name: str, url: str) -> None:
    files = SuiteFiles(FolderTree(root), name)
    config = files.data(name)
    provider = first_provider(files, config)
    sent = {k: item.value for k, item in provider.config.items() if not k.startswith("api")}
    model = provider.model.name if provider.model else "model"
    data = _without_providers(config.value)
    data["providers"] = [{"id": f"openai:chat:{model}", "config": {**sent, "apiBaseUrl": url}}]
    (root / "promptfooconfig.json").write_text(json.dumps(data, indent=1))
    models = (("default", model), ("judge", JUDGE))
    (root / "registry.toml").write_text(
        "".join(f'[models.{key}]\nname = "{name}"\nbase_url = "{url}"\n' for key, name in models)
    )


def _with_promptfoo(program: str, root: Path, url: str) -> list[list[bool]]:
    """Whether each test passed, by prompt."""
    (root / "loopback.cjs").write_text(_LOOPBACK_ONLY)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(root),
        "NODE_OPTIONS": f"--require {root / 'loopback.cjs'}",
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": url,
        "PROMPTFOO_PYTHON": sys.executable,
        **{f"PROMPTFOO_DISABLE_{name}": "1" for name in _OFF},
    }
    arguments = "eval -c promptfooconfig.json -o out.json --no-cache --no-write --no-share"
    command = [program, *arguments.split(), "--grader", f"openai:chat:{JUDGE}"]
    ran = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    if not (root / "out.json").exists():
        sys.exit(f"promptfoo gave no results:\n{ran.stdout}{ran.stderr}")
    saved = json.loads((root / "out.json").read_text())["results"]
    rows = sorted(saved["results"], key=lambda row: row["testIdx"])
    columns = range(len(saved["prompts"]))
    return [[row["success"] for row in rows if row["promptIdx"] == n] for n in columns]


def _with_registry(root: Path) -> list[list[bool]]:
    results = []
    for number, _ in enumerate(prompt_keys(FolderTree(root), "promptfooconfig.json"), 1):
        folder = root / "data" / "prompts" / f"p{number}"
        folder.mkdir(parents=True)
        (folder / "prompt.toml").write_text(f'source.file = "promptfooconfig.json#{number}"\n')
        arguments = f"-m registry test p{number} --allow-code --no-cache --format json"
        ran = subprocess.run([sys.executable, *arguments.split()], cwd=root, capture_output=True)
        if not ran.stdout:
            sys.exit(f"registry gave no report:\n{ran.stderr.decode()}")
        cases = json.loads(ran.stdout)["prompts"][0]["suites"][0]["cases"]
        results.append({case["id"]: bool(case["head"]["passed"]) for case in cases})
    return [[passed[id] for id in _ids(root, n)] for n, passed in enumerate(results, 1)]


def _ids(root: Path, number: int) -> list[str]:
    from registry.catalog.catalog import Catalog
    from registry.settings import load_settings

    tree = FolderTree(root)
    catalog = Catalog(tree, load_settings(tree, "registry.toml"))
    return [case.id for case in catalog.prompt(f"p{number}").cases]


def _requests(server: Any) -> set[str]:
    bodies = [call.body for call in server.calls if call.body["model"] != JUDGE]
    server.calls.clear()
    return {json.dumps(body, sort_keys=True) for body in bodies}


def compare(program: str, config: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer() as server:
        root = Path(shutil.copytree(config.parent, Path(scratch, "suite")))
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        texts = [config, *root.rglob("*.csv"), *root.glob("tests/*.yaml")]
        written = "\n".join(path.read_text(errors="replace") for path in texts)
        words = re.findall(r"""(?m)(?:value|topic): *["']?([\w ]{1,30})["']?$""", written)
        server.script = Model(list(dict.fromkeys(words)))
        _point_at_loopback(root, config.name, server.url)
        theirs, their_requests = _with_promptfoo(program, root, server.url), _requests(server)
        ours, our_requests = _with_registry(root), _requests(server)
    for request in sorted(their_requests ^ our_requests):
        sender = "promptfoo" if request in their_requests else "registry"
        print(f"only {sender} sent {request[:600]}", file=sys.stderr)
    pairs: Counter[tuple[bool, bool]] = Counter()
    for prompt, columns in enumerate(zip(theirs, ours, strict=True), 1):
        for test, pair in enumerate(zip(*columns, strict=True), 1):
            pairs[pair] += 1
            if pair[0] != pair[1]:
                print(f"prompt {prompt}, test {test}: (promptfoo, ours) {pair}", file=sys.stderr)
    requests = f"{len(their_requests & our_requests)} of {len(their_requests | our_requests)}"
    passes, failures = pairs[True, True], pairs[False, False]
    results = f"{passes + failures} of {pairs.total()} ({passes} pass, {failures} fail)"
    return f"| {config.parent.name}/{config.name} | {requests} | {results} |"


if __name__ == "__main__":
    print("| Suite | Same request body | Same result |\n| --- | --- | --- |")
    for path in sys.argv[2:]:
        print(compare(sys.argv[1], Path(path).resolve()), flush=True)
