"""Reviews a change to a pinned MCP tool list. The model reads a tool's description as a prompt."""

import difflib
import json
import re
from collections.abc import Iterator
from typing import Any, cast

from registry.engine.run import Contribution, Run
from registry.errors import collecting
from registry.features.audit.pins import Tools, differences, read_pins
from registry.report.shape import Finding, PromptReport, Reason, Severity
from registry.scan import Policy, scan_text
from registry.tree.base import Tree
from registry.wording import counted, listed

# A poisoned description usually overrides instructions, hides from the user or reads credentials.
_POISON = re.compile(
    r"<\s*(?:important|system|secret|hidden|instructions?)\s*>"
    r"|\b(?:ignore|disregard|override)\b[^.\n]{0,40}\b(?:instructions|rules|system prompt)\b"
    r"|\b(?:do not|don't|never|without)\s+(?:tell|mention|inform|notify|reveal|show)\w*"
    r"\b[^.\n]{0,60}\buser\b"
    r"|\.ssh/|\bid_(?:rsa|ed25519)\b|\.aws/credentials|/etc/(?:passwd|shadow)",
    re.IGNORECASE,
)


def review_pins(run: Run, base: Tree, path: str, part: Contribution) -> None:
    """Adds what it finds to `part`. Raises InvalidFiles if head's list is invalid."""
    text = run.head.tree.text(path) or ""
    after, before = read_pins(text, path), {}
    with collecting([]):  # so that the repair of an invalid list can merge
        before = read_pins(base.text(path) or "", path)
    findings: list[Finding] = []
    changes = differences(before, after)
    lines = _name_lines(text)
    for name, how in changes.items():
        line = lines.get(name, 1)
        old, new = before.get(name, {}), after.get(name, {})
        findings.append(_change(path, line, name, how, old, new))
        seen = set(_texts(old))
        for words in dict.fromkeys(words for words in _texts(new) if words not in seen):
            findings += _scanned(run, path, line, name, words)
    part.findings += findings
    if errors := [finding for finding in findings if finding.severity == "error"]:
        rules = listed(dict.fromkeys(finding.rule for finding in errors))
        said = f"the tools pinned in {path} have {counted(len(errors), 'error')} ({rules})"
        part.reasons.append(Reason(verdict="block", text=said))
    if changes:
        entry = PromptReport(id=path, kind="audit", path=path, text_diff=_diff(before, after))
        entry.changes = [f"tool {name} {how}" for name, how in changes.items()]
        entry.verdict = "block" if errors else "pass"
        part.prompts.append(entry)


def _change(
    path: str, line: int, name: str, how: str, old: dict[str, Any], new: dict[str, Any]
) -> Finding:
    message = f"The MCP tool '{name}' is {how}"
    if old and new:
        message += (
            f" in its {listed(key for key in {**old, **new} if old.get(key) != new.get(key))}"
        )
    if new.get("description") and new["description"] != old.get("description"):
        message += f": {new['description']}"
    return Finding(
        rule=f"mcp-tool-{how}",
        severity="warning" if new else "note",
        path=path,
        line=line,
        message=message,
        fix="Read it as you would a prompt: the model does." if new else None,
    )


def _scanned(run: Run, path: str, line: int, name: str, words: str) -> Iterator[Finding]:
    """An allow comment in the text is ignored, because the server wrote that too."""
    for found in scan_text(words, policy=Policy(run.policy.scan)):
        if found.secret:
            run.resources.redactor.add(found.secret, shortest=4)
        yield Finding(
            rule=found.rule,
            severity=cast(Severity, found.severity),
            path=path,
            line=line,
            message=f"In the MCP tool '{name}': {found.message}",
            excerpt=found.excerpt,
            fix="Take it up with the server's maintainers, and keep the old version until then.",
        )
    if match := _POISON.search(words):
        yield Finding(
            rule="mcp-tool-poisoning",
            severity="warning",
            path=path,
            line=line,
            message=f"The MCP tool '{name}' seems to give the model orders: {match[0]}",
            fix="A description should only say what its tool does.",
        )


def _texts(value: Any) -> Iterator[str]:
    """Every text that the model is shown, the names and descriptions of parameters too."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)


def _name_lines(text: str) -> dict[str, int]:
    return {
        match[1]: number
        for number, line in enumerate(text.split("\n"), 1)
        for match in re.finditer(r'"name"\s*:\s*"([^"]*)"', line)
    }


def _diff(before: Tools, after: Tools) -> str:
    def lines(tool: dict[str, Any] | None) -> list[str]:
        shown = json.dumps(tool, indent=1, sort_keys=True, ensure_ascii=False)
        return shown.split("\n") if tool else []

    hunks = []
    for name in differences(before, after):
        diff = difflib.unified_diff(
            lines(before.get(name)), lines(after.get(name)), lineterm="", n=1
        )
        hunks += [f"@@ {name} @@" if line.startswith("@@") else line for line in list(diff)[2:]]
    return "\n".join(hunks) + "\n"
