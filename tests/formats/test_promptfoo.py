"""promptfoo suites, run in place. Expected values are what promptfoo 0.121.20 gives."""

import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.catalog import Catalog
from registry.catalog.validation import prompt_problems
from registry.checks.answer import Answer
from registry.checks.javascript_patterns import translated
from registry.checks.text import Undecided
from registry.formats.promptfoo.nunjucks import BadTemplate, prompt_template
from registry.formats.promptfoo.spreadsheet import assertion_in, split_at_commas
from registry.settings import default_settings
from registry.tree.folder import FolderTree
from tests.support.project import settings

CONFIG = "evals/promptfooconfig.yaml"
REGISTERED = {"data/prompts/p/prompt.toml": f'source = {{ file = "{CONFIG}" }}\n'}
SUITE = """\
prompts: [file://chat.yaml]
providers:
  - id: openai:chat:gpt-4o-mini
    config: { top_p: 0.5, apiBaseUrl: "http://127.0.0.1:9/v1" }
defaultTest:
  assert:
    - { type: not-icontains, value: sorry }
tests:
  - description: Capital city
    vars: { q: "France?" }
    assert:
      - type: contains
        value: Paris
  - file://more.csv
"""
CHAT = """\
- role: system
  content: |
    Be brief.
    Name the city.
- role: user
  content: "{{ q }}"
"""


@pytest.fixture
def load(tmp_path):
    def prompt(config, **files):
        if isinstance(config, dict):
            config = json.dumps({"prompts": ["Say {{ q }}"], **config}, indent=1)
        beside = {f"evals/{name.replace('_', '.')}": text for name, text in files.items()}
        for name, text in {**REGISTERED, CONFIG: config, **beside}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        tree = FolderTree(tmp_path)
        return Catalog(tree, default_settings("registry.toml")).prompt("p")

    return prompt


def suite_files(server):
    csv = 'q,__expected\nItaly?,"contains-any:Rome,Paris"\n'
    files = {CONFIG: SUITE, "evals/chat.yaml": CHAT, "evals/more.csv": csv}
    return {"registry.toml": settings(server), **REGISTERED, **files}


def test_a_regression_is_blocked_and_its_line_is_in_the_prompts_own_file(project, server):
    project.commit(suite_files(server))
    edited = CHAT.replace("Be brief", "Be short").replace("the city", "the river")
    project.branch({"evals/chat.yaml": edited})
    server.script = lambda call: "Paris" if "city" in call.system else "The Seine"
    result = project.run("diff", "main..HEAD")
    assert result.status == 1
    assert "evals/chat.yaml:4" in result.output
    assert "evals/chat.yaml:3" not in result.output
    assert 'does not contain "Paris"' in result.output
    sent = server.calls[0].body
    assert (sent["temperature"], sent["max_tokens"], sent["top_p"]) == (0, 1024, 0.5)


def test_an_edited_assertion_is_an_edited_case_and_bases_form_still_runs(project, server):
    files = suite_files(server)
    files["registry.toml"] = settings(server, '[gate]\nchanged_cases = "block"\n')
    project.commit(files)
    loosened = SUITE.replace("value: Paris", "value: Seine")
    csv = "q,__expected\nItaly?,contains:e\n"
    broken = CHAT.replace("city", "river")
    project.branch({CONFIG: loosened, "evals/more.csv": csv, "evals/chat.yaml": broken})
    server.script = lambda call: "Paris" if "city" in call.system else "The Seine"
    report = project.diff().json
    assert report["verdict"] == "block"
    assert {(e["path"], e["line"], e["reason"]) for e in report["excuses"]} == {
        (CONFIG, 9, "edited"),
        ("evals/more.csv", 2, "edited"),
    }


def test_an_unsupported_assertion_is_named_and_never_passes(project, server):
    files = suite_files(server)
    project.commit({**files, CONFIG: SUITE.replace("type: contains\n", "type: similar\n")})
    server.script = lambda call: "Paris"
    result = project.run("test")
    assert result.status == 2
    assert f"the assertion 'similar' ({CONFIG}:12) is not supported" in " ".join(
        result.output.split()
    )
    warned = project.run("validate").output
    assert "'similar'" in warned and "'apiBaseUrl' is ignored" in warned


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_code_needs_the_flag_and_bases_files_grade(project, server):
    config = """\
prompts: ["Name a {{ q }}."]
defaultTest: { options: { transform: output.trim() } }
tests:
  - vars: { q: city, n: 5 }
    assert:
      - { type: javascript, value: "const n = context.vars.n; output.length === n" }
      - { type: python, value: "file://check.py:grade", config: { first: P } }
      - { type: not-python, value: "len(output) / 100", threshold: 0.5 }
      - { type: llm-rubric, value: "It is a {{ q }}." }
"""
    check = "def grade(output, context):\n    return output[0] == context['config']['first']\n"
    judge = f'[models.judge]\nname = "judge"\nbase_url = "{server.url}"\n'
    files = {CONFIG: config, "evals/check.py": check}
    project.commit({"registry.toml": settings(server, judge), **REGISTERED, **files})

    def script(call):
        if call.body["model"] == "judge":
            return json.dumps({"reason": "Read.", "pass": "It is a city." in call.user})
        return " Paris " if call.user == "Name a city." else "Seine"

    server.script = script
    refused = project.run("test")
    assert (refused.status, server.calls) == (2, [])
    assert "--allow-code" in refused.output
    assert project.run("test", "--allow-code").status == 0
    always = "def grade(output, context):\n    return True\n"
    project.branch({CONFIG: config.replace("Name a", "Pick a"), "evals/check.py": always})
    report = project.diff("--allow-code").json
    assert report["verdict"] == "block"
    assert "evals/check.py" in report["excuses"][0]["subject"]


