"""YAML and XML answers, and the checks on a whole answer."""

from contextlib import suppress
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.native import response_format
from registry.checks.answer import Answer
from registry.checks.expectation import Checks
from registry.checks.extraction import NoJson
from registry.checks.fields import check_expected
from registry.checks.structured import extract

LIST = {"properties": {"tags": {"type": "array", "items": {"type": "integer"}}}}


@pytest.mark.parametrize(
    ("format", "text", "schema", "data"),
    [
        ("yaml", "a: no\nb: 12:30\nc: 2026-01-02", None, {"a": "no", "b": "12:30", "c": "2026-01-02"}),
        ("yaml", "Here:\r\n```yaml\r\na: true\r\n```\r\nDone.", None, {"a": True}),
        ("yaml", "```yaml\na: |\n  ```py\n  x\n  ```\n```", None, {"a": "```py\nx\n```\n"}),
        ("yaml", "<think>b: 2</think>a: 1\n```", None, {"a": 1}),
        ("xml", "So: <a>R&D &lt; 5</a> and <b/>", None, {"a": "R&D < 5", "b": ""}),
        ("xml", '<?xml version="1.0"?><r id="7"><x>1</x><x>2</x></r>', None, {"id": "7", "x": ["1", "2"]}),
        ("xml", "<r><tags><t>1</t></tags></r>", LIST, {"tags": [1]}),
        ("xml", "<tags>1</tags>", LIST, {"tags": [1]}),
        ("xml", "<r><tags/></r>", LIST, {"tags": []}),
        ("xml", "<a><![CDATA[<b>]]> &x;</a>", None, {"a": "<b> &x;"}),
    ],
)  # fmt: skip
def test_fields_are_read(format, text, schema, data):
    assert extract(text, format, schema) == data


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("yaml", "I cannot say.", "no YAML mapping"),
        ("yaml", "a: 1\na: 2", "already given"),
        ("yaml", "```yaml\na: 1\n```\n```yaml\na: 2\n```", "several different"),
        ("yaml", "a: !!python/object:os.system x", "YAML cannot read"),
        ("xml", "I cannot say.", "no XML element"),
        ("xml", "<a><b>1</a>", "</b> is due"),
        ("xml", "<a>cut of", "never closed"),
        ("xml", "<a>" * 5000, "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_an_answer_without_fields_says_why(format, text, cause):
    with pytest.raises(NoJson, match=cause):
        extract(text, format)


def test_xml_text_equals_what_it_spells_with_or_without_the_outer_element():
    data = extract("<r><n>12.0</n><ok>True</ok><zip>007</zip></r>", "xml")
    right = {"n": 12, "r.n": "12.0", "$.r.ok": True, "zip": "007", "r": {"n": 12}}
    assert all(result.passed for result in check_expected(data, right))
    assert not any(result.passed for result in check_expected(data, {"n": 13, "ok": 1, "zip": 7}))


@given(st.text(), st.text("<>/ab&;![]`\n: -"))
def test_escaped_text_comes_back_and_no_text_crashes(text, noise):
    assert extract(f"<a>{escape(text)}</a>", "xml") == {"a": text.strip()}
    for format in ("xml", "yaml"):
        with suppress(NoJson):
            extract(noise, format)


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"equals": "Café"}, " Cafe\u0301\n", ["Café.", "café"]),
        ({"starts_with": "Dear"}, "\nDear Ada", ["Oh, Dear"]),
        ({"ends_with": "Bye"}, "Bye \n", ["Bye now"]),
        ({"is_json": True}, ' {"a": 1}\n', ["```json\n{}\n```", "{} ok", "NaN", '"a\nb"']),
    ],
)
def test_checks_on_the_whole_answer(check, passing, failing):
    def passed(text):
        [result] = Checks(**check).results(Answer(text))
        return result.passed

    assert passed(passing)
    assert not any(map(passed, failing))


def test_native_output_is_strict_only_where_the_provider_would_accept_it():
    closed = {"type": "object", "properties": {"a": {}}, "additionalProperties": False}
    assert not response_format(closed)["json_schema"]["strict"]
    closed["required"] = ["a"]
    assert response_format(closed)["json_schema"]["strict"]
    closed["properties"]["a"] = {"type": "array", "items": {"type": "object"}}
    assert not response_format(closed)["json_schema"]["strict"]
