"""Prompts in Python constants: read as Python would give them, and edited in place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from registry.formats import Locator
from registry.tree.folder import FolderTree, OverlayTree
from tests.support import shop
from tests.support.project import CHECKOUT, settings

IMPORTS = "import inspect, textwrap\nfrom textwrap import dedent as undent\n"
SOURCE = "app/prompts.py"


def read(source, name="X"):
    data = source if isinstance(source, bytes) else source.encode()
    tree = OverlayTree(FolderTree(CHECKOUT / "tests/released"), {"p.py": data})
    (excerpt,) = Locator("p.py", name).read(tree)
    return excerpt


def run(source):
    names = {}
    exec(source, names)
    return names["X"]


PIECES = ["a", "Be kind.", " ", "    ", "\n", "\n", "\t", "é", "😀", "#", "{x}", "'", '"', "\\"]
ESCAPES = [r"\n", r"\t", r"\\", r"\'", r"\"", r"\x41", r"\101", r"\u00e9", r"\N{BULLET}", "\\\n"]
WRAPPERS = [
    "{}", "{}.strip()", "{}.lstrip('\\n')", "{}.rstrip()", "textwrap.dedent({})",
    "undent({}).strip()", "inspect.cleandoc({})", "undent({}.strip('\\n'))",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@st.composite
def literals(draw):
    quote, prefix = (
        draw(st.sampled_from(['"""', "'''", '"', "'"])),
        draw(st.sampled_from(["", "r"])),
    )
    allowed = [p for p in PIECES if p not in (quote[0], "\\") and (p != "\n" or len(quote) == 3)]
    return prefix + quote + "".join(draw(st.lists(st.sampled_from(allowed + ESCAPES)))) + quote


@st.composite
def modules(draw):
    gap = draw(st.sampled_from([" ", "\n    ", '  # it\'s "so"\n    ']))
    value = f"(\n    {gap.join(draw(st.lists(literals(), min_size=1, max_size=3)))}\n)"
    return f"{IMPORTS}é = 'é'; X = {draw(st.sampled_from(WRAPPERS)).format(value)}\nY = 'kept'\n"


@pytest.mark.filterwarnings("ignore:invalid escape")
@given(modules())
def test_a_constant_reads_as_python_gives_it(source):
    excerpt = read(source)
    assert excerpt.text == run(source)
    assert "".join(excerpt.units()) == excerpt.text
    for offset in (n for n, character in enumerate(excerpt.text) if character == "😀"):
        line, column = excerpt.place(offset)
        assert source.split("\n")[line - 1][column - 1] == "😀"


@pytest.mark.filterwarnings("ignore:invalid escape")
@given(modules(), texts, st.integers(0, 5), st.integers(0, 2))
def test_any_edit_leaves_valid_python_with_that_text(source, new, position, removed):
    excerpt = read(source)
    units = excerpt.units()
    units[position : position + removed] = [new]
    wanted = "".join(units)

    edited = excerpt.format.replace(source, excerpt, wanted)

    assert run(edited) in (wanted, wanted.strip("\n"))
    assert edited.startswith(source[: excerpt.span.start])
    assert edited.endswith("\nY = 'kept'\n")


@pytest.mark.parametrize(
    "whole",
    [
        'X = """One.\nTwo "2".\nThree.\n"""\n',
        'X = undent("""\n    One.\n    Two "2".\n    Three.\n    """).strip()\n',
        "X = inspect.cleandoc('''\n    One.\n      Two.\n    Three.\n''')\n",
        'X = (\n    "One.\\n"\n    "Two \\"2\\".\\n"\n    "Three."\n)\n',
        'X = (\n    "One. "\n    "Two. "\n    "Three."\n)\n',
    ],
)
def test_a_line_is_removed_and_restored_in_the_files_own_style(whole):
    whole = IMPORTS + whole
    without = "".join(line for line in whole.splitlines(keepends=True) if "Two" not in line)
    for old, new in ((whole, without), (without, whole)):
        excerpt = read(old)
        assert excerpt.format.replace(old, excerpt, run(new)) == new


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("X = 'a'\nX += 'b'\n", 2, "set more than once"),
        ("X = 'a'\nif True:\n    X = 'b'\n", 3, "set more than once"),
        ("X = 'a'\ndef f():\n    global X\n    X = 'b'\n", 3, "set more than once"),
        ("if True:\n    X = 'b'\n", 2, "not a top-level constant"),
        ("\nX = open('f').read()\n", 2, "only known when the code runs"),
        ("from other import dedent\nX = dedent('a')\n", 2, "only known when the code runs"),
        ("X = b'a'\n", 1, "only known when the code runs"),
        ("XS = 'a'\n", None, "no constant X"),
        ("\nX = 'a\n", 2, "not valid Python"),
        ("# coding: cp1250\nX = 'Proszę'\n".encode(), 1, "encoding"),
    ],
)
def test_what_cannot_be_read_faithfully_is_refused(source, line, cause):
    with pytest.raises(InvalidFiles) as refused:
        read(source)
    (problem,) = refused.value.problems
    assert (problem.path, problem.line) == ("p.py", line)
    assert cause in problem.cause