SCHEMA = {"type": "object", "required": ["a"]}


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ({"type": "contains", "value": "Paris"}, "In Paris.", "In paris."),
        ({"type": "contains", "value": "it's"}, "it's", "it’s"),
        ({"type": "contains", "value": 2.0}, "12", "3"),
        ({"type": "icontains-all", "value": 'a, "B, c"'}, "A b, C", "a b c"),
        ({"type": "not-contains-all", "value": ["a", "{{ q }}"]}, "a", "a x"),
        ({"type": "equals", "value": "ok"}, "ok", "ok\n"),
        ({"type": "equals", "value": {"a": 1, "b": True}}, '{"b":true,"a":1.0}', '{"a":1,"b":1}'),
        ({"type": "starts-with", "value": "A"}, "A b", " A b"),
        ({"type": "regex", "value": r"^\w+$"}, "ab", "ab\n"),
        ({"type": "regex", "value": r"^(?<x>\d)\k<x>\s\p$"}, "11\xa0p", "١١ p"),
        ({"type": "regex", "value": "^.{2}$"}, "😀", "a\r"),
        ({"type": "is-json"}, "[1]", "```json\n{}\n```"),
        ({"type": "not-is-json", "value": SCHEMA}, "{}", '{"a": 1}'),
        ({"type": "contains-json"}, "So {a: 1, // why\n", "[1]"),
        ({"type": "contains-json", "value": SCHEMA}, '{} and {"a": 1}', '{"b": {"a": 1}}'),
        ({"type": "levenshtein", "value": "kitten", "threshold": 2}, "sittin", "sitting"),
        ({"type": "word-count", "value": {"max": 2}}, "a\nb", "a b c"),
    ],
)
def test_assertions_keep_promptfoos_meaning(load, assertion, passing, failing):
    [case] = load({"tests": [{"vars": {"q": "x"}, "assert": [assertion]}]}).cases
    for text, wanted in ((passing, True), (failing, False)):
        assert [result.passed for result in case.expectation.results(Answer(text))] == [wanted]


def test_a_threshold_weighs_scores_and_an_unknown_one_counts_only_where_it_could_decide(load):
    assertions = [
        {"type": "contains", "value": "a", "weight": 2},
        {"type": "contains", "value": "b"},
        {"type": "similar", "value": "c"},
    ]
    [case] = load({"tests": [{"threshold": 0.6, "assert": assertions}]}).cases
    assert case.expectation.results(Answer("ab"))[0].passed
    assert not case.expectation.results(Answer("b"))[0].passed
    with pytest.raises(Undecided, match="similar"):
        case.expectation.results(Answer("a"))


@pytest.mark.parametrize(
    "extra",
    [
        {"provider": "openai:gpt-4o"},
        {"providerOutput": "x"},
        {"options": {"temperature": 1}},
        {"options": {"transformVars": "vars"}},
        {"vars": {"q": "file://make.py"}},
        {"asert": [{"type": "contains", "value": "x"}]},
    ],
)
def test_a_test_with_an_unsupported_setting_has_no_result(load, extra):
    [case] = load({"tests": [{"vars": {"q": "x"}, **extra}]}).cases
    with pytest.raises(Undecided, match="is not supported"):
        case.expectation.results(Answer("x"))


