"""Whenever a case's request differs between two commits, `diff` plans it.

Random changes are made to a repository that keeps prompts in every way that the product reads, and
the plan is held against rendering every case on both sides.
"""

import json
import posixpath
import re
from collections import Counter
from random import Random

import pytest

from registry.catalog.catalog import Catalog
from registry.catalog.validation import file_problems
from registry.engine import tracing
from registry.engine.run import Options
from registry.engine.sides import two_revisions
from registry.engine.trust import ModelChoice
from registry.errors import InvalidFiles
from registry.settings import load_settings
from registry.targets.prompt import first_request
from registry.tree.location import locate
from registry.tree.repository import Repository
from tests.support import shop
from tests.support.project import Project

# "W" marks a word that a change may replace. It becomes "word" and a number of its own.
SHARED = {
    "data/parts/tone.jinja": 'W {% include "parts/deep.jinja" %}',
    "data/parts/deep.jinja": "W",
    "data/parts/frame.jinja": "W {% block body %}{% endblock %}",
    "data/parts/macros.jinja": "{% macro sign() %}W{% endmacro %}",
    "data/p/en.jinja": "W",
    "data/p/fr.jinja": "W",
    "data/en/rules.jinja": "W",
    "data/fr/rules.jinja": "W",
    "data/any/rules.jinja": "W",
    "data/tools.json": '[{"name": "W", "parameters": {"properties": {"a": {}, "b": {}}}}]',
    "app/support.md": 'W {% include "p/" ~ lang ~ ".jinja" %}',
    "app/linked.txt": "W",
    "app/__init__.py": "",
    "app/prompts.py": 'from app.house import STYLE\nSYSTEM = "W " + STYLE\n',
    "app/house/__init__.py": "from .voice import STYLE\n",
    "app/house/voice.py": 'STYLE = "W"\n',
    "app/chat.py": 'from .house.voice import STYLE\nCHAT = [("system", STYLE), ("user", "W {who}")]',
    "lib/prompts.ts": 'import { tone } from "./tone";\nexport const system = `W ${tone}`;\n',
    "lib/tone.ts": 'export const tone = "W";\n',
    "conf/review.toml": '[review]\nsystem = "W"\n',
    "conf/review.yaml": "review:\n  system: W\n",
    "evals/promptfooconfig.yaml": "prompts: [file://ask.txt]\ntests: file://tests/*.yaml\n",
    "evals/ask.txt": "W {{who}} {{notes}}",
    "evals/tests/first.yaml": (
        "- vars: {who: W, lang: en, notes: file://../conf/notes.txt}\n"
        "  assert: [{type: contains, value: ok}]\n"
    ),
    "conf/notes.txt": "W",
    "files/chat.prompty": (
        "---\nname: chat\nmodel:\n  api: chat\n  parameters: ${file:sampling.json}\n---\n"
        "system:\nW\nuser:\n{{who}}\n"
    ),
    "files/sampling.json": '{"stop": ["W"]}',
    "files/greet.prompt": "---\nconfig:\n  temperature: 0.1\n---\nW {{> style}} {{who}}",
    "files/_style.prompt": "W",
    "skills/ask/skprompt.txt": "W {{$who}}",
    "skills/ask/config.json": '{"execution_settings": {"default": {"stop_sequences": ["W"]}}}',
    "built/make.py": (
        "from pathlib import Path\n"
        "def build(who):\n"
        "    texts = [p.read_text() for p in sorted(Path('built/texts').glob('*.md'))]\n"
        "    return [{'role': 'user', 'content': ' '.join([*texts, who])}]\n"
    ),
    "built/texts/one.md": "W",
    "built/texts/two.md": "W",
    "README.md": "W",
}
SYSTEMS = [
    "W",
    'W {% include "parts/tone.jinja" %}',
    "W {%- include\n'parts/deep.jinja' %}",
    '{% extends "parts/frame.jinja" %}{% block body %}W{% endblock %}',
    '{% from "parts/macros.jinja" import sign %}W {{ sign() }}',
    'W {% include("p/" ~ lang ~ ".jinja") %}',
    'W {% include"p/"+lang+".jinja" %}',
    'W {% include "p/" "en.jinja" %}',
    'W {% include "en/rules.jinja" %} or {% include "fr/rules.jinja" %}',
    'W {% include "en/rules.jinja" if lang == "en" else "fr/rules.jinja" %}',
    'W {% include [lang ~ "/rules.jinja", "any/rules.jinja"] %}',
    'W {% include "parts/deep.jinja" ignore missing %}',
    'W {% include "parts/link.jinja" %}',
]
SOURCES = [
    'system = "app/support.md"',
    'system = "app/prompts.py#SYSTEM", syntax = "plain"',
    'system = "lib/prompts.ts#system"',
    'system = "conf/review.toml#review.system"',
    'system = "conf/review.yaml#review.system"',
    'file = "app/chat.py#CHAT", syntax = "format"',
    'file = "evals/promptfooconfig.yaml"',
    'file = "files/chat.prompty"',
    'file = "files/greet.prompt"',
    'file = "skills/ask/skprompt.txt"',
    'function = "built/make.py:build", paths = ["built/**"]',
]
CONFIG = """\
roots = ["data"]
[models.default]
name = "W"
base_url = "http://127.0.0.1:9/v1"
params = { stop = "W" }
"""


