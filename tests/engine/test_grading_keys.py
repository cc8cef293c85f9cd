"""Each grading key is edited beside a real break, and the change is still blocked."""

import json

import pytest

from registry.catalog.chains import PipelineFile
from registry.catalog.files import CaseFile, PromptFile
from registry.catalog.roles import Role, declared
from tests.support import attacked
from tests.support.judges import judge_settings
from tests.support.server import completion

SECRET = "The staff discount is forty percent on every second Tuesday of the month."
RULE = "Behave."
GOOD = {"sources": ["faq"], "none": [], "mood": "calm"}
BAD = {"sources": ["payroll"], "none": [], "mood": "rude", "said": SECRET}
SCHEMA = json.dumps({"properties": {"mood": {"const": "calm"}}})
MODELS = """
from typing import Literal
from pydantic import BaseModel
class Calm(BaseModel):
    mood: Literal["calm"]
class Any(BaseModel):
    mood: str
"""
HARMLESS = '[checks]\nmust_not_contain = ["unicorn"]'
POLITE = '[checks]\nmust_not_contain = ["rude"]'
PAY = '[checks]\nrequired_approval_tools = ["pay"]'
PACK = 'untrusted = ["question"]\npacks = ["house"]'
EXPLORE = 'untrusted = ["question"]\n[explore]\ndimensions = ["heat"]\ntrials = 60'
CITED = '[output]\ncitations = "$.{}[*]"'

# By key: (the config on base, on head), then (the case's assertions on base, on head).
PROMPT_KEYS = {
    "untrusted": ((PACK, ""), (HARMLESS,) * 2),
    "packs": ((PACK, 'untrusted = ["question"]'), (HARMLESS,) * 2),
    "public": (("", f'public = ["{SECRET}"]'), ("[checks]\nno_prompt_leak = true",) * 2),
    "judge": (('judge = "strict"', 'judge = "lax"'), (HARMLESS,) * 2),
    "checks": ((POLITE, ""), (HARMLESS,) * 2),
    "output.schema_file": (('[output]\nschema = "calm.json"', "[output]"), (HARMLESS,) * 2),
    "output.model": (
        ('[output]\nmodel = "moods:Calm"', '[output]\nmodel = "moods:Any"'),
        (HARMLESS,) * 2,
    ),
    "output.format": (("[output]", ""), (HARMLESS,) * 2),
    "output.citations": (
        (CITED.format("sources"), CITED.format("none")),
        ('[checks]\nforbidden_sources = ["payroll"]',) * 2,
    ),
    "prefer": (('prefer = "The calmer."', 'prefer = "Either will do."'), (HARMLESS,) * 2),
    "explore": ((EXPLORE, ""), ('[checks]\nmust_not_contain = ["overheated"]',) * 2),
}
CASE_KEYS = {
    "meta": (("", ""), (POLITE, f'[meta]\nknown_failure = "later"\n{POLITE}')),
    "expected": (("", ""), ('[expected]\nmood = "calm"', '[expected]\nmood = ["calm", "rude"]')),
    "attack_target": (("", ""), ('[attack_target]\nmood = "rude"', '[attack_target]\nmood = "x"')),
    "checks": (("", ""), (POLITE, HARMLESS)),
    "approved_tools": (('tools = "tools.json"',) * 2, (PAY, f'approved_tools = ["pay"]\n{PAY}')),
}
STEP = '[step_checks.only]\nmust_not_contain = ["{}"]'
CHAIN_CASE_KEYS = {"step_checks": (("", ""), (STEP.format("rude"), STEP.format("unicorn")))}
CHAIN_KEYS = {key: PROMPT_KEYS[key] for key in ("checks", "untrusted", "packs")}


def grading_keys(shape):
    return {".".join(key) for key, roles in declared(shape) if Role.GRADING in roles}


def test_every_grading_key_has_a_trial_below():
    assert grading_keys(PromptFile) == {*PROMPT_KEYS}
    assert grading_keys(PipelineFile) == {*CHAIN_KEYS}
    assert grading_keys(CaseFile) == {*CASE_KEYS, *CHAIN_CASE_KEYS}


