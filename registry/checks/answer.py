"""What a target answered, in the one form that every check reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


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
    # The JSON that passed the prompt's schema. Without one, checks extract it from the text.
    data: Any = None
    # Why the answer is unusable: it broke the schema on every attempt, or the target crashed.
    malformed: str | None = None
    citations: tuple[str, ...] = ()
    retrieved: tuple[str, ...] = ()
    approved_tools: tuple[str, ...] = ()
    # Attributes above that the target could not supply, and why. Checks on them fail.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    # The conversation that led to `text`, as chat messages, the model's earlier turns included.
    conversation: Sequence[Mapping[str, Any]] = ()
    earlier: tuple[str, ...] = ()  # what the model said before `text`, in this conversation
    given: tuple[str, ...] = ()  # all that it was handed but the system message: quotable
    public: tuple[str, ...] = ()  # text of the prompt that it is meant to tell
    steps: Mapping[str, "Answer"] = field(default_factory=dict)  # a chain's, by name
    step: str | None = None  # in a chain, the first step whose output went wrong
    # Totals over the calls that made this answer. None where a provider does not say.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0.0


class CheckResult(NamedTuple):
    name: str
    passed: bool
    message: str = ""
