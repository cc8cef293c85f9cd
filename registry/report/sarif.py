"""The report as SARIF 2.1.0, for code scanning."""

import hashlib
import json
from collections import Counter
from typing import Any
from urllib.parse import quote

from registry import __version__
from registry.escaping import visible
from registry.report.located import RULES, Remark, remarks
from registry.report.shape.run import Report
from registry.report.stored import inert_json

_MOST_RESULTS = 25_000  # GitHub refuses a run with more
_MESSAGE_CHARACTERS = 4000


def to_sarif(report: Report) -> str:
    found = remarks(report)
    notices = [_notice("note", f"{s.stage} did not run: {s.reason}") for s in report.skipped]
    failures = [reason.text for reason in report.reasons if reason.verdict == "error"]
    if report.verdict == "error" and not failures:
        failures = [report.headline or "The run ended with an error."]
    notices += [_notice("error", text) for text in failures]
    if len(found) > _MOST_RESULTS:
        notices.append(_notice("warning", f"{len(found) - _MOST_RESULTS} results are left out."))
        found = sorted(found, key=lambda remark: remark.severity != "error")[:_MOST_RESULTS]
    rules = {name: index for index, name in enumerate(dict.fromkeys(r.rule for r in found))}
    seen: Counter[str] = Counter()
    run = {
        "tool": {
            "driver": {
                "name": "registry",
                "version": report.tool_version or __version__,
                "rules": [_rule(name) for name in rules],
            }
        },
        "invocations": [
            {"executionSuccessful": not failures, "toolExecutionNotifications": notices}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [_result(remark, rules[remark.rule], seen) for remark in found],
        "properties": {"verdict": report.verdict},
    }
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return inert_json(json.dumps(log, indent=2, ensure_ascii=False))


def _rule(name: str) -> dict[str, Any]:
    description = RULES.get(name) or name.replace("-", " ").capitalize()
    return {"id": name, "shortDescription": {"text": description}}


def _result(remark: Remark, rule_index: int, seen: Counter[str]) -> dict[str, Any]:
    identity = hashlib.sha256(ascii((remark.rule, remark.path, remark.subject)).encode())
    fingerprint = identity.hexdigest()[:32]
    seen[fingerprint] += 1
    region = {"startLine": max(remark.line or 1, 1)}
    if remark.column and remark.column > 0:
        region["startColumn"] = remark.column
    artifact = {"uri": quote(remark.path, errors="replace"), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": remark.rule,
        "ruleIndex": rule_index,
        "level": remark.severity,
        "message": _message(remark.message),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        "partialFingerprints": {"registry/v1": f"{fingerprint}:{seen[fingerprint]}"},
    }


def _notice(level: str, text: str) -> dict[str, Any]:
    return {"level": level, "message": _message(text)}


def _message(text: str) -> dict[str, str]:
    # Even in plain text, SARIF reads [text](target) as a link.
    return {"text": visible(text[:_MESSAGE_CHARACTERS]).replace("](", "] (")}
