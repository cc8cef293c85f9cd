"""Assertions that are valid, but that the prompt's schema or tools make certain to hold or fail.

They are warnings, because a case may rightly forbid what the prompt cannot do today.
"""

from collections.abc import Iterator
from typing import Any

from registry import tomlfile
from registry.catalog.cases import Case
from registry.catalog.prompts import Prompt
from registry.errors import Problem, suggest

_TOOL_LISTS = (
    *("expected_tools", "forbidden_tools", "required_approval_tools", "tool_order"),
    *("tool_arguments", "tool_only_after", "tool_never_after"),
)
_Doubt = tuple[tomlfile.Key, str, str]  # where in the case, the cause and the fix


def doubts(prompt: Prompt) -> Iterator[Problem]:
    offered = {tool["function"]["name"].lower() for tool in prompt.tools}
    for case in prompt.cases:
        found = [*_about_fields(case, prompt.schema or {}), *_about_tools(case, offered)]
        for key, cause, fix in found:
            path = case.path or prompt.folder
            line = case.line or tomlfile.line_of(prompt.tree.text(path) or "", key)
            yield Problem(path, line, cause, fix)


def _about_fields(case: Case, schema: dict[str, Any]) -> Iterator[_Doubt]:
    known = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    for table in ("expected", "attack_target"):
        for name, stated in getattr(case.expectation, table).items():
            # Paths, and a spreadsheet's loosely spelt names and values, are left alone.
            if type(name) is not str or not name.isidentifier():
                continue
            if name not in known and closed:
                yield (table, name), f"the schema allows no field '{name}'", suggest(name, known)
            allowed = known[name].get("enum") if isinstance(known.get(name), dict) else None
            for value in stated if isinstance(stated, list) else [stated]:
                if allowed and type(value) is str and value not in allowed:
                    cause = f"the schema never lets '{name}' be '{value}'"
                    yield (table, name), cause, suggest(value, map(str, allowed))


def _about_tools(case: Case, offered: set[str]) -> Iterator[_Doubt]:
    for checks in case.expectation.checks if offered else ():
        for check in _TOOL_LISTS:
            for name in getattr(checks, check) or ():
                if name.lower() not in offered and not set(name) & set("*?["):
                    cause = f"{check} names '{name}', which the prompt does not offer"
                    yield ("checks", check), cause, suggest(name, offered)