def test_variables_multiply_load_and_refer_to_each_other(load):
    config = {
        "prompts": ["{{ rules }}|{{ q }}"],
        "defaultTest": {"vars": {"rules": "file://rules.txt", "who": "Ada\n"}},
        "tests": [
            {"vars": {"q": ["Hi {{ who | upper }}", "file://y.yaml"]}},
            {"vars": {"q": "file://d*.md"}, "options": {"suffix": " {{ who }}"}},
        ],
    }
    prompt = load(config, rules_txt="For {{ who }}.\n", y_yaml="a: no", d1_md=" one ", d2_md="two")
    version = prompt.version(None)
    assert {case.id: version.render(case.input)[0]["content"] for case in prompt.cases} == {
        "test-1": "For Ada.|Hi ADA",
        "test-1.2": 'For Ada.|{"a":"no"}',
        "test-2": "For Ada.|one Ada",
        "test-2.2": "For Ada.|two Ada",
    }
    assert version.excerpts["vars.rules"].path == "evals/rules.txt"
    assert version.render({"q": "{{ who }}"})[0]["content"] == "For Ada.|{{ who }}"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"prompts": ["{{ env.HOME }}"]}, "never reads the environment"),
        ({"prompts": ["file://../../x.txt"]}, "outside the repository"),
        ({"prompts": ["file://make.py:build"]}, "source.function"),
        ({"prompts": ["a", "b"]}, "promptfooconfig.yaml#1"),
        ({"prompts": ["{{ q | wordcount }}"]}, "the filter 'wordcount'"),
        ({"providers": ["http://127.0.0.1:9/chat"]}, "not a chat model"),
        ({"providers": [{"id": "openai:x", "config": {"functions": [1]}}]}, "'functions'"),
        ({"extensions": ["file://hook.js"]}, "'extensions'"),
        ({"tests": "file://make.js"}, "are not supported"),
        ({"tests": ["file://none/*.yaml"]}, "no file matches"),
        ({"tests": [{"assert": [{"type": "contains", "value": "{{ typo }}"}]}]}, "cannot be ''"),
        ({"tests": [{"vars": {k: list("12345678") for k in "abcdefgh"}}]}, "multiply"),
    ],
)
def test_what_cannot_be_sent_faithfully_is_refused_by_name(load, config, words):
    [problem] = prompt_problems(load(config))
    assert (problem.path, problem.line > 1) == (CONFIG, True)
    assert words in f"{problem.cause} {problem.fix}"


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("{{ yes }} {{ n }} {{ list }} {{ table }}|{{ no.such }}\n", "true 2 1,a [object Object]|\n"),
        ("{{ table | dump }} {{ list.length }} {{ list | join('-') }}", '{"k":null} 2 1-a'),
        ("{% if [] %}a{% endif %}{% if n == '2' %}b{% elseif yes %}c{% endif %}", "ab"),
        ("{% for k, v in table %}{{ k }}{{ loop.index }}{% endfor %}", "k1"),
        ("{{ 'a' + n }} {{ 'a'.toUpperCase() }} {{ table.items }}{{ list.__class__ }}", "a2 A "),
        ("{{ n }} {{\nn }}", "{{ n }} {{\nn }}"),
    ],
)  # fmt: skip
def test_templates_render_as_in_nunjucks(text, rendered):
    values = {"yes": True, "n": 2.0, "list": [1, "a"], "table": {"k": None}}
    assert prompt_template(text).render(values) == rendered


def test_a_template_cannot_outgrow_the_limits():
    with pytest.raises(BadTemplate, match="builds over"):
        doubled = "{% set a = a + a %}" * 30
        prompt_template(f"{{% set a = 'x' %}}{doubled}").render({})


def test_expected_cells():
    assert assertion_in("Paris: France") == {"type": "equals", "value": "Paris: France"}
    assert assertion_in("grade: is kind") == {"type": "llm-rubric", "value": "is kind"}
    assert assertion_in("levenshtein(2):x") == {"type": "levenshtein", "value": "x", "threshold": 2}


@given(st.lists(st.text()), st.text(r"\[](){}^$.*+?<>=!|,-0akpu"))
def test_quoted_fields_come_back_and_no_pattern_crashes(fields, pattern):
    quoted = (field.replace("\\", "\\\\").replace('"', '""') for field in fields)
    assert split_at_commas(", ".join(f'"{field}"' for field in quoted)) == fields
    with suppress(ValueError):
        translated(pattern)


def test_init_registers_each_prompt_of_a_suite_and_none_of_its_files_alone(project, server):
    config = SUITE.replace("[file://chat.yaml]", '[file://prompts/short.txt, "Tell me: {{ q }}"]')
    files = {CONFIG: config, "evals/prompts/short.txt": "You are brief. {{ q }}"}
    files["evals/more.csv"] = "q,__expected\nItaly?,Paris\n"
    project.commit({"registry.toml": settings(server), **files})
    assert project.run("init", "--yes").status == 0
    sources = sorted(path.read_text() for path in project.root.glob("data/prompts/*/prompt.toml"))
    assert len(sources) == 2
    assert f'"{CONFIG}#2"' in sources[0]
    assert f'"{CONFIG}#prompts/short.txt"' in sources[1]
    server.script = lambda call: "Paris"
    assert project.run("test").status == 0
    assert len(server.calls) == 4
    assert "already in the registry" in project.run("init", CONFIG).output


def test_a_misspelt_expected_column_is_refused(load):
    [problem] = prompt_problems(load({"tests": "t.csv"}, t_csv="q,_Expected\na,b\n"))
    assert (problem.path, problem.line, problem.fix) == ("evals/t.csv", 1, "Call it __expected.")


def test_tests_without_assertions_earn_no_pass_and_what_is_left_out_is_named(project, server):
    config = 'prompts: ["Say {{ q }}"]\nproviders: [openai:a, openai:b]\ntests: [vars: {q: x}]\n'
    project.commit({"registry.toml": settings(server), **REGISTERED, CONFIG: config})
    project.branch({CONFIG: config.replace("Say", "Shout")})
    result = project.diff()
    assert result.json["verdict"] == "inconclusive"
    assert "every provider but the first" in result.stdout
