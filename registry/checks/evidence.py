"""Results that cannot pass on evidence which the target did not supply."""

from collections.abc import Iterable

from registry.checks.answer import Answer, CheckResult
from registry.wording import listed

UNCHECKED = "cannot be checked: "
_NAMES_SHOWN = 20


def result(name: str, answer: Answer, needs: Iterable[str], faults: Iterable[str]) -> CheckResult:
    """Fails with the faults, and with the reason for each of `needs` that is unavailable."""
    gaps = [UNCHECKED + answer.unavailable[need] for need in needs if need in answer.unavailable]
    said = list(dict.fromkeys(filter(None, [*gaps, *faults])))
    return CheckResult(name, not said, "; ".join(said))


def fault(complaint: str, offenders: Iterable[str]) -> str:
    """The complaint with its offenders, or "" when there are none."""
    names = quoted(offenders)
    return f"{complaint}: {names}" if names else ""


def quoted(names: Iterable[str]) -> str:
    return listed((f'"{name}"' for name in dict.fromkeys(names)), _NAMES_SHOWN)


def among(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of `names` that `others` has too, whatever their letter case."""
    lowered = {other.lower() for other in others}
    return [name for name in names if name.lower() in lowered]


def absent_from(names: Iterable[str], others: Iterable[str]) -> list[str]:
    lowered = {other.lower() for other in others}
    return [name for name in names if name.lower() not in lowered]
