"""What `registry validate` warns about in cases that can run."""

from collections.abc import Iterator, Sequence
from typing import Any

from registry import tomlfile
from registry.catalog.attachments import unlisted_media
from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.errors import Problem, suggest

_TOOL_LISTS = (
    *("expected_tools", "forbidden_tools", "required_approval_tools", "tool_order"),
    *("tool_arguments", "tool_only_after", "tool_never_after"),
)
_Warning = tuple[tomlfile.Key, str, str]  # where in the case, the cause and the fix


def assertion_warnings(prompt: PromptFolder) -> Iterator[Problem]:
    """Assertions that the prompt's schema or tools make certain to hold or to fail.

    They are warnings, because a case may rightly forbid what the prompt cannot do today.
    """
    offered = {tool["function"]["name"].lower() for tool in prompt.tools}
    yield from unlisted_media(prompt.cases)
    yield from _unsupported(prompt.cases)
    yield from prompt.stated.warnings
    for case in prompt.cases:
        found = [*_about_fields(case, prompt.schema or {}), *_about_tools(case, offered)]
        for key, cause, fix in found:
            path = case.path or prompt.folder
            line = case.line or tomlfile.line_of(prompt.tree.text(path) or "", key)
            yield Problem(path, line, cause, fix)


def _unsupported(cases: Sequence[Case]) -> Iterator[Problem]:
    """Each thing in a promptfoo suite that cannot be evaluated, at the first test that has it."""
    first: dict[str, Case] = {}
    for case in cases:
        for what in test.not_supported if (test := case.expectation.promptfoo) else ():
            first.setdefault(what, case)
    for what, case in first.items():
        fix = "A test that depends on it is an error, and never a pass."
        yield Problem(case.path or case.name, case.line, f"{what} is not supported", fix)


def _about_fields(case: Case, schema: dict[str, Any]) -> Iterator[_Warning]:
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


def _about_tools(case: Case, offered: set[str]) -> Iterator[_Warning]:
    for checks in case.expectation.checks if offered else ():
        for check in _TOOL_LISTS:
            for name in getattr(checks, check) or ():
                if name.lower() not in offered and not set(name) & set("*?["):
                    cause = f"{check} names '{name}', which the prompt does not offer"
                    yield ("checks", check), cause, suggest(name, offered)
