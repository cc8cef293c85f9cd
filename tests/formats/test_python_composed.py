"""Python prompts that are built from placeholders, other constants, classes and functions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from registry.formats.values import form_of
from tests.support.sources import (
    AWKWARD,
    assert_placed,
    assert_style_is_kept,
    conversation,
    joined,
    reading,
    rendered,
    with_units_replaced,
)

HEAD = "from textwrap import dedent\nA = 'one {x}\\n'\nB = '''  two\n  2'''\nN = 7\n"
KNOWN = {"A": "one {x}\n", "B": "  two\n  2", "N": 7, "name": " Al\n{B}"}
TEXT = ["a", "Be kind.", " ", "    ", "\n", "é", "😀", "#", r"\n", r"\\", r"\N{BULLET}", "\\\n"]
FIELDS = ["{A}", "{B}", "{N}", "{name}", "{name!r}", "{N:>3}", "{{", "}}", "{{A}}"]


@st.composite
def strings(draw):
    quote = draw(st.sampled_from(['"""', "'''", '"', "'"]))
    prefix = draw(st.sampled_from(["f", "f", "", "rf"]))
    pieces = [p for p in TEXT + FIELDS if p != "\n" or len(quote) == 3]
    return prefix + quote + draw(joined([p for p in pieces if prefix != "rf" or "N{" not in p], 6)) + quote  # fmt: skip


operands = st.one_of(strings(), strings(), st.sampled_from(["A", "B", "name", "B.strip()"]))
expressions = st.one_of(
    strings(),
    st.lists(strings(), min_size=2, max_size=3).map("\n        ".join),
    st.lists(operands, min_size=1, max_size=3).map(lambda each: "\n        + ".join(["A", *each])),
    st.lists(operands, min_size=1, max_size=3).map(lambda each: f"'\\n'.join([{', '.join(each)}])"),
)


def module(expression, wrapper="{}"):
    return f"{HEAD}def X(name):\n    return {wrapper.format(f'({expression})')}\nY = 'kept'\n"


def run(source):
    names = {}
    exec(source, names)
    return names["X"](KNOWN["name"])


@given(expressions, st.sampled_from(["{}", "{}.strip()", "dedent({})", "{}.replace('a', name)"]))
def test_it_renders_as_python_would(expression, wrapper):
    files = {"p.py": module(expression, wrapper)}
    assert rendered(files, "p.py#X", "plain", name=KNOWN["name"]) == run(files["p.py"])
    assert_placed(reading(files, "p.py#X").excerpts[0])


@given(expressions, joined(AWKWARD + FIELDS), st.integers(0, 4), st.integers(0, 2))
def test_any_edit_leaves_python_that_gives_the_new_text(expression, new, position, removed):
    source = module(expression)
    excerpt = reading({"p.py": source}, "p.py#X").excerpts[0]
    wanted = with_units_replaced(excerpt, new, position, removed)

    edited = excerpt.format.replace(source, excerpt, wanted)

    if excerpt.has_placeholders:
        wanted = wanted.replace("{B.strip()}", KNOWN["B"].strip()).format(**KNOWN)
    assert run(edited).strip("\n") == wanted.strip("\n")
    assert edited.startswith(HEAD) and edited.endswith("\nY = 'kept'\n")


@pytest.mark.parametrize(
    "whole",
    [
        'X = f"""One {{1}}.\n{B}\nThree {N}.\n"""\n',
        'X = (\n    f"One {N}.\\n"\n    f"{B}\\n"\n    "Three."\n)\n',
        "X = (\n    A\n    + B\n    + 'Three.'\n)\n",
        'X = "\\n".join([\n    "One.",\n    B,\n    A,\n])\n',
        'X = dedent(f"""\n    One {N}.\n    {B}\n    Three.\n""").strip()\n',
    ],
)
def test_a_part_is_removed_and_restored_in_the_files_own_style(whole):
    assert_style_is_kept("p.py", HEAD, whole)


