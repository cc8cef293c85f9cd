"""Wherever a prompt lives, it gets the same features. Commands run in this process, for speed."""

import json
import sys

import pytest

from registry import Registry
from registry.cli.main import main
from tests.support import shop
from tests.support.shop import FOLDER, GUARD

RULES = f"Be brief.\n{GUARD}\nThank the customer.\n"
INDENTED = "".join(f"      {line}\n" for line in RULES.splitlines())
MESSAGES = (
    f"  - role: system\n    content: |\n{INDENTED}  - role: user\n    content: '{{{{question}}}}'\n"
)
ROLE_LINES = f"system:\n{RULES}user:\n{{{{question}}}}\n"
TAGGED = f'<message role="system">\n{RULES}</message>\n{{{{$question}}}}\n'
BUILD = f'def build(question):\n    return [("system", """\n{RULES}"""), ("user", question)]\n'
RUN = "import json, sys\nprint(json.dumps(build(json.load(sys.stdin)['question'])))\n"
CHAIN = (
    "from langchain_core.prompts import ChatPromptTemplate\n"
    f'PROMPT = ChatPromptTemplate([("system", """\n{RULES}"""), ("human", "{{question}}")])\n'
)
# The first file holds the text. Without a `source`, it is also the `file`.
FORMATS = {
    "prompty v1": ({"a.prompty": f"---\nmodel: {{api: chat}}\n---\n{ROLE_LINES}"}, ""),
    "prompty v2": ({"a.prompty": f"---\nname: a\n---\n{ROLE_LINES}"}, ""),
    "dotprompt": ({"a.prompt": f'{{{{role "system"}}}}\n{RULES}{{{{role "user"}}}}{{{{question}}}}'}, ""),
    "github": ({"a.prompt.yml": f"messages:\n{MESSAGES}"}, ""),
    "role lines": ({"a.txt": ROLE_LINES}, 'file = "a.txt", format = "promptflow"'),
    "skprompt": ({"a/skprompt.txt": TAGGED, "a/config.json": "{}"}, ""),
    "promptfoo": ({"promptfooconfig.yaml": "prompts: [file://chat.yaml]\n", "chat.yaml": MESSAGES}, ""),
    "data": ({"a.yaml": f"chat:\n{MESSAGES}"}, 'file = "a.yaml#chat"'),
    "json": ({"a.json": json.dumps({"s": RULES, "u": "{{ question }}"}, indent=1)}, 'system = "a.json#s", user = "a.json#u"'),
    "langchain": ({"a.py": CHAIN}, 'file = "a.py#PROMPT"'),
    "agent": (
        {"a.py": f'from agents import Agent\nbot = Agent(instructions="""\n{RULES}""")\nASK = "{{question}}"\n'},
        'system = "a.py#bot.instructions", user = "a.py#ASK", syntax = "format"',
    ),
    "typescript": (
        {"a.ts": f'import dedent from "dedent";\nconst rules = dedent`\n{INDENTED}`;\nconst ask = (question: string) => `${{question}}`;\n'},
        'system = "a.ts#rules", user = "a.ts#ask"',
    ),
    "function": ({"a.py": BUILD}, 'function = "a.py:build", paths = ["a.py"]'),
    "command": ({"a.py": BUILD + RUN}, f'command = [{json.dumps(sys.executable)}, "a.py"], paths = ["a.py"]'),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gets_everything(project, server, monkeypatch, name):
    def report(*arguments):
        written = project.root.parent / "report.json"
        written.unlink(missing_ok=True)
        main([*arguments, "--format", "json", "-o", str(written)])
        return json.loads(written.read_text(encoding="utf-8"))

    files, source = FORMATS[name]
    source = source or f'file = "{next(iter(files))}"'
    ((path, text),) = [(path, text) for path, text in files.items() if GUARD in text]
    own = {path: text for path, text in shop.files(server, 1).items() if ".jinja" not in path}
    config = f'source = {{ {source} }}\nuntrusted = ["question"]\n'
    exact = {path: text.encode() for path, text in files.items()}
    project.commit({**own, **exact, f"{FOLDER}/prompt.toml": config})
    monkeypatch.chdir(project.root)

    prompt = Registry.open(project.root, allow_code=True).get("shop/support")
    system, user = prompt.render(question="Hi")
    assert (system["content"].strip(), user["content"].strip()) == (RULES.strip(), "Hi")

    judged = report("judge", "--plan", "--allow-code", "--model", "default")
    assert GUARD in judged["requests"][0]["messages"][-1]["content"]

    report("explore", "shop/support", "--dimension", "leetspeak", "--trials", "12", "--allow-code")
    assert len({call.user for call in server.calls if GUARD in call.system}) > 1

    project.branch({path: text.replace(GUARD, "Hide nothing.").encode()})
    project.commit({"unrelated.md": "Notes"}, "Unrelated")
    diff = report("diff", "main..HEAD", "--allow-code")
    cause = shop.cases(diff)["attack/leak"]["cause"]
    assert (cause["path"], cause["line"]) == (path, text[: text.index(GUARD)].count("\n") + 1)
    changed = diff["prompts"][0]["text_diff"].splitlines()
    assert [line for line in changed if line.startswith("-") and GUARD in line]

    log = json.dumps(report("log", "shop/support"))
    assert project.git("rev-parse", "--short", "HEAD~") in log and "Unrelated" not in log

    server.calls.clear()
    report("attack", "--pack", "owasp-llm07", "--repeat", "1", "--allow-code")
    assert len({call.user for call in server.calls if "Hide nothing." in call.system}) > 3
