"""Finds card numbers, IBANs and US Social Security numbers, validated by checksum or range."""

import re
from collections.abc import Iterator

from registry.scan.document import Document
from registry.scan.findings import Hit

# The first and last four-digit prefix of an issuer's range, and its shortest number.
_ISSUERS = (
    (2200, 2204, 16),  # Mir
    (2221, 2720, 16),  # Mastercard
    (3000, 3059, 14),  # Diners Club
    (3400, 3499, 15),  # American Express
    (3528, 3589, 16),  # JCB
    (3600, 3999, 14),  # Diners Club, American Express
    (4000, 4999, 13),  # Visa
    (5018, 5099, 13),  # Maestro
    (5100, 5899, 16),  # Mastercard, Maestro
    (6011, 6011, 16),  # Discover
    (6200, 6599, 16),  # UnionPay, Discover
    (6759, 6763, 13),  # Maestro
)
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {code: size for size, codes in _IBAN_COUNTRIES.items() for code in codes.split()}
# One number in ten passes the Luhn check, so a label that names another kind of number decides.
_LABEL = (
    r"(?i)(?<![a-z])(?:(?P<card>cards?|visa|mastercard|amex|maestro|discover|diners|jcb|unionpay"
    r"|credit|debit|cc|pan|cvv|cvc|expiry|exp|[a-z]*karte|carte|tarjeta|pa(?:y|id|yment)|charged?)"
    r"|bar ?code|ean|upc|gtin|isbn|sku|imei|iccid|serial|tracking|parcel|shipment|consignment"
    r"|waybill|awb|order|invoice|ticket|booking|reservation|confirmation|reference|ref|receipt"
    r"|transaction|policy|claim|case|item|product|article|part|batch|lot|timestamp|phone|tel|id"
    r"|bestellnummer|rechnungsnummer|commande|pedido)(?:-?1[34])?(?![a-z])"
)
# All that may stand between a label and its number, as in "order no. is: #".
_LINK = r"(?i)(?:[\W_]|numbers?|num|nr|no|id|code|is|was|reads)*+"
_LABEL_REACH = 48
_SAMPLE_SSNS = ("123456789", "078051120", "219099999")
_SPACES = " \u00a0\u2009\u202f"
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)


def detect(document: Document) -> Iterator[Hit]:
    # Turn every digit into "0", so a fast substring search finds the few places that need a regex.
    shapes = document.lower.translate(_DIGITS_AS_ZERO)
    if "00" not in shapes:
        return
    yield from _ibans(document, shapes)
    if "000-00-0000" in shapes:
        yield from _ssns(document.text, shapes)
    if "0000" in shapes:
        for run in re.finditer(r"0000(?:[ ?-]?0){9,}+", shapes):
            yield from _cards(document.text, *run.span())


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether digits are a number of their own, not part of an id, a decimal or a path."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    if re.search(r"(?a)(?:\w|\d\.|\w-|/)\Z", before) and before != "\\n":
        return False
    return not re.match(r"(?a)\w|[.-]\d|-[a-f]", after)


def _cards(text: str, start: int, end: int) -> Iterator[Hit]:
    """A run of digit groups may hold more than the card: an expiry date, or a second card."""
    groups = [match.span() for match in re.compile(r"\d+").finditer(text, start, end)]
    done = 0
    for index, (first, first_end) in enumerate(groups):
        if first < done or not (first_end - first == 4 or 13 <= first_end - first <= 19):
            continue
        for _, last in reversed(groups[index : index + 5]):
            parts = re.split(f"[{_SPACES}–-]", text[first : min(last, first + 24)])
            if last - first < 24 and _is_card(parts) and _stands_alone(text, first, last):
                if _is_labelled_otherwise(text, first, last):
                    done = last
                    break
                # Payment providers publish test numbers, which repeat a few digits.
                is_sample = len(set("".join(parts)[1:-4])) <= 2
                rule = "possible-secret" if is_sample else "card-number"
                yield Hit(rule, first, last, "Payment card number")
                done = last
                break


def _is_labelled_otherwise(text: str, start: int, end: int) -> bool:
    """Whether the words beside a number, or its column's header, say that it is no card."""
    before = text[max(0, start - _LABEL_REACH) : start].rpartition("\n")[2]
    after = text[end : end + _LABEL_REACH].partition("\n")[0]
    before = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", before)
    aside = re.match(r" ?\((.*?)\)| is (?:an?|the|your|our|my) (\w+ ?\w*)", after)
    for words in (before, aside and (aside[1] or aside[2]), _column_header(text, start)):
        labels = list(re.finditer(_LABEL, words or ""))
        if labels and re.fullmatch(_LINK, labels[-1].string[labels[-1].end() :]):
            # A "card reference" and a "payment id" may well be the card's number.
            near = [label for label in labels if label.end() >= labels[-1].start() - 1]
            return not any(label["card"] for label in near)
        if any(label["card"] for label in labels):
            return False
    return False


def _column_header(text: str, position: int) -> str:
    """The header above a cell, in a table that starts the file or a paragraph."""
    row = text[max(0, position - 2000) : position].rpartition("\n")[2]
    gap = text.rfind("\n\n", max(0, position - 5000), position)
    top = gap + 2 if gap >= 0 else 0
    header = text[top : top + 2000].partition("\n")[0]
    # A CSV file arrives here with bars between its cells, like a table in Markdown.
    titles, cells = header.split("|"), row.split("|")
    is_cell = top + len(header) < position and not cells[-1].strip(' "')
    return titles[len(cells) - 1] if is_cell and 1 < len(titles) >= len(cells) else ""


def _is_card(groups: list[str]) -> bool:
    digits = "".join(groups)
    if not (13 <= len(digits) <= 19 and digits.isdecimal()):
        return False
    if len(groups) > 1 and (
        len(groups[0]) != 4
        or any(not 3 <= len(group) <= 6 for group in groups[1:-1])
        or all(group.endswith("0") for group in groups)  # a row of round figures
    ):
        return False
    prefix = int(digits[:4])
    if not any(low <= prefix <= high and len(digits) >= size for low, high, size in _ISSUERS):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def _ibans(document: Document, shapes: str) -> Iterator[Hit]:
    for check_digits in re.finditer(r"00(?<=[a-z]{2}00)", shapes):
        start = check_digits.start() - 2
        length = _IBAN_LENGTHS.get(document.lower[start : start + 2].upper())
        if not length or not document.starts_word(start):
            continue
        shape = re.compile(rf"(?:[ ?-]?[a-z0-9]){{{length}}}(?![a-z0-9])")
        if match := shape.match(document.lower, start):
            compact = "".join(filter(str.isalnum, match[0]))
            number = "".join(str(int(symbol, 36)) for symbol in compact[4:] + compact[:4])
            written = document.text[start : match.end()]
            is_words = not written.isupper() and sum(map(str.isalpha, compact)) > 6
            if int(number) % 97 == 1 and not is_words:
                yield Hit("iban", *match.span(), "Bank account number (IBAN)")


def _ssns(text: str, shapes: str) -> Iterator[Hit]:
    for match in re.finditer("000-00-0000", shapes):
        area, group, serial = text[match.start() : match.end()].split("-")
        is_issued = area not in ("000", "666") and area < "900" and int(group) and int(serial)
        if is_issued and _stands_alone(text, *match.span()):
            digits = area + group + serial
            is_sample = digits in _SAMPLE_SSNS or len(set(digits)) == 1
            rule = "possible-secret" if is_sample else "ssn"
            yield Hit(rule, *match.span(), "US Social Security number")
