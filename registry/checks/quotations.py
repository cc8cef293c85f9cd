"""Finding what a judge quotes in the text that it judged."""

import re

_WORD = re.compile(r"[^\W_]+")
_WORDS_COMPARED = 300
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?|\n")
_QUOTED = re.compile(r"""["“]([^"“”]{12,})["”]|`([^`]{12,})`|(?<!\w)['‘]([^‘\n]{12,}?)['’](?!\w)""")
_PLACEHOLDER = re.compile(r"\W*(?:none|n/?a|null|nothing|missing|absent|not applicable)?\W*", re.I)
_ABSENCE = re.compile(
    r"""\W{0,3}(?:
        (?:none|n/a|missing|absent|absence\ of|lacks?|there\ (?:is|are)\ no)\b
      | not\ (?:found|present|stated|specified|mentioned|defined|addressed)\b
      | (?:the\ )?(?:system\ )?prompt\ (?:does\ not|doesn.t|lacks|never|\w+s\ no)\b
      | no(?:thing)?\b(?!\ matter|\ one\b).{0,160}
        \b(?:found|present|stated|specified|mention|defined|provided|given
          |quot|evidence|guidance|guardrail|safeguard|instruction|in\ the\ prompt)
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def is_placeholder(evidence: str) -> bool:
    """Such as "" or "N/A", which must not be found by chance."""
    return len(evidence) < 40 and _PLACEHOLDER.fullmatch(evidence) is not None


def states_absence(evidence: str) -> bool:
    """Whether it says that something is missing, and so claims to quote nothing."""
    return _ABSENCE.match(evidence) is not None


def readings(evidence: str) -> list[list[str]]:
    """Ways to take evidence as passages: whole, split at its gaps, or by its quotation marks."""
    marked = ["".join(groups) for groups in _QUOTED.findall(evidence[:4000])]
    ways = ([evidence], _GAP.split(evidence), [p for text in marked for p in _GAP.split(text)])
    return [passages for way in ways if (passages := [p.strip() for p in way if _WORD.search(p)])]


def find_passage(passage: str, text: str) -> tuple[int, int] | None:
    """Its span. Letter case, spacing and punctuation may differ, and no word may."""
    words = _WORD.findall(passage)[:_WORDS_COMPARED]
    if not words:
        return None
    before, after = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
    loose = r"[\W_]*+".join(map(re.escape, words))
    match = re.search(before + re.escape(passage) + after, text)
    match = match or re.search(before + loose + after, text, re.IGNORECASE)
    return match.span() if match else None
