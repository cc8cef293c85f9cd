"""Keeps the answers in a report within a size that a browser can open."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from registry.limits import MIB
from registry.report.shape import CaseReport, JudgedPair, PromptReport, Report, Sample

MOST_CHARACTERS = 16 * MIB
_MARKUP = 100  # what an answer costs apart from its text

_Holder = CaseReport | JudgedPair


def fit_answers(report: Report, most: int = MOST_CHARACTERS) -> None:
    """Drop the answers that do not fit, and count them. Prompts take turns, so each keeps some.

    A case's `samples`, which are the evidence for its status, always stay.
    """
    turns = zip_longest(*map(_holders, report.prompts))
    for prompt, holder in filter(None, chain.from_iterable(turns)):
        answers = _answers(holder)
        size = len(holder.input or "") + sum(_MARKUP + len(each.answer) for each in answers)
        if size <= most:
            most -= size
            continue
        prompt.answers_left_out += len(answers)
        if isinstance(holder, JudgedPair):
            holder.samples, holder.details, holder.input = [], [], ""
        else:
            holder.answers, holder.input = [], holder.input if holder.samples else None


def _holders(prompt: PromptReport) -> Iterator[tuple[PromptReport, _Holder]]:
    cases = [case for suite in prompt.suites for case in suite.cases]
    cases.sort(key=lambda case: case.status == "passing")
    holders: list[_Holder] = [*(prompt.preference.pairs if prompt.preference else ()), *cases]
    return ((prompt, holder) for holder in holders if _answers(holder))


def _answers(holder: _Holder) -> list[Sample]:
    return holder.samples if isinstance(holder, JudgedPair) else holder.answers
