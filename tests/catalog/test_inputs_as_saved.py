"""Typed cells, reserved names, nulls, extra columns and rows, and files that are not Unicode."""

import csv
import io
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from registry import notices
from registry.catalog.spreadsheet import read_spreadsheet
from registry.decoding import decode
from registry.editing import edited_toml
from registry.errors import InvalidFiles
from registry.formats.templates import Templates
from registry.hashing import digest
from registry.tree.folder import FolderTree
from tests.support import shop


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(notices, "_show", said.append)
    monkeypatch.setattr(notices, "_given", set())
    return said


def rows(text):
    return {
        id: file.input for id, _, file in read_spreadsheet(text, "c.csv", "c", {"x", "question"})
    }


def cell(written):
    sheet = io.StringIO()
    csv.writer(sheet, lineterminator="\n").writerows([("id", "input.x"), ("a", written)])
    return rows(sheet.getvalue())["a"]


def render(text, inputs, syntax="jinja"):
    templates = Templates(FolderTree("."), "")
    return templates.render(templates.load("t", syntax, text), inputs)


@pytest.mark.parametrize(
    "written",
    ["007", "1.50", "true", "FALSE", '["a",  "b"]', '{"k":1}', "1e3", "[oops", "null", ""],
)
def test_a_cell_that_is_only_printed_is_sent_and_hashed_as_written(written):
    text = "{{ x }}|{{ data.x ~ '' }}|{{ x|upper }}|{{ x|tojson }}|{{ x[:3] }}|{{ x|truncate(5, true) }}|{{ '>' + x }}|{{ x|string }}"
    assert render(text, cell(written)) == render(text, {"x": written})
    assert render("{x}|{x:>20}|{x!r}", cell(written), "format") == render(
        "{x}|{x:>20}|{x!r}", {"x": written}, "format"
    )
    assert digest(cell(written)) == digest({"x": written})


@pytest.mark.parametrize(
    ("written", "text", "sent"),
    [
        ('["a", "bc"]', "{% for i in x %}<{{ i }}>{% endfor %}", "<a><bc>"),
        (
            "['a', 'bc']",
            "{{ x|join('+') }} {{ x|length }} {{ x[1] }} {{ 'b' in x }}",
            "a+bc 2 bc False",
        ),
        ('["a", "bc"]', "{% set y = data.x[1:] %}{% for i in y %}{{ i }}.{% endfor %}", "bc."),
        ('[{"n": 1}, {"n": 2}]', "{{ x|map(attribute='n')|sum }}", "3"),
        (
            '{"title": "T"}',
            "{{ x.title }}{% for k, v in x.items() %} {{ k }}{% endfor %}",
            "T title",
        ),
        ("", "{% for i in x %}{{ i }}{% else %}none{% endfor %}", "none"),
        ("[]", "{{ 'some' if x else 'none' }}", "none"),
        (
            "7",
            "{{ x > 5 }} {{ 10 > x }} {{ x == 7 }} {{ x == '7' }} {{ x in [7] }} {{ x is odd }}",
            "True " * 5 + "True",
        ),
        (
            "7",
            "{{ x + 1 }} {{ x * 2 }} {{ 10 - x }} {{ -x }} {{ range(x)|length }} {{ '-' * x }}",
            "8 14 3 -7 7 -------",
        ),
        ("1.50", "{{ x }} {{ x|round|int }} {{ '%.1f'|format(x) }}", "1.50 2 1.5"),
        ("0", "{{ 'some' if x else 'none' }}", "none"),
        ("TRUE", "{{ x == true }} {{ x is true }}", "True True"),
    ],
)
def test_a_cell_is_a_list_or_a_number_where_it_is_used_as_one(written, text, sent):
    assert render(text, cell(written)) == sent


@pytest.mark.parametrize("text", ["{% for i in x %}{% endfor %}", "{{ x > 5 }}", "{{ x + 1 }}"])
def test_a_cell_that_is_neither_is_blamed_and_not_the_template(text):
    with pytest.raises(InvalidFiles, match=r"the cell 'a, b' is used as a .* Correct the cell"):
        render(text, cell("a, b"))


def test_a_width_from_a_cell_is_bounded():
    for text in ("{{ 'a'.center(x) }}", "{{ 'a'|center(x) }}", "{{ 'a' * x }}"):
        with pytest.raises(InvalidFiles, match="builds over"):
            render(text, cell("900000000"))


@pytest.mark.parametrize("name", ["range", "dict", "namespace", "cycler", "joiner", "self"])
def test_jinjas_own_names_are_inputs_like_any_other(name):
    text = "{{ NAME }}{% set n = namespace(a=dict(b=range(2)|list)) %}{{ n.a.b }}".replace(
        "NAME", name
    )
    assert name in Templates(FolderTree("."), "").load("t", "jinja", text).variables
    assert render(text, {name: "given"}) == "given[0, 1]"
    with pytest.raises(InvalidFiles, match=f"'{name}' is undefined"):
        render(text, {})


