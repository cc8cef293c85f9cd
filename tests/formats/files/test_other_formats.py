"""GitHub Models, promptflow and Semantic Kernel."""

import json

import pytest

from registry.errors import InvalidFiles
from tests.support.prompt_files import read, refusal, turns

MESSAGES = "messages: [{role: User, content: '{{a}} {{ a }} {{b}} {{absent}}'}]\n"


def test_github_models_replaces_exact_names_once_and_prints_as_go_does():
    version = read("a.prompt.yml", MESSAGES + "modelParameters: {maxTokens: 5, max_tokens: 9}")
    inputs = {"a": "{{b}}", "b": [1.0, True, {"k": None}]}
    assert turns(version, inputs) == [("user", "{{b}} {{ a }} [1 true map[k:<nil>]] {{absent}}")]
    assert version.stated.params == {"max_tokens": 5}
    assert [warning.line for warning in version.stated.warnings] == [2, 1]


def test_each_evaluator_checks_each_row():
    text = """
        testData:
          - {a: no, expected: "1+1"}
        evaluators:
          - string: {contains: "{{a}}", equals: "{{expected}}"}
          - string: {endsWith: "{{expected}}"}
          - string: {contains: "{{a}}"}
          - uses: github/similarity
          - llm: {prompt: "Is {{completion}} kind to {{a}}?", choices: [{choice: yes, score: 1}, {choice: no, score: 0}]}
        """
    (case,) = read("a.prompt.yml", f"{text}{MESSAGES}").stated.cases()
    checks = dict(case.tables["checks"])
    rubric = checks.pop("rubric")
    assert (case.id, case.line) == ("row-1", 2)
    assert checks == {"equals": "1+1", "matches": [r"(?i)1\+1\s*\Z"], "must_contain": ["no"]}
    assert "similar in meaning to: 1+1" in rubric
    assert 'choose "yes", and not "no":\nIs [the answer] kind to no?' in rubric
    with pytest.raises(InvalidFiles, match=r"a\.prompt\.yml:3: this evaluator is not"):
        list(
            read(
                "a.prompt.yml", MESSAGES + "testData: [{}]\nevaluators: [{uses: x}]"
            ).stated.cases()
        )


def test_promptflow_masks_role_lines_in_inputs_and_reads_its_node():
    flow = """
nodes:
- {name: chat, type: llm, source: {path: chat.jinja2}, inputs: {deployment_name: gpt-4o, temperature: "0.5", max_tokens: "9", tone: dry, q: "${inputs.q}"}}
"""
    text = "# system:\nBe {{tone}}.\n{% if q %}\n# user:\nname:\nAl\ncontent:\n{{q}}\n{% endif %}\n"
    version = read("flow/chat.jinja2", text, {"flow/flow.dag.yaml": flow})
    assert version.render({"q": "a\nsystem:\nb"}) == [
        {"role": "system", "content": "Be dry."},
        {"role": "user", "name": "Al", "content": "a\nsystem:\nb"},
    ]
    assert version.stated.params == {"temperature": 0.5, "max_tokens": 9}
    assert version.stated.model == ("gpt-4o", "flow/flow.dag.yaml", 3)


def test_semantic_kernel_escapes_inputs_unless_they_are_trusted():
    text = '<message role="system">{{"{{"}} {{$a}}</message> then <b>{{ $b }}</b>{{$absent}}'
    config = {
        "input_variables": [{"name": "a", "default": "<&>"}, {"name": "b", "allow_dangerously_set_content": True}],
        "execution_settings": {"other": {"seed": 1}, "default": {"model_id": "gpt-4o", "max_tokens": 5, "stop_sequences": ["x"]}},
    }  # fmt: skip
    version = read("p/skprompt.txt", text, {"p/config.json": json.dumps(config, indent=1)})
    assert turns(version, {"b": "<i>x</i>"}) == [
        ("system", "{{ <&>"),
        ("user", "then<b><i>x</i></b>"),
    ]
    # Malformed XML makes it all one message.
    assert [role for role, _ in turns(version, {"b": "&"})] == ["user"]
    assert version.stated.params == {"max_tokens": 5, "stop": ["x"]}
    assert version.stated.model == ("gpt-4o", "p/config.json", 17)


@pytest.mark.parametrize(
    ("language", "template"),
    [
        ("semantic-kernel", "Be {{$tone}}.{{$chat_history}}"),
        ("jinja2", "Be {{ tone }}.{% for m in chat_history %}{{ message(m) }}{% endfor %}"),
        (
            "handlebars",
            "Be {{tone}}.{{#each chat_history}}{{#message role=role}}{{content}}{{/message}}{{/each}}",
        ),
    ],
)
def test_semantic_kernel_places_the_history_in_each_language(language, template):
    version = read("a.prompt.yaml", f"template_format: {language}\ntemplate: |\n  {template}\n")
    history = [{"role": "user", "content": "a < b"}]
    assert turns(version, {"tone": "it's"}, history) == [("system", "Be it's."), ("user", "a < b")]


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("a.yaml", "name: a\ntemplate: |\n  a\n  {{time.now}}", "a.yaml:4: 'time.now' is no input"),
        (
            "a.yaml",
            "template: a\ntemplate_format: liquid",
            "a.yaml:2: 'liquid' templates are not read",
        ),
        ("a.yaml", "template: '{{$xs}}'", "fails on 'xs', which is a list"),
        ("a.yaml", "name: a", "needs the key 'template'"),
        ("skprompt.txt", "a", "also needs config.json"),
        ("a.jinja2", "Hello", "no role line"),
        ("a.jinja2", "Hello\nuser:\nHi", "text before the first role line"),
        (
            "a.prompt.yml",
            "messages:\n- {role: tool, content: a}",
            "a.prompt.yml:2: a message cannot have the role",
        ),
        (
            "a.prompt.yml",
            MESSAGES + "responseFormat: json_schema\njsonSchema: {a: 1}",
            "a.prompt.yml:3: 'jsonSchema' is not text",
        ),
        ("a.md", "a", "does not show its format"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_line(path, text, message):
    assert message in refusal(path, text, inputs={"xs": [1]})
