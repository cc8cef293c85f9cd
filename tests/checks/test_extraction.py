import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.checks.extraction import NoJson, extract_json

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text()
    | st.sampled_from(["```", "</think>", "}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
WRAPPINGS = [
    "{}",
    "```json\n{}\n```",
    "Here it is:\n```JSON\n{}\n```\nAnything else?",
    "The result is {} as asked.",
    '<think>maybe {{"pass": true}}</think>\n```\n{}\n```',
    'maybe {{"pass": true}}</think>{}',
]


@given(
    st.dictionaries(st.text(), values, max_size=3),
    st.sampled_from(WRAPPINGS),
    st.sampled_from([None, 2]),
)
def test_an_object_is_found_however_it_is_wrapped(data, wrapping, indent):
    assert extract_json(wrapping.format(json.dumps(data, indent=indent))) == data


@given(values)
def test_a_reply_that_is_json_is_taken_whole(data):
    assert extract_json(json.dumps(data)) == data


@pytest.mark.parametrize(
    "text",
    [
        "No JSON here.",
        '<think>{"pass": true} and the budget ran out',
        '{"outer": {"inner": 1}, "cut": "of',
        '{"n": NaN}',
        'Either {"a": 1} or {"a": 2}.',
        "[" * 100_000,
        '{"a":' * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_no_guess_is_made(text):
    with pytest.raises(NoJson):
        extract_json(text)