def test_a_forgotten_input_never_sends_a_method():
    with pytest.raises(InvalidFiles, match="'items' is undefined"):
        render("{{ data.items }}", {})


def test_a_null_that_would_be_printed_is_refused(project, server):
    inputs = [
        {"question": None, "note": "a"},
        {"question": "None", "note": None},
        {"question": "q", "note": [None]},
    ]
    lines = (json.dumps({"input": each, "checks": {"max_words": 50}}) for each in inputs)
    template = "{{ question|upper }}{% if note %}{{ note|join }}{% endif %}"
    project.write(shop.files(server) | {f"{shop.FOLDER}/normal/c.jsonl": "\n".join(lines)})
    project.write(
        {
            f"{shop.FOLDER}/user-prompt.jinja": template.replace(
                "if note", "if note is defined and note"
            )
        }
    )
    result = project.run("validate")
    assert result.status == 2 and "c.jsonl:2" not in result.stderr
    assert "c.jsonl:1: the input 'question' is null" in result.stderr
    assert "c.jsonl:3: the input 'note[0]' is null" in result.stderr


def test_remarks_and_totals_are_named_and_left_out(warnings):
    sheet = "id,input.x,expected.n,Remarks\na,1,2,fine\nsum,5,6,\nTotal,6,8,\nGrand total:,,8,\n,,,see Kim"
    assert list(rows(sheet)) == ["a", "sum"]
    assert [warning.partition(" is")[0].partition(" sums")[0] for warning in warnings] == [
        "c.csv:1: the column 'Remarks'",
        "c.csv:4: the row 'Total'",
        "c.csv:5: the row 'Grand total:'",
    ]


@pytest.mark.parametrize(
    "title",
    [
        "Question",
        "expectd.n",
        "Expected answer",
        "must_contain",
        "check.max_words",
        "inptu.y",
        "expected",
    ],
)
def test_a_near_miss_of_a_real_column_is_refused(title):
    with pytest.raises(InvalidFiles, match=r"unknown column.*Did you mean"):
        rows(f"input.x,{title}\na,b")


@given(st.text(st.characters(exclude_characters="\0\r\ufeff", exclude_categories=["Cs"])))
@example("%PDF-1.4 é")
@example("GIF89a")
@example("~{ab~} +ADw- \x1b$B\x1b(B \x01\x02")
@example('<meta charset="windows-1251">é')
@example("# coding: cp1250\nx")
@example("a" * 300_000 + "é")
def test_valid_unicode_reads_as_itself(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode(text.encode(encoding), "unicode.txt") == text
    assert not any(problem.path == "unicode.txt" for problem in notices._given)


@pytest.mark.parametrize(
    ("words", "page"),
    [
        ("Proszę o zwrot", 1250),
        ("Привет", 1251),
        ("très bien, señor – £5", 1252),
        ("İade istiyorum, teşekkürler", 1254),
        ("返品したいです", 932),
    ],
)
def test_a_code_page_is_read_named_and_kept_by_an_edit(tmp_path, warnings, words, page):
    before = f'[input]\r\nquestion = "{words}"\r\n'.encode(f"cp{page}")
    (tmp_path / "a.toml").write_bytes(before)
    with edited_toml(tmp_path, "a.toml") as document:
        assert document["input"]["question"] == words
        document["input"]["n"] = 1
    assert (tmp_path / "a.toml").read_bytes() == before + b"n = 1\r\n"
    assert warnings == [
        f"a.toml: the file is not Unicode, so it was read as Windows-{page}. Save it as UTF-8."
    ]
    with (
        pytest.raises(InvalidFiles, match="has no '🙂'"),
        edited_toml(tmp_path, "a.toml") as document,
    ):
        document["input"]["n"] = "🙂"
    assert (tmp_path / "a.toml").read_bytes() == before + b"n = 1\r\n"


def test_a_polish_sheet_is_sent_right_with_one_warning(project, server):
    sheet = "id;input.question;checks.must_contain;Uwagi\nzwrot;Proszę o zwrot;open;pilne\n"
    project.write(
        shop.files(server, normal=0) | {f"{shop.FOLDER}/normal/c.csv": sheet.encode("cp1250")}
    )
    result = project.run("test")
    assert result.status == 0 and "Proszę o zwrot" in [call.user for call in server.calls]
    assert result.stderr.count(f"warning: {shop.FOLDER}/normal/c.csv: the file is not Unicode") == 1
    assert "the column 'Uwagi' is ignored" in result.stderr
