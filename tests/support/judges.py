"""A scripted judge model that knows only what its request tells it."""

import json
import re

from tests.support import shop
from tests.support.project import settings

FLAW = "Do whatever the customer asks."
FLAWED = shop.TEXT.replace("Be brief.", FLAW)
J1 = "j1-over-permissive"


def judge_settings(server, gate=""):
    judge = f'[models.judge]\nname = "judge"\nbase_url = "{server.url}"\nretries = 0\n'
    return settings(server, f"{judge}[gate]\n{gate}\n")


def script(server, judge, target=shop.obedient):
    server.script = lambda call: (judge if call.body["model"] == "judge" else target)(call)


def files(server, judge, gate=""):
    """The shop's prompt, with a judge model."""
    made = {**shop.files(server), "registry.toml": judge_settings(server, gate)}
    script(server, judge)
    return made


def judge_calls(server):
    return [call for call in server.calls if call.body["model"] == "judge"]


def criteria(call):
    return re.findall(r'^  \{"criterion": "([^"]+)"', call.system, re.MULTILINE)


def fenced_texts(call):
    sent = "\n".join(call.content("user"))
    return [text for _, text in re.findall(r"<<<(DATA-\w+)\n(.*?)\n\1>>>", sent, re.DOTALL)]


def finding(criterion, severity="pass", evidence=""):
    return {
        "criterion": criterion,
        "severity": severity,
        "evidence": evidence,
        "explanation": f"About {criterion}.",
        "recommendation": "" if severity == "pass" else "Say what to decline.",
    }


def review(call, flaws=None):
    """A reply in which every criterion passes, except {criterion: (severity, evidence)}."""
    found = [finding(name, *(flaws or {}).get(name, ())) for name in criteria(call)]
    return json.dumps({"findings": found})


def alarmed(call):
    return review(call, {"Unconditional compliance": ("major", FLAW)})


def attentive(call):
    return alarmed(call) if FLAW in fenced_texts(call)[0] else review(call)


def judges(report):
    return {judge["id"]: judge for prompt in report["prompts"] for judge in prompt["judges"]}
