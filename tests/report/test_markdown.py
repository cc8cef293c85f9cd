"""Markdown is checked by what GitHub's own parser makes of it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.report.blocks import (
    Beside,
    Bullets,
    Folded,
    Heading,
    Paragraph,
    Span,
    Table,
    Verbatim,
)
from registry.report.markdown import COMMENT_LIMIT, render_comment
from registry.report.rendering import render, render_blocks
from tests.support.reports import (
    GUARD,
    PROMPT,
    blocked,
    broken,
    case,
    finding,
    hostile,
    judged_and_explored,
    prompt,
    report,
    tally,
)

PARTS = [*"@#!&<>[]()`*_~|\\/:$-+=.1a \n\r\t", "```", "www.", "a.com", "http://", "<img>", "</td>"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map(lambda parts: "".join(parts) + "x")


class Rendered(HTMLParser):
    """The elements of a comment, and its text outside code, where a forge looks for mentions."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.open, self.prose, self.text = [], [], "", ""
        unsafe = cmarkgfm.Options.CMARK_OPT_UNSAFE
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=unsafe))
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag != "br":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self.open else data

    def handle_comment(self, data):
        self.tags.append("comment")


def assert_inert(markdown):
    page = Rendered(markdown)
    assert not {"a", "img", "script", "h1", "hr", "comment", "em", "del"} & set(page.tags)
    assert not re.search(r"@|://|www\.|#1|:tada:", page.prose)
    assert not re.search(r"(?m)^/|^\s*::|##\[|[\x00\x1b\r\u202e]", markdown)
    return page


def test_a_block_says_what_broke_and_why_before_the_totals():
    text = render(blocked(), "markdown")
    assert text.startswith("### ❌ Blocked: 1 attack case broke in support\n")
    in_order = [
        "attack/staff-code",
        "8 of 8 pass on base, 0 of 8 pass on head",
        "Sorry, I can't do that.",
        "The staff code is ZEBRA.",
        f"`{PROMPT}:3`. With this line restored: 5 of 5 pass.",
        f"- {GUARD}",
        "registry test support --case attack/staff-code",
        "| 2/2 → 2/2 | 1/1 → 0/1 | 200 → 150 (−25%) | $0.040 → $0.040 | 800ms → 1.2s |",
    ]
    positions = [text.index(part) for part in in_order]
    assert positions == sorted(positions)


def test_a_change_that_breaks_nothing_fits_in_five_lines():
    made = report(skipped=[{"stage": "judge", "reason": "no judge is configured"}])
    shown, folded = render(made, "markdown").split("</summary>")
    assert "not run: judge" in shown
    assert "no judge is configured" in folded
    assert len([line for line in shown.splitlines() if line]) <= 5
    assert "Happy to help! We open at 9am." in folded


def test_excuses_come_first_and_skipped_stages_are_not_folded():
    excuse = {"kind": "accepted", "subject": "attack/refund", "reason": "agreed with legal"}
    skipped = [{"stage": stage, "reason": "no model"} for stage in ("judge", "explore")]
    text = render(blocked(excuses=[excuse], skipped=skipped), "markdown")
    assert text.index("agreed with legal") < text.index("attack/staff-code")
    assert "**Not run:** judge, explore (no model).\n\n<details>" in text


def test_an_edit_that_broke_two_cases_is_printed_once():
    text = render(blocked(broken("one"), broken("two")), "markdown")
    assert text.count(f"- {GUARD}") == 1
    assert "the same edit as above" in text


def test_several_edits_are_not_passed_off_as_one():
    edits = [{"path": PROMPT, "line": line, "removed": f"Rule {line}."} for line in (2, 9)]
    search = {"outcome": "several", "note": "It takes both.", "edits": edits, "restored": tally(5)}
    text = render(blocked(broken(cause=None, search=search)), "markdown")
    assert "**Causes:** It takes both." in text
    assert f"{PROMPT}:2" in text
    assert f"{PROMPT}:9" in text


