import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.cases import load_cases
from registry.catalog.spreadsheet import read_spreadsheet
from registry.checks.answer import Answer
from registry.errors import InvalidFiles
from registry.tree.folder import FolderTree, OverlayTree
from tests.support import shop

CLEAN = """\
id,input.claim_text,expected.urgent,expected.amount,expected.day,checks.max_words
one,"Café roof, leaking",true,1250.5,2026-04-15,50
two,Lost key,false,3,2026-05-04,50
"""
ANSWERS = {
    "one": {"urgent": True, "amount": 1250.5, "day": "2026-04-15"},
    "two": {"urgent": False, "amount": 3, "day": "2026-05-04"},
}
GERMAN = """\
id;input.claim_text;expected.urgent;expected.amount;expected.day;checks.max_words
one;Café roof, leaking;WAHR;1.250,50;15.04.2026;50
two;Lost key;FALSCH;3,0;04.05.2026;50
"""
SAVED = {
    "clean": CLEAN.encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Unicode text": GERMAN.replace(";", "\t").encode("utf-16"),
    "German": GERMAN.encode(),
    "sep line": f"sep=;\n{GERMAN}".encode(),
    "title and empty rows": ("Claims, Q2,,,,\n,,,,,\n" + CLEAN.replace("\n", "\n,,,,,\n\n")).encode(),
    "headers": CLEAN.replace("id,input.claim_text,expected.u", "ID, Input.Claim Text ,EXPECTED.U").encode(),
    "empty column": CLEAN.replace("\n", ",\n").encode(),
    "American": CLEAN.replace("true,1250.5,2026-04-15", 'TRUE,"1,250.50",4/15/2026').replace("2026-05-04", "5/4/26").encode(),
    "month names": CLEAN.replace("2026-04-15", "15-Apr-26").replace("2026-05-04", '"May 4, 2026"').encode(),
    "serial dates": CLEAN.replace("2026-04-15", "46127").replace("2026-05-04", "46146").encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
    "British": CLEAN.replace("2026-04-15", "15/04/2026").replace("2026-05-04", "04/05/2026").encode(),
}  # fmt: skip


def load(tmp_path, name, content):
    tree = OverlayTree(FolderTree(tmp_path), {f"p/normal/{name}": content})
    return load_cases(tree, "p", inputs={"claim_text"})


def failures(case, data):
    return [r.name for r in case.expectation.results(Answer(json.dumps(data))) if not r.passed]


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_sheet_means_the_same_however_it_is_saved(tmp_path, content):
    one, two = load(tmp_path, "claims.CSV", content)
    assert (one.id, one.input) == ("one", {"claim_text": "Café roof, leaking"})
    assert failures(one, ANSWERS["one"]) == failures(two, ANSWERS["two"]) == []
    assert len(failures(one, ANSWERS["two"])) == 3
    assert len(failures(two, {**ANSWERS["two"], "day": "2026-04-05"})) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("input.x,expected.day\na,04/05/2026", r":2: the date 04/05/2026 is ambiguous"),
        ('input.x,expected.y\na,b\n"open,c\nd,e', r":3: broken quoting"),
        ("input.x,expected.y\na, with a comma,b", r":2: column 3 holds 'b'"),
        ("input.x,Expected.Y,expected.y\na,b,c", r":1: the column 'expected.y' appears twice"),
        ("claim_text,expected.y\na,b", r":1: unknown column.*Did you mean 'input.claim_text'"),
        ("input.x,checks.must_contian\na,b", r":1: unknown check.*Did you mean 'must_contain'"),
        ("input.x,checks.max_words\na,many", r":2: 'checks.max_words' cannot be 'many'"),
        ("id,input.x\na,1\na,2", r":3: the id 'a' is already used at p/normal/c.csv:2"),
        ('input.x,checks.must_contain\na,["b" c]', r":2: the cell .* looks like a list"),
        ("question,answer\na,b", r":1: no row names"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused(tmp_path, content, message):
    with pytest.raises(InvalidFiles, match=message):
        load(tmp_path, "c.csv", content.encode())


def test_lists_in_cells(tmp_path):
    content = 'input.x,expected.level,checks.must_contain\na,"[""low"", ""high""]","level\nhigh"'
    (case,) = load(tmp_path, "c.csv", content.encode())
    assert (case.id, failures(case, {"level": "high"})) == ("c-1", [])
    assert failures(case, {"level": "mid"}) == ["expected.level", "must_contain"]


cells = st.text(st.characters(exclude_characters="\r\0", exclude_categories=["Cs"]))


@given(st.lists(cells, min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_input_survives_a_round_trip(values, delimiter):
    sheet = io.StringIO()
    rows = [("id", "input.x"), *((f"c{n}", value) for n, value in enumerate(values))]
    csv.writer(sheet, delimiter=delimiter, lineterminator="\n").writerows(rows)
    read = read_spreadsheet(sheet.getvalue(), "c.csv", "c", {"x"})
    assert [file.input["x"] for _, _, file in read] == values


def test_jsonl_reports_every_bad_line(tmp_path):
    lines = [
        '{"id": "a", "input": {"x": 1}}',
        "",
        "{oops",
        '{"inptu": {}}',
        '{"id": 1, "id": 2}',
        "[]",
    ]
    with pytest.raises(InvalidFiles) as refused:
        load(tmp_path, "c.jsonl", "\n".join(lines).encode())
    assert [problem.line for problem in refused.value.problems] == [3, 4, 5, 6]


def test_bulk_cases_run(project, server):
    line = {"id": "j", "input": {"question": "a\u2028b"}, "checks": {"must_contain": ["open"]}}
    project.write(
        {
            **shop.files(server, normal=0),
            f"{shop.FOLDER}/normal/more.jsonl": json.dumps(line, ensure_ascii=False),
            f"{shop.FOLDER}/normal/sheet.csv": "ID;Input.Question;Checks.Must Contain\nc;Hi;closed",
        }
    )
    found = shop.cases(project.run("test", "-f", "json").json)
    assert (found["normal/j"]["status"], found["normal/c"]["status"]) == ("passing", "failing")
    assert found["normal/c"]["line"] == 2


@pytest.mark.parametrize("cell", ['[ "low" ]', "['low'; 'x']", '["low";]', "[“low”]"])
def test_a_list_is_never_taken_for_one_phrase(tmp_path, cell):
    written = cell.replace(";", ",")
    content = f"input.x;attack_target.level;checks.must_not_contain\na;{written};{written}"
    (case,) = load(tmp_path, "c.csv", content.encode())
    assert failures(case, {"level": "low"}) == ["attack_target.level", "must_not_contain"]


def test_brackets_that_are_no_list_and_false_as_an_input(tmp_path):
    content = b"input.vip,checks.matches,checks.must_not_contain\nFALSE,[0-9],[redacted]"
    (case,) = load(tmp_path, "c.csv", content)
    assert (failures(case, 7), failures(case, "[redacted]")) == (
        [],
        ["must_not_contain", "matches"],
    )
    assert (str(case.input["vip"]), bool(case.input["vip"])) == ("FALSE", False)
