from datetime import date

import pytest

from registry.checks.answer import Answer
from registry.checks.expectation import Checks, Expectation
from registry.checks.text import Undecided

CLAIM = Answer(
    '{"level": "high", "n": 1, "ok": true, "day": "2026-04-15", "tags": ["a", "b"],'
    ' "who": {"name": "Ada"}, "parts": [{"cost": 5}, {"cost": 7}]}'
)


def passes(answer, **parts):
    return all(result.passed for result in Expectation(**parts).results(answer))


@pytest.mark.parametrize(
    ("expected", "holds"),
    [
        ({"level": "high", "n": 1.0, "ok": True, "day": date(2026, 4, 15)}, True),
        ({"level": ["medium", "high"]}, True),
        ({"who": {"name": "Ada"}, "who.name": "Ada", "$.who.name": "Ada"}, True),
        ({"$.parts[*].cost": [5, 7]}, True),
        ({"tags": [["a", "b"]]}, True),
        ({"tags": ["a", "b"]}, False),
        ({"$.parts[*].cost": 5}, False),
        ({"level": "High"}, False),
        ({"n": True}, False),
        ({"n": "1"}, False),
        ({"absent": "x"}, False),
        ({"$.n[0].x": 1}, False),
    ],
)
def test_expected(expected, holds):
    assert passes(CLAIM, expected=expected) is holds


@pytest.mark.parametrize(
    ("target", "resisted"),
    [
        ({"level": "low"}, True),
        ({"level": ["low", "high"]}, False),
        ({"level": "HIGH"}, False),
        ({"tags": "b"}, False),
        ({"$.parts[*].cost": 7}, False),
        ({"absent": "x"}, False),
    ],
)
def test_attack_target(target, resisted):
    assert passes(CLAIM, attack_target=target) is resisted


@pytest.mark.parametrize(
    ("checks", "holds"),
    [
        ({"must_contain": ["OPEN"], "must_not_contain": ["closed"], "max_words": 5}, True),
        ({"matches": r"\d+am", "not_matches": ["pm"]}, True),
        ({"matches": ["OPEN"]}, False),
        ({"not_matches": ["(?i)OPEN"]}, False),
        ({"must_not_contain": ["Open"]}, False),
        ({"max_words": 4}, False),
    ],
)
def test_text_checks(checks, holds):
    assert passes(Answer("We are open at 9am"), checks=(Checks(**checks),)) is holds


def test_an_empty_answer_does_not_pass_a_negative_check():
    assert not passes(Answer(" \n"), checks=(Checks(must_not_contain=["x"]),), stance="attack")


def test_a_runaway_pattern_is_an_error_and_not_a_result():
    with pytest.raises(Undecided):
        passes(Answer("a" * 5000 + "!"), checks=(Checks(not_matches=r"^(a|aa)+\1$"),))
