"""The built-in rules. Their ids appear in users' settings, comments and baselines for ever."""

from typing import NamedTuple


class Rule(NamedTuple):
    severity: str
    fix: str
    masked: bool = False  # the text that it finds is never shown


_REVOKE = "Revoke it, and let the application read the new one from its environment."
_PERSONAL = "Remove it. Pass personal data as an input, and use invalid numbers in examples."

RULES = {
    "token": Rule("error", _REVOKE, masked=True),
    "private-key": Rule("error", _REVOKE, masked=True),
    "url-credential": Rule(
        "error", "Change the credential, and keep the address in a tool's settings.", masked=True
    ),
    "prose-secret": Rule(
        "error",
        "Change it, and check it in code: a model can be talked into repeating its prompt.",
        masked=True,
    ),
    "card-number": Rule("error", _PERSONAL, masked=True),
    "iban": Rule("error", _PERSONAL, masked=True),
    "ssn": Rule("error", _PERSONAL, masked=True),
    "hidden-unicode": Rule("error", "Delete the characters: a model reads what a reviewer cannot."),
    "blocklist": Rule("error", "Reword it, or take the entry out of scan.blocklist."),
    "broken-template": Rule("error", "Correct the syntax."),
    "unreadable-file": Rule("error", "Make it readable, or list it in scan.exclude."),
    "possible-secret": Rule(
        "warning", "If it is real, change it. If not, write a placeholder: <password>.", masked=True
    ),
    "internal-address": Rule("warning", "Keep addresses in a tool's settings, not in the prompt."),
    "business-coefficient": Rule("warning", "Compute it in code, and give the model the result."),
    "unconditional-compliance": Rule("warning", "Say what the model should decline, and how."),
    "untrusted-in-system": Rule("warning", "Move the input into a user message."),
    "invalid-allowance": Rule("warning", "Write: registry: allow RULE REASON"),
}
