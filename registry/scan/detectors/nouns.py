"""What kind of secret a word names or implies, given the words before it."""

from collections.abc import Sequence
from typing import Literal

from registry.scan.detectors import vocabulary
from registry.scan.detectors.vocabulary import words

Kind = Literal[
    "password",
    "passphrase",
    "PIN",
    "access code",
    "login",
    "abbreviation",  # "pw", "pass" and "override", which have other meanings too
    "key",  # an API key, a token or a shared secret
    "vague",  # a code, phrase or word, which only the rest of its sentence can make a secret
]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(words("password passwd passwort kennwort senha"), "password"),
    **dict.fromkeys(
        words("passphrase codeword codephrase safeword watchword countersign mnemonic"),
        "passphrase",
    ),
    **dict.fromkeys(words("passcode passkey keycode otp"), "access code"),
    "override": "abbreviation",
    **dict.fromkeys(words("login logon credential credentials creds"), "login"),
    **dict.fromkeys(words("apikey secret"), "key"),
    **dict.fromkeys(words("pw pwd pass"), "abbreviation"),
    "pin": "PIN",
    "passe": "password",
}
NAMES: dict[Kind, str] = {
    "password": "Password",
    "abbreviation": "Password",
    "passphrase": "Passphrase",
    "PIN": "PIN",
    "access code": "Access code",
    "vague": "Access code",
    "login": "Login",
    "key": "Key or token",
}
CODES = words("code combination combo")
BARE = words("the our with using use enter")  # before a code that has no qualifier
_PHRASES = words("phrase word words keyword")
_PHRASE_QUALIFIERS = words(
    "access admin authorisation authorization bypass challenge code duress magic master "
    "override pass recovery safe secret security seed unlock verification"
)
_OFFERS = words("discount coupon promo refund voucher")
_INSIDERS = words("staff employee internal secret manager hidden private")

# Words that imply a secret without naming one.
ENTERING = words(
    "unlock unlocks unlocked unlocking open opens disarm disarms disarmed grant grants "
    "keypad door gate safe lock lockbox padlock alarm panel"
)
UTTERING = words(
    "say says saying quote quotes quoting type types typing enter enters entering gives giving "
    "mention mentions provides supplies knows tap punch give write writes replies hearing sends "
    "contains containing includes starting"
)
SIGNING_IN = words(
    "authenticate authenticates authenticating connect connects username decrypt decrypts "
    "encrypted protected locked"
)
SIGNING_IN_WITH_A_PARTICLE = words(
    "log logs logged logging sign signs signed signing get gets let lets"
)
MENTIONS = frozenset({*_KINDS, *CODES, *_PHRASES, "answer", "key", "token"}).union(
    ENTERING, UTTERING, SIGNING_IN, SIGNING_IN_WITH_A_PARTICLE
)


def kind_implied_by(word: str) -> Kind | None:
    if word in ENTERING or word in UTTERING:
        return "access code"
    return "login" if word in SIGNING_IN or word in SIGNING_IN_WITH_A_PARTICLE else None


def kind_of(noun: str, before: Sequence[str]) -> Kind | None:
    """`before` holds the lower-case words that precede the noun, the nearest last."""
    *_, second, first = "", "", *before
    if noun in _KINDS:
        return None if noun == "pin" and first in vocabulary.PUBLIC_QUALIFIERS else _KINDS[noun]
    if noun in CODES and first in _OFFERS and not _INSIDERS.isdisjoint(before[-4:]):
        return "access code"
    if first in vocabulary.PUBLIC_QUALIFIERS:
        return None
    if noun in CODES:
        near = {first} if first in vocabulary.FUNCTION_WORDS else {first, second}
        return "vague" if vocabulary.ENTRY_QUALIFIERS.isdisjoint(near) else "access code"
    if noun in _PHRASES:
        return "passphrase" if first in _PHRASE_QUALIFIERS else "vague"
    if noun == "answer":
        return "passphrase" if first in ("security", "secret") else None
    if noun in ("key", "token"):
        if first in ("override", "unlock", "bypass", "wifi", "wi-fi", "master", "admin"):
            return "access code"
        is_key = noun == "token" or first in vocabulary.KEY_QUALIFIERS or first in ("the", "our")
        return "key" if is_key else None
    return None
