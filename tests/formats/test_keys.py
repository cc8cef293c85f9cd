"""Prompts under keys of TOML, JSON and YAML files: read as the libraries give them, and edited."""

import json
import tomllib

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from tests.support.sources import (
    AWKWARD,
    assert_placed,
    conversation,
    joined,
    reading,
    with_units_replaced,
)

LOAD = {"toml": tomllib.loads, "json": json.loads, "yaml": yaml.safe_load}
texts = joined([*AWKWARD, "a", "Be kind. ", "\r", "\x7f", "\u2028", '"""', "'''", "{x}", "---"], 14)
prose = joined(["a", "Be kind.", "😀", " ", " ", "\n", "\n", "#", "'", ": "], 25)


@st.composite
def toml_files(draw):
    quote = draw(st.sampled_from(['"""', "'''", '"', "'"]))
    pieces = ["a", "Be kind.", " ", "😀", "#", " = ", r"\n", r"\"", r"\\", r"\u00e9", r"\U0001F600"]
    pieces += ["\n", "\\  \n  ", f"{quote[0]}a"] * (len(quote) == 3)
    value = quote + draw(joined(pieces)) + quote[0] * draw(st.integers(0, len(quote) - 1)) + quote
    table = draw(st.sampled_from(["[p]\nx = {}", "p.x = {}  # it's", "p = {{ 'x' = {} }}"]))
    return "toml", f'# "a\nsame = {value}\n{table.format(value)}\n[last]\nsame = {value}\n'


@st.composite
def json_files(draw):
    text = draw(texts)
    options = {"ensure_ascii": draw(st.booleans()), "indent": draw(st.sampled_from([None, 2]))}
    return "json", json.dumps(
        {"same": [text], "p": {text + "k": 1, "x": text}, "last": text}, **options
    )


@st.composite
def yaml_files(draw):
    text = draw(st.one_of(texts, prose, prose))

    class Dumper(yaml.SafeDumper):
        pass

    style = draw(st.sampled_from([None, "'", '"', "|", "|", ">", ">"]))
    Dumper.add_representer(tuple, lambda d, v: d.represent_scalar("tag:yaml.org,2002:str", v[0], style))  # fmt: skip
    data = {"é😀": "é", "p": {"x": (text,), **draw(st.sampled_from([{}, {"y": 1}]))}, "z": text}
    options = {"width": draw(st.sampled_from([12, 80])), "default_flow_style": draw(st.booleans())}
    return "yaml", yaml.dump(data, Dumper=Dumper, allow_unicode=True, sort_keys=False, **options)


@pytest.mark.parametrize("files", [toml_files(), json_files(), yaml_files()], ids=LOAD)
@given(st.data(), texts, st.integers(0, 4), st.integers(0, 2))
def test_a_key_reads_as_the_library_gives_it_and_takes_any_edit(
    files, data, new, position, removed
):
    kind, source = data.draw(files)
    try:
        before = LOAD[kind](source)
    except tomllib.TOMLDecodeError:
        assume(False)
    (excerpt,) = reading({f"p.{kind}": source}, f"p.{kind}#p.x").excerpts
    assert excerpt.text == before["p"]["x"]
    if "\u2028" not in source:
        assert_placed(excerpt)
    wanted = with_units_replaced(excerpt, new, position, removed)

    after = LOAD[kind](excerpt.format.replace(source, excerpt, wanted))

    assert after == {**before, "p": {**before["p"], "x": wanted}}


@pytest.mark.parametrize(
    ("kind", "whole"),
    [
        ("toml", 'x = """\nOne.\nTwo "2".\nThree.\n"""\n'),
        ("toml", "x = '''One \\.\nTwo.\nThree.'''  # why\n"),
        ("yaml", "x: |  # why\n    One.\n      Two.\n\n    Three.\n\ny: 1\n"),
        ("yaml", "x: &shared |-\n  One.\n  Three.\n  Two.\ny: 1\n"),
        ("yaml", "x: >\n  One.\n  Two.\n  Three.\n\n  Four.\ny: 1\n"),
        ("yaml", "x: One.\n  Two.\n  Three.\n"),
        ("yaml", "x: 'One.\n  Two''s.\n  Three.'\n"),
    ],
)
def test_a_line_is_placed_removed_and_restored_in_the_files_own_style(kind, whole):
    lines = whole.splitlines(keepends=True)
    without = "".join(line for line in lines if "Two" not in line)
    old, new = (reading({f"p.{kind}": s}, f"p.{kind}#x").excerpts[0] for s in (whole, without))
    assert "Two" in lines[old.place(old.text.index("Two"))[0] - 1]
    assert old.format.replace(whole, old, new.text) == without
    assert new.format.replace(without, new, old.text) == whole


DATA = {"p.yml": "base: &b {tone: Kind.}\nv1.2:\n  <<: *b\n  chat:\n  - {role: user, content: 'Hi {{ q }}'}\n  n: 3\n"}  # fmt: skip


def test_a_key_may_hold_dots_positions_and_merged_tables():
    for key, text in [("v1.2.tone", "Kind."), ('"v1.2".chat[0].role', "user"), ("v1.2.chat.0.role", "user")]:  # fmt: skip
        assert reading(DATA, f"p.yml#{key}").value == text
    assert conversation(DATA, "p.yml#v1.2.chat").render({"q": 1}) == [{"role": "user", "content": "Hi 1"}]  # fmt: skip


@pytest.mark.parametrize(
    ("key", "message"),
    [("base.tome", "no key base.tome. Did you mean 'base.tone'"), ("base", "not a string.*base.tone"), ("v1.2.n", "not a string")],
)  # fmt: skip
def test_a_wrong_key_gets_a_suggestion(key, message):
    with pytest.raises(InvalidFiles, match=message):
        reading(DATA, f"p.yml#{key}")
