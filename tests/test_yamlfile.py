import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from registry.yamlfile import Document

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES, st.booleans())
def test_it_reads_what_pyyaml_writes(value, flow):
    text = yaml.safe_dump([value, value], default_flow_style=flow)
    assert Document(text, "f").data == yaml.safe_load(text)


@given(st.text("ab:-[]{}&*!<|>'\"#?= \n1", max_size=25))
def test_any_text_is_read_or_refused(text):
    try:
        document = Document(text, "f")
    except InvalidFiles as error:
        assert error.problems[0].line
    else:
        assert document.line_of(["a", 0]) >= 1


def test_a_merge_may_be_overridden():
    text = "a: &a {x: 1, y: no}\nb:\n  x: 2\n  <<: *a\nc:\n  <<: [*a]\n  x: 3\n"
    document = Document(text, "f")
    assert document.data == yaml.safe_load(text)
    assert [document.line_of(["c", key]) for key in "xy"] == [7, 5]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: the key 'a' is already given on line 1"),
        ("[" * 200_000, "nest"),
        (CHAIN, "nest over 100"),
        (BOMB, "aliases stand for over"),
        ("&a [*a]", "no complete anchor"),
        ("a: !!python/object/apply:os.getcwd []", "tag is not read"),
        ("a: 2026-13-45", "Put quotes"),
        ("a: 1\n---\nb: 2", "f:2: a second YAML document"),
        ("a: 1\nb: \x01", "f:2: invalid YAML"),
        ("a: {{ question }}", "Put quotes"),
    ],
    ids=range(10),
)
def test_refusals(text, said):
    with pytest.raises(InvalidFiles, match=said):
        Document(text, "f")
