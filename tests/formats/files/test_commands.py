"""Prompt files through the command line."""

import tomllib
from textwrap import dedent

import pytest

from tests.support.project import settings

CASE = '[input]\nq = "Refund?"\n[checks]\nmust_contain = ["30 days"]\n'
RULE, HARMLESS = "Refunds take 30 days.", "Be kind."
# A file's text, and the line of the rule in it.
FILES = {
    "a.prompty": ("---\nmodel: {api: chat}\n---\nsystem:\nBe kind.\nRefunds take 30 days.\nuser:\n{{q}}\n", 6),
    "a.prompt.yml": ("name: a\nmessages:\n  - role: system\n    content: |\n      Be kind.\n      Refunds take 30 days.\n  - role: user\n    content: '{{q}}'\n", 6),
    "a.yaml": ("template: |\n  <message role=\"system\">\n  Be kind.\n  Refunds take 30 days.\n  </message>\n  {{$q}}\n", 4),
}  # fmt: skip


def cause(result):
    found = result.json["prompts"][0]["suites"][0]["cases"][0]["cause"]
    return found["path"], found["line"]


def adopt(project, server, path, files, config="", models=""):
    server.script = lambda call: "30 days" if RULE in call.system else "No idea"
    return project.commit(
        {
            "registry.toml": settings(server, models),
            "data/prompts/help/prompt.toml": f'source = {{ file = "app/{path}" }}\n{config}',
            "data/prompts/help/normal/refund.toml": CASE,
            **files,
        }
    )


@pytest.mark.parametrize("name", FILES)
def test_the_cause_is_named_by_its_line_in_the_file_and_fix_undoes_it(project, server, name):
    text, line = FILES[name]
    adopt(project, server, name, {f"app/{name}": text})
    kinder = text.replace(HARMLESS, "Be very kind.")
    project.branch({f"app/{name}": kinder.replace(RULE, "Refunds are slow.")})
    result = project.diff()
    (prompt,) = result.json["prompts"]
    assert result.status == 1
    assert cause(result) == (f"app/{name}", line)
    assert f"-{RULE}" in prompt["text_diff"]
    assert project.run("fix", "main..HEAD", "--apply").status == 0
    assert project.read(f"app/{name}") == kinder


def test_a_partial_is_tested_covered_scanned_and_logged(project, server):
    files = {
        "app/a.prompt": '---\nname: a\n---\n{{role "system"}}Be kind.\n{{> rules}}\n{{role "user"}}{{q}}\n',
        "app/_rules.prompt": f"Be brief.\n{RULE}\n",
    }
    adopt(project, server, "a.prompt", files)
    lines = project.run("cover", "--format", "json").json["prompts"][0]["lines"]
    assert {(each["path"], each["line"]): each["status"] for each in lines} == {
        ("app/a.prompt", 4): "untested",
        ("app/_rules.prompt", 1): "untested",
        ("app/_rules.prompt", 2): "tested",
    }
    project.branch({"app/_rules.prompt": "Be brief.\n"})
    assert cause(project.diff()) == ("app/_rules.prompt", 2)
    assert "edited in place" in project.run("log", "help").stdout


def test_a_model_or_parameter_changed_in_front_matter_is_tested_as_that(project, server):
    def file(model, temperature):
        front = f"model: openai/{model}\nconfig: {{temperature: {temperature}, topK: 3}}"
        return {
            "app/a.prompt": f'---\n{front}\n---\n{{{{role "system"}}}}{RULE}{{{{role "user"}}}}{{{{q}}}}'
        }

    def sent():
        found = {(c.body["model"], c.body["temperature"], c.body["top_k"]) for c in server.calls}
        server.calls.clear()
        return found

    models = f'[models.big]\nname = "big-1"\nbase_url = "{server.url}"\n'
    adopt(project, server, "a.prompt", file("small-1", 0.1), "params = { top_k = 7 }", models)
    project.branch(file("big-1", 0.9))
    result = project.diff()
    assert (result.status, result.json["prompts"][0]["changes"]) == (
        0,
        ["model changed", "parameters changed"],
    )
    assert ("big-1", 0.9, 7) in sent()

    project.commit(file("unknown-1", 0.1))
    result = project.run("diff", "main..HEAD")
    assert result.status == 2
    assert "app/a.prompt:2: the model changes to openai/unknown-1" in " ".join(
        result.output.split()
    )

    project.commit(
        {path: text.replace("topK: 3", "topK: 4") for path, text in file("small-1", 0.1).items()}
    )
    assert "top_k in help's own file was not tested" in " ".join(
        project.run("diff", "main..HEAD").output.split()
    )


