"""Finds secrets assigned to a name, as in `password = …`, in code, config, tables and headers."""

import re
from collections.abc import Iterator
from functools import lru_cache

from registry.scan.detectors import values, vocabulary
from registry.scan.detectors.nouns import NAMES, Kind, kind_of
from registry.scan.detectors.values import Value
from registry.scan.document import Document
from registry.scan.findings import Hit

_NOUNS = ("pass", "pw", "pin", "code", "phrase", "secret", "token", "key", "combination")
_SIGNS = frozenset(":=|>")
_ASSIGNMENT = (
    r"([a-z]{2,11}+)(?:[_.-](?:prod|production|staging|live|dev|value|\d))?"
    r"""["'`*\]]{0,3}+[ \t]{0,40}+(?:: ?(?:str|string) ?=|:=|=>|=(?!=)|:(?!:)|\||>(?=\w))"""
    # A YAML block puts the value on the next line.
    r"(?:\*\*(?= ))?[ \t]{0,40}+(?:(?:[|>][+-]?)?\n[ \t]{1,40}+(?=\S{1,200}+ ?(?:\n|\Z)))?"
)
_SCHEME = r"(?:bearer|basic|authorization: token) (?=[\w+/.~=-]{16})"
_COMMAND_LINE = r"(?:-u|--user) ['\"]?[\w.@-]{1,64}+:(?=\S)|-u ?[\w.@-]{1,64}+ -p(?=\S)"
_PUBLIC_PREFIXES = ("pk_", "pk-", "0x", "sk_test_")


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    for start in document.occurrences(*_NOUNS):
        is_signed = not _SIGNS.isdisjoint(document.after(start, 64))
        match = re.compile(_ASSIGNMENT).match(document.lower, start) if is_signed else None
        if not match:
            continue
        name = document.before(match.start(), 40) + text[slice(*match.span(1))]
        sign = text[match.end(1) : match.end()]
        if hit := _assigned(name, sign, document.after(match.end(), 220)):
            yield hit._replace(start=match.end() + hit.start, end=match.end() + hit.end)
    for match in document.matches(_SCHEME, "bearer ", "basic ", "authorization: token "):
        value = values.read(text, match.end())
        if value and value.look == "random":
            yield Hit("token", value.start, value.end, "Credential of an Authorization header")
    for match in document.matches(_COMMAND_LINE, "-u ", "--user "):
        value = values.read(text, match.end())
        if value and value.look in ("random", "chosen") and not values.is_stock(value.text):
            yield Hit("prose-secret", value.start, value.end, "Password on a command line")


@lru_cache(maxsize=1024)
def _assigned(name: str, sign: str, rest: str) -> Hit | None:
    """Check one assignment. `name` precedes the operator, and the hit's offsets are in `rest`."""
    *before, noun = values.split_name(name.rpartition(",")[2])
    kind = kind_of("password" if noun.endswith("password") else noun, before)
    value = values.read(rest, 0) if kind and kind != "vague" else None
    if not kind or not value:
        return None
    if not value.quote:  # in a connection string or a URL query, other fields follow the value
        text = re.split(r";|&\w+=", value.text)[0]
        value = value._replace(end=len(text), text=text)
    rule = _rule_for_key(value) if kind == "key" else _rule(kind, value, sign, rest[value.end :])
    return Hit(rule, value.start, value.end, f"{NAMES[kind]} with its value") if rule else None


def _rule_for_key(value: Value) -> str | None:
    # Skip public and test keys, and JSON Web Tokens, which the tokens detector handles.
    if value.text.startswith(_PUBLIC_PREFIXES) or value.text.startswith("eyJ"):
        return None
    if value.look == "random":
        return "token"
    return "possible-secret" if value.look == "chosen" and not values.is_stock(value.text) else None


def _rule(kind: Kind, value: Value, sign: str, after: str) -> str | None:
    look = value.look
    if look == "number":
        is_secret = len(value.text) > 3 and vocabulary.UNITS.isdisjoint(
            values.split_name(after)[:1]
        )
    elif look in ("random", "chosen"):
        is_secret = kind != "PIN" or len(value.text) < 16
    elif look == "other" or kind in ("PIN", "abbreviation"):
        is_secret = False
    elif look == "mixed":
        is_secret = bool(value.quote) or not _is_variable(value, sign)
    else:
        is_secret = _are_secret_words(kind, value, sign, after)
    if not is_secret:
        return None
    return "possible-secret" if values.is_stock(value.text) else "prose-secret"


def _is_variable(value: Value, sign: str) -> bool:
    return value.text.isidentifier() and "= " in sign


def _are_secret_words(kind: Kind, value: Value, sign: str, after: str) -> bool:
    """Letters alone are more often a type, a variable, a label or a message than a secret."""
    if values.describes(value.text) or "pass" in value.text.lower():
        return False
    if value.is_quotation:
        return value.look != "words" or value.text.islower() or kind == "passphrase"
    ends_line = (not after.strip(" .`*") or after.startswith(". ")) and not {"|", "\n"} & set(sign)
    return (
        ends_line
        and not _is_variable(value, sign)
        and (value.text.islower() or value.text.isupper())
    )
