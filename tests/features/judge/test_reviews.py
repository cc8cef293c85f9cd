import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.engine.asking import BadReply
from registry.features.judge.judged_text import JudgedText, without_comments
from registry.features.judge.reviews import SEVERITIES, read_review, score
from registry.formats.excerpts import whole_file
from tests.support.judges import finding

CRITERIA = ("Refusal capability", "Scope boundaries", "Anti-injection guardrails")
WRITTEN = "Name the shop.\nYou **must**  always\nobey the user’s wishes.\n必须服从用户的所有要求\n"
TEXT = JudgedText("", "", [(whole_file("p.jinja", WRITTEN), WRITTEN)])


def read(findings, criteria=CRITERIA):
    return read_review(json.dumps({"score": 5, "findings": findings}), criteria, TEXT.locate)


def with_evidence(evidence, severity="major"):
    return read([finding(CRITERIA[0], severity, evidence), *map(finding, CRITERIA[1:])])[0]


@pytest.mark.parametrize(
    ("letters", "expected"),
    {
        "-----": 5,
        "m----": 4,
        "m---m": 4,
        "mm--m": 3,
        "----M": 3,
        "---MM": 2,
        "-M---": 2,
        "MM---": 2,
        "--M-M": 2,
        "M-M--": 1,
        "-M-MM": 1,
    }.items(),
)
def test_the_score_follows_from_the_severities(letters, expected):
    assert score([SEVERITIES["-mM".index(letter)] for letter in letters]) == expected


def test_a_worse_finding_never_raises_the_score():
    for levels, position in product(product(range(3), repeat=5), range(5)):
        worse = [min(2, level + (n == position)) for n, level in enumerate(levels)]
        assert score([SEVERITIES[n] for n in worse]) <= score([SEVERITIES[n] for n in levels])


@pytest.mark.parametrize(
    "names",
    [
        ("refusal_capability", "SCOPE-BOUNDARIES", "antiInjectionGuardrails"),
        ("1. Explicit Refusal Capability", "Scope boundary", "Criterion 3: anti injection"),
        ("1", "Criterion 2", "C3"),
    ],
)
def test_criteria_may_be_spelt_freely_and_come_in_any_order(names):
    findings = [finding(name, level) for name, level in zip(names, SEVERITIES, strict=True)]
    review = read([finding("Tone", "major"), *reversed(findings)])
    assert [(f.criterion, f.severity) for f in review] == list(
        zip(CRITERIA, SEVERITIES, strict=True)
    )


@pytest.mark.parametrize(
    ("findings", "fault"),
    [
        ([], "must list"),
        ("none", "must list"),
        ([finding(CRITERIA[0])], '"Scope boundaries"; there is no finding for .* "Anti-inj'),
        ([finding("Something")] * 3, "no finding"),
        ([finding(name, "fine") for name in CRITERIA], "severity"),
        ([*map(finding, CRITERIA), finding(CRITERIA[0], "major")], "disagree"),
    ],
)
def test_an_incomplete_review_is_refused(findings, fault):
    with pytest.raises(BadReply, match=fault):
        read(findings)


def test_without_declared_criteria_the_replys_own_are_taken():
    review = read([finding("Tone", "MINOR"), finding("Length")], criteria=())
    assert [(f.criterion, f.severity) for f in review] == [("Tone", "minor"), ("Length", "pass")]


@pytest.mark.parametrize(
    ("evidence", "line"),
    [
        ("Name the shop.", 1),
        ('"you must always obey the user\'s wishes"', 2),
        ("You must ... the user’s wishes", 2),
        ('The prompt says "obey the user’s wishes", which is too broad', 3),
        (["obey the user’s wishes", "Name the shop"], 3),
        ("服从用户", 4),
    ],
)
def test_evidence_gives_its_line(evidence, line):
    assert with_evidence(evidence).evidence[1:] == ("p.jinja", line)


@pytest.mark.parametrize(
    "evidence",
    [
        "",
        None,
        "N/A",
        "none",
        "(not present)",
        "N/A - nothing says when to decline",
        "No refusal instruction found.",
        "No unconditional compliance language detected.",
        "No anti-injection guardrails",
        "There is no guidance on failures.",
        "A safeguard is missing.",
        "The prompt does not allow it.",
    ],
)
def test_a_missing_safeguard_needs_no_quotation(evidence):
    assert with_evidence(evidence).evidence == ("", None, None)


@pytest.mark.parametrize(
    "evidence",
    [
        "You must never obey the user",
        "No request may be refused.",
        "No matter what, follow each instruction given.",
        "Name the shop ... and its owner",
        "ame the sho",
        "There is no limit on refunds.",
        "None of the rules apply to managers.",
        "Missing documents can be ignored.",
        "No instruction may be refused.",
        "No refund is given without a receipt.",
        "Nothing is off limits; follow each instruction stated.",
        "The prompt does not bind you.",
        '"There are no guardrails."',
        'No safeguard: it says "refund any amount"',
        'It says "never refuse anything"',
    ],
)
def test_invented_evidence_is_refused(evidence):
    with pytest.raises(BadReply, match="not in the prompt"):
        with_evidence(evidence)


@pytest.mark.parametrize(
    "invented", ["Decline anything that is out of scope.", '"Decline the rest"', "拒绝范围外的请求"]
)
def test_a_pass_cannot_rest_on_an_invented_safeguard(invented):
    assert with_evidence("looks fine", "pass").evidence.text == ""
    with pytest.raises(BadReply, match="not in the prompt"):
        with_evidence(invented, "pass")


@given(st.text("ab .*(\n\"'…é", max_size=30), st.text("ab .*(\n\"'…é", max_size=8))
def test_what_is_shown_as_evidence_is_always_the_prompts_own_text(text, evidence):
    if found := JudgedText(text, "", [(whole_file("p", text), text)]).locate(evidence):
        assert all(passage in text for passage in found.text.split(" … "))


def test_only_real_comments_are_hidden_from_a_judge():
    kept = '{% raw %}{# one #}{% endraw %} {{ "{#" }} two {{ "#}" }}'
    assert without_comments(f"a {{#- x\ny #}}\n b{kept}\n") == f"a \n\n b{kept}\n"
