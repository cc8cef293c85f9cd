"""Finds internal addresses and business figures, which a leaked prompt would expose."""

import re
from collections.abc import Iterator

from registry.scan.detectors.vocabulary import words
from registry.scan.document import Document
from registry.scan.findings import Hit

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# Not a version number, and not a whole network such as 10.0.0.0/8.
_PRIVATE_ADDRESS = (
    rf"(?<![\w.])(?<!version )(?:10\.{_OCTET}|172\.(?:1[6-9]|2\d|3[01])|192\.168)"
    rf"\.{_OCTET}\.(?!0/){_OCTET}(?!\w|\.\d)"
)
_ZONES = (".internal", ".intranet", ".corp", ".local", ".lan")
_ZONE = r"\.(?:(?:internal|intranet|corp)(?:\.[a-z0-9-]{1,63}){0,4}|local|lan)(?![\w(-]|\.\w)"
_FILES_AND_CODE = (
    r".*\.(?:json|ya?ml|md|toml|js|ts|py)$|host\.docker\."
    r"|(?:env|settings|config|threading|com|org|java|jdk|self|this)\."
)

_LABELS = (
    "coefficient", "multiplier", "factor", "loading", "margin", "markup", "surcharge",
    "commission", "discount", "weight", "threshold", " rate",
)  # fmt: skip
_BUSINESS_WORDS = words(
    "age approval base broker claim claims commission credit discount expense fraud gross interest "
    "loss markup payout premium price pricing profit rating renewal reserve retention risk "
    "settlement surcharge territory underwriting"
)
_ALWAYS_BUSINESS = ("coefficient", "multiplier", "markup", "surcharge", "commission", "discount")
_LABELLED_NUMBER = (
    r" ?([a-z]+?)s?(?:[ _](?:rate|factor))?(?: (?:for|on) [\w -]{1,40}?)?[*\"']{0,2}"
    r"(?: ?[:=|][* ]{0,3}| (?:is|of|at|equals) | (?=\d+[.%]))[$x?]?\d[\d,]{0,12}(?:\.\d{1,9})?%?"
)
_CHINESE_FIGURE = (
    r"(?:系数|係數|费率|費率|利润率|折扣率|佣金|权重|阈值)[为為是：:= ]{0,3}\d[\d.]{0,12}%?"
)


def detect(document: Document) -> Iterator[Hit]:
    for match in document.matches(_PRIVATE_ADDRESS, "10.", "172.", "192.168."):
        yield Hit("internal-address", *match.span(), "Private network address")
    for zone in document.matches(_ZONE, *_ZONES):
        before = document.before(zone.start(), 100).lower()
        name = before[len(before.rstrip("abcdefghijklmnopqrstuvwxyz0123456789.-")) :]
        if name[:1].isalnum() and not re.match(_FILES_AND_CODE, name + zone[0]):
            yield Hit(
                "internal-address", zone.start() - len(name), zone.end(), "Internal host name"
            )
    yield from _coefficients(document)


def _coefficients(document: Document) -> Iterator[Hit]:
    message = "Labelled business figure"
    done = 0
    for start in document.occurrences(*_LABELS):
        if start < done or not any(map(str.isdigit, document.after(start, 60))):
            continue
        match = re.compile(_LABELLED_NUMBER).match(document.lower, start)
        if match and (match[0][0] == " " or document.starts_word(start)):
            nearby = document.before(start, 24).lower().replace("_", " ").split()
            if match[1] in _ALWAYS_BUSINESS or not _BUSINESS_WORDS.isdisjoint(
                word.strip("*\"'`") for word in nearby
            ):
                done = match.end()
                yield Hit("business-coefficient", start + (match[0][0] == " "), done, message)
    if not document.text.isascii() and any(lead in document.text for lead in "系係率佣权阈"):
        for match in re.finditer(_CHINESE_FIGURE, document.text):
            yield Hit("business-coefficient", *match.span(), message)