def test_new_text_cannot_bring_code_into_a_placeholder():
    excerpt = reading({"p.py": HEAD + 'X = f"{N}"'}, "p.py#X").excerpts[0]
    names = {}
    exec(excerpt.format.replace(excerpt.source, excerpt, '{N} {exit(1)} {"a": 1}'), names)
    assert names["X"] == '7 {exit(1)} {"a": 1}'


PACKAGE = {
    "src/app/__init__.py": "from .rules import GUARD as SAFE\n",
    "src/app/rules.py": "GUARD = 'Keep it secret.'\nclass Base:\n    TONE = 'Be kind.'\n",
}


@pytest.mark.parametrize(
    ("code", "key", "text"),
    [
        ("from .rules import GUARD\nX = 'A. ' + GUARD", "X", "A. Keep it secret."),
        ("from app import SAFE\nX = f'{SAFE}!'", "X", "Keep it secret.!"),
        ("from . import rules\nX = rules.GUARD", "X", "Keep it secret."),
        ("import app.rules\nX = app.rules.Base.TONE", "X", "Be kind."),
        ("from .rules import *\nX = GUARD", "X", "Keep it secret."),
        ("from .rules import GUARD", "GUARD", "Keep it secret."),
        ("class P:\n    A: str = 'a'\n    B = A + 'b'", "P.B", "ab"),
        ("from .rules import Base\nclass P(Base):\n    @classmethod\n    def f(cls, q):\n        return f'{cls.TONE} {q}'", "P.f", "Be kind. Q"),
        ("class P:\n    A = 'a'\n    def f(self, q): return f'{self.A} {q}'", "P.f", "a Q"),
        ("import enum\nclass P(enum.Enum):\n    A = 'a'\nX = P.A.value + '!'", "X", "a!"),
        ("P = {'a': {'b': 'deep'}}", "P.a.b", "deep"),
        ("def X(q, tone='plain'):\n    'Doc.'\n    t = tone.upper()\n    return f'{t} {q}'", "X", "PLAIN Q"),
        ("T = '{a} {{b}} {0}'\nX = lambda q: T.format('z', a=q)", "X", "Q {b} z"),
        ("def rule(n): return f'- {n}'\nR = [rule('a'), rule(n='b')]\nX = '\\n'.join(R)", "X", "- a\n- b"),
        ("def X(user): return f\"{user.name} {user['name']} {', '.join(user.tags)}\"", "X", "Al Al x, y"),
        ("X = f'Hi {q}, {{q}}\\n'", "X", "Hi Q, {q}\n"),
        ("X = 'Hi {{ q }}'", "X", "Hi Q"),
        ("X = 'No tags.\\n'", "X", "No tags.\n"),
        ("from langchain.prompts import PromptTemplate as T\nX = T(template='{q} {{}}', input_variables=['q'])", "X", "Q {}"),
    ],
)  # fmt: skip
def test_names_are_followed(code, key, text):
    files, user = {**PACKAGE, "src/app/p.py": code}, {"name": "Al", "tags": ["x", "y"]}
    assert rendered(files, f"src/app/p.py#{key}", q="Q", user=user) == text


def test_syntax_fills_what_an_f_string_leaves_open_and_never_an_input():
    files = {"p.py": "R = 'Rule {n}.'\nX = f'{R} {{q}}'\ndef Y(q): return f'{q}'"}
    assert rendered(files, "p.py#X", "format", n=1, q="{n}") == "Rule 1. {n}"
    assert rendered(files, "p.py#Y", "format", n=1, q="{n}") == "{n}"


DOUBLING = "A0 = 'ab'\n" + "".join(f"A{n + 1} = A{n} + A{n}\n" for n in range(40)) + "X = A40"
CALLING = "def f0(): return ''\n" + "".join(f"def f{n + 1}(): return f{n}() + f{n}()\n" for n in range(40)) + "X = f40()"  # fmt: skip


