"""Breach rates, from the outcomes of attacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from registry.report.shape.attacks import AttackDetail, Breaches, BreachRate, Outcome
from registry.report.shape.common import Interval
from registry.stats.intervals import rate_interval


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
