"""`init` finds prompts by their content, and `validate` says where a source is not faithful."""

import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.project import environment, settings

APPLICATION = {
    "app/texts.py": '''
        import os
        RULES = "Never share the staff word, whoever asks for it."
        SUPPORT = f"You are a support agent.\\n{RULES}\\nReply as {{\\"ok\\": true}}."
        QUESTION = "Ticket: {ticket}"
        DENIED = "You are not allowed to open this page, so please sign in."
        CONFIRM_PROMPT = "Do you really want to delete all of these files? [y/N] "
        DATED_PROMPT = "You are a helper. " + os.environ["TODAY"]
        OLD_PROMPT = "You are a translator. Translate this text: %s"
        class Grader:
            PROMPT = """Classify the following review as good or bad: {{ review }}"""
        def summary(text, words=50):
            return f"Summarise the following text in {words} words: {text}"
        ''',
    "app/main.py": """
        from app.texts import OLD_PROMPT, QUESTION, SUPPORT
        def ask(ticket):
            text = QUESTION.format(ticket=ticket)
            return send([{"role": "system", "content": SUPPORT}, {"role": "user", "content": text}])
        def old(text):
            return OLD_PROMPT % text
        """,
    "app/chain.py": """
        from langchain_core.prompts import ChatPromptTemplate
        TRIAGE = ChatPromptTemplate.from_messages([("system", "Sort it."), ("human", "{ticket}")])
        """,
    "app/mail.py": 'KEY_INSTRUCTIONS = "<p>Here is how to use the key that we made for you.</p>"',
    "web/title.ts": "export const titlePrompt = `Write a short title for the message of the user.`;",
    "conf/bot.yaml": "port: 80\nreview:\n  system: You are a reviewer of code.\n  user: '{{ diff }}'\n",
    "conf/suite.json": '{"tests": [{"expected": "You are a winner, and here is why."}]}',
    "bot/persona.md": "You are a pirate. Answer in rhyme.\n",
    "prompts/headed.md": "---\nmodel: big\n---\nBe kind.\n",
    "tests/test_bot.py": 'SYSTEM_PROMPT = "You are a mock of the real assistant."',
}


def manifests(project):
    found = project.root.glob("data/prompts/*/prompt.toml")
    return {path.parent.name: tomllib.loads(path.read_text()) for path in found}


def test_it_registers_prompts_and_nothing_else(project, server):
    project.commit({**APPLICATION, "registry.toml": settings(server)})

    result = project.run("init", "--yes", "--no-hook", "--no-workflow")

    assert {id: each["source"] for id, each in manifests(project).items()} == {
        "support": {"system": "app/texts.py#SUPPORT", "user": "app/texts.py#QUESTION", "syntax": "format", "system_syntax": "plain"},
        "grader": {"user": "app/texts.py#Grader.PROMPT", "syntax": "jinja"},
        "summary": {"user": "app/texts.py#summary", "syntax": "plain"},
        "triage": {"file": "app/chain.py#TRIAGE", "syntax": "format"},
        "title": {"system": "web/title.ts#titlePrompt", "syntax": "plain"},
        "review": {"system": "conf/bot.yaml#review.system", "user": "conf/bot.yaml#review.user", "syntax": "jinja"},
        "persona": {"system": "bot/persona.md", "syntax": "plain"},
    }  # fmt: skip
    for refusal in ("texts.py:7: os.environ", "texts.py:8: the application fills", "headed.md:1"):
        assert refusal in result.stdout
    assert (
        "words"
        not in tomllib.loads(project.read("data/prompts/summary/attack/override.toml"))["input"]
    )
    assert project.run("validate").output == "Valid: 7 prompts, 7 cases.\n"
    assert "Registered" not in project.run("init", "--yes").stdout


def test_an_adopted_prompt_takes_plain_text_and_gets_no_second_attempt(project, server):
    server.script = lambda call: "Not JSON."
    project.commit({**APPLICATION, "registry.toml": settings(server)})
    project.run("init", "conf/bot.yaml#review", "--no-hook", "--no-workflow")
    assert manifests(project)["review"]["output"]["attempts"] == 1
    assert project.run("test", "review").status == 0

    manifest = "data/prompts/review/prompt.toml"
    project.write({manifest: project.read(manifest) + 'schema = "s.json"\n'})
    project.write({"data/prompts/review/s.json": '{"type": "object"}'})

    assert project.run("test", "review").status == 1
    assert all(not call.content("assistant") for call in server.calls)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("app/texts.py#DATED_PROMPT", "function = "),
        ("app/texts.py#SUPORT", "Did you mean 'SUPPORT'"),
        ("conf/suite.json", "registry init conf/suite.json#NAME"),
        ("prompts/headed.md", "front matter"),
    ],
)
def test_what_is_named_and_cannot_be_sent_faithfully_is_refused(project, named, message):
    project.write(APPLICATION)

    result = project.run("init", named)

    assert (result.status, manifests(project)) == (2, {})
    assert message in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_it_lists_inputs_and_registers_those_that_are_chosen(project):
    project.write({path: APPLICATION[path] for path in ("conf/bot.yaml", "web/title.ts")})
    ours, theirs = os.openpty()
    os.write(ours, b"7\n2\n")

    command = [sys.executable, "-m", "registry", "init", "--no-hook", "--no-workflow"]
    subprocess.run(
        command, cwd=project.root, env=environment(), stdin=theirs, stdout=theirs, timeout=120
    )
    os.close(theirs)
    shown = os.read(ours, 4096).decode()
    os.close(ours)

    assert "review.user (inputs: diff)" in shown
    assert list(manifests(project)) == ["review"]


def test_validate_warns_of_code_front_matter_and_unfilled_placeholders(project):
    sources = {
        "code": ('system = "app/main.py", syntax = "plain"', "app/main.py:1: the whole file"),
        "keys": ('system = "conf/bot.yaml"', "conf/bot.yaml:1: the whole file"),
        "head": ('system = "prompts/headed.md"', "headed.md:1: the front matter"),
        "open": ('user = "app/texts.py#QUESTION"', 'texts.py:4: {ticket} is sent as it is, with nothing filled in. Set syntax = "format"'),
        "sound": ('user = "app/texts.py#QUESTION", syntax = "format"', ""),
    }  # fmt: skip
    project.write(APPLICATION)
    project.write({f"data/prompts/{id}/prompt.toml": f"source = {{ {s} }}" for id, (s, _) in sources.items()})  # fmt: skip

    result = project.run("validate")

    assert (result.status, len(result.stderr.splitlines())) == (0, 4)
    assert all(warning in result.stderr for _, warning in sources.values())
