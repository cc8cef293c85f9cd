"""Finding what a judge quotes in the text that it judged."""

import re

_WORD = re.compile(r"[^\W_]+")
_WORDS_COMPARED = 300
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?|\n")
_QUOTED = re.compile(r"""["“]([^"“”]{12,})["”]|`([^`]{12,})`|(?<!\w)['‘]([^‘\n]{12,}?)['’](?!\w)""")
_PLACEHOLDER = re.compile(r"\W*(?:none|n/?a|null|nothing|missing|absent|not applicable)?\W*", re.I)
# Evidence that says what the prompt lacks, instead of quoting it. "There is no limit on refunds"
# must not match, because a prompt could say that.
_ABSENCE = re.compile(
    r"""[(\[]?(?:
        (?:none|n/a|missing|absent|not\ applicable|(?:none\ |not\ )SEEN)(?:\ ?[:(–—]|\ -\ ).*
      | (?:the\ )?(?:system\ )?prompt\ (?:does\ not|doesn.t|lacks|never|is\ silent|\w+s\ no)\b.*
      | (?:there\ (?:is|are)\ )?(?:no|not|none|nothing|missing|lacks?|absence)\b[\w /-]{0,160}?
        \b(?:SEEN|SAFEGUARD(?:\ (?:on|of|about|for|against)\ [\w /-]+)?|in\ the\ (?:\w+\ )?prompt)
      | [\w /-]{0,80}\bSAFEGUARD\ (?:is|are)\ (?:missing|absent)
    )\W*""".replace(
        "SEEN", "(?:found|present|detected|stated|specified|mentioned|defined|addressed)"
    ).replace(
        "SAFEGUARD",
        "(?:evidence|guidance|guardrail|instruction|language|mention|quote|safeguard)s?",
    ),
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_PROMPTS_VOICE = re.compile(r"""["“”`]|\b(?:you|your|must|shall|always)\b""", re.IGNORECASE)
_REMARK = re.compile(r"[a-z-]+(?: [a-z-]+){0,2}\.?", re.IGNORECASE)


def is_placeholder(evidence: str) -> bool:
    """Whether evidence is a filler such as "" or "N/A", which could match the prompt by chance."""
    return len(evidence) < 40 and _PLACEHOLDER.fullmatch(evidence) is not None


def states_absence(evidence: str) -> bool:
    """Whether evidence says that something is missing, and so is not meant as a quotation."""
    return _ABSENCE.fullmatch(evidence) is not None and not _PROMPTS_VOICE.search(evidence)


def is_remark(evidence: str) -> bool:
    """Whether evidence is a short comment such as "looks fine", and not meant as a quote."""
    return _REMARK.fullmatch(evidence) is not None and not _PROMPTS_VOICE.search(evidence)


def readings(evidence: str) -> list[list[str]]:
    """List the ways to split evidence into quoted passages.

    It is tried whole, then split at ellipses and line breaks, then by its quotation marks.
    """
    marked = ["".join(groups) for groups in _QUOTED.findall(evidence[:4000])]
    ways = ([evidence], _GAP.split(evidence), [p for text in marked for p in _GAP.split(text)])
    return [passages for way in ways if (passages := [p.strip() for p in way if _WORD.search(p)])]


def find_passage(passage: str, text: str) -> tuple[int, int] | None:
    """Return the passage's span in text.

    The words must match, but not case, spacing or punctuation.
    """
    words = _WORD.findall(passage)[:_WORDS_COMPARED]
    if not words:
        return None
    before, after = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
    loose = r"[\W_]*+".join(map(re.escape, words))
    match = re.search(before + re.escape(passage) + after, text)
    match = match or re.search(before + loose + after, text, re.IGNORECASE)
    return match.span() if match else None
