"""The order and the number of an agent's tool calls. Names are globs and ignore letter case."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from registry.checks.answer import Answer, CheckResult
from registry.checks.evidence import result
from registry.checks.text import Phrase
from registry.checks.tools import fits
from registry.schemas import Shape
from registry.wording import counted, listed

Count = Annotated[int, Field(ge=0)]
Tools = Annotated[list[Phrase], Field(min_length=1)]
_CALLS_SHOWN = 20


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
    """Every step happens, and none before its turn. Other calls and repeats may come between."""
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
                if not _positions(needed, called[:first]):
                    yield f'"{called[first]}" was called with no "{needed}" before it'
    for tool, triggers in (checks.tool_never_after or {}).items():
        for last in _positions(tool, called)[-1:]:
            for trigger in triggers:
                for earlier in _positions(trigger, called[:last])[:1]:
                    yield f'"{called[last]}" was called after "{called[earlier]}"'
