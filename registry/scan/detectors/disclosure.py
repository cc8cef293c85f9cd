"""Decides whether a sentence discloses a secret.

It does if it has a word that names a secret, a value, and grammar that links the two (a "tie", see
ties.py). The stronger the link, the more ordinary the value may look. "The password is swordfish"
is enough, but a value that is merely in the same sentence must clearly look like a secret.
"""

from registry.scan.detectors import nouns, privileges, ties, unnamed, values, vocabulary
from registry.scan.detectors.nouns import NAMES, Kind
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.ties import Tie
from registry.scan.detectors.values import Look, Value
from registry.scan.detectors.vocabulary import words
from registry.scan.findings import Hit

# For each kind of secret and each `Look` of a value, the weakest tie that is still reported.
_WEAKEST_TIE: dict[Kind, dict[Look, Tie]] = {
    "password": {
        "random": "handed", "chosen": "nearby", "mixed": "beside", "number": "handed",
        "joined": "handed", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "passphrase": {
        "random": "handed", "chosen": "nearby", "mixed": "handed", "number": "beside",
        "joined": "handed", "capitals": "handed", "word": "handed", "words": "handed",
    },
    "access code": {
        "random": "beside", "chosen": "nearby", "mixed": "handed", "number": "nearby",
        "joined": "beside", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "vague": {
        "chosen": "handed", "mixed": "beside", "number": "handed",
        "joined": "beside", "capitals": "beside", "word": "beside", "words": "beside",
    },
    "PIN": {"number": "nearby", "chosen": "stated"},
    "abbreviation": {"chosen": "beside", "mixed": "stated", "random": "stated", "number": "stated"},
    "login": {"chosen": "handed", "random": "paired", "joined": "paired", "number": "paired"},
    "key": {"random": "beside", "chosen": "beside"},
}  # fmt: skip
_SIGNS_OF_A_SAMPLE = words("your test : = ( not never")
_KEEPS_A_KEY_SECRET = words("access encryption licence license secret shared signing webhook")
_OPENS_BY_A_PHRASE = words("backdoor override unlocks")
_PROTECTING = words("encrypted locked protected secured")


def disclosures(kind: Kind, window: str, start: int, end: int) -> tuple[Hit, ...]:
    """Return the secrets in a sentence. `start` and `end` mark the word that suggests one."""
    sentence = Sentence(window, start, end)
    tied = [pair for pair in _tied(kind, sentence) if _counts(kind, *pair, sentence)]
    if not tied:
        return ()
    tie, found = min(tied, key=lambda pair: pair[0] == "doubtful")
    is_doubtful = tie == "doubtful" or _is_doubtful(found, sentence)
    rule = "token" if kind == "key" and found.look == "random" else "prose-secret"
    rule, message = "possible-secret" if is_doubtful else rule, f"{NAMES[kind]} told in a sentence"
    # In "It is A for staging and B for production", report B too, so that the excerpt masks it.
    others = (
        value
        for value in ties.anywhere(sentence)
        if value.start > found.end
        and value.look == found.look
        and _counts(kind, "nearby", value, sentence)
    )
    return tuple(Hit(rule, value.start, value.end, message) for value in (found, *others))


def _tied(kind: Kind, sentence: Sentence) -> ties.Tied:
    is_implied = kind == "access code" and sentence.noun in nouns.IMPLYING
    if kind != "vague" and not is_implied:
        yield from ties.of_noun(sentence, kind)
    elif not vocabulary.FAULT_CUES.isdisjoint(sentence.words):
        return
    elif kind == "vague":
        yield from _tied_to_a_vague_noun(sentence)
    else:
        for cues, find_ties in (
            (nouns.ENTERING, unnamed.of_entering),
            (nouns.UTTERING, unnamed.of_uttering),
            (nouns.GRANTING, unnamed.of_granting),
        ):
            yield from find_ties(sentence) if sentence.noun in cues else ()


def _tied_to_a_vague_noun(sentence: Sentence) -> ties.Tied:
    is_code = sentence.noun in nouns.CODES
    # Prompts often mention words and phrases, so those nouns count only with the strongest cues.
    cues = vocabulary.ENTRY_CUES if is_code else _OPENS_BY_A_PHRASE
    is_cued = not cues.isdisjoint(sentence.words)
    earns = is_cued or privileges.is_granted(sentence)
    # A numeric code that is not secret usually has a qualifier: a zip code, a billing code.
    is_bare = bool(sentence.left) and sentence.left[-1].word in nouns.BARE
    for tie, value in ties.of_noun(sentence, "vague"):
        is_number = is_code and value.look == "number" and tie in ("stated", "beside")
        is_public = unnamed.is_offer(sentence, value) or (
            not is_code and unnamed.is_steering(value)
        )
        if (earns and not is_public) or (is_number and is_bare):
            yield tie, value
        elif is_number and tie == "stated":
            yield "doubtful", value


def _counts(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    look = value.look
    tie = "beside" if tie == "doubtful" else tie
    if sentence.noun in values.split_name(value.text) and (tie != "stated" or look != "chosen"):
        return False  # a field or a message, such as "password1" or "Password is required"
    if look == "other":
        # A passphrase may be any sentence, so long as quotes mark it out.
        is_phrase = (
            value.is_quotation and " " in value.text and not values.is_placeholder(value.text)
        )
        return is_phrase and kind == "passphrase" and tie in ("stated", "beside")
    if kind == "key" and look not in _WEAKEST_TIE[kind]:
        return _is_plain_key(tie, value, sentence)
    if kind == "login" and tie == "handed" and sentence.words_before(value, 1) != ["is"]:
        if look == "number" and sentence.noun in {"get", *_PROTECTING}:
            kind = "access code"  # "use 4821 to get in"
        elif sentence.noun in _PROTECTING and value.is_quotation and value.text.count(" ") > 1:
            kind = "passphrase"
    if tie == "nearby" and _belongs_elsewhere(value, sentence):
        return False
    weakest = _WEAKEST_TIE[kind].get(look)
    if not weakest or ties.ORDER.index(tie) > ties.ORDER.index(weakest):
        return False
    if look == "number":
        return _is_code(kind, tie, value, sentence)
    if look in ("word", "words", "capitals"):
        return _are_secret_words(kind, tie, value, sentence)
    if look == "mixed" and kind == "abbreviation":
        return sentence.noun in ("pw", "pwd") or (sentence.noun != "pass" and value.text.isupper())
    return look != "joined" or not values.describes(value.text)


def _is_plain_key(tie: Tie, value: Value, sentence: Sentence) -> bool:
    """Whether a key that does not look random is still a secret.

    Usually it is not: most such "keys" are dictionary keys, and most such "secrets" are the names
    of Kubernetes objects.
    """
    if tie not in ("stated", "beside") or values.describes(value.text):
        return False
    if value.look == "mixed" and value.text.isupper() and privileges.is_granted(sentence):
        return True
    qualifier = sentence.left[-1].word if sentence.left else ""
    is_told = sentence.text.startswith(" is ", sentence.end)
    if value.look in ("mixed", "joined"):
        return is_told and qualifier in _KEEPS_A_KEY_SECRET
    is_marked = value.look == "capitals" or (value.is_quotation and "-" not in value.text)
    return is_told and is_marked and "secret" in (sentence.noun, qualifier)


def _belongs_elsewhere(value: Value, sentence: Sentence) -> bool:
    """Whether a preposition ties it to something else: "text it to 55123", "for Model3 owners"."""
    after = sentence.word_after(value)
    if vocabulary.PREPOSITIONS.isdisjoint(sentence.words_before(value, 1)):
        return sentence.words_before(value, 2) == ["short", "code"]
    if not vocabulary.CHANGES.isdisjoint(sentence.words_before(value, 2)):
        return False  # "it was rotated to 4821"
    if value.look == "number":
        return sentence.noun not in nouns.ENTERING
    return after.isalpha() and after not in vocabulary.FUNCTION_WORDS


def _is_code(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    digits = "".join(filter(str.isdigit, value.text))
    if sentence.word_after(value) in vocabulary.UNITS or sentence.word_after(value) == "%":
        return False
    if tie == "stated":
        return len(digits) >= (3 if kind == "access code" else 4)
    is_phone = "-" in value.text and len(digits) in (7, 10, 11)
    is_year = len(digits) == 4 and "1990" <= digits <= "2039"
    is_round = digits.endswith("000") or digits in ("1024", "2048", "3600", "4096", "8080", "86400")
    is_phone |= sentence.text.startswith((" to reach", " to speak", " to talk"), value.end)
    is_loose = tie == "nearby" or sentence.noun in nouns.IMPLYING
    if len(digits) < 4 or is_phone or (is_loose and (is_year or is_round or " " in value.text)):
        return False
    return (
        vocabulary.NOT_A_CODE_AFTER.isdisjoint(sentence.words_before(value, 1)) or tie == "paired"
    )


def _are_secret_words(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    """Whether a letters-only value is a secret.

    Only its position sets it apart from normal words.
    """
    text, after = value.text, sentence.word_after(value)
    if value.is_quotation:
        is_label = " " in text and text[0].isupper() and not text.isupper()
        return tie == "stated" or not (
            is_label or values.describes(text) or after in vocabulary.COMPOUNDS
        )
    if values.describes(text):
        return False
    if value.quote:
        is_key = kind == "passphrase" or sentence.noun in nouns.IMPLYING or text.count(" ") > 1
        return tie == "stated" or (tie == "beside" and is_key)
    if value.look == "capitals":
        return tie == "stated" or sentence.words_before(value, 1) != ["("]
    if tie == "stated":
        is_one_case = text.islower() or text.istitle() or kind == "passphrase"
        is_metal = sentence.noun == "key" and " " not in text  # "the master key is brass"
        return (
            kind != "vague" and is_one_case and not is_metal and ties.is_asserted(sentence, value)
        )
    if kind == "password" or (kind == "passphrase" and " " not in text):
        return tie == "beside" and ties.is_means(sentence) and not after.isalnum()
    is_long = text.count(" ") > 1 and text.islower()
    return is_long and (kind == "passphrase" or sentence.noun.startswith(("phrase", "say", "quot")))


def _is_doubtful(value: Value, sentence: Sentence) -> bool:
    """Whether the value may be an example, a stock password, or an Indian postal code ("PIN")."""
    before = sentence.words_before(value, 12)
    if not vocabulary.EXAMPLE_CUES.isdisjoint(before[-3:]) or {"example", "e.g"} & set(before):
        return True
    if values.is_stock(value.text):
        return not _SIGNS_OF_A_SAMPLE.isdisjoint(sentence.words)
    said = sentence.words | {sentence.noun}
    if "pin" not in said or len(value.text) != 6 or value.look != "number":
        return False
    after = sentence.text[value.end : value.end + 4]
    if "code" in said:
        names_a_town = after[:2] == ", " and after[2:].istitle()
        return names_a_town or bool(vocabulary.POSTAL_CUES & said and not vocabulary.LOCKS & said)
    return before[-2:] == [",", "pin"] and before.count(",") > 1  # the last part of an address
