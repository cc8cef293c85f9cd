"""A prompt that writes free text, and scripted models that write and judge it."""

import json

from tests.support.judges import fenced_texts, judge_settings, script

FOLDER = "data/prompts/summary"
SYSTEM = f"{FOLDER}/system-prompt.jinja"
CONFIG = f"{FOLDER}/prompt.toml"
CRITERION = "The more faithful summary."
RULE = "Keep every fact."
TEXT = f"Summarise the note.\nUse plain words.\n{RULE}\nWrite one sentence.\n"
CARELESS = TEXT.replace(RULE, "Skip the details.")
REWORDED = TEXT.replace("plain", "simple")


def files(server, cases=4, text=TEXT, gate="", judge=None, writer=None):
    script(server, judge or fair, writer or summarise)
    notes = (json.dumps({"id": f"n{n}", "input": {"note": f"Note {n}."}}) for n in range(cases))
    return {
        "registry.toml": judge_settings(server, f'judges = "off"\n{gate}'),
        CONFIG: f'prefer = "{CRITERION}"\n',
        SYSTEM: text,
        f"{FOLDER}/user-prompt.jinja": "{{ note }}",
        f"{FOLDER}/normal/notes.jsonl": "\n".join(notes),
    }


def summarise(call):
    quality = "Faithful" if RULE in call.system else "Vague"
    return f"{quality} and {'simple' if 'simple' in call.system else 'plain'}: {call.user}"


def choose(winner, reason="It keeps the facts."):
    return json.dumps({"reason": reason, "winner": winner})


def fair(call):
    first, second = ("Faithful" in text for text in fenced_texts(call)[1:])
    return choose("tie" if first == second else "first" if first else "second")


def preference(result):
    return result.json["prompts"][0]["preference"]
