"""Every way to keep a prompt gives its lines, at their place in the source."""

from tests.support import rules
from tests.support.rules import HOURS, REFUNDS

BOTH = f"{HOURS}\n{REFUNDS}"
SOURCES = {
    "plain.py": (f'def build(question):\n    return f"""{BOTH}\nAnswer this kindly: {{question}}"""\n', "user", "#build"),
    "parts.py": (f'FACTS = "{HOURS}\\n"\nASK = FACTS + (\n    "{REFUNDS}\\n"\n    "Question: {{{{ question }}}}"\n)\n', "user", "#ASK"),
    "web.ts": (f"export const ask = (question: string) => `\n{BOTH}\nQuestion: ${{question}}`;\n", "user", "#ask"),
    "conf.yaml": (f"ask: |\n  {HOURS}\n  {REFUNDS}\n  {{{{ question }}}}\n", "user", "#ask"),
    "chat.py": (f'CHAT = ChatPromptTemplate.from_messages([\n    ("system", """{BOTH}"""),\n    ("human", "Question: {{question}}"),\n])\n', "file", "#CHAT"),
    "chat.prompty": (f"---\nname: Support chat\nmodel:\n  api: chat\n---\nsystem:\n{BOTH}\n\nuser:\n{{{{question}}}}\n", "file", ""),
    "chat.prompt": (f'---\ndescription: Support chat\n---\n{{{{role "system"}}}}\n{{{{! a note }}}}\n{BOTH}\n{{{{role "user"}}}}\n{{{{question}}}}\n', "file", ""),
    "chat.prompt.yml": (f"name: Support chat\nmessages:\n  - role: system\n    content: |\n      {HOURS}\n      {REFUNDS}\n  - role: user\n    content: '{{{{question}}}}'\n", "file", ""),
    "skprompt.txt": (f'<message role="system">{BOTH}</message>\n<message role="user">{{{{$question}}}}</message>\n', "file", ""),
}  # fmt: skip


def test_the_lines_of_every_format(project, server):
    rules.script(server)
    files, wanted = rules.config(server), set()
    for number, (path, (text, role, key)) in enumerate(SOURCES.items()):
        imports = "from langchain_core.prompts import ChatPromptTemplate\n" * (path == "chat.py")
        files[path] = imports + text
        files[f"data/prompts/p{number}/prompt.toml"] = f'source = {{ {role} = "{path}{key}" }}'
        files[f"data/prompts/p{number}/normal/hours.toml"] = rules.HOURS_CASE
        for line, written in enumerate(files[path].splitlines(), 1):
            wanted |= {(path, line, "tested")} if HOURS in written else set()
            wanted |= (
                {(path, line, "untested")} if REFUNDS in written or "kindly" in written else set()
            )
    project.commit(files | {"config.json": "{}"})

    report = project.run("cover", "-f", "json").json

    lines = [line for prompt in report["prompts"] for line in prompt["lines"]]
    assert sorted((line["path"], line["line"], line["status"]) for line in lines) == sorted(wanted)