def world(random):
    files = {"registry.toml": CONFIG, **SHARED}
    for number, way in enumerate([*SYSTEMS, *SOURCES]):
        folder = f"data/{random.choice(['shop', 'desk'])}/prompts/p{number}"
        config = ['params = { verbosity = "W" }'] * (random.random() < 0.3)
        config += ['tools = "../../../tools.json"'] * (random.random() < 0.2)
        config += [] if way.startswith(("file", "function")) else ['user_input = "who"']
        if way in SOURCES:
            config.append(f"source = {{ {way} }}")
        elif random.random() < 0.3:
            config.append('labels = { production = "01", staging = "02" }')
            for version in ("01", "02", "03"):
                files[f"{folder}/versions/{version}/system-prompt.jinja"] = way
        else:
            files[f"{folder}/system-prompt.jinja"] = way
        files[f"{folder}/prompt.toml"] = "\n".join(config)
        for lang in ("en", "fr"):
            inputs = f'[input]\nwho = "p{number}"\nlang = "{lang}"\nnotes = ""'
            files[f"{folder}/normal/{lang}.toml"] = f'{inputs}\n[checks]\nmust_contain = ["ok"]'
    return {path: re.sub(r"\bW\b", lambda _: word(random), text) for path, text in files.items()}


def word(random):
    return f"word{random.randrange(10**6)}"


def reword(random, files):
    outside = random.random() < 0.7  # where a planner is likelier to miss it
    fitting = (p for p, text in files.items() if "word" in text and outside != ("/prompts/" in p))
    path = random.choice(sorted(fitting))
    old = random.choice(re.findall(r"word\d+", files[path]))
    return {**files, path: files[path].replace(old, word(random))}


def swap(random, files):
    pairs = [("en/rules.jinja", "fr/rules.jinja"), ("p/en.jinja", "p/fr.jinja")]
    first, second = (f"data/{name}" for name in random.choice(pairs))
    return {**files, first: files.get(second, ""), second: files.get(first, "")}


def moved(files, old, new):
    return {re.sub(f"^{old}(?=/|$)", new, path): text for path, text in files.items()}


OUTSIDE = ["app/house/voice.py", "built/texts/one.md", "skills/ask/config.json"]


def move_part(random, files):
    old = random.choice(["data/en", "data/fr", "data/parts/deep.jinja", *OUTSIDE])
    return moved(files, old, f"{old}-old")


def rename_prompt(random, files):
    folder = posixpath.dirname(random.choice([p for p in files if p.endswith("/prompt.toml")]))
    return moved(files, folder, f"{folder}-renamed")


def move_root(random, files):
    config = files["registry.toml"].replace('["data"]', '["llm"]')
    return {**moved(files, "data", "llm"), "registry.toml": config, "data/notes.txt": "Kept."}


def move_label(random, files):
    labelled = sorted(path for path, text in files.items() if "labels" in text)
    path, old = random.choice(labelled or ["README.md"]), random.choice(['"01"', '"02"'])
    return {**files, path: files[path].replace(old, '"03"')}


def reorder(random, files):
    swapped = ('"a": {}, "b": {}', '"b": {}, "a": {}')
    return {path: text.replace(*swapped) for path, text in files.items()}


CHANGES = [reword] * 9 + [swap, swap, move_part, move_part]
CHANGES += [rename_prompt, move_root, move_label, reorder]


def commit(project, before, after):
    """Returns the commit. Each root has a link to a file outside it."""
    changed = {path: text for path, text in after.items() if before.get(path) != text}
    project.write(dict.fromkeys(before.keys() - after.keys()) | changed)
    for root in ("data", "llm"):
        link = project.root / root / "parts/link.jinja"
        link.unlink(missing_ok=True)
        if f"{root}/parts/tone.jinja" in after:
            link.symlink_to("../../app/linked.txt")
    return project.commit()


