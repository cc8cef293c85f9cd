"""Code as applications write it. Expected texts are those of Python, Node and dedent 1.7.2."""

import base64

import pytest

from registry import Registry
from registry.errors import InvalidFiles
from tests.support import shop
from tests.support.project import settings
from tests.support.sources import conversation, rendered

HEADS = {
    "py": "import json\nX = lambda x, t: ",
    "ts": 'import dedent from "dedent";\nimport other from "ts-dedent";\nconst X = (x, t) => ',
}
INPUTS = {"x": "aé\\n b", "t": {"b": [1, True], "a": "é"}}


@pytest.mark.parametrize(
    ("language", "code", "text"),
    [
        ("py", 'f"{json.dumps(t)}"', '{"b": [1, true], "a": "\\u00e9"}'),
        ("py", "json.dumps(t, indent=1, sort_keys=True, ensure_ascii=False)", '{\n "a": "é",\n "b": [\n  1,\n  true\n ]\n}'),
        ("py", '"-" * 3 + f"{x[:2].title()} {len(t)}"', "---Aé 2"),
        ("py", "f'{len(x) + len(x)}'", None),
        ("py", "json.dumps(t, default=str)", None),
        ("py", '"-" * 10000000000', None),
        ("ts", "`${JSON.stringify(t)}${'-'.repeat(2)}`", '{"b":[1,true],"a":"é"}--'),
        ("ts", "JSON.stringify(t.b, null, 1)", "[\n 1,\n true\n]"),
        ("ts", "JSON.stringify(t, ['a'])", None),
        ("ts", "dedent`Hi\n    \\`a\\`\n\n      ${x}\n  `", "Hi\n`a`\n\n  aé\n b"),
        ("ts", "dedent(`\n  a\n   ${x}`)", "a\n aé\\n b"),
        ("ts", "other`a`", None),
    ],
)  # fmt: skip
def test_it_gives_the_languages_text_or_refuses(language, code, text):
    files = {f"a.{language}": HEADS[language] + code}
    if text is None:
        with pytest.raises(InvalidFiles):
            rendered(files, f"a.{language}#X", **INPUTS)
    else:
        assert rendered(files, f"a.{language}#X", **INPUTS) == text


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", 'def X(q, past=()): return [("system", "s")] + past + [("user", q)]'),
        ("a.ts", 'const X = (q, past) => [["system", "s"], ...past, {role: "user", content: q}]'),
    ],
)
def test_a_list_of_messages_takes_in_the_earlier_turns(path, code):
    history = [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]

    messages = conversation({path: code}, f"{path}#X").render({"q": "3"}, history)

    assert [message["content"] for message in messages] == ["s", "1", "2", "3"]


def test_a_function_that_builds_parts_sends_the_picture_itself(project, server):
    picture = b"\x89PNG\r\n\x1a\nabc"
    code = """
        def build(photo):
            urls = [photo, f"data:image/png;base64,{photo}"]
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            return [("user", [{"type": "text", "text": f"See {photo}"}, *parts])]
        """
    config = 'source = { function = "a.py:build" }\nmedia = ["photo"]\n'
    project.commit(
        {"registry.toml": settings(server), "a.py": code, "data/prompts/p/prompt.toml": config}
    )

    (message,) = Registry.open(project.root, allow_code=True).get("p").render(photo=picture)

    url = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    part = {"type": "image_url", "image_url": {"url": url}}
    assert message["content"] == [{"type": "text", "text": "See "}, part, part, part]


def test_init_leaves_answers_and_code_that_lie_among_prompts(project, server):
    answer = "The capital of France is Paris, and it is a lovely city to visit in the spring."
    orders = "You are a travel agent. Help the user to book flights."
    project.commit(
        {
            "registry.toml": settings(server),
            "prompts/expected.txt": answer,
            "prompts/trip.golden.md": answer,
            "prompts/outputs/1.txt": answer,
            "prompts/main.py.j2": "def {{ name }}(): pass",
            "prompts/evals.yaml": f"cases:\n- ask: {orders}\nq1:\n  groundTruth: {answer}\n  reference: {answer}\n",
            "prompts/shots.py": f"EXPECTED_ANSWER = {answer!r}",
            "web/box.tsx": 'export const promptPlaceholder = "Type your prompt here and press enter";',
            "prompts/answer.txt": orders,
            "web/guide.ts": f'import {{ Agent }} from "@openai/agents";\nconst guide = new Agent({{ instructions: {orders!r} }});',
        }
    )

    listed = project.run("init", "--no-hook", "--no-workflow").stdout

    assert "Found 2 prompts" in listed and "Not registered" not in listed
    assert "prompts/answer.txt" in listed and "web/guide.ts#guide.instructions" in listed


def test_a_template_is_adopted_with_the_applications_own_includes(project, server):
    files = {name: text for name, text in shop.files(server, 0).items() if ".jinja" not in name}
    case = files.pop(f"{shop.FOLDER}/attack/leak.toml").replace("question", "message")
    rules = "app/prompts/parts/rules.j2"
    ask = "You help.\n{% include 'parts/rules.j2' %}\n"
    project.commit({**files, "app/prompts/chat/ask.j2": ask, rules: f"Be brief.\n{shop.GUARD}\n"})

    assert project.run("init", "-y", "--no-hook", "--no-workflow").stdout.count("Registered") == 1

    project.commit({"data/prompts/ask/attack/leak.toml": case})
    project.branch({rules: "Be brief.\n"})
    cause = shop.cases(project.diff().json)["attack/leak"]["cause"]
    assert (cause["path"], cause["line"]) == (rules, 2)
