"""What is asked of a model and what comes back, whatever the provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from registry.checks.answer import ToolCall
from registry.errors import RegistryError
from registry.settings import ModelSettings

Message = dict[str, Any]  # in the shape of OpenAI's chat messages


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    params: Mapping[str, Any] = field(default_factory=dict)  # over the model's own
    tools: Sequence[Mapping[str, Any]] = ()  # in the shape of OpenAI's function tools


class Draw(NamedTuple):
    """Which sample of a request this is. Equal draws of equal requests share one answer."""

    case: str
    stream: str = "screen"
    number: int = 0
    scope: str = ""  # for confirmations, the comparison and the side that they belong to


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Literal["complete", "cut_off", "filtered"] = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # of the original call, also when it comes from the cache
    seconds: float = 0.0  # likewise


@dataclass(slots=True)
class Spending:
    """What a run really sent. `cost` is None once a call's price is unknown."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0


class CallFailed(RegistryError):
    """One draw got no answer. Other draws may still get theirs."""


class RunStopped(CallFailed):
    """No later call can help: a rejected key or parameter, a dead endpoint, a spent budget."""


class Model(Protocol):
    settings: ModelSettings

    async def ask(self, request: Request, draw: Draw) -> Reply:
        """Raises CallFailed."""
