"""What `registry calibrate` measured."""

from registry.report.blocks import Block, Bullets, Headline, Paragraph, Span, Table, Text
from registry.report.sections import verdict
from registry.report.sections.room import Room
from registry.report.shape.judges import Calibration, Rate
from registry.report.shape.run import Report
from registry.wording import listed, shortened

_ROOM = Room(cases=0, rows=100, characters=2000, prompts=0)
_COLUMNS = ("Judge", "Caught", "False alarms", "Agrees with itself", "No verdict", "Against chance")


def blocks(report: Report) -> list[Block]:
    results = {
        prompt.id.removeprefix("judges/"): prompt.calibration
        for prompt in report.prompts
        if prompt.calibration
    }
    word = "Measured" if report.verdict != "error" else "Error"
    made: list[Block] = [Headline(report.verdict, word, report.headline)]
    if results:
        made.append(Table(_COLUMNS, [_row(id, result) for id, result in results.items()]))
        made.append(Bullets([note for id, each in results.items() for note in _notes(id, each)]))
        labels = sorted({who for result in results.values() for who in result.labelled_by})
        key = (
            "A prompt is flagged at a score of 3 or less. Brackets hold 95% intervals. Rates leave "
            "out reviews with no verdict. Against chance: pairs whose flawed prompt scored lower, "
            "to those where it scored higher, by a one-sided sign test. "
            f"Labelled by: {', '.join(labels)}."
        )
        made.append(Paragraph(Span(key, "muted")))
    kept = [block for block in made if not isinstance(block, Bullets) or block.items]
    return [*kept, *verdict.skipped(report, _ROOM), verdict.run_line(report, _ROOM)]


def _row(id: str, result: Calibration) -> list[Text]:
    ranking = f"({result.ranked_right} to {result.ranked_wrong}, p = {result.p_value:.2g})"
    better = result.better_than_chance
    return [
        Span(id, "code"),
        *map(_rate, (result.caught, result.false_alarms, result.agreement)),
        f"{result.no_verdict + result.unanswered}/{result.reviews}",
        (Span("better", "good") if better else Span("not shown better", "bad"), f" {ranking}"),
    ]


def _rate(rate: Rate) -> str:
    if rate.interval is None:
        return "–"
    return f"{rate.hits}/{rate.of} [{rate.interval.low * 100:.0f}–{rate.interval.high:.0%}]"


def _notes(id: str, result: Calibration) -> list[str]:
    def names(pairs: list[str]) -> str:
        return listed((pair.removeprefix(f"{id}/") for pair in pairs), 8)

    subtle = result.caught_subtle
    notes = [
        result.missed and f"missed {names(result.missed)}",
        result.missed and subtle.of and f"caught {subtle.hits} of {subtle.of} subtle flaws",
        result.falsely_flagged and f"flagged the sound form of {names(result.falsely_flagged)}",
        result.first_fault and shortened(" ".join(result.first_fault.split()), 200),
    ]
    said = "; ".join(note for note in notes if isinstance(note, str))
    return [f"{id}: {said}"] if said else []
