"""Workflow commands that put causes and findings on their lines in a pull request's diff."""

from registry.escaping import for_terminal
from registry.report.located import remarks
from registry.report.shape.run import Report

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MOST = 50  # GitHub keeps no more for one job
_MESSAGE_CHARACTERS = 4000
_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = {**_DATA, **str.maketrans({":": "%3A", ",": "%2C"})}


def to_annotations(report: Report) -> str:
    lines = []
    for remark in remarks(report)[:_MOST]:
        properties = {"file": remark.path, "line": remark.line, "title": f"registry {remark.rule}"}
        stated = ",".join(
            f"{name}={for_terminal(str(value)).translate(_PROPERTY)}"
            for name, value in properties.items()
            if value
        )
        message = for_terminal(remark.message[:_MESSAGE_CHARACTERS]).translate(_DATA)
        lines.append(f"::{_COMMANDS[remark.severity]} {stated}::{message}\n")
    return "".join(lines)
