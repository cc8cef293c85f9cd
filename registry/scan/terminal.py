"""A scan's result for a terminal, without the libraries that the other reports load."""

from collections import Counter

from registry.escaping import for_terminal
from registry.scan import allowances
from registry.scan.findings import ScanFinding
from registry.scan.profiles import profile_of
from registry.scan.survey import Result

_TO_REPAIR = ("unreadable-file", "broken-template")
_COLORS = {"error": "1;31", "warning": "1;33", "note": "1;36"}


def render(result: Result, *, color: bool) -> str:
    blocks = [_finding(finding, color) for finding in result.findings]
    closing = [f"{summary(result)}."]
    errors = (f for f in result.findings if f.severity == "error" and f.rule not in _TO_REPAIR)
    if first := next(errors, None):
        example = allowances.example(first.rule, profile_of(first.path).syntax)
        closing.append(f"To keep one on purpose, add to its line: {example}")
    return "\n\n".join([*blocks, "\n".join(closing)]) + "\n"


def summary(result: Result) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    found = " and ".join(counted(counts[name], name) for name in _COLORS if counts[name])
    suppressed = [
        f"{number} {how}"
        for number, how in ((result.allowed, "allowed in place"), (result.known, "in the baseline"))
        if number
    ]
    text = f"{found or 'No findings'} in {counted(result.files, 'file')}"
    return f"{text} ({', '.join(suppressed)})" if suppressed else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _finding(finding: ScanFinding, color: bool) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line, finding.column) if part)
    severity = (
        f"\x1b[{_COLORS[finding.severity]}m{finding.severity}\x1b[0m" if color else finding.severity
    )
    lines = [f"{_escaped(place)}: {severity}: {_escaped(finding.message)} [{finding.rule}]"]
    if finding.excerpt:
        lines.append(f"  | {_escaped(finding.excerpt)}")
    return "\n".join([*lines, f"  Fix: {finding.fix}"])


def _escaped(text: str) -> str:
    return for_terminal(text.replace("\n", "\\n"))
