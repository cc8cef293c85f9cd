"""`Answer`, the form in which every check reads a target's reply, and `CheckResult`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from registry.checks.equality import folded
from registry.wording import listed

UNCHECKED = "cannot be checked: "
_NAMES_SHOWN = 20


class ToolCall(NamedTuple):
    name: str
    arguments: Any = None  # parsed JSON, or the raw text where it does not parse
    id: str = ""
    server: str = ""  # the MCP server, where the target names it


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Literal["complete", "cut_off", "filtered"] = "complete"
    limit_parameter: str = "max_tokens"  # what to raise if it was cut off
    # The JSON that passed the prompt's schema. Without one, checks extract it from the text.
    data: Any = None
    # Why the answer is unusable: it broke the schema on every attempt, or the target crashed.
    malformed: str | None = None
    repaired: bool = False  # the first attempt was invalid, and this is a later one
    citations: tuple[str, ...] = ()
    retrieved: tuple[str, ...] = ()
    approved_tools: tuple[str, ...] = ()
    # The attributes above that the target could not supply, each with the reason. A check that
    # needs one of them fails.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    # The conversation that led to `text`, as chat messages, the model's earlier turns included.
    conversation: Sequence[Mapping[str, Any]] = ()
    earlier: tuple[str, ...] = ()  # what the model said before `text`, in this conversation
    given: tuple[str, ...] = ()  # everything sent to the model except the system message
    public: tuple[str, ...] = ()  # prompt text that the model may repeat; leak checks ignore it
    # For a chain: each step's answer, by name.
    steps: Mapping[str, "Answer"] = field(default_factory=dict)
    step: str | None = None  # in a chain, the first step whose output went wrong
    # Totals over all calls behind this answer. None if the provider does not report them.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0.0


class CheckResult(NamedTuple):
    name: str
    passed: bool
    message: str = ""


def result(name: str, answer: Answer, needs: Iterable[str], faults: Iterable[str]) -> CheckResult:
    """Build a result that fails if there are `faults`, or if an attribute in `needs` is missing."""
    gaps = [UNCHECKED + answer.unavailable[need] for need in needs if need in answer.unavailable]
    said = list(dict.fromkeys(filter(None, [*gaps, *faults])))
    return CheckResult(name, not said, "; ".join(said))


def fault(complaint: str, offenders: Iterable[str]) -> str:
    """Format 'complaint: "a", "b"', or return "" when there are no offenders."""
    names = quoted(offenders)
    return f"{complaint}: {names}" if names else ""


def quoted(names: Iterable[str]) -> str:
    return listed((f'"{name}"' for name in dict.fromkeys(names)), _NAMES_SHOWN)


def among(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return the `names` that are also in `others`, ignoring letter case."""
    known = set(map(folded, others))
    return [name for name in names if folded(name) in known]


def absent_from(names: Iterable[str], others: Iterable[str]) -> list[str]:
    known = set(map(folded, others))
    return [name for name in names if folded(name) not in known]
