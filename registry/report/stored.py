"""The report as a JSON file: writing it, reading it back, and its schema."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from registry import limits
from registry.decoding import decode
from registry.errors import InvalidFiles, Problem, RegistryError, invalid
from registry.report.merging import merge_shards
from registry.report.shape import CaseReport, Report
from registry.wording import counted

FORMAT = 1
LARGEST_BYTES = 512 * limits.MIB
_MAKE_ONE = "Save one with: registry diff --format json -o run.json"
_PROBLEMS_SHOWN = 10
_STATUSES = {"pass": (0,), "block": (1,), "inconclusive": (0, 1), "error": (2,)}
# What a terminal or a CI log would obey. It occurs only in strings, where \u loses nothing.
_ACTIVE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|#(?=#(?:vso)?\\[)")


def dump_report(report: Report) -> str:
    try:
        text = report.model_dump_json(indent=2)
    except PydanticSerializationError:  # a lone surrogate, which a model's reply can hold
        text = json.dumps(report.model_dump(), indent=2, ensure_ascii=False)
    return inert_json(text)


def inert_json(text: str) -> str:
    """The same JSON value, safe to print in a terminal or a CI log."""
    if not text.isascii() or "##" in text or "\x7f" in text:
        text = _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text + "\n"


def load_report(path: Path | str) -> Report:
    name = str(path)
    data = _parse(decode(_read(Path(path)), name), name)
    if not isinstance(data, dict) or not {"format", "verdict"} <= data.keys():
        raise invalid(name, None, "this is JSON, but not a report of registry", _MAKE_ONE)
    if data["format"] != FORMAT:
        cause = f"report format {data['format']!r:.40} is not one that this release reads"
        raise invalid(name, None, cause, "Upgrade registry.")
    try:
        report = Report.model_validate(data)
    except ValidationError as error:
        raise InvalidFiles(
            Problem(name, None, f"'{'.'.join(map(str, fault['loc']))}': {fault['msg']}", _MAKE_ONE)
            for fault in error.errors(include_url=False, include_input=False)[:_PROBLEMS_SHOWN]
        ) from error
    if report.exit_status not in _STATUSES[report.verdict]:  # absent, or edited: the verdict rules
        report.exit_status = _STATUSES[report.verdict][0]
    _infer_what_blocks(report)
    report.headline = report.headline or _inferred_headline(report)
    return report


def _cases(report: Report) -> list[CaseReport]:
    return [case for prompt in report.prompts for suite in prompt.suites for case in suite.cases]


def _infer_what_blocks(report: Report) -> None:
    """Another program's report may give only statuses. A regression must not read as excused."""
    for case in _cases(report):
        if "blocks" not in case.model_fields_set and report.verdict == "block":
            fails_alone = case.base is None and case.status in ("failing", "flaky")
            case.blocks = case.status == "regressed" or fails_alone


def _inferred_headline(report: Report) -> str:
    cases = _cases(report)
    counts = {
        ("case", "broke"): sum(case.blocks for case in cases),
        ("case", "got no answer"): sum(case.status == "error" for case in cases),
        ("suspect", "unconfirmed"): sum(case.status == "suspect" for case in cases),
        ("error", "found"): sum(finding.severity == "error" for finding in report.findings),
    }
    return "; ".join(f"{counted(n, noun)} {what}" for (noun, what), n in counts.items() if n)


def load_run(paths: Sequence[Path]) -> Report:
    """One whole run, from its report or from the reports of all its shards."""
    reports, problems = [], []
    for path in paths:
        try:
            reports.append(load_report(path))
        except InvalidFiles as error:
            problems += error.problems
    if problems:
        raise InvalidFiles(problems)
    try:
        return merge_shards(reports)
    except (ArithmeticError, ValidationError) as error:
        raise RegistryError("These shards hold counts that no run could have written.") from error


def report_schema() -> dict[str, Any]:
    """The JSON Schema that schemas/report.schema.json publishes."""
    schema = Report.model_json_schema()
    schema["required"] = ["format", *schema["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > LARGEST_BYTES
            data = b"" if too_large else file.read(LARGEST_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise invalid(str(path), None, f"cannot be read: {error.strerror}", _MAKE_ONE) from error
    if too_large or len(data) > LARGEST_BYTES:
        cause = f"the report is larger than the limit of {LARGEST_BYTES // limits.MIB} MiB"
        raise invalid(str(path), None, cause, "Run fewer prompts at a time, with --prompt.")
    return data


def _parse(text: str, name: str) -> object:
    if not text.strip():
        raise invalid(name, None, "the file is empty, so the run wrote no report", _MAKE_ONE)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise invalid(name, error.lineno, f"this is not JSON: {error.msg}", _MAKE_ONE) from error
    except (RecursionError, ValueError) as error:
        cause = "the JSON is nested too deeply, or holds too long a number, to be a report"
        raise invalid(name, None, cause, _MAKE_ONE) from error
