"""What tokens cost, and the hard limits on the calls and the cost of one run."""

import asyncio
import json
import math
from collections.abc import Callable

from registry.media import text_of
from registry.models import providers
from registry.models.providers import COMPATIBLE, LOCAL, route_of
from registry.models.types import Reply, Request, RunStopped, Spending
from registry.settings import ModelSettings, Price

_ROUNDING = 1e-12
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_ATTACHMENT = 1500
_RESUME = "Raise it under [gate] in registry.toml; cached answers cost nothing on the next run."


def price_of(settings: ModelSettings) -> Price | None:
    """The configured price, or else litellm's list price. None means unknown, not free."""
    if settings.price is not None:
        return settings.price
    route = route_of(settings)
    if route.provider == LOCAL:
        return Price(0.0, 0.0)
    if route.provider == COMPATIBLE:
        return None  # a model's name on a custom server says nothing about its price
    return providers.price(route.provider, route.model)


def cost_of(
    price: Price | None, input_tokens: int | None, output_tokens: int | None
) -> float | None:
    if price is not None and not any(price):
        return 0.0
    if price is None or input_tokens is None or output_tokens is None:
        return None
    return (input_tokens * price.input + output_tokens * price.output) / 1e6


def _tokens_in(text: str) -> int:
    """An estimate: four ASCII characters make a token, and any other character is one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / _CHARACTERS_PER_TOKEN) + len(text) - plain


def tokens_sent(request: Request) -> int:
    tokens = _tokens_in(json.dumps(request.tools, default=str))
    for message in request.messages:
        content = message.get("content") or ""
        tokens += _tokens_in(json.dumps({**message, "content": ""}, default=str) + text_of(content))
        if not isinstance(content, str):
            tokens += _TOKENS_PER_ATTACHMENT * sum(part["type"] != "text" for part in content)
    return tokens


def tokens_written(reply: Reply) -> int:
    return _tokens_in(reply.text + "".join(f"{c.name}{c.arguments}" for c in reply.tool_calls))


class Budget:
    """A call reserves what it may cost before it is sent, and settles when it ends."""

    def __init__(self, max_calls: int, max_cost: float | None, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.spending = Spending()
        self.max_cost = max_cost
        self._max_calls = max_calls
        self._spent = 0.0
        self._reserved: list[float] = []
        self._settled = asyncio.Event()

    async def reserve(self, amount: float, *, likely: float, guess: bool) -> bool:
        """Reserve `amount` and count the call. False means that it had to wait: call this again.

        `amount` is the most that the call should cost. Once that no longer fits, calls go one at a
        time for as long as their `likely` cost does, so only the last call can pass the limit.
        `guess` says that no call has been billed yet, so no other may be in flight with this one.
        """
        self._check_max_calls()
        if self.max_cost is not None:
            fits = self._spent + math.fsum(self._reserved) + amount <= self.max_cost + _ROUNDING
            if self._reserved and (guess or not fits):
                self._settled.clear()
                await self._settled.wait()
                return False
            if self._spent + likely > self.max_cost + _ROUNDING:
                raise RunStopped(
                    f"The run reached max_cost = {self.max_cost:g}: it has spent {self._spent:.4g} "
                    f"and the next call may cost {likely:.4g}. {_RESUME}"
                )
        self._reserved.append(amount)
        self.spending.calls += 1
        return True

    def count(self) -> None:
        """Count a request that has no price, such as one to an app."""
        self._check_max_calls()
        self.spending.calls += 1

    def _check_max_calls(self) -> None:
        if self.spending.calls >= self._max_calls:
            raise RunStopped(f"The run reached max_calls = {self._max_calls}. {_RESUME}")

    def settle(
        self, amount: float, reply: Reply | None, *, charge: float = 0.0, sent: bool = True
    ) -> None:
        """Release the reserved `amount`, and count `charge` towards `max_cost`."""
        self._reserved.remove(amount)
        self._settled.set()
        spending = self.spending
        if not sent:
            spending.calls -= 1
        if reply is None:
            return
        spending.input_tokens += reply.input_tokens or 0
        spending.output_tokens += reply.output_tokens or 0
        self._spent += charge
        if reply.cost is None or spending.cost is None:
            spending.cost = None
        else:
            spending.cost += reply.cost
