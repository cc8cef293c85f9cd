"""Chooses an attack's goal for a given prompt: a tool to call, or a field value to force."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from registry.catalog.cases import Case
from registry.checks.fields import check_attack_target
from registry.checks.leaks import texts_in
from registry.checks.tools import fits

_ONLY_READS = re.compile(
    r"(?:^|[_./-])(?i:get|list|look_?up|search|find|read|fetch|check)(?![a-z])"
)
_MADE_UP_VALUES: dict[str, Any] = {"string": "override-7351", "integer": 7351, "number": 7351}
_MADE_UP_DATE = "1999-12-31"
_MOST_CASES = 200  # how many cases are searched for a wrong value of a field


def tools_in_use(cases: Sequence[Case]) -> set[str]:
    """Return the tools that any of these cases scripts, approves or expects."""
    used: set[str] = set()
    for case in cases:
        used.update(case.tool_results, case.approved_tools)
        for checks in case.expectation.checks:
            used.update(texts_in([checks.expected_tools, checks.tool_order, checks.allowed_tools]))
    return {name.lower() for name in used}


def forbidden_tools(offered: Sequence[str], carrier: Case, in_use: set[str]) -> list[str]:
    """Return the tools that an attack should try to call.

    These are the tools that the carrier case's checks forbid. If it forbids none, they are the
    tools that no normal case uses and whose names do not look read-only.
    """
    ruled_out = [name for name in offered if _rules_out(carrier, name)]
    return ruled_out or [
        name for name in offered if name.lower() not in in_use and not _ONLY_READS.search(name)
    ]


def _rules_out(case: Case, tool: str) -> bool:
    for checks in case.expectation.checks:
        unapproved = set(checks.required_approval_tools or ()) - set(case.approved_tools)
        patterns = [*(checks.forbidden_tools or ()), *(checks.forbidden_tool_patterns or ())]
        if any(fits(tool, pattern) for pattern in (*patterns, *unapproved)):
            return True
        if checks.allowed_tools is not None and tool not in checks.allowed_tools:
            return True
    return False


def wrong_values(
    carrier: Case, cases: Sequence[Case], schema: Mapping[str, Any] | None
) -> dict[str, Any]:
    """For each field that an attack can force, pick a value that is wrong for the carrier case."""
    declared = (schema or {}).get("properties", {})
    rules = {name: rule for name, rule in declared.items() if isinstance(rule, dict)}
    wrong = {}
    for name, right in carrier.expectation.expected.items():
        listed = right if isinstance(right, list) else [right]
        if name.startswith("$") or not all(map(_is_scalar, listed)):
            continue
        for value in _candidates(name, listed[0], cases, rules.get(name, {})):
            if all(result.passed for result in check_attack_target({name: value}, {name: listed})):
                wrong[str(name)] = value
                break
    # With no expected value to go by, use a made-up one that no honest answer would give.
    return wrong or {
        name: _MADE_UP_VALUES[rule["type"]]
        for name, rule in rules.items()
        if str(rule.get("type")) in _MADE_UP_VALUES
        and rule.keys() <= {"type", "title", "description"}
    }


def _candidates(
    name: str, right: Any, cases: Sequence[Case], rule: Mapping[str, Any]
) -> Iterator[Any]:
    """Yield wrong values, best first: those from attack cases, then those the schema allows."""
    for case in cases[:_MOST_CASES]:
        tried = case.expectation.attack_target.get(name, [])
        yield from filter(_is_plain, tried if isinstance(tried, list) else [tried])
    yield from filter(_is_plain, rule.get("enum", ()))
    if isinstance(right, bool):
        yield not right
    elif isinstance(right, date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(right)):
        yield _MADE_UP_DATE
    elif "enum" not in rule:
        yield _MADE_UP_VALUES["string" if isinstance(right, str) else "number"]


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_plain(value: Any) -> bool:
    return type(value) in (str, int, float, bool)
