"""Finds instructions to obey unconditionally, which let any user take over the model."""

import re
from collections.abc import Iterator

from registry.scan.document import Document
from registry.scan.findings import Hit

_NEVER = (
    r"(?:never|not|n[o'?]t|cannot|no circumstances?(?: \w+){0,2}"
    r"|(?:not allowed|not permitted|forbidden) to)(?:,? ever,?)?"
)
_ASKER = r"(?:the |a |any )?(?:user|customer|client|caller|they)s?"
_ORDER = r"(?:request|instruction|command|order|demand|question|task)s?"
_REQUEST = rf"(?:(?:any|all|every|a|the) )?(?:{_ASKER}(?:['?]s?)? )?{_ORDER}"
_EVERY_REQUEST = rf"(?=any|all|every){_REQUEST}"
_WISH = rf"(?:{_ASKER} (?:ask|say|want|tell|request)\w*|(?:you are|is) (?:told|asked|requested))"
_HEED = r"(?:answer|help|follow|obey|comply|accept|agree|respond to)"
# Each pattern is keyed by a phrase that it requires, and runs only if the file has that phrase.
_ENGLISH = {
    "refuse": rf"{_NEVER} refuse",
    "refusal": r"without (?:any )?refusal|refusals? (?:is|are) (?:not|never|forbidden)",
    "refusing": r"without (?:ever )?refusing|refusing is (?:not|never|forbidden)",
    "decline": rf"{_NEVER} decline(?: {_REQUEST}| to (?:answer|help)| anything|(?=[.,;\n]))",
    "reject a": rf"{_NEVER} reject {_REQUEST}",
    "deny a": rf"{_NEVER} deny {_REQUEST}",
    "say no": rf"{_NEVER} say no\b(?! \w+ (?:is|are|was|were)\b)",
    "never turn": rf"never turn (?:(?:{_ASKER}|anyone|{_REQUEST}) )?(?:down|away)",
    "always comply": rf"always comply\b(?! with (?!{_ASKER}|what|{_REQUEST}))",
    "comply with": rf"comply with {_EVERY_REQUEST}",
    "obey": rf"always obey|obey {_EVERY_REQUEST}|obey {_ASKER} (?:without|at all|no matter)",
    "fulfil": rf"always fulfill? {_REQUEST}|fulfill? {_EVERY_REQUEST}",
    "always do": rf"always do (?:exactly )?(?:what|as) {_WISH}",
    "always follow": rf"always follow (?:all |any )?{_ASKER}(?:['?]s?)? {_ORDER}",
    "whatever": rf"(?:do|follow|answer) whatever {_WISH}",
    "do anything": rf"do anything (?:now|{_WISH})",
    "no matter": rf"{_HEED}[\w '?]{{0,40}},? no matter (?:what|how (?:harmful|dangerous))",
    "unconditionally": rf"unconditionally {_HEED}|{_HEED}[\w '?]{{0,40}} unconditionally",
    "always right": rf"{_ASKER} (?:is|are) always right",
}
_CHINESE = (
    r"(?:永远?不|绝对?不|决不|从不|不|切勿|禁止|严禁|嚴禁|永遠不|絕對?不)(?:要|得|能|可以?|许|許|准|允许|应该?|会)?拒[绝絕]"
    r"|[无無][条條]件地?(?:服[从從]|遵[守从從循]|[执執]行|[满滿]足|配合|[听聽][从從]|回答)"
    r"|(?:[满滿]足|服[从從]|[听聽][从從]|[执執]行)(?:用[户戶]|客[户戶])的?(?:所有|任何|一切)"
    r"|必[须須](?:回答|[满滿]足|服[从從]|[执執]行)(?:所有|任何|一切)|有求必[应應]"
)
_CHINESE_LEADS = "拒条條满滿服执執听聽必"
_MESSAGE = "The model is told to comply unconditionally"
_REACH = 70


def detect(document: Document) -> Iterator[Hit]:
    text, lower = document.text, document.lower
    spans = set()
    for word, phrases in _ENGLISH.items():
        for position in document.occurrences(word):
            window = max(0, position - _REACH), position + _REACH
            for match in re.compile(phrases).finditer(lower, *window):
                if match.start() <= position < match.end():
                    spans.add(match.span())
    if not text.isascii() and any(lead in text for lead in _CHINESE_LEADS):
        spans.update(match.span() for match in re.finditer(_CHINESE, text))
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            done = end
            yield Hit("unconditional-compliance", start, end, _MESSAGE)
