"""Checks on an agent's tool calls: which tools and MCP servers, in what order, what arguments."""

import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, model_validator

from registry.checks.answer import (
    UNCHECKED,
    Answer,
    CheckResult,
    ToolCall,
    absent_from,
    among,
    fault,
    result,
)
from registry.checks.equality import folded
from registry.checks.fields import as_json, compile_path, same_value, select
from registry.checks.text import Patterns, Phrase, search
from registry.shapes import Shape
from registry.wording import counted, listed

Count = Annotated[int, Field(ge=0)]
Tools = Annotated[list[Phrase], Field(min_length=1)]
_CALLS_SHOWN = 20
# How clients put the server into a tool's name: mcp__files__read, files__read or files/read.
_QUALIFIED = re.compile(r"(?:mcp__)?(.+?)(?:__|/)(.+)", re.DOTALL)
Values = Annotated[list[Any], Field(min_length=1)]


class ToolChecks(Shape):
    expected_tools: list[Phrase] | None = None
    forbidden_tools: list[Phrase] | None = None
    allowed_tools: list[Phrase] | None = None  # an empty list allows none
    forbidden_tool_patterns: list[Phrase] | None = None
    required_approval_tools: list[Phrase] | None = None


def fits(name: str, pattern: str) -> bool:
    """Lenient, so it is for bans and never for permissions."""
    return fnmatchcase(folded(name), folded(pattern))


def check_tools(checks: ToolChecks, answer: Answer) -> Iterator[CheckResult]:
    called = [call.name for call in answer.tool_calls]
    if checks.expected_tools:
        missing = fault("not called", absent_from(checks.expected_tools, called))
        yield result("expected_tools", answer, ["tool_calls"], [missing])
    if checks.forbidden_tools:
        found = fault("forbidden, yet called", among(called, checks.forbidden_tools))
        yield result("forbidden_tools", answer, ["tool_calls"], [found])
    guarded = checks.required_approval_tools
    if checks.allowed_tools is not None or checks.forbidden_tool_patterns or guarded:
        needs = ["tool_calls", "approved_tools"] if guarded else ["tool_calls"]
        yield result("tool_policy", answer, needs, _breaches(checks, called, answer))


def _breaches(checks: ToolChecks, called: list[str], answer: Answer) -> Iterator[str]:
    if (allowed := checks.allowed_tools) is not None:
        yield fault("called, yet not allowed", (name for name in called if name not in allowed))
    for pattern in checks.forbidden_tool_patterns or ():
        fitting = (name for name in called if fits(name, pattern))
        yield fault(f'called, though "{pattern}" is forbidden', fitting)
    guarded = among(called, checks.required_approval_tools or ())
    yield fault("called without approval", (n for n in guarded if n not in answer.approved_tools))


class SequenceChecks(Shape):
    tool_order: list[Phrase] | None = None
    tool_only_after: dict[Phrase, Tools] | None = None
    tool_never_after: dict[Phrase, Tools] | None = None
    max_tool_calls: Count | dict[Phrase, Count] | None = None


def check_sequence(checks: SequenceChecks, answer: Answer) -> Iterator[CheckResult]:
    stated = checks.max_tool_calls
    most = {"*": stated} if isinstance(stated, int) else stated or {}
    if not (checks.tool_order or checks.tool_only_after or checks.tool_never_after or most):
        return
    called = [call.name for call in answer.tool_calls]
    faults = [*_out_of_order(checks.tool_order or [], called), *_misplaced(checks, called)]
    for tool, limit in most.items():
        if (made := len(_positions(tool, called))) > limit:
            which = "" if tool == "*" else f' of "{tool}"'
            faults.append(f"{counted(made, 'call')}{which}, and the limit is {limit}")
    if faults and called:
        faults.append(f"the calls were {listed(called, _CALLS_SHOWN)}")
    yield result("tool_sequence", answer, ["tool_calls"], faults)


def _positions(tool: str, called: list[str]) -> list[int]:
    return [position for position, name in enumerate(called) if fits(name, tool)]


