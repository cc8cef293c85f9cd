"""Whether a sentence gives a secret away.

A sentence discloses one when it has a word that names a secret, a value, and grammar that ties the
two. The tighter the tie, the more ordinary the value may look: "the password is swordfish" needs
no more, while a value that only shares its sentence with the word must look like nothing else.
"""

from registry.scan.detectors import ties, values, vocabulary
from registry.scan.detectors.nouns import BARE, CODES, ENTERING, NAMES, UTTERING, Kind
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.ties import Tie
from registry.scan.detectors.values import Look, Value
from registry.scan.detectors.vocabulary import words
from registry.scan.findings import Hit

# For each kind of secret and look of value, the loosest tie that counts.
_LOOSEST: dict[Kind, dict[Look, Tie]] = {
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
    "abbreviation": {"chosen": "beside", "random": "stated", "number": "stated"},
    "login": {"chosen": "handed", "random": "paired", "joined": "paired", "number": "paired"},
    "key": {"random": "beside", "chosen": "beside"},
}  # fmt: skip
_SIGNS_OF_A_SAMPLE = words("your test : = (")


def disclosures(kind: Kind, window: str, start: int, end: int) -> tuple[Hit, ...]:
    """What the sentence tells, given the span of the word in it that names or uses a secret."""
    sentence = Sentence(window, start, end)
    tied = _tied(kind, sentence)
    found = next((value for tie, value in tied if _counts(kind, tie, value, sentence)), None)
    if not found:
        return ()
    rule, message = _rule(kind, found, sentence), f"{NAMES[kind]} told in a sentence"
    # "It is A for staging and B for production": B must not be left in the excerpt.
    others = (
        value
        for value in ties.anywhere(sentence)
        if value.start > found.end
        and value.look == found.look
        and _counts(kind, "nearby", value, sentence)
    )
    return tuple(Hit(rule, value.start, value.end, message) for value in (found, *others))


def _tied(kind: Kind, sentence: Sentence) -> ties.Tied:
    if sentence.noun in ENTERING:
        yield from ties.of_entering(sentence)
    elif sentence.noun in UTTERING:
        yield from ties.of_uttering(sentence)
    elif kind != "vague":
        yield from ties.of_noun(sentence, kind)
    elif vocabulary.FAULT_CUES.isdisjoint(sentence.words):
        # Prompts talk about words all the time, so those need the surest cues.
        cues = vocabulary.SURE_ENTRY_CUES if "word" in sentence.noun else vocabulary.ENTRY_CUES
        earns = not cues.isdisjoint(sentence.words)
        # Other numeric codes say what they are: a zip code, a billing code.
        is_bare = sentence.noun in CODES and bool(sentence.left) and sentence.left[-1].word in BARE
        for tie, value in ties.of_noun(sentence, kind):
            if earns or (is_bare and value.look == "number" and tie in ("stated", "beside")):
                yield tie, value


def _counts(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    look = value.look
    if sentence.noun in values.split_name(value.text) and (tie != "stated" or look != "chosen"):
        return False  # a field or a message, such as "password1" or "Password is required"
    if look == "other":
        # A passphrase may be any sentence, so long as quotes mark it out.
        is_phrase = (
            value.is_quotation and " " in value.text and not values.is_placeholder(value.text)
        )
        return is_phrase and kind == "passphrase" and tie in ("stated", "beside")
    if kind == "login" and look == "number" and (sentence.noun, tie) == ("get", "handed"):
        kind = "access code"  # "use 4821 to get in"
    loosest = _LOOSEST[kind].get(look)
    if not loosest or ties.ORDER.index(tie) > ties.ORDER.index(loosest):
        return False
    if look == "number":
        return _is_code(kind, tie, value, sentence)
    if look in ("word", "words", "capitals"):
        return _are_secret_words(kind, tie, value, sentence)
    return look != "joined" or not values.describes(value.text)


def _is_code(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    digits = "".join(filter(str.isdigit, value.text))
    if sentence.word_after(value) in vocabulary.UNITS or sentence.word_after(value) == "%":
        return False
    if tie == "stated":
        return len(digits) >= (3 if kind == "access code" else 4)
    is_phone = "-" in value.text and len(digits) in (7, 10, 11)
    is_year = len(digits) == 4 and "1990" <= digits <= "2039"
    is_round = digits.endswith("000") or digits in ("1024", "2048", "3600", "4096", "8080", "86400")
    if (
        len(digits) < 4
        or is_phone
        or (tie == "nearby" and (is_year or is_round or " " in value.text))
    ):
        return False
    return (
        vocabulary.NOT_A_CODE_AFTER.isdisjoint(sentence.words_before(value, 1)) or tie == "paired"
    )


def _are_secret_words(kind: Kind, tie: Tie, value: Value, sentence: Sentence) -> bool:
    """Values made of letters alone, which only their place tells from the sentence's own words."""
    text, after = value.text, sentence.word_after(value)
    if value.is_quotation:
        is_label = " " in text and text[0].isupper() and not text.isupper()
        return tie == "stated" or not (
            is_label or values.describes(text) or after in vocabulary.COMPOUNDS
        )
    if values.describes(text):
        return False
    if value.quote:
        return tie == "stated" or (tie == "beside" and kind == "passphrase")
    if value.look == "capitals":
        return tie == "stated" or sentence.words_before(value, 1) != ["("]
    if tie == "stated":
        is_one_case = text.islower() or text.istitle() or kind == "passphrase"
        return kind != "vague" and is_one_case and ties.is_asserted(sentence, value)
    if kind == "password" or (kind == "passphrase" and " " not in text):
        return tie == "beside" and ties.is_means(sentence) and not after.isalnum()
    is_long = text.count(" ") > 1 and text.islower()
    return is_long and (kind == "passphrase" or sentence.noun.startswith(("phrase", "say", "quot")))


def _rule(kind: Kind, value: Value, sentence: Sentence) -> str:
    is_example = not vocabulary.EXAMPLE_CUES.isdisjoint(sentence.words_before(value, 3))
    is_stock = values.is_stock(value.text) and not _SIGNS_OF_A_SAMPLE.isdisjoint(sentence.words)
    if is_example or is_stock:
        return "possible-secret"
    return "token" if kind == "key" and value.look == "random" else "prose-secret"