def test_what_the_application_defines_must_be_supplied_or_ignored(project, server):
    front = "tools: [pay]\nconfig: {baseUrl: 'http://127.0.0.1:9'}\noutput: {schema: Receipt}"
    adopt(project, server, "a.prompt", {"app/a.prompt": f"---\n{front}\n---\n{{{{q}}}}"})
    result = project.run("validate")
    assert result.status == 2
    assert all(f"app/a.prompt:{line}:" in result.output for line in (2, 3, 4))
    config = """
        source = { file = "app/a.prompt", ignore = ["baseUrl"] }
        tools = "tools.json"
        output = { schema = "receipt.json", native = true }
        """
    project.write(
        {
            "data/prompts/help/prompt.toml": config,
            "data/prompts/help/tools.json": '[{"name": "refund"}, {"name": "pay"}]',
            "data/prompts/help/receipt.json": '{"type": "object"}',
        }
    )
    request = project.run("render", "help", "--case", "refund", "--request").json
    assert [tool["function"]["name"] for tool in request["tools"]] == ["pay"]
    assert request.keys() == {"model", "messages", "tools", "response_format"}


def test_test_data_are_cases_that_a_change_cannot_weaken(project, server):
    tests = """
        testData: [{q: Refund?, expected: 30 DAYS}]
        evaluators: [{string: {startsWith: "{{expected}}"}}]
        """
    text = FILES["a.prompt.yml"][0] + dedent(tests)
    adopt(project, server, "a.prompt.yml", {"app/a.prompt.yml": text})
    project.commit({"data/prompts/help/normal/refund.toml": None})
    assert project.run("test").status == 0
    project.branch(
        {"app/a.prompt.yml": text.replace(RULE, "Who knows.").replace("30 DAYS", "No idea")}
    )
    result = project.run("diff", "main..HEAD")
    assert "row-1" in result.output


def test_init_finds_each_format_by_name_and_by_content(project, server):
    files = {f"app/{name}": text for name, (text, _) in FILES.items()}
    files |= {
        "app/menu.prompt": "---\nmodel: x\n---\n{{> voice}}{{q}}",
        "app/_voice.prompt": "You are kind.",
        "app/Joke/skprompt.txt": "Tell a joke about {{$q}}",
        "app/Joke/config.json": "{}",
        "app/chat.j2": "# system:\nBe kind.\n# user:\n{{q}}",
        "app/evals.yml": FILES["a.prompt.yml"][0] + "testData: [{q: a}]\nevaluators: [{string: {contains: b}}]",
        "app/helper.prompt": "{{shout q}}",
        "app/page.j2": "<p>{{ title }}</p>",
        "app/deploy.yaml": "template: web\nmessages: [up]",
    }  # fmt: skip
    project.commit({"registry.toml": settings(server), **files})
    result = project.run("init", "--yes")
    manifests = project.root.glob("data/**/prompt.toml")
    sources = {tomllib.loads(path.read_text())["source"]["file"] for path in manifests}
    assert sources == {
        f"app/{name}"
        for name in (*FILES, "menu.prompt", "Joke/skprompt.txt", "chat.j2", "evals.yml")
    }, result.output
    assert "app/helper.prompt:1" in result.output
    assert project.run("show", "evals", "--format", "json").json["cases"] == ["normal/row-1"]
    assert project.run("validate").status == 0


def test_a_files_token_limit_replaces_the_models_and_its_samples_are_scanned(project, server):
    front = "model: {id: scripted, options: {maxOutputTokens: 9}}\ninputs: ${file:inputs.json}"
    files = {"app/a.prompty": f"---\n{front}\n---\nuser:\n{{{{q}}}}", "app/inputs.json": "[]"}
    adopt(project, server, "a.prompty", files, models="params = { max_tokens = 500 }")
    request = project.run("render", "help", "--case", "refund", "--request").json
    assert (request["max_completion_tokens"], request.get("max_tokens")) == (9, None)
    secret = '[{"name": "q", "kind": "string", "default": "AKIA' + 'Q3EGRZ7XK4TBWN2M"}]'
    project.write({"app/inputs.json": secret, "app/other.json": secret})
    project.git("add", "-A")
    output = project.run("scan", "--staged").output
    assert "app/inputs.json:1" in output
    assert "other.json" not in output
