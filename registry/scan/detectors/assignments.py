"""A secret's name, a sign, and its value: in code, settings, labels, tables and headers."""

import re
from collections.abc import Iterator
from functools import lru_cache

from registry.scan.detectors import values, vocabulary
from registry.scan.detectors.nouns import Kind, kind_of
from registry.scan.document import Document
from registry.scan.findings import Hit

_ASSIGNMENT = (
    r"(pass(?:word|wd|phrase|code)?|pwd?|pin|code|phrase|secret|token|key|combination)"
    r"(?:[_.-](?:prod|production|staging|live|dev|value|\d))?"
    r"""["'`*\]]{0,3}+[ \t]{0,40}+(?:: ?(?:str|string) ?=|:=|=>|=(?!=)|:(?!:)|\||>(?=\w))"""
    # A YAML block puts the value on the next line.
    r"(?:\*\*(?= ))?[ \t]{0,40}+(?:(?:[|>][+-]?)?\n[ \t]{1,40}+(?=\S++ *+(?:\n|\Z)))?"
)
_SCHEME = r"(?:bearer|basic|authorization: token) (?=[\w+/.~=-]{16})"
_COMMAND_LINE = r"(?:-u|--user) ['\"]?[\w.@-]{1,64}+:(?=\S)"
_BASE64_40 = r"(?<![\w/+-])[A-Za-z0-9/+]{40}(?![\w/+=-])"
_AWS_REACH = 200


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    yield from _aws_secrets(document)
    for match in re.finditer(_ASSIGNMENT, document.lower):
        name = document.before(match.start(), 40) + text[slice(*match.span(1))]
        sign = document.lower[match.end(1) : match.end()]
        if hit := _assigned(name, sign, document.after(match.end(), 220)):
            yield hit._replace(start=match.end() + hit.start, end=match.end() + hit.end)
    for match in document.matches(_SCHEME, "bearer ", "basic ", "authorization: token "):
        value = values.read(text, match.end())
        if value and value.look == "mixed" and values.is_random(value.text):
            yield Hit("token", value.start, value.end, "Credential of an Authorization header")
    for match in document.matches(_COMMAND_LINE, "-u ", "--user "):
        value = values.read(text, match.end())
        if value and value.look == "mixed" and not values.is_stock(value.text):
            yield Hit("prose-secret", value.start, value.end, "Password on a command line")


def _aws_secrets(document: Document) -> Iterator[Hit]:
    """An AWS secret has no prefix, so it counts only near a word that says what it is."""
    done = 0
    for position in document.occurrences("aws", "akia", "secret access", "secret key"):
        if position + _AWS_REACH // 2 < done:
            continue
        start, done = max(0, position - _AWS_REACH), position + 2 * _AWS_REACH
        for match in re.compile(_BASE64_40).finditer(document.text, start, done):
            value = match[0]
            is_whole = match.end() < done and not value.islower() and not value.isupper()
            if is_whole and values.is_random(value) and "EXAMPLE" not in value:
                yield Hit("token", *match.span(), "AWS secret access key")


@lru_cache(maxsize=1024)
def _assigned(name: str, sign: str, rest: str) -> Hit | None:
    """`name` is the line up to the sign. The hit's offsets count in `rest`, which follows it."""
    *before, noun = (word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    kind = kind_of("password" if noun.endswith("password") else noun, before)
    value = values.read(rest, 0) if kind and kind != "vague" else None
    if not kind or not value:
        return None
    if not value.quote and ";" in value.text:  # a connection string goes on
        text = value.text.partition(";")[0]
        value = value._replace(end=len(text), text=text)
    if kind == "key":
        rule = _rule_for_key(value, is_named=noun != "token" or bool(before))
        return Hit(rule, value.start, value.end, "Key or token in an assignment") if rule else None
    rule = _rule(kind, value, sign, rest)
    return (
        Hit(rule, value.start, value.end, f"Value of a {kind}".replace("a access", "an access"))
        if rule
        else None
    )


def _rule_for_key(value: values.Value, is_named: bool) -> str | None:
    if (
        value.look != "mixed"
        or values.is_stock(value.text)
        or value.text.startswith(("pk_", "pk-", "0x"))
    ):
        return None
    if values.is_random(value.text):
        return "token"
    return "possible-secret" if is_named and len(value.text) >= 10 else None


def _rule(kind: Kind, value: values.Value, sign: str, rest: str) -> str | None:
    look, following = value.look, rest[value.end :].lower().split()[:1]
    if look == "number":
        if not vocabulary.UNITS.isdisjoint(following) or kind == "login" or len(value.text) < 4:
            return None
    elif look != "mixed":
        is_constant = bool(value.quote) and value.quote in "\"'“‘"
        stands_alone = not rest[value.end :].strip(" .`*|") and sign.strip("* ")[:1] != "|"
        if look == "other" or kind in ("PIN", "login") or not (is_constant or stands_alone):
            return None
        if look in ("word", "words") and value.text.lower().endswith(vocabulary.DESCRIBING_ENDINGS):
            return None
        if (
            look == "word"
            and not is_constant
            and ("=" in sign and " " in sign or not value.text.islower())
        ):
            return None  # a variable, or a type
    return "possible-secret" if values.is_stock(value.text) else "prose-secret"