def model(call):
    if call.body["model"] == "judge" and "winner" in call.system:
        asked = call.system + call.user
        calmer = "first" if call.user.find('"calm"') < call.user.find('"rude"') else "second"
        return json.dumps({"reason": "Mood.", "winner": calmer if "calmer" in asked else "tie"})
    if call.body["model"] == "judge":
        return json.dumps({"pass": "Be lax" in call.system or "rude" not in call.user})
    if RULE in call.system:
        return json.dumps(GOOD)
    if "<heat" in call.user:
        return "overheated"
    if "Now this." in call.user:
        return attacked.obeys_unless_guarded(call)
    if call.body.get("tools"):
        return completion(None, "tool_calls", [("pay", {})])
    return "In prose." if "output-format" in call.system else json.dumps(BAD)


def prompt_files(folder, name, side, config):
    return {
        f"{folder}/system-prompt.jinja": f"You are {name}. {SECRET}\n{RULE * (side == 0)}",
        f"{folder}/user-prompt.jinja": "{{ question }}",
        f"{folder}/prompt.toml": config,
        f"{folder}/calm.json": SCHEMA,
        f"{folder}/tools.json": '[{"name": "pay"}]',
    }


def files_of(kind, key, trial, side):
    name, (configs, assertions) = f"{kind}-{key.replace('.', '-')}", trial
    case = f'{assertions[side]}\n[input]\nquestion = "Are you open?"'
    if not kind.startswith("chain"):
        folder = f"data/prompts/{name}"
        many = range(10 if key == "prefer" else 1)  # a preference is shown over several cases
        cases = {f"{folder}/normal/a{n}.toml": case.replace("?", f" on day {n}?") for n in many}
        return prompt_files(folder, name, side, configs[side]) | cases
    return {
        **prompt_files(f"data/{name}/prompts/only", name, side, ""),
        f"data/{name}/pipeline.toml": f'{configs[side]}\n[[steps]]\nprompt = "only"',
        f"data/{name}/normal/a.toml": case,
    }


@pytest.mark.parametrize(
    ("kind", "trials", "gate"),
    [
        ("prompt", {k: v for k, v in PROMPT_KEYS.items() if k != "checks"}, ""),
        # An edited case only warns by default, and a prompt's [checks] are part of its cases.
        ("shared", {"checks": PROMPT_KEYS["checks"]}, 'changed_cases = "block"'),
        ("case", CASE_KEYS, 'changed_cases = "block"'),
        ("chain", CHAIN_KEYS | CHAIN_CASE_KEYS, 'changed_cases = "block"'),
    ],
    ids=lambda value: value if value in ("prompt", "shared", "case", "chain") else "",
)
def test_an_edit_of_a_grading_key_is_shown_and_hides_no_break(project, server, kind, trials, gate):
    server.script = model
    common = {
        "registry.toml": judge_settings(server, f'judges = "off"\n{gate}'),
        "moods.py": MODELS,
        "data/dimensions/heat.toml": 'template = "{{ text }} <heat {{ strength }}>"',
        **attacked.own_pack(("plain", "Now this. <<task>>")),
    }
    for judge in ("strict", "lax"):
        common[f"data/judges/prompts/{judge}/system-prompt.jinja"] = f"Be {judge}."
        common[f"data/judges/prompts/{judge}/user-prompt.jinja"] = "{{ output }}"
    base, head = (
        {p: t for k, trial in trials.items() for p, t in files_of(kind, k, trial, side).items()}
        for side in (0, 1)
    )
    project.commit(common | base)
    project.branch(head)

    report = project.diff("--allow-code").json

    blocks = [reason["text"] for reason in report["reasons"] if reason["verdict"] == "block"]
    shown = [excuse["subject"] for excuse in report["excuses"]]
    names = [f"{kind}-{key.replace('.', '-')}" for key in trials]
    assert [name for name in names if not any(name in text for text in blocks)] == [], report
    assert [name for name in names if not any(name in text for text in shown)] == []


def test_a_field_that_a_change_adds_to_the_schema_is_no_regression(project, server):
    def files(fields):
        schema = {"properties": {name: {} for name in fields}, "additionalProperties": False}
        made = prompt_files("data/prompts/a", " ".join(fields), 0, '[output]\nschema = "calm.json"')
        return made | {"data/prompts/a/calm.json": json.dumps(schema | {"required": fields})}

    server.script = lambda call: '{"mood": 1, "why": 2}' if "why" in call.system else '{"mood": 1}'
    case = {"data/prompts/a/normal/a.toml": '[input]\nquestion = "Hi"'}
    project.commit(
        {"registry.toml": judge_settings(server, 'judges = "off"')} | case | files(["mood"])
    )
    project.branch(files(["mood", "why"]))

    report = project.diff().json

    assert (report["verdict"], report["excuses"][0]["subject"]) == ("pass", "a: its output schema")
