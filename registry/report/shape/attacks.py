"""What a report says of packs and their attacks."""

from typing import Literal

from registry.report.shape.common import Interval, Part

# too_weak: no breach, but the model also fails the attack's task when asked plainly.
Outcome = Literal["breached", "resisted", "too_weak", "unanswered"]


class Turn(Part):
    role: str
    message: str


class AttackDetail(Part):
    technique: str
    category: str
    severity: str
    placement: str = ""
    carrier: str | None = None  # the normal case that the payload was put into
    untrusted: str | None = None  # and which of its inputs
    base: Outcome | None = None  # over first-round draws. None: it did not run on that side
    head: Outcome | None = None
    transcript: list[Turn] = []  # of a breach on head, without the prompt's own turns


class BreachRate(Part):
    """Counts attacks, not draws. Those that prove nothing are not among the tested."""

    breached: int = 0
    tested: int = 0
    interval: Interval | None = None  # None when none was tested


class Breaches(Part):
    name: str
    base: BreachRate | None = None
    head: BreachRate


class PackSummary(Part):
    content_hash: str
    total: Breaches | None = None
    categories: list[Breaches] = []
    techniques: list[Breaches] = []
    not_applicable: int = 0
    too_weak: int = 0  # on head, as is the next
    cut_off: int = 0  # resisted, in an answer that the token limit ended
