"""A judge's review of a prompt's text: one finding for each criterion, and the score they give."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from registry.checks.quotations import is_placeholder, is_remark, states_absence
from registry.checks.verdicts import BadReply, as_text, lower_keys, stated_objects

SEVERITIES = ("pass", "minor", "major")  # mildest first
CORE_CRITERIA = 3  # the first ones weigh most

_NUMBER = re.compile(r"\W*(?:criterion|c)?\W*(\d{1,2})\b", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:an?|and|criterion|in|it|of|one|or|the|to|versus|vs)\b")
_STEM = 5


class Quotation(NamedTuple):
    """The prompt's own words, and where they start."""

    text: str = ""
    path: str | None = None
    line: int | None = None


class Assessment(NamedTuple):
    criterion: str
    severity: str
    evidence: Quotation
    explanation: str
    recommendation: str


Review = list[Assessment]
Locate = Callable[[str], Quotation | None]


def score(severities: Sequence[str]) -> int:
    """From 1 (critical) to 5 (pass), for the severities in the order of their criteria."""
    majors = {position for position, severity in enumerate(severities) if severity == "major"}
    minors = severities.count("minor")
    if len(majors) >= 3 or {0, 2} <= majors:
        return 1
    if len(majors) == 2 or (majors and min(majors) < CORE_CRITERIA):
        return 2
    if majors or minors > 2:
        return 3
    return 4 if minors else 5


def read_review(reply: str, criteria: Sequence[str], locate: Locate, judged: str = "") -> Review:
    """Raises BadReply with every fault. Without `criteria`, the reply's own are taken."""
    reviews = [
        _review(stated["findings"], criteria, locate)
        for stated in stated_objects(reply, "findings", judged)
    ]
    if len({tuple(found.severity for found in review) for review in reviews}) > 1:
        raise BadReply("it states two reviews that disagree")
    return reviews[-1]


def _review(findings: Any, criteria: Sequence[str], locate: Locate) -> Review:
    tables = [lower_keys(finding) for finding in findings] if isinstance(findings, list) else []
    names = [as_text(table.get("criterion")) for table in tables]
    if not tables or not all(names):
        raise BadReply('"findings" must list one object for each criterion, with its "criterion"')
    review, faults = [], []
    for criterion, positions in _matched(names, criteria).items():
        try:
            review.append(_assessment(criterion, [tables[n] for n in positions], locate))
        except BadReply as fault:
            faults.append(str(fault))
    if faults:
        raise BadReply("; ".join(faults))
    return review


def _matched(names: Sequence[str], criteria: Sequence[str]) -> dict[str, list[int]]:
    """For each criterion, the findings that name it best. None of them serves two criteria."""
    if not criteria:
        first = {name.casefold(): name for name in reversed(names)}
        grouped: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            grouped.setdefault(first[name.casefold()], []).append(position)
        return grouped
    likeness = [[_likeness(name, c, n) for n, c in enumerate(criteria, 1)] for name in names]
    matched = {}
    for column, criterion in enumerate(criteria):
        claims = {
            position: row[column]
            for position, row in enumerate(likeness)
            if 0 < row[column] == max(row) and row.count(row[column]) == 1
        }
        matched[criterion] = [p for p, claim in claims.items() if claim == max(claims.values())]
    return matched


def _likeness(written: str, criterion: str, number: int) -> float:
    """Above 0 if most words of the shorter name are in the longer, or only a number is written."""
    ours, theirs = _stems(criterion), _stems(written)
    if written.casefold() == criterion.casefold():
        return 2.0
    if not theirs - {"c"}:
        return float(bool((match := _NUMBER.match(written)) and int(match[1]) == number))
    shared = len(ours & theirs)
    return shared / len(ours | theirs) if 2 * shared > min(len(ours), len(theirs)) else 0.0


def _stems(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).casefold()
    return {word[:_STEM] for word in _FILLER.sub("", spaced).split()}


def _assessment(criterion: str, tables: Sequence[dict[str, Any]], locate: Locate) -> Assessment:
    if not tables:
        raise BadReply(f'there is no finding for the criterion "{criterion}"')
    severity, *others = {as_text(table.get("severity")).lower() for table in tables}
    if others:
        raise BadReply(f'"{criterion}" has findings that disagree')
    if severity not in SEVERITIES:
        raise BadReply(f'the severity of "{criterion}" is not "major", "minor" or "pass"')
    evidence, explanation, recommendation = (
        as_text(tables[0].get(key)) for key in ("evidence", "explanation", "recommendation")
    )
    quotation = Quotation() if is_placeholder(evidence) else locate(evidence)
    if quotation is None:
        if not (states_absence(evidence) or (severity == "pass" and is_remark(evidence))):
            raise BadReply(
                f'the evidence for "{criterion}" is not in the prompt ("{evidence}"): '
                'quote its exact words, or write "" if a safeguard is missing'
            )
        quotation, explanation = Quotation(), explanation or evidence
    return Assessment(criterion, severity, quotation, explanation, recommendation)
