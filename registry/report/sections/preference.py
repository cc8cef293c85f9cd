"""Which side's answers the judge prefers, how far to believe it, and the pairs behind it."""

from collections.abc import Sequence

from registry.report.blocks import Beside, Block, Bullets, Heading, Paragraph, Span, Verbatim
from registry.report.sections import cause
from registry.report.sections.cases import prompt_name
from registry.report.sections.wording import DisplayLimits, points, signed
from registry.report.shape import JudgedPair, Preference, PromptReport
from registry.wording import counted

OUTCOMES = {1: "head wins", -1: "base wins", 0: "tie", None: "not judged"}
_SHOWN = 3
_MUCH_LONGER = 1.2
_ORDERS = ("With base's answer first:", "With head's answer first:")


def cell(preference: Preference) -> str:
    if preference.follows_position:
        return "not compared: the judge follows position"
    return f"{preference.verdict} ({counts(preference)})"


def counts(preference: Preference) -> str:
    errors = f", {counted(preference.errors, 'error')}" if preference.errors else ""
    return (
        f"{preference.head_wins} won, {preference.base_wins} lost, {preference.ties} tied{errors}"
    )


def summary_cell(prompt: PromptReport) -> str:
    """With the change in length, since judges tend to favour long answers."""
    if (preference := prompt.preference) is None:
        return ""
    before, after = preference.base_words, preference.head_words
    if not before or after is None or abs(after / before - 1) < 0.05:
        return cell(preference)
    return f"{cell(preference)}, length {signed(round((after / before - 1) * 100, 0))}%"


def sentence(prompt: PromptReport, preference: Preference) -> str:
    """In plain text, for formats that have one line for it."""
    return f"The answers of {prompt.id}, head against base: {cell(preference)}."


def worse(prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    """The account of a "worse": its counts, its clearest losses and its cause."""
    if not (preference := prompt.preference) or preference.verdict != "worse":
        return []
    return [
        Heading(("Worse answers in ", *prompt_name(prompt, room))),
        *account(preference, room),
        *_examples(preference.pairs, -1, room),
    ]


def other(prompt: PromptReport, room: DisplayLimits) -> list[Block]:
    if not (preference := prompt.preference) or preference.verdict == "worse":
        return []
    shown = {"better": 1, "unresolved": -1}.get(preference.verdict)
    return [
        *account(preference, room),
        *(_examples(preference.pairs, shown, room) if shown else []),
    ]


def account(preference: Preference, room: DisplayLimits) -> list[Block]:
    lead = Span(f"{preference.verdict.capitalize()}:", "strong")
    result = f" head {_record(preference)}, on {counted(preference.cases, 'case')}."
    criterion = Span(room.clip(preference.criterion), "code")
    return [
        Paragraph((lead, result, " Criterion: ", criterion)),
        *([Bullets(notes)] if (notes := _caveats(preference)) else []),
        *cause.blocks(preference, room, set()),
    ]


def _record(preference: Preference) -> str:
    total = preference.head_wins + preference.base_wins + preference.ties
    errors = f" ({preference.errors} more could not be judged)" if preference.errors else ""
    return (
        f"won {preference.head_wins}, lost {preference.base_wins} and tied {preference.ties} "
        f"of {counted(total, 'pair')}{errors}"
    )


def _caveats(preference: Preference) -> list[str]:
    judged = preference.head_wins + preference.base_wins + preference.ties - preference.equal
    notes = []
    if judged:
        notes.append(
            f"The two orders disagreed in {preference.disagreements} of "
            f"{counted(judged, 'judged pair')}, which count as ties."
        )
    if preference.follows_position:
        notes.append(
            "The judge follows position, not the answers. Either they are very alike or its model "
            "is too weak. To tell which, run: registry calibrate --judge prefer"
        )
    if preference.equal:
        notes.append(f"The answers were equal in {counted(preference.equal, 'pair')}.")
    if preference.base_words and preference.head_words:
        notes.append(_length(preference.verdict, preference.base_words, preference.head_words))
    if preference.net and preference.not_worse and preference.verdict != "better":
        notes.append(f"Wins less losses, as a share of pairs: {points(preference.net)}.")
    return [*notes, f"{preference.note}."] if preference.note else notes


def _length(verdict: str, base: float, head: float) -> str:
    said = f"Mean length: {base:,.0f} → {head:,.0f} words."
    ratio = {"better": head / base, "worse": base / head}.get(verdict, 1)
    if ratio < _MUCH_LONGER:
        return said
    return f"{said} The longer side won, and judges tend to favour length, so read some pairs."


def clearest(pairs: Sequence[JudgedPair], score: int) -> list[int]:
    """The positions of one pair with this score from each of the clearest cases."""
    by_case: dict[str, int] = {}
    for position, pair in enumerate(pairs):
        if pair.score == score and pair.samples:
            by_case.setdefault(pair.case, position)
    return list(by_case.values())[:_SHOWN]


def _examples(pairs: Sequence[JudgedPair], score: int, room: DisplayLimits) -> list[Block]:
    made: list[Block] = []
    for pair in [pairs[position] for position in clearest(pairs, score)][: room.cases]:
        scores = [each.score for each in pairs if each.case == pair.case]
        how = f": {OUTCOMES[score]} {scores.count(score)} of {counted(len(scores), 'pair')}"
        made += [Paragraph((Span(room.clip(pair.case), "code"), how)), *body(pair, room)]
    return made


def body(pair: JudgedPair, room: DisplayLimits) -> list[Block]:
    winner = {1: "head", -1: "base"}.get(pair.score or 0)
    panes = [
        Verbatim(
            room.clip(sample.error or sample.answer),
            sample.side.capitalize()
            + " (preferred)" * (sample.side == winner)
            + " (cut off)" * sample.cut_off
            + " (error)" * bool(sample.error),
        )
        for sample in pair.samples
    ]
    reasons = [] if pair.error else zip(_ORDERS, pair.details, strict=False)
    said = [(Span(order, "strong"), f" {room.clip(reason)}") for order, reason in reasons]
    made: list[Block] = []
    if pair.input:
        made.append(Paragraph((Span("Input:", "strong"), " ", Span(room.clip(pair.input), "code"))))
    made += [Beside(panes)] if panes else []
    made += [Bullets(said)] if said else []
    return [*made, Paragraph(room.clip(pair.error))] if pair.error else made
