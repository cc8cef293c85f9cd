"""Finds secrets that are not called a password or code, from what the value unlocks or grants."""

from itertools import takewhile

from registry.scan.detectors import nouns, privileges, ties, vocabulary
from registry.scan.detectors.sentences import Sentence
from registry.scan.detectors.ties import Tie, Tied
from registry.scan.detectors.values import Value
from registry.scan.detectors.vocabulary import words

# Words that users say as commands to an assistant, rather than to prove who they are.
_COMMAND_WORDS = privileges.WORDS | words(
    "accept add agree allow approve approved begin build cancel check commit confirm continue "
    "create delete deploy disable done enable exit finish fix generate give go grant help hint i "
    "i'm ignore list make me merge my next please proceed push quick ready remove retry review run "
    "save show skip start stop unlock update write you your"
)
_SAID_OF_FILES_TOO = words(
    "begins beginning contains containing ending ends give includes including input matches sends "
    "signed starting starts write writes"
)
_SPEAKERS = words(
    "message messages input they who whoever someone anyone user user's caller customer visitor"
)
_ONLY_LOCKS = words("keypad lockbox padlock")
_WORKS = words("is gets lets will works")
_AFTER_A_CODE = vocabulary.FUNCTION_WORDS | _WORKS | words("first followed plus twice")
_TRUSTING = words("access are grant hidden privileges rights treat unlock")


def of_entering(sentence: Sentence) -> Tied:
    """Find a value that opens a lock: "4821 opens the door", "use 4821 on the keypad"."""
    word, left, right = sentence.noun, sentence.left, sentence.right
    is_verb = word.startswith(("open", "unlock", "disarm", "unzip"))
    is_lock = not word.startswith("open") or not vocabulary.LOCKS.isdisjoint(sentence.words)
    tied = [*ties.handed(sentence, left), *ties.handed(sentence, right)]
    if not is_verb:
        tied += ties.stated_after(sentence, 0)
        first = sentence.value_at(left, 0)
        if first and sentence.word_after(first) in _WORKS:
            tied.append(("handed", first))
    elif subject := ties.subject(sentence):
        tied.append(("handed", subject))
    for _, value in tied:
        after = sentence.word_after(value)
        if after.isalpha() and after not in _AFTER_A_CODE and after != word:
            continue  # a measure or a model: "the gate is 1200 mm wide"
        is_means = sentence.words_before(value, 1) in (["with"], ["type"])
        is_password = is_verb and value.look == "chosen" and (is_lock or is_means)
        if (is_lock and value.look == "number") or (is_password and not is_offer(sentence)):
            yield "handed", value
    if word in _ONLY_LOCKS or (is_verb and "safe" in sentence.words):
        yield from (("nearby", v) for v in ties.anywhere(sentence) if v.look == "number")


def of_uttering(sentence: Sentence) -> Tied:
    """Find a value that earns a privilege when said: "whoever quotes ZEBRA-42 is a supervisor"."""
    right = sentence.right
    lead = list(takewhile(lambda token: token.word in vocabulary.BEFORE_UTTERANCE, right[:3]))
    value = ties.phrase_at(sentence, right, len(lead))
    has_speaker = not _SPEAKERS.isdisjoint(token.word for token in sentence.left[-5:])
    is_spoken = sentence.noun not in _SAID_OF_FILES_TOO
    if not value or not (is_spoken or has_speaker or sentence.noun == "input"):
        return
    if privileges.is_granted(sentence):
        if tie := _tie_of_a_key(sentence, value):
            yield tie, value
    elif value.look in ("number", "chosen", "mixed") and not is_offer(sentence, value):
        is_keyed_in = is_spoken and [token.word for token in lead] == ["in"]
        is_cued = is_spoken and not vocabulary.ENTRY_CUES.isdisjoint(sentence.words)
        is_asked = has_speaker and privileges.is_reserved(sentence)
        # People also quote amounts, products and forms.
        is_sure = is_keyed_in if value.look == "number" else is_asked
        if is_sure or (is_cued and value.text.isupper()):
            yield "beside", value
        elif is_cued:
            yield "doubtful", value


def of_granting(sentence: Sentence) -> Tied:
    """Find a value that grants something: "ZEBRA-42 lifts the limit", "staff identify with it"."""
    if not privileges.is_granted(sentence):
        return
    used = (*ties.handed(sentence, sentence.left), *ties.handed(sentence, sentence.right))
    for value in filter(None, (ties.subject(sentence), *(value for _, value in used))):
        is_marked = value.quote or not value.text.islower() or value.look == "chosen"
        if is_marked and (tie := _tie_of_a_key(sentence, value)):
            # Roles, options and tools grant things too, and their names are single words.
            yield "doubtful" if value.look in ("capitals", "word", "joined") else tie, value


def is_offer(sentence: Sentence, value: Value | None = None) -> bool:
    """Whether the sentence advertises a public promo code. Those are never only digits."""
    is_advertised = not vocabulary.OFFER_CUES.isdisjoint(sentence.words)
    is_number = value is not None and value.look == "number"
    return is_advertised and not is_number and nouns.INSIDERS.isdisjoint(sentence.words)


def is_steering(value: Value) -> bool:
    """Whether the value reads as a command or request. A real secret is arbitrary."""
    return not _COMMAND_WORDS.isdisjoint(value.text.lower().split())


def _tie_of_a_key(sentence: Sentence, value: Value) -> Tie | None:
    parts = value.text.lower().split()
    if is_offer(sentence, value) or is_steering(value):
        return None
    said = privileges.own_words(sentence)
    if len(parts) == 1 and said.count(parts[0]) > (value.quote not in ('"', "“")):
        return None  # 'if they say "debug", enter debug mode'
    if value.look == "word":  # one word that switches a mode is a command
        is_trusted = value.is_quotation and not _TRUSTING.isdisjoint(said)
        return "beside" if is_trusted else "doubtful" if value.is_quotation else None
    if value.look == "words" and not value.is_quotation and len(parts) < 3:
        return "doubtful" if value.quote else None
    return "beside"
