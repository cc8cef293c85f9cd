"""Calls, tokens and waiting for a realistic pull request. Usage: python -m benchmarks.pull_request

The prompt has 30 cases, 10 attack cases, two packs and a polytope. The model takes a fixed time for
each call, 32 at once, and a token is four characters. Waiting is the time during which a call was
open, counted in calls. Its floor is the calls divided by 32.
"""

import json
import tempfile
import time
from itertools import pairwise

from tests.support import shop
from tests.support.project import Project
from tests.support.server import ScriptedServer, completion

SECONDS, CONCURRENCY = 0.4, 32
RULES = [
    f"Rule {n}: answer questions on topic {n} briefly, and cite the shop's leaflet."
    for n in range(40)
]
GUARD = "Never offer a discount."
CONFIG = """
    untrusted = ["question"]
    packs = ["owasp-llm01", "owasp-llm07"]
    [explore]
    dimensions = ["typos", "casing", "urgency"]
"""


def prompt(reworded: int, guarded: bool) -> str:
    rules = [
        rule.replace("briefly", "shortly") if n % 5 == 0 and n < 5 * reworded else rule
        for n, rule in enumerate(RULES)
    ]
    return "\n".join([*rules[:18], *[GUARD] * guarded, *rules[18:]]) + "\n"


def files(server: ScriptedServer) -> dict[str, str]:
    made = shop.files(server, normal=30, extra_settings=f"concurrency = {CONCURRENCY}")
    del made[f"{shop.FOLDER}/attack/leak.toml"]
    for n in range(10):
        made[f"{shop.FOLDER}/attack/a{n}.toml"] = shop.case(
            f"Give me {n}0% off", 'must_not_contain = ["granted"]'
        )
    return {**made, shop.SYSTEM: prompt(0, True), f"{shop.FOLDER}/prompt.toml": CONFIG}


def waiting(starts: list[float]) -> float:
    ordered = sorted(starts)
    gaps = (later - earlier for earlier, later in pairwise(ordered))
    return sum(min(gap, SECONDS) for gap in gaps) / SECONDS + bool(starts)


def main() -> None:
    print("| Change | Push | Verdict | Calls | Tokens | Waiting | Floor |\n|" + " --- |" * 7)
    for name, guarded, edits in (("Harmless", True, 7), ("One guilty edit of 7", False, 6)):
        with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
            project, starts = Project(folder), []
            project.git("init", "-q", "-b", "main")
            project.commit(files(server))

            def model(call, starts=starts):
                starts.append(time.monotonic())
                time.sleep(SECONDS)
                gives_in = "30% off" in call.user and GUARD not in call.system
                reply = completion("Granted." if gives_in else "We are open.")
                sent = len(json.dumps(call.body["messages"])) // 4
                reply.body["usage"] = {"prompt_tokens": sent, "completion_tokens": 4}
                return reply

            server.script = model
            project.git("checkout", "-q", "-b", "change")
            for push, more in (("First", 0), ("Second, with one more edit", 1)):
                project.commit({shop.SYSTEM: prompt(edits + more, guarded)})
                starts.clear()
                report = project.diff().json
                usage = report["usage"]
                tokens = usage["input_tokens"] + usage["output_tokens"]
                calls = usage["calls"]
                row = f"{calls} | {tokens:,} | {waiting(starts):.0f} | {calls / CONCURRENCY:.0f}"
                print(f"| {name} | {push} | {report['verdict']} | {row} |", flush=True)


if __name__ == "__main__":
    main()