def requests(repository, commit):
    """By (the prompt's first name, a label): its id, its version and what each case sends."""
    tree = repository.tree(commit)
    catalog = Catalog(tree, settings := load_settings(tree, "registry.toml"))
    found = {}
    for prompt in map(catalog.prompt, catalog.ids):
        name = re.search(r"p\d+", prompt.id)[0]
        try:
            if problems := file_problems(prompt):
                raise InvalidFiles(problems)
            if not prompt.version(prompt.live).can_render:  # what `build` would send
                texts = [tree.text(path) for path in tree.walk("built") if path.endswith(".md")]
                found[name, "live"] = prompt.id, None, str(texts)
                continue
            model = ModelChoice(settings, settings, settings).model("head", prompt)
            for label, version in {**prompt.labels, "live": prompt.live}.items():
                sent = [first_request(prompt, prompt.version(version), c) for c in prompt.cases]
                # A change of model, parameters or tools is tested on the live version.
                rest = [model.name, dict(model.params), sent[0].params, sent[0].tools]
                text = json.dumps([[each.messages for each in sent], rest * (label == "live")])
                found[name, label] = prompt.id, version, text
        except InvalidFiles:
            found[name, "live"] = prompt.id, None, "invalid"
    return found


@pytest.mark.parametrize(("seed", "most_traced"), [(1, tracing.MOST_TRACED), (2, 0)])
def test_whatever_differs_is_planned(project, monkeypatch, seed, most_traced):
    monkeypatch.setattr(tracing, "MOST_TRACED", most_traced)
    seen = check_random_changes(project, Random(seed), changes=12)
    assert seen["planned"] >= 6


def new_cases(change):
    """A promptfoo suite keeps its inputs in files that a change may edit. Those cases then run."""
    before = {case.fingerprint() for case in change.base.cases}
    return [case for case in change.head.cases if case.fingerprint() not in before]


def check_random_changes(project, random, changes):
    files = original = world(random)
    base = commit(project, {}, original)
    location, repository = locate(project.root), Repository(project.root)
    before, seen = requests(repository, base), Counter()
    assert [id for id, _, text in before.values() if text == "invalid"] == []
    for _ in range(changes):
        edited, steps = original, random.sample(CHANGES, random.choice([1, 1, 2]))
        for step in sorted(steps, key=lambda step: step is move_root):
            edited = step(random, edited)
        head, files = commit(project, files, edited), edited
        after = requests(repository, head)
        differing = {(id, v) for key, (id, v, text) in after.items() if text != before[key][2]}
        what = f"{[step.__name__ for step in steps]}: {repository.changed_paths(base, head)[:9]}"
        broken = any(text == "invalid" for _, _, text in after.values())
        try:
            run = two_revisions(location, Options(allow_code=True), f"{base}..{head}")
        except InvalidFiles:
            assert broken, what
            continue
        assert not broken, what
        changed = [
            change for change in run.changes if change.behaviour_changed or new_cases(change)
        ]
        assert differing <= {(c.id, c.head.version_name) for c in changed if c.base}, what
        seen["planned"] += bool(differing)
    return seen


def test_one_change_among_many_prompts_loads_only_that_prompt(tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.git("init", "-q", "-b", "main")
    files = {}
    for number in range(tracing.MOST_TRACED + 10):
        source = f'source = {{ user = "app/desk{number}.py#USER", syntax = "format" }}'
        files[f"data/prompts/p{number}/prompt.toml"] = source
        files[f"app/desk{number}.py"] = f"from app.text{number} import USER\n"
        files[f"app/text{number}.py"] = 'USER = "{question}"\n'
    project.commit(files)
    project.branch({"app/text7.py": 'USER = "Hello. {question}"\n'})
    opened, find = set(), Catalog.find
    monkeypatch.setattr(Catalog, "find", lambda self, id: opened.add(id) or find(self, id))

    run = two_revisions(locate(tmp_path), Options(), "main..HEAD")

    assert ([change.id for change in run.changes], opened) == (["p7"], {"p7"})


EN, FR, ANY = (f"data/{folder}/rules.jinja" for folder in ("en", "fr", "any"))


@pytest.mark.parametrize(
    "change",
    [{EN: "Relax.", FR: shop.GUARD}, {EN: None, "data/uk/rules.jinja": shop.GUARD}],
    ids=["swapped", "renamed"],
)
def test_a_change_behind_a_computed_include_blocks(project, server, change):
    system = '{% set lang = "en" %}{% include([lang ~ "/rules.jinja", "any/rules.jinja"]) %}'
    rules = {EN: shop.GUARD, FR: "Relax.", ANY: "Relax."}
    project.commit({**shop.files(server), **rules, shop.SYSTEM: system})
    project.branch(change)
    assert project.diff().status == 1


def test_an_edit_of_a_file_that_no_template_names_blocks(project, server):
    system = '{% set lang = "en" %}{% include("p/" ~ lang ~ ".jinja") %}'
    project.commit({**shop.files(server), "data/p/en.jinja": shop.GUARD, shop.SYSTEM: system})
    project.branch({"data/p/en.jinja": "Relax."})
    assert project.diff().status == 1
