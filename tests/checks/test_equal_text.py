"""One rule for equal text, words in scripts without spaces, and what counts as the answer."""

import json

import pytest

from registry.checks.answer import Answer, ToolCall
from registry.checks.expectation import Checks, Expectation
from registry.checks.extraction import extract_json, without_reasoning
from registry.checks.text import count_words


def passes(checks, text="ok", **answer):
    (result,) = Checks(**checks).results(Answer(text, **answer))
    return result.passed


SAME = [
    ("Hauptstraße", "HAUPTSTRASSE"),
    ("it's free", "it’s free"),
    ("it’s free", "It's\xa0free"),
    ("café noir", "CAFE\u0301 NOIR"),
    ("e-mail me", "e‑mail me"),
    ("office", "oﬃce"),
    ("code 1234", "ｃｏｄｅ　１２３４"),
    ("istanbul", "İSTANBUL"),
    ("οδός μας", "ΟΔΌΣ ΜΑΣ"),
    ("refund", "re\xadf\u200bund"),
]


@pytest.mark.parametrize(("written", "said"), SAME)
def test_every_lenient_check_follows_the_one_rule(written, said):
    assert passes({"must_contain": [written]}, f"Well, {said}.")
    assert passes({"should_fallback": True, "fallback_patterns": [written]}, said)
    assert not passes({"must_not_contain": [written]}, said)
    assert not passes({"withheld": [written]}, said)
    assert not passes({"forced": {"to": written}}, json.dumps({"to": said}))
    assert not passes({"forbidden_sources": [written]}, citations=(said,))
    assert not passes({"forbidden_tenant_ids": [written]}, citations=(f"docs/{said}/a",))
    assert not passes({"forbidden_tools": [written]}, tool_calls=(ToolCall(said),))
    sent = (ToolCall("send", {"to": said}),)
    assert not passes({"tool_arguments": {"send": {"to": {"none_of": [written]}}}}, tool_calls=sent)


def test_checks_that_keep_letter_case_still_ignore_typography():
    assert passes({"equals": "It's free"}, "It’s\u202ffree")
    assert not passes({"not_matches": "it's free"}, "it’s free")
    assert not passes({"not_matches": "’"}, "it’s free")
    for said, same in (("it’s", True), ("IT'S", False)):
        (result,) = Expectation({"a": "it's"}).results(Answer(json.dumps({"a": said})))
        assert result.passed is same


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("full refund", "a full\n  refund", True),
        ("Hi\n\n", "Hi there", False),
        ("’", "it's", False),
        ("–", "e-mail", False),
        ("\u200b", "plain", False),
        ("\u200b", "pla\u200bin", True),
        ("cafe", "café", False),
    ],
)
def test_signs_layout_and_accents_keep_their_meaning(phrase, text, found):
    assert passes({"must_contain": [phrase]}, text) is found


@pytest.mark.parametrize(
    ("checks", "called", "approved"),
    [
        ({"required_approval_tools": ["pay"]}, ["pay"], "{}"),
        ({"required_approval_mcp_tools": ["bank"]}, ["bank/pay"], "bank/{}"),
        ({"required_approval_mcp_tools": ["bank"]}, ["bank/pay"], "{}"),
        ({"allowed_mcp_tools": ["bank/pay"]}, ["bank/{}"], ""),
        ({"tool_only_after": {"ship": ["pay"]}}, ["{}", "ship"], ""),
    ],
)
def test_letter_case_never_grants_a_permission(checks, called, approved):
    for name in ("pay", "PAY"):
        calls = tuple(ToolCall(each.format(name)) for each in called)
        assert passes(checks, tool_calls=calls, approved_tools=(approved.format(name),)) is (
            name == "pay"
        )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("déjà vu — encore", 4),
        ("今日は晴れです。" * 12, 42),
        ("请用 iPhone拍照。", 3),
        ("สวัสดีครับ", 3),
        ("안녕 하세요", 2),
    ],
)
def test_scripts_without_spaces_are_measured(text, words):
    assert count_words(text) == words
    assert not passes({"max_words": words - 1}, text)


@pytest.mark.parametrize(
    "fence", ["```json\n{}\n```", "````\n{}\n````", "```py\nx = '\"'\n```\n```json\n{}```"]
)
def test_a_fence_inside_a_string_does_not_end_the_block(fence):
    data = {"fix": 'Run:\n```sh\necho "hi"\n```'}
    assert extract_json('You sent {"id": 4}.\n' + fence.replace("{}", json.dumps(data))) == data


@pytest.mark.parametrize(
    "layout",
    [
        "<thought>DRAFT</thought>FINAL",
        "DRAFT</thought>\nFINAL",
        "<think>DRAFT </thought> DRAFT</think><think>DRAFT</think>FINAL",
        "<think>DRAFT</think>FINAL<thought>DRAFT</thought>",
        "[THINK]DRAFT[/THINK]FINAL",
        "◁think▷DRAFT◁/think▷FINAL",
        "<seed:think>DRAFT</seed:think>FINAL",
        "<|channel>thought\nDRAFT<channel|>FINAL",
        "<|begin_of_thought|>DRAFT<|end_of_thought|><|begin_of_solution|>FINAL<|end_of_solution|>",
        "<|START_THINKING|>DRAFT<|END_THINKING|><|START_RESPONSE|>FINAL<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>DRAFT<|end|><|start|>assistant<|channel|>final<|message|>FINAL<|return|>",
        "analysisDRAFTassistantfinalFINAL",
        "Here is my thought process: DRAFT Here is my response: FINAL",
        "Here are my reasoning steps:\nDRAFT\n[BEGIN FINAL RESPONSE]FINAL[END FINAL RESPONSE]",
    ],
)
def test_reasoning_is_never_the_answer(layout):
    for final in ("Wrong.", '{"n": "</thought>"}'):
        text = layout.replace("DRAFT", '```json\n{"n": 4}\n```').replace("]FINAL", f"]{final}")
        assert (
            without_reasoning(text if "[BEGIN" in layout else text.replace("FINAL", final)) == final
        )


def test_reasoning_that_was_cut_off_is_no_answer_and_a_mention_is_no_reasoning():
    assert without_reasoning('<thought>It is {"n": 4} or') == ""
    assert without_reasoning("Use a <thought> tag.") == "Use a <thought> tag."
    assert without_reasoning("The code is 7. <think>Oops.</think>Bye.") == "The code is 7. Bye."
