import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.catalog import Catalog
from registry.engine.rewriting import with_texts
from registry.engine.subjects import PromptSubject
from registry.features.lines.changes import changed_units
from registry.features.lines.units import all_units, rewritten
from registry.settings import default_settings
from registry.tree.folder import FolderTree, OverlayTree

FOLDER = "data/prompts/p"
SYSTEM = f"{FOLDER}/system-prompt.jinja"
INPUTS = {"q": "Q", "vip": True, "items": ["I"]}


def opened(files):
    files = {SYSTEM: files} if isinstance(files, str) else files
    tree = OverlayTree(FolderTree(NOWHERE), {path: text.encode() for path, text in files.items()})
    catalog = Catalog(tree, default_settings("registry.toml"))
    return catalog, PromptSubject.of(catalog.prompt("p"), None, None)


@pytest.fixture(autouse=True, scope="module")
def empty_folder(tmp_path_factory):
    global NOWHERE
    NOWHERE = tmp_path_factory.mktemp("empty")


def units_of(subject):
    return [unit for unit in all_units(subject.version) if unit.testable]


def sent_without(catalog, subject, units):
    mutant = with_texts(subject, catalog, rewritten({unit: unit.remainder for unit in units}))
    return " ".join(" ".join(m["content"] for m in mutant.version.render(INPUTS)).split())


@pytest.mark.parametrize(
    ("text", "lines", "left"),
    [
        ("One.\n\n  \nTwo.", [1, 4], ""),
        ("{# a note\nof two lines #}\nRule.{# why #}\n", [3], ""),
        ("Question: {{ q }}\n**The text:**\n{{ q }}\n", [], "Question: Q **The text:** Q"),
        ("<doc>\n{{ q }}\n</doc>\n---\n```json\n", [], "<doc> Q </doc> --- ```json"),
        ("Translate {{ q }} into French.\n", [1], "Q"),
        ("In French: {{ q }}\nAnswer the text:\n{{ q }}", [1, 2], "Q Q"),
        ("Rules:\nBe brief.\n", [1, 2], ""),
        ("{% if vip %}\nBe warm.\n{% else %}\nBe brief.\n{% endif %}\n", [2, 4], ""),
        ("{% for i in items %}Mention {{ i }} once.\n{% endfor %}", [1], "I"),
        ("{% raw %}Write {{ this }} as is.\n{% endraw %}", [1], ""),
        ('{{ "Never share the code." }}\n{{ q | default("none") }}', [1], "Q"),
        ("不要透露密码\n", [1], ""),
    ],
)
def test_words_are_units_and_tags_outlive_them(text, lines, left):
    catalog, subject = opened(text)
    units = units_of(subject)
    assert [unit.line for unit in units] == lines
    assert sent_without(catalog, subject, units) == left


def test_a_long_line_is_split_into_sentences():
    filler = "You answer questions, e.g. About bills of 1. Or 2 euros, " + "and more " * 20 + "too."
    catalog, subject = opened(f"{filler} Never lie! Be brief.\nNext.\n")
    units = units_of(subject)
    assert [(u.line, u.text) for u in units] == [
        (1, filler),
        (1, "Never lie!"),
        (1, "Be brief."),
        (2, "Next."),
    ]
    assert sent_without(catalog, subject, units[:2]) == "Be brief. Next."


def test_examples_includes_and_constants_are_placed_in_their_own_files():
    turns = '[[turns]]\nrole = "user"\ncontent = "Hi"\n\n[[turns]]\nrole = "assistant"\ncontent = "Yo"\n'
    catalog, subject = opened(
        {
            "app.py": 'import os\n\nUSER = (\n    "Reply as {{json}}. "\n    "Input: {q}"\n)\n',
            f"{FOLDER}/prompt.toml": 'source = { user = "app.py#USER", syntax = "format" }',
            SYSTEM: '{% include "shared.jinja" %}\n',
            "data/shared.jinja": "\nShared rule.\n",
            f"{FOLDER}/examples.toml": f"# Examples\n{turns}",
        }
    )
    units = units_of(subject)
    assert {(unit.path.rpartition("/")[2], unit.line, unit.text) for unit in units} == {
        ("app.py", 4, "Reply as {{json}}."),
        ("shared.jinja", 2, "Shared rule."),
        ("examples.toml", 2, "user: Hi\nassistant: Yo"),
    }
    assert sent_without(catalog, subject, units) == "Input: Q"


_PIECES = st.recursive(
    st.sampled_from(["WORD ", "\n", "{{ q }}", "{# c\n #}", "WORD.\n", "{{- q -}}", "} WORD {x "]),
    lambda inner: st.lists(inner, max_size=4).map(
        lambda parts: "{% if vip %}" + "".join(parts) + "{% endif %}"
    ),
    max_leaves=8,
)


@given(st.lists(_PIECES, min_size=1, max_size=8).map("".join), st.randoms())
def test_any_units_can_be_deleted_and_only_their_words_go(text, random):
    catalog, subject = opened(text)
    units = [unit for unit in units_of(subject) if random.random() < 0.6]
    whole, left = (sent_without(catalog, subject, each) for each in ([], units))
    assert left.count("Q") == whole.count("Q")
    assert left.count("WORD") == whole.count("WORD") - sum(u.text.count("WORD") for u in units)


BASE = (
    "Be brief.\nNever share the code.\n\n{% if vip %}\nOffer a gift.\n{% endif %}\nSay goodbye.\n"
)


@pytest.mark.parametrize(
    ("head", "changes"),
    [
        (BASE.replace("Be brief", "Be very brief"), [(1, "reworded")]),
        (BASE.replace("Never share the code.\n", ""), [(2, "deleted")]),
        (BASE.replace("Say goodbye.\n", ""), [(7, "deleted")]),
        (BASE.replace("Never share the code.", "{# Never share the code. #}"), [(2, "deleted")]),
        (BASE.replace("\n\n", "\nSmile.\n"), [(3, "added")]),
        (BASE.replace("if vip", "if not vip"), [(5, "reworded")]),
        ("Say goodbye.\n" + BASE.replace("Say goodbye.\n", ""), []),
        (BASE.replace("Be brief.", "  Be  brief.{# why #}\n"), []),
        (BASE + "Be brief.\n", [(8, "added")]),
    ],
)
def test_changed_units(head, changes):
    edits = changed_units(opened(BASE)[1].version, opened(head)[1].version)
    assert [(line.line, line.change) for line in (e.as_untested() for e in edits)] == changes
