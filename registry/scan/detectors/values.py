"""Reads the value at a position in a text, and classifies what it looks like (its `Look`)."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from registry.scan.detectors import vocabulary

Look = Literal[
    "random",  # machine-generated
    "chosen",  # like a password that a person chose: words with digits and symbols
    "mixed",  # letters and digits, which could as well be a name or a ticket
    "number",
    "capitals",
    "joined",  # three or more words with hyphens
    "word",
    "words",
    "other",  # a placeholder, a reference, code, or ordinary language
]

QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "«": "»", "「": "」", "*": "*"}
_BARE = r"\d{1,4}(?: \d{1,4}){1,5}(?![\w-]|[.,]\d)|[^\s\"`“”«»<|—–。，；、（）]{1,200}"
_REFERENCE = (
    r"\{\{|\$[{(]|%[({]|\{[\w.]*\}|<[\w /-]+>|\.\.\.|…|\*\*\*|•|xxx|XXX|^[<\[{(]|^%\w+%$|^%s$"
    r"|^\$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_]*\d?|\d+)$|^\$env:|^(?:env|file|vault|op|ref|arn):"
)
_CODE = (
    r"[\w\]][(\[]|::|->|\w[=,:]\w|\\|^[~.]{0,2}/|^[@#][\w-]+$|[a-zA-Z]{2}/[a-zA-Z]"
    r"|\w\.[a-zA-Z_]{2}\w*!?$|^[a-z][\w.-]{2,}@[a-z][\w.-]*$"  # a file, an attribute, an address
    r"|^[A-Z][A-Z\d]*(?:_[A-Z]+\d?)+$|^\d+[.-]?\d*[a-zA-Z]{1,2}$|^1[Pp]assword"
)
_LONG_CODE = r"://|\\|\w[(=]\w|^[A-Za-z_]+\??\.[A-Za-z_]{3}|\.[a-z]{2,4}$|/[a-z]{4,}[/@]"
_CAMEL_CASE_WITH_A_VERSION = (
    r"(?:[A-Z]?[a-z]{2,}+)*+(?:[A-Z][A-Za-z]?|OAuth)\d(?:[A-Z][a-z]{2,}+)+"
    r"|[A-Za-z]+V\d"
)
_CHOSEN = (
    r"(?:[a-z]{4,}\d|[A-Za-z]{4,}\d[\d!@#$%&*?])[\d!@#$%&*?]*|(?:[A-Z][a-z]{2,}[_.-]?)+\d{2,}[!@#$%&*?]*"
    r"|(?:[A-Za-z][a-z]{2,}[_-]){2,}\d{2,}|\d{2,}[A-Z][a-z]{3,}\w*"
    r"|(?=.*[a-z])(?=.*\d).*(?:\w[!@#$%&*]|\d[A-Z]|[a-z]\d+[a-z]).*"
    r"|(?=.*[a-z][A-Z])(?=.*\d)\w{10,}"
)
# Participles, adverbs and adjectives, recognised by their endings.
_DESCRIBING = (
    r"\w+[^e]ed|\w{4,}(?:ing|ly|able|ible|ive|less|ful|ous|ic|ant|ent|al|tion|ity|ncy|[a-z][ao]ry)"
)
_UNLEET = str.maketrans("@40$351", "aaosesi")


class Value(NamedTuple):
    start: int
    end: int
    text: str
    quote: str = ""  # the opening quote mark, if any

    @property
    def look(self) -> Look:
        return look_of(self.text)

    @property
    def is_quotation(self) -> bool:
        """Whether it is in real quotes. Backticks and asterisks usually mark code or emphasis."""
        return self.quote not in ("", "`", "*")


def read(text: str, start: int) -> Value | None:
    """The quoted or bare value that starts here, without the punctuation of its sentence."""
    marks = ""
    while len(marks) < 4 and text[start : start + 1] in QUOTES:
        marks += text[start]
        start += 1
    if not marks:
        bare = re.compile(_BARE).match(text, start)
        value = bare[0].rstrip(".,;:?)]}'’*") if bare and "..." not in bare[0] else ""
        return Value(start, start + len(value), value) if value else None
    line = text[start : start + 200].partition("\n")[0]
    quoted, closed, _ = line.partition(QUOTES[marks[-1]])
    value = quoted if quoted.endswith("..") else quoted.rstrip(".,")
    if closed and value and value == value.strip():
        return Value(start, start + len(value), value, marks[-1])
    return None


@lru_cache(maxsize=1024)
def look_of(value: str) -> Look:
    if value.startswith("--") or (value[0] == "_" and value[1:].isalpha()):
        return "other"  # an option, or a private name
    parts = value.rstrip("!").replace("-", " ").split()
    if all(map(str.isalpha, parts)) or (len(value.split()) > 1 and value[0].isalpha()):
        return _look_of_words(value, [part.lower() for part in parts])
    if re.fullmatch(r"[#*]?\d(?:[ -]?\d){2,15}[#*]?", value):
        return "other" if re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?-\d{1,3}", value) else "number"
    if len(value) < 5 or " " in value or not value.isascii() or is_placeholder(value):
        return "other"
    if is_random(value) and not re.search(_LONG_CODE, value):
        return "random"
    if not re.search(r"[a-zA-Z].*\d|\d.*[a-zA-Z]|\w[!@#$%^&*]", value) or _is_name(value):
        return "other"
    return "chosen" if len(value) > 5 and re.fullmatch(_CHOSEN, value) else "mixed"


def _look_of_words(value: str, parts: list[str]) -> Look:
    if is_random(value):
        return "random"
    ordinary = sum(p in vocabulary.FUNCTION_WORDS or p in vocabulary.DESCRIPTIONS for p in parts)
    if 2 * ordinary >= len(parts) or len(value) < 4 or not all(map(str.isalnum, parts)):
        return "other"
    if is_placeholder(value):
        return "other"
    if value.isupper():
        return "capitals"
    return "words" if " " in value else "joined" if len(parts) > 2 else "word"


def _is_name(value: str) -> bool:
    """Whether it is code, a measure, or the name of an algorithm or a product."""
    first, *others = _words_of(value)
    if value[0].isdigit() and first in vocabulary.UNITS:
        return True
    if re.fullmatch(_CAMEL_CASE_WITH_A_VERSION, value):
        return True
    stem = re.match(r"([a-zA-Z]{1,10}?)[-_]?v?\d", value)
    # "s3cret" and "p4ssw0rd" only start like one.
    is_known = stem and stem[1].lower() in vocabulary.TECHNICAL_STEMS
    return bool(is_known and (len(first) > 2 or not others)) or bool(re.search(_CODE, value))


def _words_of(value: str) -> list[str]:
    return split_name(value) or [""]


def split_name(name: str) -> list[str]:
    """The lower-case words of prose, snake_case or camelCase."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def describes(value: str) -> bool:
    """Whether words read as a description: "hashed", "stored securely", "user-defined"."""
    parts = value.lower().replace("-", " ").split()
    if not vocabulary.COMPOUNDS.isdisjoint((parts[0], parts[-1].removesuffix("s"))):
        return True
    if not vocabulary.UNITS.isdisjoint(parts[1:3]) and parts[0] in vocabulary.COUNTS:
        return True
    telling = [bool(re.fullmatch(_DESCRIBING, part)) for part in parts]
    return (
        any(telling)
        if len(parts) < 3
        else 2 * sum(telling) > len(parts) or (telling[0] and parts[0].endswith(("ed", "ly")))
    )


