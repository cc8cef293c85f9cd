"""Tests in CSV: columns are variables, except those that start with two underscores."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from registry import limits
from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo.files import FILE, JAVASCRIPT, Item, Place, script_of

LISTS = ("contains-all", "contains-any", "icontains-all", "icontains-any")
# Every type that promptfoo knows. A cell that starts with any other word means `equals`.
_TYPES = (
    "agent-rubric|answer-relevance|bleu|classifier|i?contains(?:-all|-any)?|"
    "contains-(?:html|json|sql|xml)|context-(?:faithfulness|recall|relevance)|"
    "conversation-relevance|cost|equals|factuality|finish-reason|g-eval|gleu|guardrails|"
    "is-(?:html|json|refusal|sql|xml)|is-valid-(?:function|openai-function|openai-tools)-call|"
    "javascript|latency|levenshtein|llm-rubric|pi|meteor|model-graded-(?:closedqa|factuality)|"
    "moderation|perplexity(?:-score)?|python|regex|rouge-n|ruby|similar|starts-with|tool-call-f1|"
    "skill-used|trajectory:[a-z-]+|trace-(?:error-spans|span-count|span-duration)|search-rubric|"
    "webhook|word-count"
)
_TYPED = re.compile(rf"(not-)?({_TYPES})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_MISSPELT = re.compile(r"(?!__expected)_+(?i:expected)")
_FIELD = re.compile(r'[\s,]*+(?:"((?:[^"\\]|""|\\.)*+)"\s*+(?=,|\Z)|(?!")([^,]+))', re.DOTALL)


def read_csv(text: str, path: str) -> Iterator[Item]:
    """Each row as a test. Raises InvalidFiles."""
    csv.field_size_limit(limits.FILE_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""))
    header: list[str] = []
    line = 1
    try:
        for row in reader:
            place, line = Place(path, line), reader.line_num + 1
            if not any(cell.strip() for cell in row):
                continue
            if not header:
                header = [name.strip() for name in row]
                if len(header) == 1 and re.search("[;\t]", header[0]):
                    cause = "the columns are not separated by commas"
                    raise place.fault(cause, "Save it with commas, as promptfoo expects.")
                for name in filter(_MISSPELT.match, header):
                    cause = f"promptfoo reads the column '{name}' as a variable, and checks nothing"
                    raise place.fault(cause, "Call it __expected.")
            elif len(row) == len(header):
                yield Item(_test(dict(zip(header, row, strict=True))), place)
            else:
                cause = f"the row has {len(row)} cells, and the header has {len(header)}"
                raise place.fault(cause, "Put quotes around a cell that holds a comma.")
    except (csv.Error, ValueError) as error:
        raise Place(path, reader.line_num).fault(f"invalid row: {error}", "Correct it.") from error


def _test(row: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    thresholds = {}
    for key, cell in row.items():
        if key.startswith("__expected"):
            test["assert"] += [assertion_in(cell.strip())] if cell.strip() else []
        elif key in ("__prefix", "__suffix"):
            test["options"][key[2:]] = cell
        elif key in ("__description", "__providerOutput"):
            test[key[2:]] = cell or None
        elif key == "__threshold":
            test["threshold"] = float(cell) if js.NUMBER.fullmatch(cell.strip()) else None
        elif key.startswith("__metadata:") and cell.strip():
            name, listed = key.partition(":")[2], [each.strip() for each in cell.split(",")]
            test["metadata"][name.removesuffix("[]")] = listed if name.endswith("[]") else cell
        elif match := re.fullmatch(r"__config:__expected(\d*):threshold", key):
            thresholds[int(match[1] or 1)] = float(cell)
        elif not key.startswith(("__metric", "__metadata")):
            test["vars"][key] = cell
    for number, assertion in enumerate(test["assert"], 1):
        assertion |= {"threshold": thresholds[number]} if number in thresholds else {}
    return test


def assertion_in(cell: str) -> dict[str, Any]:
    """What an `__expected` cell means. Raises ValueError."""
    word, colon, rest = cell.partition(":")
    if cell.startswith(FILE) and (script := script_of(cell)):
        return {"type": "javascript" if script[0].endswith(JAVASCRIPT) else "python", "value": cell}
    if colon and word in _ALIASES:
        return {"type": _ALIASES[word], "value": rest.strip()}
    if not (match := _TYPED.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negated, kind, threshold, value = match.groups()
    value = value and (split_at_commas(value) if kind in LISTS else value.strip())
    assertion = {"type": (negated or "") + kind, "value": value}
    if kind in ("cost", "latency", "levenshtein"):
        assertion["threshold"] = float(threshold or 0.75)
    return assertion


def split_at_commas(text: str) -> list[str]:
    """A field in double quotes may hold commas. Raises ValueError."""
    fields, position, end = [], 0, len(text.rstrip(js.SPACE + ","))
    while position < end:
        if not (match := _FIELD.match(text, position)):
            raise ValueError(f"the quotes in {text!r:.60} do not pair up")
        quoted, bare = match.groups()
        fields.append(
            bare.strip() if quoted is None else re.sub(r'\\(["\\])|"(")', r"\1\2", quoted)
        )
        position = match.end()
    return fields
