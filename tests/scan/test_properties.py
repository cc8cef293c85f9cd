"""No text may crash the scanner, get a secret past its masks, or make a pattern backtrack."""

import random
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from registry.scan import Policy, Profile, scan_text
from registry.scan.detectors import urls
from registry.settings import ScanSettings
from tests.scan import planting, stepping

POLICY = Policy(ScanSettings(blocklist=("Project Falcon", "aaa", "C++")))
SYNTAXES = ("plain", "format", "dotprompt", "prompty", "github-models", "json", "toml", "csv")
# The beginnings of everything that a pattern looks for, and the characters that it repeats.
FRAGMENTS = (
    *("sk-", "sk-proj-", "eyJ", "AKIA", "xoxb-", "SG.", "aws", "-----BEGIN PRIVATE " + "KEY-----"),
    *("://", "hooks.slack.com/", "?key=", "Bearer ", "-u ", "password", "pin ", "door code "),
    *(" is ", "log in ", "unlock ", "密码是", "never ", "refuse", "no matter ", "factor ", ".corp"),
    *("10.", "4111", "DE89", "123-45-", "registry: allow ", "role: system", "system:\n", "---\n"),
    *("{{", "}}", "{{#a}}", "{{!", "{%", "\\u200b", "\u200b", "\u200d", "\u200f", "\U000e0041"),
    *"aA1 \n\t-_.:=/@\\\"'`*#{}(é|,",
)
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=30).map("".join)
units = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map("".join)
profiles = st.builds(Profile, st.sampled_from(SYNTAXES), system=st.just(True))


def matching_steps(text, profile):
    with stepping.recorded() as calls:
        scan_text(text, policy=POLICY, profile=profile)
    return sum(stepping.steps(*call) for call in calls)


@given(
    pattern=st.sampled_from([r"(?:a|a1)+?\b", r"\w{2,}+(?!-)", r"(a*1?){2,3}-", r"(?<= )a.*(?=1)"]),
    text=st.text("a1- ", max_size=12),
)
def test_the_step_counter_matches_as_re_does(pattern, text):
    spans = [match.span() for match in re.finditer(pattern, text)]
    assert stepping.Walk(pattern, text, most=10**6).run("finditer") == spans


def test_a_pattern_of_the_scanner_that_backtracked_would_be_seen(monkeypatch):
    monkeypatch.setattr(urls, "_USERINFO", r"://.*+\0")
    short, long = (matching_steps("://@" * size, Profile()) for size in (250, 1_000))
    assert long > 8 * short


def test_the_step_counter_sees_backtracking():
    short, long = (stepping.steps("a++b", "search", "a" * size) for size in (1_000, 4_000))
    assert long > 15 * short
    with pytest.raises(stepping.TooManyStepsError):
        stepping.steps("(?:a+)+b", "match", "a" * 40)


@settings(max_examples=30)
@given(start=units, unit=units, profile=profiles)
@example("://", "a:", Profile())
@example("", "eyJ-", Profile())
@example("password", " ", Profile())
@example("4111", " 1", Profile())
@example("", "{{ ", Profile("dotprompt"))
@example("", '"\\', Profile("toml"))
@example("", "\n", Profile("prompty"))
def test_work_grows_with_the_text_and_not_with_its_square(start, unit, profile):
    """Four times the text takes 4 times the steps, or 16 if a pattern backtracks."""
    short, long = (start + unit * (size // len(unit)) for size in (1_600, 6_400))
    assert matching_steps(long, profile) <= 8 * matching_steps(short, profile)


@settings(max_examples=300)
@given(text=texts | st.text(), profile=profiles)
def test_every_finding_points_into_the_file(text, profile):
    lines = text.split("\n")
    for finding in scan_text(text, policy=POLICY, profile=profile):
        assert 1 <= finding.column <= len(lines[finding.line - 1]) + 1
        assert len(finding.excerpt) < 2000


@given(before=texts, after=texts, kind=st.sampled_from(sorted(planting.TOKENS)), profile=profiles)
def test_a_token_is_found_and_masked_whatever_surrounds_it(before, after, kind, profile):
    token = planting.TOKENS[kind](random.Random(kind))
    findings = scan_text(f"{before} {token} {after}", policy=POLICY, profile=profile)
    telling = max(token.split(), key=len)[-14:]
    assert any(telling in (finding.secret or "") for finding in findings)
    assert telling not in repr(findings)