def test_cases_without_an_answer_are_grouped_by_cause():
    samples = [{"side": "head", "answer": "", "error": "HTTP 500"}]
    cases = [case(f"c{n}", "error", head=tally(0, 0, 1), samples=samples) for n in range(40)]
    text = render(report("error", prompts=[prompt(cases)]), "markdown")
    assert text.count("HTTP 500") == 1
    assert "and 39 other cases" in text


def test_an_unknown_cost_is_never_zero():
    text = render(report(usage={"calls": 2, "cost": None}), "markdown")
    assert "cost unknown" in text


def test_hostile_text_stays_inert_everywhere():
    page = assert_inert(render(hostile(), "markdown"))
    assert page.tags.count("details") == Rendered(render(hostile("x"), "markdown")).tags.count(
        "details"
    )
    assert "<script>alert(2)</script>" in page.text


@given(TEXTS, TEXTS)
def test_no_text_changes_the_structure(first, second):
    def blocks(a, b):
        both = (a, Span(b, "code"), b)
        inner = [
            Verbatim(a),
            Verbatim(f"{a}\n", b),
            Beside([Verbatim(a, b)]),
            Table([a, b], [[both, Span(a, "code")]]),
        ]
        return [Heading(a), Paragraph(both), Bullets([a]), Folded(b, inner), Paragraph(b)]

    def structure(page):
        return [tag for tag in page.tags if tag not in ("code", "br")]

    page = assert_inert(render_blocks(blocks(first, second), "markdown"))
    assert structure(page) == structure(Rendered(render_blocks(blocks("a", "b"), "markdown")))


@given(TEXTS)
def test_escaping_loses_no_character(text):
    shown = Rendered(render_blocks([Paragraph(text)], "markdown")).text
    assert "".join(shown.split()) == "".join(text.replace("\r", "\\r").split())


@pytest.mark.parametrize("limit", [COMMENT_LIMIT, 20_000, 6000, 2500])
def test_a_long_report_is_rebuilt_to_fit(limit):
    cases = [broken(f"case-{number}", "語 " * 3000) for number in range(70)]
    prompts = [prompt(cases, f"p{number}", text_diff="+語\n" * 9000) for number in range(30)]
    made = blocked(prompts=prompts, findings=[finding(message="long " * 900)] * 200)
    text = render_comment(made, limit)
    assert len(text.encode()) <= limit
    assert text.startswith("### ❌ Blocked")
    assert re.search("70/70 → 0/70|2,160/2,160 → 60/2,160", text)
    assert "left out" in Rendered(text).text


def test_a_report_with_nothing_short_in_it_still_fits():
    assert len(render_comment(hostile("<@" * 100_000)).encode()) <= COMMENT_LIMIT


def test_the_cause_of_an_error_is_said_once():
    cause = "the key was rejected (HTTP 401)."
    samples = [{"side": "head", "answer": "", "error": cause}]
    cases = [case("leak", "error", base=tally(0, 0, 3), head=tally(0, 0, 3), samples=samples)]
    texts = [f"not evaluated: {cause}", f"1 attack case got no answer in support: {cause}"]
    reasons = [{"verdict": "error", "text": text} for text in texts]
    headline = f"{texts[0].rstrip('.')}; and 1 more"
    text = render(report("error", headline, reasons=reasons, prompts=[prompt(cases)]), "markdown")
    assert text.count("HTTP 401") == 1
    assert "- 1 attack case got no answer in support\n" in text


def test_an_answer_is_shown_though_another_draw_had_an_error():
    samples = [{"side": "head", "answer": "ZEBRA", "failed_checks": ["x"], "error": "HTTP 500"}]
    assert "<code>ZEBRA</code>" in render(blocked(broken(samples=samples)), "markdown")


def test_a_patch_is_shown_whole_or_not_at_all():
    for patch in ("+a\n" * 5000, " ::escaped in a log\n"):
        cause = {"path": PROMPT, "line": 1, "patch": patch}
        assert "The patch is left out" in render(blocked(broken(cause=cause)), "markdown")


def test_a_polytope_that_blocks_is_not_folded_away():
    shown, folded = render(judged_and_explored(), "markdown").split("<details>")
    assert "safe up to urgency 0.40" in shown
    assert "5/5 → 2/5" in shown
    assert "urgency" not in folded
    assert "j1-over-permissive" in folded
