"""Reads the value at a place in a text, and says what it looks like."""

import re
from typing import Literal, NamedTuple

from registry.scan.detectors import vocabulary

Look = Literal[
    "mixed",  # letters with digits or signs: no word of any language
    "number",
    "capitals",
    "joined",  # words and hyphens
    "word",
    "words",
    "other",  # a placeholder, a reference, code, or ordinary language
]

QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "«": "»", "「": "」", "*": "*"}
_BARE = r"\d{1,4}(?: \d{1,4}){1,5}(?![\w-]|[.,]\d)|[^\s\"`“”«»<|—–。，；、（）]{1,200}"
_REFERENCE = (
    r"\{\{|\$[{(]|%[({]|\{\w*\}|<[\w /-]+>|\.\.\.|…|\*\*\*|•|xxx|XXX|^[<\[{(]|^%\w+%$|^%s$"
    r"|^\$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_]*\d?|\d+)$|^\$env:|^(?:env|file|vault|op|ref|arn):"
)
_CODE = r"[\w\]][(\[]|::|->|://|^[~.]{0,2}[/\\]|^--|[a-zA-Z]\.[a-zA-Z_]{2}|\w=\w|\\|^[@#][\w-]+$"
_UNLEET = str.maketrans("@0$351", "aosesi")


class Value(NamedTuple):
    start: int
    end: int
    text: str
    quote: str = ""  # the mark that opens it

    @property
    def look(self) -> Look:
        return look_of(self.text)


def read(text: str, start: int) -> Value | None:
    """The quoted or bare value that starts here, without the punctuation of its sentence."""
    marks = ""
    while len(marks) < 4 and text[start : start + 1] in QUOTES:
        marks += text[start]
        start += 1
    if marks:
        quoted, closed, _ = (
            text[start : start + 200].partition("\n")[0].partition(QUOTES[marks[-1]])
        )
        value = quoted.rstrip(".,") if not quoted.endswith("..") else quoted
        if closed and value and value == value.strip():
            return Value(start, start + len(value), value, marks[-1])
        return None
    bare = re.compile(_BARE).match(text, start)
    value = bare[0].rstrip(".,;:?)]}'’*") if bare and "..." not in bare[0] else ""
    if bare and value.endswith("(") and len(bare[0]) > len(value):
        return None
    return Value(start, start + len(value), value) if value else None


def look_of(value: str) -> Look:
    if is_placeholder(value):
        return "other"
    if re.fullmatch(r"[#*]?\d(?:[ -]?\d){2,15}[#*]?", value):
        return "other" if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{1,3}-\d\d?", value) else "number"
    parts = value.rstrip("!").replace("-", " ").split()
    if parts and all(part.isalpha() for part in parts):
        return _look_of_words(value, [part.lower() for part in parts])
    if " " in value:
        is_phrase = len(parts) <= 8 and all(part.isalnum() for part in parts)
        return _look_of_words(value, value.lower().split()) if is_phrase else "other"
    return "mixed" if _is_mixed(value) else "other"


def _look_of_words(value: str, parts: list[str]) -> Look:
    plain = [part for part in parts if not is_ordinary(part)]
    if len(plain) * 2 <= len(parts) or len(value) < 4 or is_stock(value):
        return "other"
    if value.isupper():
        return "capitals"
    return "word" if len(parts) == 1 else "words" if " " in value else "joined"


def is_ordinary(word: str) -> bool:
    return word in vocabulary.FUNCTION_WORDS or word in vocabulary.DESCRIPTIONS


def _is_mixed(value: str) -> bool:
    if len(value) < 5 or not value.isascii() and not re.search("[a-zA-Z]{2}.*[0-9]", value):
        return False
    has_sign_or_digit = re.search(r"\d|\w[!@#$%^&*+~]+\w|[a-z][@#$%^&]", value)
    if not has_sign_or_digit or not any(map(str.isalpha, value)):
        return False
    if is_random(value):
        return not re.search(r"://|\w\(\w*$|\.[a-z]{2,4}$", value)
    parts = _words_of(value)
    is_measure = (
        value[0].isdigit()
        and (len(parts) < 2)
        and (not parts or parts[0] in vocabulary.UNITS or len(parts[0]) <= 2)
    )
    is_name = (
        bool(re.match(r"[a-zA-Z]{1,10}[-_ ]?v?\d", value))
        and parts[0] in vocabulary.TECHNICAL_STEMS
    )
    if is_name and len(parts[0]) <= 2 and len(parts) > 1:
        is_name = False  # "s3cret" and "p4ssw0rd" only start like one
    is_variable = (
        bool(re.fullmatch(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", value)) and not value[-2:].isdigit()
    )
    is_path = value.count("/") > 0 and len(parts) > 1
    return not (
        is_measure
        or is_name
        or is_variable
        or is_path
        or re.search(_CODE, value)
        or parts[0] == "password"
        and len(parts) == 1
        and value[0] == "1"
    )


def _words_of(value: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)] or [""]


def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret: a reference, a blank to fill in, or the bare word."""
    if len(set(value)) == 1 and not value.isdigit():
        return True
    if is_random(value) and value.isalnum():
        return "EXAMPLE" in value
    if re.search(_REFERENCE, value):
        return True
    parts = _words_of(value)
    if not vocabulary.PLACEHOLDER_WORDS.isdisjoint(parts) or value.lower().startswith("your"):
        return not is_random(value) or "example" in parts
    return value.replace("_", "").replace("-", "").isalpha() and is_stock(value)


def is_stock(value: str) -> bool:
    """Whether it is one of the passwords that documentation uses, such as "MySecret123"."""
    digits = value.replace(" ", "").replace("-", "")
    if digits.isdigit():
        return digits in "01234567890" or len(set(digits)) == 1
    stem = value.rstrip("0123456789!@#$_-")
    number = "".join(filter(str.isdigit, value[len(stem) :]))
    if len(number) > 1 and number not in "01234567890" and number != "321":
        return False
    letters = re.sub("[^a-z]", "", stem.translate(_UNLEET).lower())
    ends = {0}  # where a sequence of stock words can reach
    for end in range(1, min(len(letters), 40) + 1):
        if any(letters[start:end] in vocabulary.STOCK_WORDS for start in ends):
            ends.add(end)
    return len(letters) > 1 and len(letters) in ends


def is_random(value: str) -> bool:
    """Whether it was drawn by a machine rather than put together from words."""
    if len(value) < 16 or " " in value:
        return False
    steps = sum(
        ord(b) - ord(a) == 1 for a, b in zip(value.lower(), value.lower()[1:], strict=False)
    )
    in_words = sum(map(len, re.findall("[a-z]{3,}|[A-Z]{6,}", value)))
    is_mixed_case = value not in (value.lower(), value.upper())
    if steps > 0.4 * len(value):
        return False
    return (is_mixed_case and in_words < 0.45 * len(value)) or len(
        re.findall(r"[a-zA-Z]\d", value)
    ) > 3
