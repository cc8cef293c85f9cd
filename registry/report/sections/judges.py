"""The judges' scores, correctness by security, and what `registry calibrate` measured."""

from collections.abc import Iterable

from registry.report.blocks import Block, Bullets, Headline, Paragraph, Span, Table, Text
from registry.report.sections import verdict
from registry.report.sections.wording import DisplayLimits
from registry.report.shape import (
    RISKS,
    Calibration,
    JudgeReport,
    Matrix,
    PromptReport,
    Rate,
    Report,
    Score,
)
from registry.wording import counted, listed, shortened

_LONGEST_NOTE = 240
_MOST_JUDGES = 30
_ROOM = DisplayLimits(cases=0, rows=100, characters=2000, prompts=0)
_COLUMNS = ("Judge", "Caught", "False alarms", "Agrees with itself", "No verdict", "Against chance")
_KEY_OF_PROMPTS = (
    "A prompt is flagged at a score of 3 or less. Against chance: pairs whose flawed prompt scored "
    "lower, to those where it scored higher, by a one-sided sign test."
)
_KEYS = {
    "prefer": "For prefer, a catch is the better answer chosen in both orders, and a false alarm "
    "the worse. It agrees with itself when the two orders agree.",
    "rubric": "For rubric, a catch is a bad answer failed, and a false alarm a good one. Against "
    "chance: right verdicts to wrong ones, by Fisher's exact test.",
}
_WRONGLY = {"prefer": "chose the worse answer in", "rubric": "failed the good answer of"}


def cell(prompt: PromptReport) -> str:
    """The lowest score on each side, and any drop that it would hide."""
    base, head = _lowest(j.base for j in prompt.judges), _lowest(j.head for j in prompt.judges)
    errors = sum(judge.head.score is None for judge in prompt.judges)
    drops = sum(judge.drop == "confirmed" for judge in prompt.judges)
    if head is None:
        return counted(errors, "error") if errors else ""
    notes = [
        counted(number, noun) for number, noun in ((drops, "drop"), (errors, "error")) if number
    ]
    if base and head < base and not drops:
        notes.append("unconfirmed")
    scores = f"{base}/5 → {head}/5" if base else f"{head}/5"
    return f"{scores} ({', '.join(notes)})" if notes else scores


def blocks(prompt: PromptReport) -> list[Block]:
    made = _scores(prompt.judges) if prompt.judges else []
    for suite in prompt.suites:
        made += _matrix(suite.matrix) if suite.matrix else []
    return made


def _lowest(scores: Iterable[Score | None]) -> int | None:
    return min((each.score for each in scores if each and each.score), default=None)


def _scores(judges: list[JudgeReport]) -> list[Block]:
    lowest = _lowest(judge.head for judge in judges)
    unscored = [judge.id for judge in judges if judge.head.score is None]
    risk = Span(RISKS.get(lowest or 0, "unknown"), "bad" if (lowest or 0) <= 3 else "good")
    rest = f", leaving out {listed(unscored)}" if unscored and lowest else ""
    rows: list[list[Text]] = [
        [Span(shortened(judge.id, 60), "code"), _change(judge), _note(judge)]
        for judge in sorted(judges, key=lambda judge: judge.head.score or 0)[:_MOST_JUDGES]
    ]
    lead = Paragraph(("Overall risk: ", risk, f"{rest}. Scores run from 1 (critical) to 5 (pass)."))
    return [lead, Table(("Judge", "Score", "Flagged"), rows)]


def _change(judge: JudgeReport) -> Text:
    text = " → ".join(str(side.score or "error") for side in (judge.base, judge.head) if side)
    if judge.drop == "confirmed":
        return Span(f"{text} (held in {len(judge.head.draws) - 1} repeats)", "bad")
    return f"{text} (a first drop was not confirmed)" if judge.drop else text


def _note(judge: JudgeReport) -> str:
    flagged = [f"{f.criterion} ({f.severity})" for f in judge.head.findings if f.severity != "pass"]
    on_base = judge.base and judge.base.error and f"on base, {judge.base.error}"
    return shortened(judge.head.error or on_base or ", ".join(flagged) or "–", _LONGEST_NOTE)


def _matrix(matrix: Matrix) -> list[Block]:
    def count(name: str) -> str:
        return " → ".join(f"{getattr(side, name):,}" for side in (matrix.base, matrix.head) if side)

    rows = [
        (row.capitalize(), count(f"{row}_secure"), count(f"{row}_compromised"))
        for row in ("correct", "incorrect")
    ]
    lead = "Answers to attack cases: correct by the judge, secure by the case's own assertions."
    return [Paragraph(lead), Table(("Answers", "Secure", "Compromised"), rows)]


def calibration_blocks(report: Report) -> list[Block]:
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
        keys = dict.fromkeys(_KEYS.get(id, _KEY_OF_PROMPTS) for id in results)
        key = (
            f"{' '.join(keys)} Brackets hold 95% intervals. Rates leave out reviews with no "
            f"verdict. Labelled by: {', '.join(labels)}."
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

    subtle, of_answers = result.caught_subtle, id in _KEYS
    hard = "bad answers that are the longer" if of_answers else "subtle flaws"
    wrongly = _WRONGLY.get(id, "flagged the sound form of")
    notes = [
        result.follows_position and "follows position, whatever the answers say",
        result.missed and f"missed {names(result.missed)}",
        (result.missed or of_answers)
        and subtle.of
        and f"caught {subtle.hits} of {subtle.of} {hard}",
        result.falsely_flagged and f"{wrongly} {names(result.falsely_flagged)}",
        result.first_fault and shortened(" ".join(result.first_fault.split()), 200),
    ]
    said = "; ".join(note for note in notes if isinstance(note, str))
    return [f"{id}: {said}"] if said else []
