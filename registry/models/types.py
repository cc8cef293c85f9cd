"""What is asked of a model and what comes back, whatever the provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol

from registry.checks.answer import ToolCall
from registry.errors import RegistryError
from registry.redaction import Redactor
from registry.settings import ModelSettings

Message = dict[str, Any]  # in the shape of OpenAI's chat messages


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    params: Mapping[str, Any] = field(default_factory=dict)  # these override the model's own
    tools: Sequence[Mapping[str, Any]] = ()  # in the shape of OpenAI's function tools
    # Neither of these is part of a cache key. The first is `Reply.reasoning`, by message position.
    reasoning: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    shared_messages: int = 0  # how many it starts with that the provider should cache


def limit_parameter(*params: Mapping[str, Any]) -> str:
    """The name of the limit on an answer's tokens, as these parameters spell it."""
    newer = "max_completion_tokens"
    return newer if any(newer in each for each in params) else "max_tokens"


class Draw(NamedTuple):
    """Which sample of a request this is. Equal draws of equal requests share one answer."""

    case: str
    stream: str = "screen"
    number: int = 0
    scope: str = ""  # for a rerun of a suspected regression: which comparison, and which side


class Origin(NamedTuple):
    """What a server says of where a reply came from. It is not cached."""

    id: str = ""
    time: float | None = None
    cache_hit: bool = False  # a proxy repeated an earlier answer


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Literal["complete", "cut_off", "filtered"] = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # of the original call, also when it comes from the cache
    seconds: float = 0.0  # also of the original call
    cache_read_tokens: int = 0  # of the input, from the provider's prompt cache
    cache_write_tokens: int = 0
    reasoning: Mapping[str, Any] = field(default_factory=dict)  # to send back with this turn
    origin: Origin = field(default=Origin(), compare=False)

    def masked(self, redactor: Redactor) -> "Reply":
        text = redactor.text(self.text)
        if text == self.text and not (self.tool_calls or self.reasoning):
            return self
        calls = tuple(ToolCall(*redactor.data(call)) for call in self.tool_calls)
        return replace(self, text=text, tool_calls=calls, reasoning=redactor.data(self.reasoning))


@dataclass(slots=True)
class Spending:
    """What a run really sent. `cost` is None once a call's price is unknown."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class CallFailed(RegistryError):
    """One call got no answer. Other calls may still succeed."""


class ReasoningMissing(CallFailed):
    """The provider wants the reasoning of an earlier turn, which was cached without it."""


class RunStopped(CallFailed):
    """No later call can help: a rejected key or parameter, a dead endpoint, a spent budget."""


class Model(Protocol):
    settings: ModelSettings

    async def ask(self, request: Request, draw: Draw) -> Reply:
        """Raises CallFailed."""

    def forget(self, request: Request, draw: Draw) -> None:
        """Drop a cached answer that turned out to be unusable, so that the next run asks again."""
