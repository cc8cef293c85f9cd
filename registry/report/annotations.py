"""Causes and findings on their lines: as pull-request annotations, and as SARIF 2.1.0."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from registry import __version__
from registry.escaping import for_terminal, visible
from registry.report.sections import cases, cause, drafted, findings, growth, preference
from registry.report.sections.wording import fractions
from registry.report.shape import Report, Severity
from registry.report.stored import inert_json

# Rules of the pipeline. The scanner's are described by their findings.
RULES = {
    "regression": "A case that passed on base fails on head",
    "failed-case": "A case fails",
    "untested-line": "No case fails without this line of the prompt",
    "drafted-case": "A case that a model drafted has different results on base and head",
    "suite-regression": "A suite as a whole passes less often on head",
    "worse-answers": "The judge prefers base's answers to head's",
    "growth": "Tokens or cost grew past max_growth",
}
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MOST_OF_A_LEVEL = 10  # GitHub drops the rest of a step's annotations
_MESSAGE_CHARACTERS = 4000
_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = {**_DATA, **str.maketrans({":": "%3A", ",": "%2C"})}
_MOST_RESULTS = 25_000  # GitHub refuses a run with more


class Remark(NamedTuple):
    rule: str
    severity: Severity
    path: str
    line: int | None
    message: str
    subject: str  # what it is about, which stays the same when lines move
    column: int | None = None


def remarks(report: Report) -> list[Remark]:
    """Causes first: a forge shows only the first few annotations."""
    return [
        *_cases(report),
        *_suites(report),
        *_prompts(report),
        *_findings(report),
        *_drafted(report),
    ]


def _cases(report: Report) -> Iterator[Remark]:
    for entry in cases.grouped(report)["broken"]:
        case = entry.case
        rule = "regression" if case.status == "regressed" else "failed-case"
        severity: Severity = "error" if case.blocks else "warning"
        message = cases.sentence(entry)
        places = [(case.path or report.config, case.line)]
        if case.cause:
            message += f"\nThis edit caused it. {cause.evidence(case.cause)}"
            if case.cause.removed:
                message += f"\nThe text was: {case.cause.removed.strip()}"
            places = [(case.cause.path, case.cause.line)]
        elif case.search and case.search.outcome == "several" and case.search.edits:
            message += f"\nThis is one of several edits that caused it. {case.search.note}"
            places = [(edit.path, edit.line) for edit in case.search.edits]
        for path, line in places:
            yield Remark(rule, severity, path, line, message, f"{entry.prompt.id} {entry.name}")


def _suites(report: Report) -> Iterator[Remark]:
    for prompt in report.prompts:
        for suite in (suite for suite in prompt.suites if suite.dropped):
            subject = f"{suite.name} in {prompt.id}"
            message = f"The suite {subject} passes less often: {fractions(suite.base, suite.head)}."
            severity: Severity = "error" if suite.verdict == "block" else "warning"
            # A forge shows a remark only on a file, and a prompt's path is a folder.
            path = next((case.path for case in suite.cases if case.path), report.config)
            yield Remark("suite-regression", severity, path, None, message, subject)


def _prompts(report: Report) -> Iterator[Remark]:
    for prompt in report.prompts:
        home = prompt.path or report.config
        if (found := prompt.preference) and found.verdict == "worse":
            severity: Severity = "error" if found.blocks else "warning"
            message = preference.sentence(prompt, found)
            edits = [found.cause] if found.cause else found.search.edits if found.search else []
            message += "\nThis edit is behind it." * bool(edits)
            places: list[tuple[str, int | None]] = [(edit.path, edit.line) for edit in edits]
            for path, line in places or [(home, None)]:
                yield Remark("worse-answers", severity, path, line, message, prompt.id)
        for grown in prompt.growth:
            severity, subject = (
                "error" if grown.blocks else "warning",
                f"{prompt.id} {grown.measure}",
            )
            yield Remark("growth", severity, home, None, growth.sentence(prompt.id, grown), subject)


def _findings(report: Report) -> Iterator[Remark]:
    for found in findings.worst_first(report.findings):
        message, subject = findings.advice(found), found.excerpt or found.message
        yield Remark(
            found.rule, found.severity, found.path, found.line, message, subject, found.column
        )


def _drafted(report: Report) -> Iterator[Remark]:
    for entry in drafted.differences(report):
        path = entry.case.path or report.config
        subject = f"{entry.prompt.id} {entry.name}"
        yield Remark(
            "drafted-case", "note", path, entry.case.line, drafted.sentence(entry), subject
        )


def _most_useful(found: list[Remark]) -> Iterator[Remark]:
    """One for each rule and line, so that an edit that broke many cases takes only one place."""
    by_place: dict[tuple[object, ...], list[Remark]] = {}
    for remark in found:
        by_place.setdefault(remark[:4], []).append(remark)
    shown: Counter[str] = Counter()
    for first, *others in by_place.values():
        shown[first.severity] += 1
        if shown[first.severity] <= _MOST_OF_A_LEVEL:
            more = f"\nAnd {len(others):,} more here. The job summary has them." if others else ""
            yield first._replace(message=first.message + more)


def to_annotations(report: Report) -> str:
    lines = []
    for remark in _most_useful(remarks(report)):
        properties = {"file": remark.path, "line": remark.line, "title": f"registry {remark.rule}"}
        stated = ",".join(
            f"{name}={for_terminal(str(value)).translate(_PROPERTY)}"
            for name, value in properties.items()
            if value
        )
        message = for_terminal(remark.message[:_MESSAGE_CHARACTERS]).translate(_DATA)
        lines.append(f"::{_COMMANDS[remark.severity]} {stated}::{message}\n")
    return "".join(lines)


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
    advice = "Each result says what to do. The pull request's comment has the evidence."
    # GitHub requires all three texts.
    texts = {"shortDescription": description, "fullDescription": description, "help": advice}
    return {"id": name, **{key: {"text": text} for key, text in texts.items()}}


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
        # GitHub reads only the second, to tell a new alert from one that has moved.
        "partialFingerprints": dict.fromkeys(
            ("registry/v1", "primaryLocationLineHash"), f"{fingerprint}:{seen[fingerprint]}"
        ),
    }


def _notice(level: str, text: str) -> dict[str, Any]:
    return {"level": level, "message": _message(text)}


def _message(text: str) -> dict[str, str]:
    # Even in plain text, SARIF reads [text](target) as a link.
    return {"text": visible(text[:_MESSAGE_CHARACTERS]).replace("](", "] (")}
