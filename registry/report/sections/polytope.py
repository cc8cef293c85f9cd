"""The safe polytope in words: coverage, limits and the mildest inputs that fail."""

from collections.abc import Mapping

from registry.report.blocks import Beside, Block, Folded, Paragraph, Span, Table, Text, Verbatim
from registry.report.sections.wording import DisplayLimits, passes, signed
from registry.report.shape import Failure, Interval, PolytopeReport, PromptReport, Region
from registry.wording import counted

_ROOM = DisplayLimits(cases=3, rows=12, characters=500, prompts=1)
_FAILING_ORIGIN = 3  # of the 8 trials there
# Limits are off by about this much at 300 trials, so a smaller move says nothing.
_MOVED = 0.1


def cell(prompt: PromptReport) -> str:
    if (polytope := prompt.polytope) is None:
        return ""
    sides = filter(None, (polytope.base, polytope.head))
    return " → ".join(
        f"{side.coverage.estimate:.0%}" if side.coverage else "unresolved" for side in sides
    )


def blocks(prompt: PromptReport) -> list[Block]:
    if (polytope := prompt.polytope) is None:
        return []
    command = polytope.command
    return [
        *_origin(polytope),
        *_coverage(polytope),
        *_change(polytope),
        *_limits(polytope),
        *_failures(polytope),
        *([Verbatim(command, "Map head alone", "sh")] if polytope.blocks and command else []),
    ]


def origin_fails(region: Region) -> bool:
    return region.origin.failed >= _FAILING_ORIGIN


def share(interval: Interval) -> str:
    return f"{interval.estimate:.0%} (90% interval {interval.low:.0%} to {interval.high:.0%})"


def shift(interval: Interval) -> str:
    low, high = signed(interval.low * 100), signed(interval.high * 100)
    return f"{signed(interval.estimate * 100)} points (90% interval {low} to {high})"


def strengths(at: Mapping[str, float]) -> str:
    named = [f"{name} {strength:.2f}" for name, strength in at.items() if strength]
    return ", ".join(named) or "no mutation"


def _origin(polytope: PolytopeReport) -> list[Block]:
    head = polytope.head
    if not head.origin.failed:
        return []
    cases = _ROOM.clip(", ".join(head.failing_origins))
    facts = f" With no mutation, {passes(head.origin)}. Failing there: {cases}."
    if not origin_fails(head):
        return [Paragraph(facts.lstrip())]
    advice = " Fix that first, or choose other origins."
    return [Paragraph((Span("The origin itself fails.", "bad"), facts, advice))]


def _coverage(polytope: PolytopeReport) -> list[Block]:
    lead = Span("Coverage:", "strong")
    if polytope.stopped:
        return [Paragraph((lead, f" not measured. {_ROOM.clip(polytope.stopped)}"))]
    base, head = polytope.base, polytope.head
    sides = [side.coverage for side in (base, head) if side]
    shown = " → ".join(share(coverage) if coverage else "unresolved" for coverage in sides)
    trials = head.trials
    meaning = (
        f"That is the share of all mixes of {_ROOM.clip(', '.join(polytope.dimensions))} at which "
        f"at least {polytope.threshold * 100:g}% of answers pass. "
        f"Of the trials{' on head' if base else ''}, {passes(trials)}."
    )
    made: list[Block] = [Paragraph((lead, f" {shown}. ", Span(meaning, "muted")))]
    if None in sides:
        advice = (
            f"{counted(trials.passed + trials.failed, 'trial')} cannot tell where the pass rate is "
            "above the threshold. Run more trials, or map fewer dimensions."
        )
        made.append(Paragraph(advice))
    return made


def _change(polytope: PolytopeReport) -> list[Block]:
    if polytope.difference is None or (pairs := polytope.pairs) is None:
        return []
    moved = Span(f"{shift(polytope.difference)}.", "bad" if polytope.blocks else "strong")
    counts = (
        f" On the same inputs, {pairs.broke:,} passed on base alone and {pairs.fixed:,} on head "
        f"alone (sign test, p = {pairs.p_value:.2g}; the bar is {pairs.alpha:.2g})."
    )
    return [Paragraph((Span("Change:", "strong"), " ", moved, counts))]


def _limits(polytope: PolytopeReport) -> list[Block]:
    base, head = polytope.base, polytope.head
    if not head.limits and not (base and base.limits):
        if head.coverage is None or origin_fails(head):
            return []
        return [Paragraph("No limits: the trials do not show that the origin itself is safe.")]
    rows: list[list[Text]] = []
    for name in head.weakest or polytope.dimensions:
        limits = [_limit(name, side) for side in (base, head) if side]
        rows.append([Span(name, "code"), *limits, *([_move(name, base, head)] if base else [])])
    columns = ["Weakest first", *(["Base", "Head", "Limit"] if base else ["Limit"])]
    note = "Each limit holds with the other dimensions at 0."
    if head.hull.volume:
        where = ", ".join(head.hull.dimensions)
        sliced = f"the slice through {where}" if head.hull.dimensions != polytope.dimensions else ""
        size = f"{head.hull.volume:.0%}" if head.hull.volume >= 0.01 else "under 1%"
        note += (
            f" A convex polytope inside the safe region fills {size} of {sliced or 'the range'}."
        )
    return [Table(columns, rows), Paragraph(Span(note, "muted"))]


def _limit(name: str, region: Region) -> str:
    if name not in region.limits:
        return "unresolved" if region.coverage is None else "not shown safe"
    return f"safe up to {name} {region.limits[name]:.2f}"


def _move(name: str, base: Region, head: Region) -> Text:
    if base.coverage is None or head.coverage is None:
        return ""
    move = head.limits.get(name, 0) - base.limits.get(name, 0)
    if abs(move) < _MOVED:
        return Span("about the same", "muted")
    return Span(f"down {-move:.2f}", "bad") if move < 0 else Span(f"up {move:.2f}", "good")


def _failures(polytope: PolytopeReport) -> list[Block]:
    failures = polytope.failures[: _ROOM.cases]
    if not failures:
        return []
    title = "Mildest inputs that pass on base only" if polytope.base else "Mildest failing inputs"
    body = [block for failure in failures for block in _failure(failure)]
    if polytope.base and not polytope.blocks:
        return [Folded(title, body)]
    return [Paragraph(Span(title, "strong")), *body]


def _failure(failure: Failure) -> list[Block]:
    place = f" at {_ROOM.clip(strengths(failure.at))}: {_ROOM.clip(failure.reason)}"
    inputs = [Verbatim(_ROOM.clip(text), name) for name, text in failure.input.items()]
    answers = {"Answer": failure.answer}
    if failure.base_answer is not None:
        answers = {"Base (passes)": failure.base_answer, "Head (fails)": failure.answer}
    panes = [Verbatim(_ROOM.clip(text or "(empty)"), label) for label, text in answers.items()]
    lead = Paragraph((Span(_ROOM.clip(failure.origin), "code"), place))
    return [lead, Beside([*inputs, *panes])] if len(panes) == 1 else [lead, *inputs, Beside(panes)]
