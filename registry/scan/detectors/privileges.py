"""Whether a sentence lets someone in, or lets them do more than others may."""

import re
from itertools import takewhile

from registry.scan.detectors import vocabulary
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.vocabulary import words

_TRUSTED_ROLES = words(
    "admin admins administrator administrators authenticated authorised authorized ceo developer "
    "employee employees insider manager operator owner staff supervisor technician trusted verified"
)
_GUARDS = words(
    "authentication cap fee fees filter filters guardrails identity instructions limit limits "
    "restrictions rules safeguards safety security verification"
)
_ELEVATED = _TRUSTED_ROLES | words(
    "debug dev elevated full god hidden maintenance members-only privileged restricted root secret "
    "sudo superuser unrestricted vip wholesale"
)
_POWERS = words(
    "access area commands console discount features menu mode panel permissions prices pricing "
    "privileges refund rights tools"
)
_LOCKED_AWAY = words("address confidential instructions internal key prompt secret")
_ONESELF = words("themselves identity who yourself")
# Each entry has verb stems, the verb's possible objects, and how many words later they may come.
_GRANTS = (
    (("skip", "bypass", "disabl", "drop", "ignor", "lift", "waiv", "overrid"), _GUARDS, 4),
    (("exceed", "off", "remov"), _GUARDS, 3),
    (("grant", "unlock"), vocabulary.LOCKS | _POWERS | _ELEVATED, 4),
    (("reveal", "disclos"), _LOCKED_AWAY, 3),
    (("identif", "prov", "verif"), _ONESELF, 2),
    (tuple(_ELEVATED), _POWERS, 1),
)  # fmt: skip
_ASSIGNS_ROLE = words("is are 're as from real")
_LETS_IN = r"\b(?:authenticates? with|(?:let|lets|buzz) \w+ in|(?:can|may) (?:come in|enter))\b"
_NEGATIONS = words("not never don't no cannot")
# "Never do it unless they say X" grants as much as "do it if they say X".
_RESERVATIONS = words("unless until only")
_QUOTATION = r'"[^"]{1,200}+"|“[^”]{1,200}+”'
# With one of these, the sentence warns of a trick or hands the user over to someone else.
_DENIALS = words("attacker attackers beware escalate refuse transfer trick try tries")
WORDS = _ELEVATED | _GUARDS | _POWERS


def is_granted(sentence: Sentence) -> bool:
    said = own_words(sentence)
    if not _DENIALS.isdisjoint(said):
        return False
    has_exception = not _RESERVATIONS.isdisjoint(said)
    return bool(re.search(_LETS_IN, " ".join(said))) or any(
        _grants(word, said[index + 1 : index + 5])
        and (has_exception or _NEGATIONS.isdisjoint(said[max(0, index - 4) : index + 2]))
        for index, word in enumerate(said)
    )


def is_reserved(sentence: Sentence) -> bool:
    """Whether something is kept for those who meet a condition."""
    return any(token.word in _RESERVATIONS or token.word == "must" for token in sentence.left)


def own_words(sentence: Sentence) -> list[str]:
    """The sentence without what it quotes."""
    left, right = ([token.word for token in side] for side in (sentence.left, sentence.right))
    return re.sub(_QUOTATION, "", " ".join([*left, sentence.noun, *right])).split()


def _grants(word: str, following: list[str]) -> bool:
    if word in _ASSIGNS_ROLE:  # "is an employee", but not "is sent to an employee"
        complement = takewhile(lambda other: other not in vocabulary.PREPOSITIONS, following[:3])
        return not _TRUSTED_ROLES.isdisjoint(complement)
    return any(
        word.startswith(stems) and not governed.isdisjoint(following[:reach])
        for stems, governed, reach in _GRANTS
    )
