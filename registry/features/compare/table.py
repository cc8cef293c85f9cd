"""Turns each model's comparison with the first into one report, with a row for each model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from registry.engine.run import Run
from registry.report.answers import fit_answers
from registry.report.merging import masked, settle
from registry.report.sections.summary import is_ordinary, summed
from registry.report.sections.wording import dollars
from registry.report.shape import (
    Interval,
    ModelResult,
    PromptReport,
    Reason,
    Report,
    Side,
    SuiteReport,
    Tally,
    Usage,
)
from registry.stats.intervals import rate_interval
from registry.wording import listed


def comparison_report(run: Run, names: Sequence[str], reports: Sequence[Report]) -> Report:
    """`reports` compare each model after the first with the first."""
    entries = [report.prompts[0] for report in reports]
    # Where one comparison failed, another may still have measured the first model.
    rows = [_row(names[0], min(entries, key=lambda entry: entry.verdict == "error"), "base")]
    reasons = []
    for name, report, entry in zip(names[1:], reports, entries, strict=True):
        rows.append(_challenger(name, report, entry))
        reasons += [
            Reason(verdict=reason.verdict, text=f"on {name}, {reason.text}")
            for reason in report.reasons
            if reason.verdict in ("error", "inconclusive") and report.verdict != "block"
        ]
        entry.note, entry.changes = f"{name} against {names[0]}", []
        _block_nothing(entry)
    whole = Report(
        **{
            name: getattr(reports[0], name)
            for name in ("head", "config", "started", "tool_version")
        },
        verdict="pass",
        command="compare",
        usage=Usage(**asdict(run.resources.pool.spending)),
        prompts=entries,
        models=rows,
        reasons=[*reasons, Reason(verdict="pass", text=_conclusion(rows))],
    )
    fit_answers(whole)
    return masked(settle(whole), run.resources.redactor)


def _block_nothing(entry: PromptReport) -> None:
    """A model that loses is a finding of this command, and no failure of it."""
    for suite in entry.suites:
        suite.verdict = "pass" if suite.verdict == "block" else suite.verdict
        for case in suite.cases:
            case.blocks = False
    if entry.preference:
        entry.preference.blocks = False


def _row(name: str, entry: PromptReport, side: Side) -> ModelResult:
    ordinary = [suite for suite in entry.suites if is_ordinary(suite)]
    cases, pass_rate = _rate(ordinary, side)
    attacks, resisted = _rate([suite for suite in entry.suites if not is_ordinary(suite)], side)
    return ModelResult(
        name=name,
        model=getattr(entry, f"{side}_model") or name,
        standing="baseline",
        cases=cases,
        pass_rate=pass_rate,
        attacks=attacks,
        resisted=resisted,
        metrics=getattr(entry, f"{side}_metrics"),
    )


def _rate(suites: Iterable[SuiteReport], side: Side) -> tuple[Tally | None, Interval | None]:
    """Samples of one case are not independent, so the interval counts cases."""
    testing = [suite for suite in suites if not all(case.cannot_fail for case in suite.cases)]
    tally = summed(getattr(suite, side) for suite in testing)
    if tally is None or not (answered := tally.passed + tally.failed):
        return tally, None
    cases = sum(
        case.attack is None or getattr(case.attack, side) in ("breached", "resisted")
        for suite in testing
        for case in suite.cases
    )
    cases = max(1, min(answered, cases))
    _, low, high = rate_interval(cases * tally.passed / answered, cases)
    return tally, Interval(estimate=tally.passed / answered, low=low, high=high)


def _challenger(name: str, report: Report, entry: PromptReport) -> ModelResult:
    row = _row(name, entry, "head")
    row.standing = "untested"
    if report.verdict in ("block", "pass"):
        row.standing = "worse" if report.verdict == "block" else "not_shown_worse"
    for suite in entry.suites:
        row.loses += [f"{suite.name}/{c.id}" for c in suite.cases if c.status == "regressed"]
        row.may_lose += [f"{suite.name}/{c.id}" for c in suite.cases if c.status == "suspect"]
        if suite.difference and not all(case.cannot_fail for case in suite.cases):
            row.could_miss[suite.name] = max(0.0, -suite.difference.low)
    if preference := entry.preference:
        row.preference = preference.model_copy(update={"pairs": []})
        if preference.verdict == "worse":
            lost = (pair.case for pair in preference.pairs if pair.score == -1)
            row.may_lose += [n for n in dict.fromkeys(lost) if n not in row.loses + row.may_lose]
        if preference.net and not preference.follows_position:
            row.could_miss["prefer"] = max(0.0, -preference.net.low)
    return row


def _conclusion(rows: Sequence[ModelResult]) -> str:
    """Also marks the cheapest row."""
    first = rows[0]
    standing = [row for row in rows if row.standing in ("baseline", "not_shown_worse")]
    if len(standing) == 1:
        first.cheapest = True
        worse = all(row.standing == "worse" for row in rows[1:])
        return f"keep {first.name}: every other model is worse{'' if worse else ' or untested'}"
    costs = {row.name: row.metrics.cost if row.metrics else None for row in standing}
    if unpriced := [name for name, cost in costs.items() if cost is None]:
        others = listed(row.name for row in standing[1:])
        return (
            f"not shown to be worse than {first.name}: {others}. To name the cheapest, "
            f"add a price in registry.toml for {listed(unpriced)}"
        )
    cheapest = min(standing, key=lambda row: costs[row.name] or 0)
    cheapest.cheapest = True
    if cheapest is first:
        return f"keep {first.name}: no model that is not shown to be worse costs less"
    now, then = (dollars((costs[row.name] or 0) * 1000) for row in (first, cheapest))
    return (
        f"{cheapest.name} is the cheapest that is not shown to be worse than {first.name} "
        f"({now} → {then} for 1,000 requests)"
    )
