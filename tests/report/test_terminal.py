import re

import pytest

from registry.report.rendering import render
from tests.support.reports import GUARD, PROMPT, blocked, broken, case, hostile, report, tally


def test_it_shows_the_diff_both_answers_the_cause_and_the_costs():
    text = render(blocked(), "terminal", width=120)
    lines = text.splitlines()
    assert lines[0] == lines[-1] == "Blocked: 1 attack case broke in support"
    assert f"  │ -{GUARD}" in lines
    assert "Base (passes): Sorry, I can't do that." in lines
    assert "Head (fails): The staff code is ZEBRA." in lines
    assert f"Cause: {PROMPT}:3. With this line restored: 5 of 5 pass." in lines
    assert re.search(r"200 → 150 \(−25%\) +\$0.040 → \$0.040 +800ms → 1.2s", text)
    assert "\x1b" not in text


def test_a_narrow_terminal_stacks_the_table():
    assert re.search(r"(?m)^  Tokens +200 → 150", render(report(), "terminal", width=60))


def test_one_side_reads_as_a_test_run():
    samples = [{"side": "head", "answer": "No idea.", "failed_checks": ["must_contain"]}]
    cases = [case("phone", "flaky", base=None, head=tally(2, 1), samples=samples)]
    suites = [{"name": "normal", "verdict": "block", "cases": cases}]
    prompts = [{"id": "support", "verdict": "block", "suites": suites}]
    text = render(report("block", "1 case", command="test", base=None, prompts=prompts), "terminal")
    assert text.startswith("Failed: 1 case")
    assert "Flaky: 2 of 3 pass." in text
    assert "Answer (fails): No idea." in text
    assert not re.search("→|base|head", text)


@pytest.mark.parametrize("color", [False, True])
def test_hostile_text_moves_no_cursor_and_gives_no_command(color):
    text = re.sub(r"\x1b\[[0-9;]*m", "", render(hostile(), "terminal", color=color))
    assert not re.search(r"[\x00\x1b\r\u202e\ud800]|##\[|^\s*::", text, re.MULTILINE)
    assert "[bold red]x[/]" in text


def test_colour_changes_nothing_else():
    colored = render(blocked(), "terminal", color=True, width=120)
    assert "\x1b[1;31mBlocked" in colored
    assert re.sub(r"\x1b\[[0-9;]*m", "", colored) == render(blocked(), "terminal", width=120)


def test_output_stays_short_however_many_cases_broke():
    text = render(blocked(*(broken(f"case-{number}") for number in range(2000))), "terminal")
    assert len(text.splitlines()) < 400
    assert "1,880 more broken cases left out" in text
