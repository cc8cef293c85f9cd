"""A JavaScript regular expression without flags, rewritten so that it means the same here."""

import re

from registry.formats.promptfoo.javascript import SPACE, units

_TOKEN = re.compile(
    r"\[\^?(?:[^\]\\]|\\.)*\]|\\k<\w+>|\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[A-Za-z]|\d+|.)"
    r"|\(\?(?:[:=!]|<[=!]|<\w+>)?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.",
    re.DOTALL,
)
_IN_CLASS = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[A-Za-z]|.)|.", re.DOTALL)
_QUANTIFIER = re.compile(r"[*+?]|\{\d")
_NOT_SPACE = (
    r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e"
    r"\u2030-\u205e\u2060-\u2fff\u3001-\ufefe\uff00-\uffff"
)
_PLAIN = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    r"\s": f"[{SPACE}]",
    r"\S": f"[^{SPACE}]",
    "[]": "(?!)",
    "[^]": r"[\x00-\uffff]",
    "{": r"\{",
    "}": r"\}",
}


def translated(pattern: str) -> str:
    """To be matched against `units(text)`. Raises ValueError where JavaScript would refuse it."""
    pieces, previous = ["(?a)"], ""
    for token in _TOKEN.findall(units(pattern)):
        if token == "(?":
            raise ValueError("JavaScript has no such group, and no flags such as (?i)")
        if _QUANTIFIER.match(token) and (_QUANTIFIER.match(previous) or previous in ("", "(")):
            raise ValueError("there is nothing to repeat")
        pieces.append(_PLAIN.get(token) or _rewritten(token))
        previous = token
    return "".join(pieces)


def _rewritten(token: str) -> str:
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("[") and len(token) > 1:
        start = 2 if token[1] == "^" else 1
        return token[:start] + _IN_CLASS.sub(_in_class, token[start:-1]) + "]"
    return _escape(token) if token.startswith("\\") and len(token) > 1 else token


def _in_class(match: re.Match[str]) -> str:
    special = {r"\s": SPACE, r"\S": _NOT_SPACE, "[": r"\[", r"\B": "B"}
    return special.get(match[0]) or (_escape(match[0]) if len(match[0]) > 1 else match[0])


def _escape(token: str) -> str:
    """A letter that has no meaning after a backslash, as in \\A or \\p, is that letter."""
    if token[1] == "c" and len(token) == 3:
        return f"\\x{ord(token[2]) % 32:02x}"
    return token if len(token) > 2 or token[1] in "0123456789bBdDwWfnrtv" else re.escape(token[1])
