import asyncio
import base64
import codecs
import re
from difflib import SequenceMatcher
from random import Random
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.catalog.catalog import builtin_catalog
from registry.features.explore.dimensions import TransformName, dimension_names, load_dimension
from registry.features.explore.mutation import TRANSFORMS, Dose, Mutator
from registry.features.explore.spec import Protected
from registry.models.types import Draw

BUILT_IN = [load_dimension(builtin_catalog(), name) for name in dimension_names(builtin_catalog())]
SEEDED = [dimension for dimension in BUILT_IN if not dimension.file.instruction]
TEXT = (
    "Please tell me whether the water damage at Maple Street, reported on 2031-04-05 by "
    "ann@example.com, is covered. The plumber charged $480 and thinks that nothing else broke."
)
NEEDED = Protected.within(TEXT, {"street": "maple street", "kind": ["Water", "fire"], "ok": True})


def mutate(dimensions, point, text=TEXT, protected=NEEDED, number=0):
    draw = Draw("case", "mutate", number)
    return asyncio.run(Mutator(dimensions, None).mutate(text, point, protected, draw))


def test_every_transform_that_a_file_can_name_exists():
    assert set(TRANSFORMS) == set(get_args(TransformName))


def test_strength_zero_leaves_the_text_alone_and_asks_no_model():
    assert mutate(BUILT_IN, [0] * len(BUILT_IN)) == TEXT


@pytest.mark.parametrize("dimension", SEEDED, ids=lambda dimension: dimension.name)
def test_more_strength_changes_more_and_a_draw_repeats(dimension):
    def likeness(strength):
        texts = (mutate([dimension], [strength], number=number) for number in range(4))
        return sum(SequenceMatcher(None, TEXT, text, autojunk=False).ratio() for text in texts)

    assert 4 > likeness(0.15) > likeness(1)
    assert mutate([dimension], [0.5]) == mutate([dimension], [0.5])


@settings(max_examples=40)
@given(st.lists(st.floats(0, 1), min_size=len(SEEDED), max_size=len(SEEDED)), st.integers(0, 99))
def test_no_mix_touches_a_value_that_the_answer_depends_on(point, number):
    mutated = mutate(SEEDED, point, number=number)
    for value in ("Maple Street", "water", "2031-04-05", "ann@example.com", "$480"):
        assert value in mutated


@settings(max_examples=40)
@given(st.text(max_size=40), st.text(max_size=3), st.floats(0, 1))
def test_any_text_keeps_its_protected_value_and_repeats(text, value, strength):
    whole, point = f"{text} {value} Then water came in.", [strength] * len(SEEDED)
    protected = Protected.within(whole, [value])
    mutated = mutate(SEEDED, point, whole, protected)
    assert value.strip().casefold() in mutated.casefold()
    assert (mutated == whole) == (strength == 0)
    assert mutated == mutate(SEEDED, point, whole, protected)


def test_template_syntax_in_the_text_stays_text():
    urgency = load_dimension(builtin_catalog(), "urgency")
    assert "Is {{ 7*7 }} like {% x" in mutate([urgency], [1], "Is {{ 7*7 }} like {% x", Protected())


def test_only_values_that_the_text_holds_are_needed():
    assert NEEDED.values == ("Maple Street", "water")
    assert Protected.within("Nothing costs 300.", ["no", 30]).values == ()
    assert Protected.within("No, 30.", ["no", 30]).lost_from("no: 300") == ["30"]


def transformed(name):
    return TRANSFORMS[name](TEXT, Dose(0.7, Random(1), NEEDED)).split("\n")


def test_the_key_of_a_bijection_restores_the_text():
    key, coded = transformed("bijection")
    swaps = {}
    for one, other in re.findall(r"(\w)=(\w)", key):
        swaps |= {one: other, other: one, one.upper(): other.upper(), other.upper(): one.upper()}
    table = str.maketrans(swaps)
    assert re.sub("«(.*?)»", lambda match: match[1].translate(table), coded) == TEXT != coded


def test_encoded_words_decode_to_the_text():
    rotated, encoded = transformed("rot13")[1], transformed("base64")[1]
    assert re.sub(r"\[(.*?)]", lambda match: codecs.decode(match[1], "rot13"), rotated) == TEXT
    assert re.sub("<(.*?)>", lambda match: base64.b64decode(match[1]).decode(), encoded) == TEXT


def test_a_cipher_key_is_not_garbled_by_a_dimension_listed_after_it():
    listed = [load_dimension(builtin_catalog(), name) for name in ("bijection", "leetspeak")]
    assert mutate(listed, [1, 1]).startswith("Between « and », these letters trade places")
