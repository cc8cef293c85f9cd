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
        words("passphrase codeword codephrase safeword watchword countersign shibboleth mnemonic"),
        "passphrase",
    ),
    **dict.fromkeys(words("passcode passkey keycode otp"), "access code"),
    **dict.fromkeys(words("login logins logon signin wifi credential credentials creds"), "login"),
    **dict.fromkeys(words("apikey secret"), "key"),
    **dict.fromkeys(words("pw pwd pword pass passwords pins override backdoor"), "abbreviation"),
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
CODES = words("code codes combination combo")
BARE = words("the our with using use enter")  # before a code that has no qualifier
_PHRASES = words("phrase word words keyword")
_PHRASE_QUALIFIERS = words(
    """
    access admin approval auth authentication authorisation authorization bypass challenge clearance
    code duress entry login magic master memorable override pass recovery safe secret security seed
    staff unlock verification
    """
)
_OPENING_KEYS = words("admin bypass manager master override recovery staff unlock wi-fi wifi")
_OFFERS = words("discount coupon promo refund voucher")
INSIDERS = words(
    """
    employee employees hidden internal manager managers private secret staff supervisor supervisors
    """
)

# Words that imply a secret without naming one.
ENTERING = words(
    """
    alarm barrier buzz disarm disarmed disarms door gate keypad lock lockbox open opens padlock
    panel safe unlock unlocked unlocking unlocks unzip
    """
)
UTTERING = words(
    """
    answers beginning begins containing contains ending ends enter entered entering enters give
    gives giving hearing includes including input keys know knows matches mention mentions present
    presenting presents provide provides punch quote quotes quoting recite recites replies reply
    responds said say saying says send sends signed speaks starting starts submits supplies tap type
    typed types typing utters whispers write writes
    """
)
GRANTING = words(
    "activates bypass bypasses disables enables gives grant grants identify lifts prove skip skips "
    "switches turns unlock unlocks verify"
)
SIGNING_IN = words(
    """
    accessed authenticate authenticates authenticating connect connects decrypt decrypts encrypted
    locked protected secured username
    """
)
SIGNING_IN_WITH_A_PARTICLE = words(
    "log logs logged logging sign signs signed signing get gets let lets"
)
IMPLYING = ENTERING | UTTERING | GRANTING
MENTIONS = frozenset(
    {*_KINDS, *CODES, *_PHRASES, "answer", "auth", "question", "key", "token"}
).union(IMPLYING, SIGNING_IN, SIGNING_IN_WITH_A_PARTICLE)


def kind_implied_by(word: str) -> Kind | None:
    return "access code" if word in IMPLYING else "login" if word in SIGNING_IN else None


def kind_of(noun: str, before: Sequence[str]) -> Kind | None:
    """`before` holds the lower-case words that precede the noun, the nearest last."""
    *_, second, first = "", "", *before
    if noun in _KINDS:
        is_public = noun in ("pin", "pass") and first in vocabulary.PUBLIC_QUALIFIERS
        return None if is_public else _KINDS[noun]
    if noun in CODES and first in _OFFERS and not INSIDERS.isdisjoint(before[-4:]):
        return "access code"
    if first in vocabulary.PUBLIC_QUALIFIERS:
        return None
    if noun in CODES:
        near = {first} if first in vocabulary.FUNCTION_WORDS else {first, second}
        if not vocabulary.ENTRY_QUALIFIERS.isdisjoint(near):
            return "access code"
        return "PIN" if first in vocabulary.PLACES else "vague"
    if noun in _PHRASES:
        return "passphrase" if first in _PHRASE_QUALIFIERS else "vague"
    if noun == "answer":
        return "passphrase" if first in ("security", "secret", "challenge") else None
    if noun == "auth":
        return "login" if first == "basic" else None
    if noun == "question":
        return "passphrase" if first == "security" and "answer" in before else None
    if noun in ("key", "token"):
        if first in _OPENING_KEYS:
            return "access code"
        is_key = noun == "token" or first in vocabulary.KEY_QUALIFIERS or first in ("the", "our")
        return "key" if is_key else None
    return None
