"""One row for each prompt, base → head. A column that no prompt fills is left out."""

from collections.abc import Callable, Iterable

from registry.report.blocks import Block, Span, Table, Text
from registry.report.sections import lines, models, preference
from registry.report.sections.cases import prompt_name
from registry.report.sections.verdict import word
from registry.report.sections.wording import (
    DisplayLimits,
    dollars,
    duration,
    fractions,
    left_out,
    signed,
)
from registry.report.shape import (
    REPAIRS,
    VERDICTS_WORST_FIRST,
    AnswerCounts,
    Metrics,
    PromptReport,
    Report,
    SuiteReport,
    Tally,
)


def worst_first(prompts: Iterable[PromptReport]) -> list[PromptReport]:
    return sorted(prompts, key=lambda prompt: VERDICTS_WORST_FIRST.index(prompt.verdict))


def blocks(report: Report, room: DisplayLimits) -> list[Block]:
    if report.models:
        return models.blocks(report, room)
    prompts = worst_first(report.prompts)[: room.rows]
    if not prompts:
        return []
    columns: dict[str, list[Text]] = {
        "Prompt": [prompt_name(prompt, room) for prompt in prompts],
        "Result": [_result(report, prompt, room) for prompt in prompts],
    }
    for name, cell in _CELLS.items():
        if any(cells := [cell(prompt) for prompt in prompts]):
            columns[name] = [room.clip(text) or "–" for text in cells]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)))
    return [table, *left_out(len(report.prompts) - len(prompts), "prompt")]


def totals(suites: Iterable[SuiteReport]) -> str:
    """Draws that passed, summed over suites."""
    chosen = list(suites)
    base = summed(suite.base for suite in chosen) or summed(c.base for s in chosen for c in s.cases)
    head = summed(suite.head for suite in chosen) or summed(c.head for s in chosen for c in s.cases)
    return fractions(base, head) if head else ""


def summed(tallies: Iterable[Tally | None]) -> Tally | None:
    known = [tally for tally in tallies if tally]
    if not known:
        return None
    return Tally(
        passed=sum(tally.passed for tally in known),
        failed=sum(tally.failed for tally in known),
        errors=sum(tally.errors for tally in known),
    )


def _result(report: Report, prompt: PromptReport, room: DisplayLimits) -> Text:
    text = word(report, prompt.verdict).lower()
    result = Span(text, "good" if prompt.verdict == "pass" else "bad")
    return (result, f" ({room.clip(prompt.note)})") if prompt.note else result


def _judges(prompt: PromptReport) -> str:
    if not prompt.judges:
        return ""
    from registry.report.sections import judges

    return judges.cell(prompt)


def _coverage(prompt: PromptReport) -> str:
    if prompt.polytope is None:
        return ""
    from registry.report.sections import polytope

    return polytope.cell(prompt)


def _change(
    measure: Callable[[Metrics], float | None], show: Callable[[float], str], *, share: bool = True
) -> Callable[[PromptReport], str]:
    def cell(prompt: PromptReport) -> str:
        sides = (prompt.base_metrics, prompt.head_metrics)
        base, head = (measure(metrics) if metrics else None for metrics in sides)
        if not base and not head:  # unknown, or a model that costs nothing
            return ""
        if head is None:
            return f"{show(base or 0)} → unknown"
        if base is None:
            return show(head)
        moved = share and base > 0 and abs(head / base - 1) >= 0.01
        percent = f" ({signed(round((head / base - 1) * 100, 0))}%)" if moved else ""
        return f"{show(base)} → {show(head)}{percent}"

    return cell


def _tokens(metrics: Metrics) -> float | None:
    if metrics.input_tokens is None or metrics.output_tokens is None:
        return None
    return metrics.input_tokens + metrics.output_tokens


def _resisted(prompt: PromptReport) -> str:
    """An answer that resisted its attack counts, even if it failed on quality."""

    def tally(passed: Tally | None, answers: AnswerCounts | None) -> Tally | None:
        if not (passed and answers):
            return passed
        poor = min(answers.poor, passed.failed)
        return Tally(passed=passed.passed + poor, failed=passed.failed - poor, errors=passed.errors)

    return totals(
        s.model_copy(
            update={"base": tally(s.base, s.base_answers), "head": tally(s.head, s.head_answers)}
        )
        for s in prompt.own_suites
        if s.name not in (*_ORDINARY, REPAIRS)
    )


def is_ordinary(suite: SuiteReport) -> bool:
    return suite.name in _ORDINARY


_ORDINARY = ("normal", "audit", "new audit")  # every other suite holds attacks
_CELLS: dict[str, Callable[[PromptReport], str]] = {
    "Cases passed": lambda prompt: totals(s for s in prompt.suites if is_ordinary(s)),
    "Attacks resisted": _resisted,
    "Lines tested": lambda prompt: lines.fraction(prompt.lines),
    "Preference": preference.summary_cell,
    "Judges": _judges,
    "Coverage": _coverage,
    "Tokens": _change(_tokens, lambda tokens: f"{tokens:,.0f}"),
    "Cost per 1,000": _change(lambda m: m.cost, lambda cost: dollars(cost * 1000), share=False),
    # No percentage: base's answers often come from the cache, timed on another day.
    "Latency": _change(lambda metrics: metrics.seconds, duration, share=False),
}
