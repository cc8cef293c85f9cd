"""The verdict, what the change excuses, what did not run, and what the run cost."""

from registry.report.blocks import Block, Headline, Paragraph, Span, Text, place
from registry.report.sections.wording import DisplayLimits, dollars, revision
from registry.report.shape import Excuse, Report, Verdict
from registry.wording import counted

_WORDS = {"pass": "Passed", "block": "Blocked", "inconclusive": "Inconclusive", "error": "Error"}
_NO_PASS_MARK = {
    "explore": "Mapped",
    "cover": "Measured",
    "generate": "Done",
    "compare": "Compared",
}
# Attack cases run in the replay, so the bare word would mislead.
_STAGES = {"attack": "attack packs"}
_EXCUSES = {
    "accepted": "Accepted regression",
    "allowed-finding": "Finding allowed in place",
    "changed-case": "Changed expectation",
    "trusted-head": "Head's settings trusted",
}


def word(report: Report, verdict: Verdict) -> str:
    """With one side there is no change to block, and a map is no pass mark."""
    if verdict == "pass" and report.command in _NO_PASS_MARK:
        return _NO_PASS_MARK[report.command]
    if report.command == "bisect":
        return "Found" if verdict == "block" else "Not found"
    if (report.command, verdict) == ("compare", "block"):
        return "Worse"
    return "Failed" if verdict == "block" and report.command != "diff" else _WORDS[verdict]


def headline(report: Report, room: DisplayLimits) -> Headline:
    return Headline(report.verdict, word(report, report.verdict), room.clip(report.headline, 2))


def other_reasons(report: Report, room: DisplayLimits) -> list[Block]:
    """One dead endpoint is the cause of many reasons, and is named once."""
    unsaid: list[str] = []
    causes = set()
    for reason in report.reasons:
        what, _, cause = reason.text.rstrip(".").partition(": ")
        if reason.text.rstrip(".") not in report.headline:
            repeated = cause in causes or cause in report.headline
            unsaid.append(
                what if repeated and not what.startswith("not evaluated") else reason.text
            )
        causes.add(cause)
    return room.bullets(unsaid, room.clip, "reason")


def is_said(report: Report, text: str) -> bool:
    return any(
        text.rstrip(".") in said
        for said in (report.headline, *(r.text for r in report.reasons[:10]))
    )


def excuses(report: Report, room: DisplayLimits) -> list[Block]:
    def describe(excuse: Excuse) -> Text:
        where = (" (", place(excuse.path, excuse.line), ")") if excuse.path else ()
        subject = Span(room.clip(excuse.subject), "code")
        reason = f": {room.clip(excuse.reason)}" if excuse.reason else ""
        return (f"{_EXCUSES[excuse.kind]}: ", subject, *where, reason)

    if not report.excuses:
        return []
    lead = Paragraph(Span("This change excuses the following. Review it by hand.", "strong"))
    return [lead, *room.bullets(report.excuses, describe, "excuse")]


def skipped(report: Report, room: DisplayLimits) -> list[Block]:
    stages: dict[str, dict[str, None]] = {}
    for entry in report.skipped:
        stages.setdefault(entry.reason, {})[_STAGES.get(entry.stage, entry.stage)] = None
    notes = [
        f"{room.clip(', '.join(names))} ({room.clip(reason).rstrip('.')})"
        for reason, names in stages.items()
    ]
    lead = Span("Not run:", "strong")
    if len(notes) > 3:
        return [Paragraph(lead), *room.bullets(notes, str, "stage")]
    return [Paragraph((lead, f" {'; '.join(notes)}."))] if notes else []


def skipped_stages(report: Report) -> str:
    return ", ".join(dict.fromkeys(_STAGES.get(s.stage, s.stage) for s in report.skipped))


def run_line(report: Report, room: DisplayLimits) -> Paragraph:
    usage = report.usage
    parts = [room.clip(" → ".join(revision(side) for side in (report.base, report.head) if side))]
    if report.shard:
        parts.append(f"shard {report.shard.index} of {report.shard.count}")
    if usage.calls or usage.cached:
        parts.append(f"{counted(usage.calls, 'call')}, {usage.cached:,} cached")
    tokens = usage.input_tokens + usage.output_tokens
    if usage.calls and (tokens or usage.cost != 0):  # an app's requests have neither
        parts.append(counted(tokens, "token"))
        parts.append("cost unknown" if usage.cost is None else dollars(usage.cost))
    return Paragraph(Span(" · ".join(parts), "muted"))


def confidence(report: Report) -> list[Block]:
    """How far the verdict can be trusted."""
    if not report.gated_suites or report.false_block_rate is None:
        return []
    if report.verdict == "block":
        text = (
            "A regression counts only when fresh draws confirm it. If no case got worse, "
            f"the chance of confirming one is at most {report.false_block_rate * 100:g}%."
        )
    else:
        text = "A case that now fails only some of the time can go unnoticed."
    return [Paragraph(Span(text, "muted"))]
