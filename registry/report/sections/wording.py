"""Counts, rates and amounts, worded alike in every format, and how much each format may show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from registry.report.blocks import Block, Bullets, Paragraph, Span, Text
from registry.report.shape import CaseReport, Interval, PromptReport, Revision, SuiteReport, Tally
from registry.wording import counted

T = TypeVar("T")


@dataclass(frozen=True)
class DisplayLimits:
    cases: int  # shown in full, with their answers
    rows: int  # of one list or table
    characters: int  # of one answer or message
    prompts: int  # whose details are shown
    case_patches: bool = True  # false where one repair stands for them all

    def clip(self, text: str, times: int = 1) -> str:
        kept = self.characters * times
        if len(text) <= kept:
            return text
        return f"{text[:kept]}… ({len(text) - kept:,} more characters left out)"

    def bullets(self, items: Sequence[T], describe: Callable[[T], Text], noun: str) -> list[Block]:
        if not items:
            return []
        shown = [describe(item) for item in items[: self.rows]]
        return [Bullets(shown), *left_out(len(items) - len(shown), noun)]


def left_out(number: int, noun: str) -> list[Block]:
    if number <= 0:
        return []
    note = f"{counted(number, f'more {noun}')} left out here. The JSON report has everything."
    return [Paragraph(Span(note, "muted"))]


def fraction(tally: Tally | None) -> str:
    """Passes out of answers. An error is no answer, so it is counted apart."""
    if tally is None:
        return "–"
    if tally.errors and not tally.passed + tally.failed:
        return counted(tally.errors, "error")
    text = f"{tally.passed:,}/{tally.passed + tally.failed:,}"
    return f"{text} ({counted(tally.errors, 'error')})" if tally.errors else text


def fractions(base: Tally | None, head: Tally | None) -> str:
    return fraction(head) if base is None else f"{fraction(base)} → {fraction(head)}"


def passes(tally: Tally, passing: str = "pass") -> str:
    text = f"{tally.passed:,} of {tally.passed + tally.failed:,} {passing}"
    return f"{text}, {counted(tally.errors, 'error')}" if tally.errors else text


def case_counts(case: CaseReport) -> str:
    if case.head is None:
        return "not run"
    if case.base is None:
        return passes(case.head)
    return f"{passes(case.base)} on base, {passes(case.head)} on head"


def points(interval: Interval) -> str:
    estimate, low, high = (
        signed(share * 100) for share in (interval.estimate, interval.low, interval.high)
    )
    return f"{estimate} points (95% interval {low} to {high})"


def suite_change(suite: SuiteReport) -> str:
    """The first round's interval can contradict what the reruns showed, and is then left out."""
    if (interval := suite.difference) is None:
        return "–"
    if has_interval(suite):
        return points(interval)
    if interval.high >= 0:
        return "a regression, confirmed by reruns"
    return f"{signed(interval.estimate * 100)} points at first, not confirmed by reruns"


def has_interval(suite: SuiteReport) -> bool:
    if suite.difference is None:
        return False
    if suite.dropped or any(case.status == "regressed" for case in suite.cases):
        return suite.difference.high < 0
    return suite.difference.high >= 0 or suite.verdict != "pass"


def signed(number: float) -> str:
    text = f"{number:+.0f}" if abs(number) >= 10 else f"{number:+.1f}".removesuffix(".0")
    return "0" if text in ("+0", "-0") else text.replace("-", "−")


def dollars(amount: float) -> str:
    if amount == 0 or amount >= 0.1:
        return f"${amount:,.2f}"
    if amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.3f}" if amount >= 0.01 else f"${amount:.4f}"


def duration(seconds: float) -> str:
    return f"{seconds:,.1f}s" if seconds >= 1 else f"{seconds * 1000:.0f}ms"


def revision(side: Revision) -> str:
    if side.commit is None:
        return side.ref
    short = side.commit[:7]
    return short if side.commit.startswith(side.ref) else f"{side.ref} ({short})"


def versions(prompt: PromptReport) -> str:
    """Such as "01 → 02", or nothing for a prompt without versions."""
    named = dict.fromkeys(filter(None, (prompt.base_version, prompt.head_version)))
    return " → ".join(named)