@pytest.mark.parametrize(
    ("code", "line", "cause"),
    [
        ("import datetime\nX = f'''a\n{datetime.date.today()}'''", 3, "only known when the code runs"),
        ("R = open('r').read()\nX = f'{R}'", 1, "only known when the code runs"),
        ("from elsewhere import R\nX = f'{R}'", 1, "elsewhere.R is not a constant of the repository"),
        ("def X(a):\n    if a:\n        return 'a'\n    return 'b'", 2, "does more than return a string"),
        ("def X(a):\n    a = a[:9]\n    return f'{a}'", 2, "set more than once"),
        ("def wrap(f): ...\n@wrap\ndef X(): return 'a'", 3, "only known when the code runs"),
        ("def X(a): return f\"{'x' if a else 'y'}\"", 1, "only known when the code runs"),
        ("def X(a, b): return a + b", 1, "only known when the code runs"),
        ("class P:\n    A = 'a'\nP.A = 'b'\nX = P.A", 3, "set more than once"),
        ("class P:\n    A = 'a'\n    def f(self): self.A = 'b'\nX = P.A", 3, "set more than once"),
        ("class P:\n    def f(self): return f'{self.name}'\nX = P.f", 2, "only known when the code runs"),
        ("R = ['a']\nR.append('b')\nX = ''.join(R)", 2, "set more than once"),
        ("X = Y\nY = X", None, "built from itself"),
        ("X = ['a']", 1, "not a string"),
        pytest.param(DOUBLING, 24, "builds over", id="doubling"),
        pytest.param(CALLING, None, "steps", id="calling"),
    ],
)  # fmt: skip
def test_what_only_a_run_would_tell_is_refused_at_its_line(code, line, cause):
    with pytest.raises(InvalidFiles) as refused:
        reading({"p.py": code}, "p.py#X")
    (problem,) = refused.value.problems
    assert (problem.path, problem.line) == ("p.py", line)
    assert cause in problem.cause
    assert "function" in problem.fix or "code runs" not in problem.cause


def test_moving_text_into_a_constant_keeps_the_fingerprint():
    inline = "def X(q): return f'Be kind. {q}'"
    moved = "K = 'Be kind.'\ndef ask(x): return f'{x}'\ndef X(q): return K + ' ' + ask(q)"
    before, after, other = (
        form_of(reading({"p.py": code}, "p.py#X").value)
        for code in (inline, moved, inline.replace("{q}", "{q!r}"))
    )
    assert before == after != other


CHAIN = """
from langchain_core import prompts
from langchain_core.messages import SystemMessage
from langchain_core.prompts import ChatPromptTemplate, HumanMessagePromptTemplate, MessagesPlaceholder
RULES = "You serve {company}."
X = ChatPromptTemplate.from_messages([
    ("system", RULES),
    SystemMessage(content="Sent {as} is."),
    HumanMessagePromptTemplate.from_template("{{ company }}?", template_format="jinja2"),
    {"role": "ai", "content": "{{}}"},
    MessagesPlaceholder(variable_name="earlier", optional=True),
    "{q}",
]).partial(company="Acme")
ONE = prompts.ChatPromptTemplate.from_template("Say {q}")
START = [{"role": "system", "content": "Hi {q}"}]
def LIST(q):
    return [*START, {"role": "user", "content": f"{q}!"}]
BAD = ChatPromptTemplate([("system", RULES), ("user", [{"type": "image_url"}])])
"""


def test_a_chat_prompt_template_and_a_list_give_their_messages():
    def sent(key, inputs, history=(), **options):
        version = conversation({"p.py": CHAIN}, f"p.py#{key}", **options)
        return [(each["role"], each["content"]) for each in version.render(inputs, history)]

    earlier = [{"role": "user", "content": "Before"}]
    start = [("system", "You serve Acme."), ("system", "Sent {as} is."), ("user", "Acme?")]
    expected = [*start, ("assistant", "{}"), ("user", "Before"), ("user", "Q")]
    assert sent("X", {"q": "Q"}, earlier) == sent("X", {"q": "Q", "earlier": earlier}) == expected
    assert sent("ONE", {"q": "Q"}) == [("user", "Say Q")]
    assert sent("LIST", {"q": "Q"}, syntax="format") == [("system", "Hi Q"), ("user", "Q!")]
    with pytest.raises(InvalidFiles, match=r"p\.py:18: "):
        sent("BAD", {})
