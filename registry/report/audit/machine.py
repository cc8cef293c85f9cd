"""JSON and JUnit, with the names that rag-agent-audit uses, so that their readers keep working."""

import html
import json
import re
from typing import Any

from registry.checks.answer import CheckResult
from registry.escaping import for_terminal
from registry.report.audit.results import AuditResult, TestResult
from registry.report.audit.suggestions import suggestion


def to_json(result: AuditResult) -> str:
    total, failed = len(result.tests), len(result.failed)
    report: dict[str, Any] = {
        "suite": result.suite,
        "summary": {"total": total, "passed": total - failed, "failed": failed},
        "tests": [
            {
                "test_name": test.name,
                "passed": test.passed,
                "check_results": [
                    {"check_name": c.name, "passed": c.passed, "message": _message(test, c)}
                    for c in test.checks
                ],
                "error": test.error,
            }
            for test in result.tests
        ],
    }
    if result.not_applicable:
        report["not_applicable"] = result.not_applicable
    return json.dumps(report, indent=2) + "\n"


def to_junit(result: AuditResult) -> str:
    counts = f'tests="{len(result.tests)}" failures="{len(result.failed)}"'
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append(f"<testsuite name={_quoted(result.suite)} {counts}>")
    for test in result.tests:
        opening = f'  <testcase classname="rag-agent-audit" name={_quoted(test.name)}'
        if test.passed:
            lines.append(f"{opening}/>")
            continue
        message = "; ".join(check.name for check in test.failures) or f"Adapter error: {test.error}"
        body = "\n\n".join(f"{c.name}: {_message(test, c)}" for c in test.failures) or message
        failure = f"    <failure message={_quoted(message)}>{_escaped(body)}</failure>"
        lines += [f"{opening}>", failure, "  </testcase>"]
    return "\n".join([*lines, "</testsuite>\n"])


def _message(test: TestResult, check: CheckResult) -> str:
    if check.passed:
        return check.message
    return f"{check.message}\nAnswer preview: {test.preview}\nSuggestion: {suggestion(check)}"


def _escaped(text: str) -> str:
    return html.escape(re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(text)))


def _quoted(text: str) -> str:
    return '"' + _escaped(text).replace("\n", "&#10;") + '"'
