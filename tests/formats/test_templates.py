import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from registry.formats.templates import Templates
from registry.tree.folder import FolderTree, OverlayTree


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    root = tmp_path_factory.mktemp("templates")
    (root / "outside.txt").write_text("outside")

    def rendered(text, syntax="jinja", files=(), **inputs):
        given = {"data/main.jinja": text, **dict(files)}
        tree = OverlayTree(FolderTree(root), {path: t.encode() for path, t in given.items()})
        templates = Templates(tree, "data")
        return templates.render(templates.load("data/main.jinja", syntax), inputs)

    return rendered


@given(st.text() | st.just("Is {{ 7*7 }} like {% x or {# y?"))
def test_inputs_are_never_templates(render, value):
    assert render("<{{ x }}|{{ data.x }}>", x=value) == f"<{value}|{value}>"
    assert render("<{x}|{data.x}>", "format", x=value) == f"<{value}|{value}>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{% for n in items %}{{ loop.index }}/{{ loop.length }}={{ n }} {% endfor %}", "1/2=a 2/2=b "),
        ("{{ data.items | join(', ') | upper }}\n", "A, B"),
        ("{{ 'n=' ~ items | length ~ '!' }} {{ '%03d' % 7 }} {{ '{:>3}'.format(1) }}", "n=2! 007   1"),
        ("{% set ns = namespace(n=0) %}{% for _ in items %}{% set ns.n = ns.n + 2 %}{% endfor %}{{ ns.n }}", "4"),
        ("{% macro m(a) %}[{{ a }}]{% endmacro %}{{ m(items[0]) }}{{ {'k': [1, 2]} | tojson }}", '[a]{"k": [1, 2]}'),
        ("{% for k, v in {'a': (1, 2)}.items() %}{{ k }}{{ v[1] }}{% endfor %}", "a2"),
        ("{{ absent | default('none') }}{% if other is defined %}!{% endif %}", "none"),
        ("{{ items | map('upper') | select('ne', 'A') | list }} {{ 'a\nb' | indent(2) }}", "['B'] a\n  b"),
        ("{% include 'absent.jinja' ignore missing %}{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
    ],
)  # fmt: skip
def test_ordinary_jinja_works_in_the_sandbox(render, text, expected):
    assert render(text, items=["a", "b"]) == expected


def test_an_input_called_data(render):
    assert render("{{ data }} {{ x }}", data="a", x="b") == "a b"
    assert render("{{ data.data }} {{ data.x }}", data="a", x="b") == "a b"
    assert render("{{ data.x }}", data="a", x="b") == "b"


def test_extends_and_import_start_at_the_root(render):
    files = {
        "data/base.jinja": "A{% block b %}{% endblock %}C",
        "data/lib/m.jinja": "{% macro hi(x) %}{{ x }}{% endmacro %}",
    }
    text = "{% extends 'base.jinja' %}{% block b %}{% from 'lib/m.jinja' import hi %}{{ hi('B') }}{% endblock %}"
    assert render(text, files=files) == "ABC"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ name.__class__.__mro__ }}", "does not allow"),
        ("{{ name['__cla' ~ 'ss__'] }}", "does not allow"),
        ("{{ name | attr('__class__') }}", "does not allow"),
        ("{{ '{0.__class__}'.format(name) }}", "does not allow"),
        ("{% include '../outside.txt' %}", "outside the root"),
        ("{% include '/etc/hostname' %}", "outside the root"),
        ("{% include name %}", "could name any file"),
        ("{% include 'ma' ~ name %}", "to include"),
        ("{% include 'main.jinja' %}", "without end"),
        ("{{ nmae }}", "Did you mean 'name'"),
        ("{{ data.nmae }}", "'nmae' is undefined"),
        ("{% if name %}", "broken template"),
        ("{{ name | no_such_filter }}", "broken template"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ 'a' * 10**10 }}", "builds over"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{{ name | center(10**10) }}", "builds over"),
        ("{{ name.ljust(10**10) }}", "builds over"),
        ("{{ '%9999999999d' % 1 }}", "builds over"),
        ("{{ '{:{}}'.format(1, 10**10) }}", "builds over"),
        ("{{ ('a' * 10**6).replace('a', 'b' * 10**6) }}", "builds over"),
        ("{{ range(99999) | join('b' * 10**6) }}", "builds over"),
        ("{% set ns = namespace(s='ab') %}{% for _ in range(99) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}", "builds over"),
        ("{% set ns = namespace(s=[1]) %}{% for _ in range(99) %}{% set ns.s = [ns.s, ns.s] %}{% endfor %}{{ ns.s }}", "over"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "runs for over"),
    ],
)  # fmt: skip
def test_refusals_name_the_file_and_cause(render, text, cause):
    with pytest.raises(InvalidFiles) as refused:
        render(f"First line\n{text}", name="../outside.txt")
    (problem,) = refused.value.problems
    assert cause in str(problem)
    assert problem.path == "data/main.jinja"
    assert problem.line == 2


def test_output_that_is_too_long_only_in_total_names_the_file_and_no_line(render):
    with pytest.raises(InvalidFiles, match="builds over") as refused:
        render("{% set big = 'a' * 10**6 %}\n{% for _ in range(99999) %}{{ big }}{% endfor %}")
    assert [(each.path, each.line) for each in refused.value.problems] == [
        ("data/main.jinja", None)
    ]


def test_an_error_in_an_include_names_that_file(render):
    with pytest.raises(InvalidFiles, match=r"data/part\.jinja:3: 'absent' is undefined"):
        render("{% include 'part.jinja' %}", files={"data/part.jinja": "\n\n{{ absent }}"})


def test_format_and_plain_text(render):
    assert (
        render('{{"n": {n:.1f}, "s": {s!r}}}\n', "format", n=2, s="a")
        == """{"n": 2.0, "s": 'a'}\n"""
    )
    assert render("{{ x }} {y}\n", "plain") == "{{ x }} {y}\n"


@pytest.mark.parametrize("field", ['{"a": 1}', "{x.__class__}", "{}", "{x:9999999999}", "{", "{y}"])
def test_format_refusals(render, field):
    with pytest.raises(InvalidFiles, match=r"main\.jinja:2: "):
        render(f"First line\n{field}", "format", x="a")
