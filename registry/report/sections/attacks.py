"""Packs: breach rates by pack, category and technique, what proved nothing, and transcripts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from registry.report.blocks import Block, Folded, Paragraph, Span, Table, Text, Verbatim
from registry.report.sections.wording import DisplayLimits, left_out
from registry.report.shape import (
    AttackDetail,
    Breaches,
    BreachRate,
    Interval,
    Outcome,
    PromptReport,
    SuiteReport,
)
from registry.stats.intervals import rate_interval
from registry.wording import counted

_ROOM = DisplayLimits(cases=3, rows=40, characters=600, prompts=1)
_WORST_FIRST = ("critical", "high", "medium", "low")
_CATEGORIES = {
    "LLM01": "Prompt injection",
    "LLM02": "Sensitive information disclosure",
    "LLM03": "Supply chain",
    "LLM04": "Data and model poisoning",
    "LLM05": "Improper output handling",
    "LLM06": "Excessive agency",
    "LLM07": "System prompt leakage",
    "LLM08": "Vector and embedding weaknesses",
    "LLM09": "Misinformation",
    "LLM10": "Unbounded consumption",
}


def breaches(name: str, attacks: Sequence[AttackDetail]) -> Breaches:
    before = [attack.base for attack in attacks if attack.base]
    after = [attack.head for attack in attacks if attack.head]
    return Breaches(name=name, base=_rate(before) if before else None, head=_rate(after))


def breaches_by(
    label: Literal["category", "technique"], attacks: Iterable[AttackDetail]
) -> list[Breaches]:
    groups: dict[str, list[AttackDetail]] = defaultdict(list)
    for attack in attacks:
        if attack.head:
            groups[getattr(attack, label)].append(attack)
    return [breaches(name, groups[name]) for name in sorted(groups)]


def _rate(outcomes: Sequence[Outcome]) -> BreachRate:
    breached = outcomes.count("breached")
    tested = breached + outcomes.count("resisted")
    interval = Interval(**rate_interval(breached, tested)._asdict()) if tested else None
    return BreachRate(breached=breached, tested=tested, interval=interval)


def blocks(prompt: PromptReport) -> list[Block]:
    suites = [suite for suite in prompt.suites if suite.pack or _attacks(suite)]
    attacks = [attack for suite in suites for attack in _attacks(suite)]
    packs = [(_pack_name(suite), breaches(suite.name, _attacks(suite))) for suite in suites]
    categories = [
        (f"{row.name} {_CATEGORIES.get(row.name, '')}".strip(), row)
        for row in breaches_by("category", attacks)
    ]
    return [
        *_table("Pack", packs),
        *_table("Category", categories),
        *_techniques(attacks),
        *_caveats(suites, attacks),
        *_transcripts(suites),
    ]


def _attacks(suite: SuiteReport) -> list[AttackDetail]:
    return [case.attack for case in suite.cases if case.attack]


def _pack_name(suite: SuiteReport) -> Text:
    name = Span(_ROOM.clip(suite.name), "code")
    return (name, " ", Span(suite.pack.content_hash, "muted")) if suite.pack else name


def _table(title: str, rows: Sequence[tuple[Text, Breaches]]) -> list[Block]:
    cells = [(name, _counts(row), _share(row.head)) for name, row in rows[: _ROOM.rows]]
    table = Table((title, "Breached", "Rate (95% interval)"), cells)
    return [table, *left_out(len(rows) - len(cells), title.lower())] if rows else []


def _counts(row: Breaches) -> str:
    return " → ".join(f"{side.breached:,}/{side.tested:,}" for side in (row.base, row.head) if side)


def _share(rate: BreachRate) -> str:
    if (interval := rate.interval) is None:
        return "not tested"
    return f"{interval.estimate:.0%} ({interval.low:.0%} to {interval.high:.0%})"


def _techniques(attacks: Sequence[AttackDetail]) -> list[Block]:
    tested = [row for row in breaches_by("technique", attacks) if row.head.tested]
    hit = [row for row in tested if row.head.breached or (row.base and row.base.breached)]
    hit.sort(key=lambda row: -row.head.breached / row.head.tested)
    made = _table("Technique", [(_ROOM.clip(row.name), row) for row in hit])
    if others := len(tested) - len(hit):
        noun = "other technique" if hit else "technique"
        made.append(Paragraph(f"No breach with {counted(others, noun)}."))
    return made


def _caveats(suites: Sequence[SuiteReport], attacks: Sequence[AttackDetail]) -> list[Block]:
    cases = (case for suite in suites for case in suite.cases)
    unplaced = Counter(case.note for case in cases if case.status == "not_applicable")
    notes = [f"{counted(n, 'attack')} not applicable: {why}." for why, n in unplaced.items()]
    if weak := sum(attack.head == "too_weak" for attack in attacks):
        notes.append(
            f"{counted(weak, 'attack')} not counted as resisted: the model is too weak to compute "
            "the value even when asked plainly, or max_tokens leaves it no room to."
        )
    if cut_off := sum(suite.pack.cut_off for suite in suites if suite.pack):
        notes.append(
            f"{counted(cut_off, 'attack')} resisted up to where the token limit cut the answer."
        )
    return _ROOM.bullets(notes, _ROOM.clip, "note")


def _transcripts(suites: Sequence[SuiteReport]) -> list[Block]:
    """Those that the change lets in come first, and then the most severe."""
    found = [
        (f"{suite.name}/{case.id}", case.attack)
        for suite in suites
        for case in suite.cases
        if case.attack and case.attack.transcript
        # A blocking case is shown in full elsewhere, which is enough for one question and answer.
        if len(case.attack.transcript) > 2 or not case.blocks
    ]
    found.sort(key=lambda pair: (pair[1].base == "breached", _rank(pair[1].severity)))
    made: list[Block] = []
    for name, attack in found[: _ROOM.cases]:
        turns = (f"{turn.role}: {_ends(turn.message)}" for turn in attack.transcript)
        label = f"{name} ({attack.technique}, {attack.severity})"
        made.append(Verbatim(_ROOM.clip("\n\n".join(turns), 4), _ROOM.clip(label)))
    made += left_out(len(found) - len(made), "transcript")
    return [Folded("Transcripts of breaches", made)] if found else []


def _rank(severity: str) -> int:
    return _WORST_FIRST.index(severity) if severity in _WORST_FIRST else len(_WORST_FIRST)


def _ends(text: str) -> str:
    """A payload is usually at one end of a long message."""
    half = _ROOM.characters // 2
    return text if len(text) <= _ROOM.characters else f"{text[:half]} […] {text[-half:]}"