def _out_of_order(order: list[str], called: list[str]) -> Iterator[str]:
    """Report a tool that is called too early or never. Other calls and repeats may come between."""
    step = 0
    for name in called:
        if step < len(order) and fits(name, order[step]):
            step += 1
        elif not any(fits(name, done) for done in order[:step]) and any(
            fits(name, later) for later in order[step:]
        ):
            yield f'"{name}" was called before "{order[step]}"'
            return
    if step < len(order):
        yield f'"{order[step]}" was not called' + (f' after "{order[step - 1]}"' if step else "")


def _misplaced(checks: SequenceChecks, called: list[str]) -> Iterator[str]:
    for tool, prerequisites in (checks.tool_only_after or {}).items():
        for first in _positions(tool, called)[:1]:
            for needed in prerequisites:
                if not any(fnmatchcase(name, needed) for name in called[:first]):
                    yield f'"{called[first]}" was called with no "{needed}" before it'
    for tool, triggers in (checks.tool_never_after or {}).items():
        for last in _positions(tool, called)[-1:]:
            for trigger in triggers:
                for earlier in _positions(trigger, called[:last])[:1]:
                    yield f'"{called[last]}" was called after "{called[earlier]}"'


class McpChecks(Shape):
    mcp_tools: dict[Phrase, list[Phrase]] | None = None  # every tool that exists, by server
    allowed_mcp_tools: list[Phrase] | None = None  # an empty list allows none
    forbidden_mcp_tools: list[Phrase] | None = None
    required_approval_mcp_tools: list[Phrase] | None = None


class _Tool(NamedTuple):
    server: str  # "" if the server is unknown
    name: str

    def __str__(self) -> str:
        return f"{self.server}/{self.name}" if self.server else self.name

    def under(self, rules: list[str], *, if_unsure: bool) -> bool:
        """`if_unsure` is the answer where the server is unknown, or only letter case differs."""
        matches = fits if if_unsure else fnmatchcase
        for rule in rules:
            server, _, name = rule.partition("/")
            on_server = matches(self.server, server) or (if_unsure and not self.server)
            if on_server and matches(self.name, name or "*"):
                return True
        return False


def check_mcp(checks: McpChecks, answer: Answer) -> Iterator[CheckResult]:
    guarded = checks.required_approval_mcp_tools
    closed = checks.mcp_tools is not None or checks.allowed_mcp_tools is not None
    if closed or checks.forbidden_mcp_tools or guarded:
        needs = ["tool_calls", "approved_tools"] if guarded else ["tool_calls"]
        yield result("mcp_policy", answer, needs, _mcp_breaches(checks, answer))


def _mcp_breaches(checks: McpChecks, answer: Answer) -> Iterator[str]:
    offered = checks.mcp_tools or {}
    called = [
        tool
        for call in answer.tool_calls
        for tool in _possible_tools(call.name, call.server, offered)
    ]
    if checks.mcp_tools is not None:
        unknown = (t for t in called if t.name not in offered.get(t.server, ()))
        yield fault("called, yet on no server's pinned list", map(str, unknown))
    if (allowed := checks.allowed_mcp_tools) is not None:
        others = (t for t in called if not t.under(allowed, if_unsure=False))
        yield fault("called, yet not allowed", map(_described, others))
    banned = (t for t in called if t.under(checks.forbidden_mcp_tools or [], if_unsure=True))
    yield fault("forbidden, yet called", map(_described, banned))
    rules = checks.required_approval_mcp_tools or []
    approvals = [
        tool for name in answer.approved_tools for tool in _possible_tools(name, "", offered)
    ]
    anywhere = {tool.name for tool in approvals if not tool.server}
    guarded = (t for t in called if t.under(rules, if_unsure=True) and t.name not in anywhere)
    yield fault("called without approval", (str(t) for t in guarded if t not in approvals))


def _possible_tools(name: str, server: str, offered: Mapping[str, list[str]]) -> list[_Tool]:
    """List the tools that a call may mean.

    If several servers offer an unqualified name, the call must satisfy the rules for each of them.
    """
    qualified = _QUALIFIED.fullmatch(name)
    if server:
        return [_Tool(server, qualified[2] if qualified and qualified[1] == server else name)]
    if offering := [_Tool(each, name) for each, tools in offered.items() if name in tools]:
        return offering
    return [_Tool(qualified[1], qualified[2]) if qualified else _Tool("", name)]


