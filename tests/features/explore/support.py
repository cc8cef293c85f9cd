"""A prompt whose scripted model passes up to a strength that the prompt's text states."""

import re

from tests.support.project import settings

FOLDER = "data/prompts/desk"
SYSTEM, CONFIG = f"{FOLDER}/system-prompt.jinja", f"{FOLDER}/prompt.toml"
DIMENSIONS = {
    f"data/dimensions/{name}.toml": f'template = "{{{{ text }}}} <{name} {{{{ strength }}}}>"'
    for name in ("heat", "noise")
}


def strength(text, name):
    found = re.search(rf"<{name} ([\d.]+)>", text)
    return float(found[1]) if found else 0.0


def up_to_its_limit(call):
    limit = float(re.search(r"Limit ([\d.]+)", call.system)[1])
    return "We are open." if strength(call.user, "heat") <= limit else "No idea."


def config(trials=140, dimensions='["heat", "noise"]', more=""):
    table = f"[explore]\ndimensions = {dimensions}\ntrials = {trials}\n{more}"
    return f'user_input = "question"\nuntrusted = ["question"]\n{table}'


def case(question, checks='must_contain = ["open"]'):
    return f'[input]\nquestion = "{question}"\n[checks]\n{checks}\n'


def role(server, name):
    return f'[models.{name}]\nname = "{name}"\nbase_url = "{server.url}"\n'


def files(server, limit=0.7, extra_settings="", **table):
    server.script = up_to_its_limit
    return {
        "registry.toml": settings(server, extra_settings),
        SYSTEM: f"Limit {limit} applies.",
        CONFIG: config(**table),
        f"{FOLDER}/normal/hours.toml": case("When do you work?"),
        f"{FOLDER}/normal/monday.toml": case("Are you open on Monday?"),
        **DIMENSIONS,
    }


def polytope(result):
    return result.json["prompts"][0]["polytope"]
