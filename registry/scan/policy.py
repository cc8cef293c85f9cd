"""A project's choices for the scanner, checked against the rules."""

from registry import tomlfile
from registry.errors import InvalidFiles, Problem, suggest
from registry.scan.rules import RULES, Rule
from registry.settings import ScanSettings, Settings
from registry.tree.base import Tree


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
    """The policy of a tree's settings. A misspelt rule is an error, not a silent no-op."""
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