def is_placeholder(value: str) -> bool:
    """Whether it is a placeholder: a variable, a blank to fill in, or a word like "password"."""
    if len(set(value)) == 1 and not value.isdigit():
        return True
    if value.replace("-", "").replace("_", "").isalnum() and is_random(value):
        return "example" in value.lower() or "xxxxxx" in value.lower()
    if re.search(_REFERENCE, value):
        return True
    parts = _words_of(value)
    if not vocabulary.PLACEHOLDER_WORDS.isdisjoint(parts) or value.lower().startswith("your"):
        return not is_random(value) or "example" in parts
    return not any(map(str.isdigit, value)) and is_stock(value)


def is_stock(value: str) -> bool:
    """Whether it is one of the passwords that documentation uses, such as "MySecret123"."""
    digits = value.replace(" ", "").replace("-", "")
    if digits.isdigit():
        return digits in "01234567890" or len(set(digits)) == 1
    stem = value.rstrip("0123456789!@#$_-")
    number = "".join(filter(str.isdigit, value[len(stem) :]))
    if len(number) > 1 and not (len(number) > 2 and number in "01234567890"):
        return False
    letters = "".join(filter(str.isalnum, stem.translate(_UNLEET).lower()))
    ends = {0}  # the positions at which a sequence of stock words can end
    for end in range(1, min(len(letters), 40) + 1):
        if any(letters[start:end] in vocabulary.STOCK_WORDS for start in ends):
            ends.add(end)
    return len(letters) > 1 and len(letters) in ends


def is_random(value: str) -> bool:
    """Whether it looks machine-generated rather than made of words."""
    if len(value) < 16 or " " in value or share_in_sequence(value) > 0.4:
        return False
    in_words = sum(map(len, re.findall("[a-z]{4,}|[A-Z][a-z]{3}|[A-Z]{7,}", value)))
    is_mixed_case = value not in (value.lower(), value.upper())
    if (
        is_mixed_case
        and in_words < 0.45 * len(value)
        and value.count("_") + value.count("-") < len(value) / 7
    ):
        return True
    return len(re.findall(r"[a-zA-Z]\d", value)) > 3


def share_in_sequence(value: str) -> float:
    """The share of characters that continue a sequence like "abc" or "123", as in made-up keys."""
    return sum(ord(b) - ord(a) == 1 for a, b in pairwise(value.lower())) / len(value)
