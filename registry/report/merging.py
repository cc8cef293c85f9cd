"""Joining parts of a report into one verdict, and masking secrets before it leaves the process."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from registry.errors import RegistryError
from registry.redaction import Redactor
from registry.report.answers import fit_answers
from registry.report.shape import (
    VERDICTS_WORST_FIRST,
    Metrics,
    Part,
    PromptReport,
    Reason,
    Report,
    Usage,
    worst,
)
from registry.wording import counted, listed, shortened

P = TypeVar("P", bound=Part)
_IN_HEADLINE = 2
_LONGEST = {"answer": 20_000, "input": 2_000, "details": 2_000, "error": 2_000, "message": 2_000}
# Names and codes that readers match on. A short secret, such as a PIN, can occur in one by chance.
_NOT_PROSE = {"commit", "content_hash", "run", "started", "tool_version", "path", "id", "rule"}


def merge_prompts(entries: Iterable[PromptReport]) -> list[PromptReport]:
    """One entry for each comparison, in the order of their ids."""
    merged: dict[tuple[str, str, str], PromptReport] = {}
    for entry in entries:
        key = (entry.id, entry.head_version or "", entry.base_version or "")
        if key not in merged:
            merged[key] = entry.model_copy()
            continue
        whole = merged[key]
        for name, value in entry:
            known = getattr(whole, name)
            if name in ("suites", "judges"):
                value = [*known, *value]
            elif name == "verdict":
                value = worst([known, value])
            elif isinstance(known, Metrics) and value:
                value = _pooled(known, value)
            setattr(whole, name, value or known)
    return [merged[key] for key in sorted(merged)]


def _pooled(first: Metrics, second: Metrics) -> Metrics:
    answers = first.answers + second.answers
    means = {
        name: (mean * first.answers + other * second.answers) / answers
        for name, mean in first
        if name != "answers" and mean is not None and (other := getattr(second, name)) is not None
    }
    return Metrics(answers=answers, **means)


def settle(report: Report) -> Report:
    """Derive the verdict, headline and exit status from the reasons."""
    reasons = sorted(
        _distinct(report.reasons),
        key=lambda r: (
            VERDICTS_WORST_FIRST.index(r.verdict),
            not r.text.startswith("not eval"),
            r.text,
        ),
    )
    report.reasons, report.verdict = reasons, worst(reason.verdict for reason in reasons)
    report.findings, report.excuses = _distinct(report.findings), _distinct(report.excuses)
    report.skipped = _distinct(report.skipped)
    report.headline = _headline(report, [r for r in reasons if r.verdict == report.verdict])
    statuses = {"pass": 0, "inconclusive": int(report.inconclusive_blocks), "block": 1, "error": 2}
    report.exit_status = statuses[report.verdict]
    return report


def _distinct(parts: Sequence[P]) -> list[P]:
    return list({tuple(part): part for part in parts}.values())


def _headline(report: Report, deciding: list[Reason]) -> str:
    """A pass says what was shown, and then what it would otherwise hide."""
    shown = 1 if report.verdict == "error" else _IN_HEADLINE
    grounds = _clauses([reason for reason in deciding if not reason.caveat], shown)
    if report.verdict == "pass":
        grounds = "; ".join(filter(None, (_improved(report), grounds)))
        grounds = _what_passed(report, grounds)
    caveats = _clauses([reason for reason in deciding if reason.caveat], shown)
    if report.verdict in ("pass", "inconclusive"):
        caveats = "; ".join(filter(None, (caveats, _drafted_losses(report))))
    return ", but ".join(filter(None, (grounds, caveats)))


def _clauses(reasons: Sequence[Reason], shown: int) -> str:
    more = f"; and {len(reasons) - shown} more" if len(reasons) > shown else ""
    return "; ".join(reason.text.rstrip(".") for reason in reasons[:shown]) + more


def _improved(report: Report) -> str:
    suites = (suite for prompt in report.prompts for suite in prompt.own_suites)
    statuses = Counter(case.status for suite in suites for case in suite.cases)
    more = f", and {statuses['fixed']:,} more may have" if statuses["fixed"] else ""
    return f"{counted(statuses['improved'], 'case')} improved{more}" if statuses["improved"] else ""


def _drafted_losses(report: Report) -> str:
    """They never block, but they are what a reviewer most needs to read."""
    suites = (suite for prompt in report.prompts for suite in prompt.suites if suite.is_drafted)
    lost = sum(case.status == "regressed" for suite in suites for case in suite.cases)
    return f"head fails {counted(lost, 'drafted case')} that base passes" if lost else ""


def _what_passed(report: Report, news: str) -> str:
    """`news` is what the stages reported, such as an improvement."""
    lines = _lines_tested(report)
    if report.base is None:
        return news or lines or _cases_passed(report)
    return "; ".join(filter(None, (news, lines) if news else (lines, _cases_passed(report))))


def _lines_tested(report: Report) -> str:
    if not (lines := [line for prompt in report.prompts for line in prompt.lines]):
        return ""
    many = counted(len(lines), "line" if report.base is None else "changed line")
    tested = sum(line.status == "tested" for line in lines)
    said = f"{tested:,} of {many} {'is' if len(lines) == 1 else 'are'} tested"
    if unresolved := sum(line.status == "unresolved" for line in lines):
        said += f" ({unresolved:,} unresolved)"
    return said


def _cases_passed(report: Report) -> str:
    cases = [case for p in report.prompts for suite in p.own_suites for case in suite.cases]
    cases = [case for case in cases if case.head]
    prompts = counted(len({prompt.id for prompt in report.prompts}), "prompt")
    if report.base is None:
        failing = sum(bool(case.head and case.head.failed) for case in cases)
        excused = f", and {failing} failed without blocking" if failing else ""
        return (
            f"{counted(len(cases) - failing, 'case')} passed{excused}"
            if cases
            else f"{prompts} checked"
        )
    if not cases and (compared := [p.id for p in report.prompts if p.preference]):
        return f"the answers of {listed(compared)} got no worse"
    if not cases and report.shard and report.shard.index > 1:  # the first is dealt work first
        return "this shard had nothing to run"
    if not cases:
        return (
            "nothing needed a replay" if report.prompts or report.excuses else "no prompt changed"
        )
    accepted = any(excuse.kind == "accepted" for excuse in report.excuses)
    found = "no regression beyond those accepted" if accepted else "no regression"
    said = f"{found} in {counted(len(cases), 'case')} of {prompts}"
    level = dict.fromkeys(p.id for p in report.prompts if p.preference and p.preference.not_worse)
    return f"{said}; the answers of {listed(level)} got no worse" if level else said


def merge_shards(reports: Sequence[Report]) -> Report:
    """The report that one machine would have written. A whole report is returned as it is."""
    if len(reports) == 1 and reports[0].shard is None:
        return reports[0]
    _refuse_incomplete(reports)
    ordered = sorted(reports, key=lambda report: report.shard.index if report.shard else 0)
    totals = {
        name: None if None in (values := [getattr(r.usage, name) for r in ordered]) else sum(values)
        for name in Usage.model_fields
    }
    joined = {
        name: [item for report in ordered for item in getattr(report, name)]
        for name in ("skipped", "findings", "reasons", "excuses", "prompts")
    }
    joined["prompts"] = merge_prompts(joined["prompts"])
    rest = {"usage": Usage.model_validate(totals), "shard": None}
    whole = ordered[0].model_copy(update={**joined, **rest})
    # A shard's repair does nothing for what blocks in another.
    first, *others = [report for report in ordered if report.verdict == "block"] or ordered
    whole.repair = None if others else first.repair
    fit_answers(whole)
    return settle(whole)


def _refuse_incomplete(reports: Sequence[Report]) -> None:
    shards = [report.shard for report in reports if report.shard]
    if len(shards) < len(reports):
        raise RegistryError(
            "Only shards of one run merge, and one of these reports is a whole run."
        )
    if len({(shard.run, shard.count) for shard in shards}) > 1:
        raise RegistryError(
            "These shards come from different runs: their commits, settings or shard counts differ."
        )
    count, indexes = shards[0].count, [shard.index for shard in shards]
    if repeated := sorted({index for index in indexes if indexes.count(index) > 1}):
        raise RegistryError(f"Shard {repeated[0]}/{count} is given twice. Pass each shard once.")
    if len(indexes) < count:
        missing = (f"{n}/{count}" for n in range(1, min(count, 1000) + 1) if n not in indexes)
        raise RegistryError(f"Shard {listed(missing)} is missing. A verdict needs all {count}.")


_NOT_PROSE |= {"measure", "standing"}
_NOT_PROSE |= {"verdict", "status", "side", "severity", "kind", "stage", "outcome", "command"}
_SHORTEST_SECRET = 3


def masked(report: P, redactor: Redactor, secrets: Collection[str] = ()) -> P:
    """Masks in place, and shortens only afterwards, so that no half of a secret is left."""
    for secret in secrets:
        redactor.add(secret, shortest=_SHORTEST_SECRET)
    _clean(report, "", redactor)
    return report


def _clean(value: Any, name: str, redactor: Redactor) -> Any:
    if isinstance(value, str):
        # A lone surrogate, from a model or a file name, cannot be written as JSON.
        text = value if value.isascii() else value.encode(errors="replace").decode()
        text = text if name in _NOT_PROSE else redactor.text(text)
        return shortened(text, _LONGEST.get(name, len(text)))
    if isinstance(value, list):
        return [_clean(item, name, redactor) for item in value]
    if isinstance(value, dict):
        return {key: _clean(item, name, redactor) for key, item in value.items()}
    if isinstance(value, BaseModel):
        fields = value.__dict__
        for key, item in fields.items():
            if item and not isinstance(item, int | float):
                fields[key] = _clean(item, key, redactor)
    return value
