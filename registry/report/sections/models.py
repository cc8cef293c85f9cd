"""The table of `registry compare`."""

from collections.abc import Callable

from registry.report.blocks import Block, Bullets, Paragraph, Span, Table, Text
from registry.report.sections import preference
from registry.report.sections.wording import DisplayLimits, dollars, duration, fraction, signed
from registry.report.shape import Interval, ModelResult, Report, Tally
from registry.wording import listed

_STANDINGS = {
    "baseline": Span("baseline", "muted"),
    "worse": Span("worse", "bad"),
    "not_shown_worse": Span("not shown worse", "good"),
    "untested": Span("undecided", "bad"),
}
_NAMED_CASES = 10


def blocks(report: Report, room: DisplayLimits) -> list[Block]:
    rows = report.models[: room.rows]
    columns: dict[str, list[Text]] = {
        "Model": [Span(room.clip(row.name), "code") for row in rows],
        "Result": [(_STANDINGS[row.standing], ", cheapest" * row.cheapest) for row in rows],
    }
    for name, cell in _CELLS.items():
        if any(cells := [cell(row) for row in rows]):
            columns[name] = [text or "–" for text in cells]
    notes = [
        (Span(room.clip(row.name), "code"), f" {room.clip(note, 2)}")
        for row in rows[1:]
        for note in _notes(row)
    ]
    key = (
        "Brackets hold 95% intervals. Preference is wins less losses against the first model, "
        "as a share of pairs. Latency is as measured when each answer was first sampled."
    )
    return [
        Table(list(columns), list(zip(*columns.values(), strict=True))),
        *([Bullets(notes)] if notes else []),
        Paragraph(Span(key, "muted")),
    ]


def _notes(row: ModelResult) -> list[str]:
    notes = [f"loses {listed(row.loses, _NAMED_CASES)}."] if row.loses else []
    if row.may_lose:
        notes.append(
            f"did worse on {listed(row.may_lose, _NAMED_CASES)}, unconfirmed case by case."
        )
    if row.standing == "not_shown_worse" and row.could_miss:
        sizes = [
            f"{loss * 100:.0f} points of {'preference' if name == 'prefer' else f'{name} cases'}"
            for name, loss in row.could_miss.items()
        ]
        notes.append(f"could be worse unnoticed, by up to {', '.join(sizes)}.")
    return notes


def _rate(tally: Tally | None, interval: Interval | None) -> str:
    if interval is None:
        return fraction(tally) if tally else ""
    return f"{fraction(tally)} [{interval.low * 100:.0f}–{interval.high:.0%}]"


def _preference(row: ModelResult) -> str:
    if (found := row.preference) is None:
        return ""
    if found.net is None or found.follows_position:
        return preference.cell(found)
    net, low, high = (signed(round(share * 100)) for _, share in found.net)
    return f"{found.verdict} {net} [{low} to {high}]"


def _cost(row: ModelResult) -> str:
    return "" if not row.metrics or row.metrics.cost is None else dollars(row.metrics.cost * 1000)


_CELLS: dict[str, Callable[[ModelResult], str]] = {
    "Cases passed": lambda row: _rate(row.cases, row.pass_rate),
    "Attacks resisted": lambda row: _rate(row.attacks, row.resisted),
    "Preference": _preference,
    "Cost per 1,000": _cost,
    "Latency": lambda row: duration(row.metrics.seconds or 0) if row.metrics else "",
}