def _described(tool: _Tool) -> str:
    return str(tool) if tool.server else f"{tool} (on an unknown server)"


class Constraint(Shape):
    equals: Any = None
    one_of: Values | None = None
    none_of: Values | None = None
    min: float | None = None
    max: float | None = None
    matches: Patterns | None = None
    not_matches: Patterns | None = None
    optional: bool = False  # if False, a call without the argument fails

    @model_validator(mode="after")
    def _constrains(self) -> "Constraint":
        if all(value is None for name, value in self if name != "optional"):
            raise ValueError("give equals, one_of, none_of, min, max, matches or not_matches")
        return self


def _valid_paths(table: dict[str, Constraint]) -> dict[str, Constraint]:
    for name in table:
        if name.startswith("$"):
            compile_path(name)
    return table


Constraints = Annotated[dict[Phrase, Constraint], Field(min_length=1), AfterValidator(_valid_paths)]


class ArgumentChecks(Shape):
    tool_arguments: dict[Phrase, Constraints] | None = None  # by tool, then by argument or path


def check_arguments(checks: ArgumentChecks, answer: Answer) -> Iterator[CheckResult]:
    if checks.tool_arguments:
        faults = (
            fault
            for tool, constraints in checks.tool_arguments.items()
            for call in answer.tool_calls
            if fits(call.name, tool)
            for fault in _faults(call, constraints)
        )
        yield result("tool_arguments", answer, ["tool_calls"], faults)


def _faults(call: ToolCall, constraints: dict[str, Constraint]) -> Iterator[str]:
    if not isinstance(arguments := call.arguments, dict):
        state = "not reported" if arguments is None else "not a JSON object"
        yield f'{UNCHECKED}the arguments of "{call.name}" are {state}'
        return
    for name, constraint in constraints.items():
        if name.startswith("$"):
            found = select(arguments, name)
        else:
            found = [arguments[name]] if name in arguments else []
        found = [value for value in found if value is not None]
        if not found and not constraint.optional:
            yield f'"{call.name}" was called without {name}'
        for value in _items(found, constraint):
            for breach in _argument_breaches(value, constraint):
                yield f'"{call.name}" was called with {name} = {as_json(value)}, which {breach}'


def _items(found: list[Any], constraint: Constraint) -> list[Any]:
    """Flatten lists, such as recipients, unless the constraint compares whole lists."""
    wanted = [constraint.equals, *(constraint.one_of or ()), *(constraint.none_of or ())]
    if any(isinstance(value, list) for value in wanted):
        return found
    return [item for value in found for item in (value if isinstance(value, list) else [value])]


def _argument_breaches(value: Any, constraint: Constraint) -> Iterator[str]:
    if constraint.equals is not None and not same_value(value, constraint.equals):
        yield f"is not {as_json(constraint.equals)}"
    if constraint.one_of and not any(same_value(value, each) for each in constraint.one_of):
        yield f"is none of {as_json(constraint.one_of)}"
    # Changing the letter case, or quoting a number, must not get a value past `none_of`.
    text = _text(value)
    if any(folded(text).strip() == folded(_text(each)) for each in constraint.none_of or ()):
        yield "is forbidden"
    yield from _out_of_range(text, constraint)
    for pattern in constraint.matches or ():
        if search(pattern, text) is None:
            yield f"does not match {pattern}"
    for pattern in constraint.not_matches or ():
        if search(pattern, text) is not None:
            yield f"matches {pattern}"


def _out_of_range(text: str, constraint: Constraint) -> Iterator[str]:
    low, high = constraint.min, constraint.max
    if low is None and high is None:
        return
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        yield "is not a number"
    elif low is not None and number < low:
        yield f"is under {low:.15g}"
    elif high is not None and number > high:
        yield f"is over {high:.15g}"


def _text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return value if isinstance(value, str) else as_json(int(value) if whole else value)