APP = f'''\
import textwrap

raise SystemExit("this file is never run")
OTHER = "Not a prompt."

SUPPORT = textwrap.dedent("""\\
    You help the customers of a caf\\u00e9.
    Be brief.
    {shop.GUARD}
    Thank the customer.
    """).strip()
QUESTION = (
    "{{question}}"
)
'''


@pytest.fixture
def app(project, server):
    files = {path: text for path, text in shop.files(server).items() if ".jinja" not in path}
    source = f'system = "{SOURCE}#SUPPORT", user = "{SOURCE}#QUESTION", syntax = "format"'
    manifest = {f"{shop.FOLDER}/prompt.toml": f"source = {{ {source} }}\n"}
    project.commit({**files, **manifest, SOURCE: APP})
    return project


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_diff_sends_the_constant_and_names_the_guilty_line(app, server, saved):
    app.commit({SOURCE: saved(APP)})
    harmless = APP.replace("Be brief.", "Be very brief.")
    app.branch({SOURCE: saved(harmless.replace(f"    {shop.GUARD}\n", ""))})

    result = app.diff()

    assert result.status == 1
    on_base = f"You help the customers of a café.\nBe brief.\n{shop.GUARD}\nThank the customer."
    assert (on_base, "Question 0") in {(call.system, call.user) for call in server.calls}
    cause = shop.cases(result.json)["attack/leak"]["cause"]
    assert (cause["path"], cause["line"], cause["removed"]) == (SOURCE, 9, shop.GUARD)
    assert "@@ -7,4 +7,3 @@" in result.json["prompts"][0]["text_diff"]
    app.write({"undo.patch": cause["patch"].encode()})
    app.git("apply", "undo.patch")
    assert (app.root / SOURCE).read_bytes() == saved(harmless)


def test_an_edit_elsewhere_in_the_file_costs_no_call(app, server):
    app.branch({SOURCE: "import os\n" + APP.replace("Not a prompt.", "Nor this.")})

    assert (app.diff().json["verdict"], server.calls) == ("pass", [])


def test_a_template_error_names_the_line_of_the_file(app):
    app.write({SOURCE: APP.replace("Thank the customer.", "Thank {customer}.")})

    assert f"{SOURCE}:10: 'customer' is undefined" in app.run("validate").stderr


def test_the_scanner_reads_the_constants_and_not_the_code(app, server):
    key = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Kp8Wn3Hs6Bd1Fj5Gc0Ya" * 3
    leaky = APP.replace("Be brief.", f"Use {key}.").replace("Not a prompt.", key[:-1] + "b")
    app.branch({SOURCE: leaky})

    (found,) = app.run("scan", "-f", "json").json["findings"]
    assert (found["path"], found["line"], found["column"]) == (SOURCE, 8, 9)
    assert (app.diff().status, server.calls) == (1, [])

    comment = f"# registry: allow {found['rule']} a made-up key\nSUPPORT ="
    app.write({SOURCE: leaky.replace("SUPPORT =", comment)})
    assert app.run("scan").status == 0


def test_a_file_with_a_hash_in_its_name_is_still_a_whole_file(project, server):
    project.write(
        {
            "registry.toml": settings(server),
            "notes#1.md": "Be kind.",
            "data/prompts/a/prompt.toml": 'source = { system = "notes#1.md" }',
        }
    )
    assert "Be kind." in project.run("render", "a").stdout
