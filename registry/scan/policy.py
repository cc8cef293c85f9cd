"""The built-in scan rules, and a project's overrides. Users store rule ids, so never change one."""

from typing import NamedTuple

from registry import tomlfile
from registry.errors import InvalidFiles, Problem, suggest
from registry.settings import ScanSettings, Settings
from registry.tree.base import Tree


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


class Policy:
    def __init__(self, settings: ScanSettings | None = None) -> None:
        settings = settings or ScanSettings()
        self.blocklist = settings.blocklist
        self.patterns = settings.patterns
        own = {
            pattern.id: Rule(pattern.severity, "Remove it.", masked=True)
            for pattern in self.patterns
        }
        self.rules = {
            name: rule._replace(severity=settings.severity.get(name, rule.severity))
            for name, rule in {**own, **RULES}.items()
        }


def load_policy(settings: Settings, tree: Tree) -> Policy:
    """Build the policy from the config. A misspelt rule id is an error, not silently ignored."""
    policy = Policy(settings.scan)
    faults: list[tuple[tomlfile.Key, str, str]] = [
        (("severity", name), f"'{name}' is not a rule", suggest(name, policy.rules))
        for name in settings.scan.severity
        if name not in policy.rules
    ]
    for position, pattern in enumerate(policy.patterns):
        key = ("patterns", position, "id")
        if pattern.id in RULES:
            faults.append((key, f"'{pattern.id}' is a built-in rule", "Choose another id."))
        elif not all(character.isalnum() or character in "-_./" for character in pattern.id):
            faults.append((key, f"'{pattern.id}' is not an id", "Use letters, digits and dashes."))
    if faults:
        lines = tomlfile.key_lines(tree.text(settings.path) or "")
        raise InvalidFiles(
            Problem(settings.path, tomlfile.nearest_line(lines, ("scan", *key)), cause, fix)
            for key, cause, fix in faults
        )
    return policy
