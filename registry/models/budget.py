"""What tokens cost, and the hard limits on the calls and the cost of one run."""

import asyncio
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from registry.media import pictures_in, text_of
from registry.models.providers import LOCAL, listing_of, route_of
from registry.models.types import Reply, Request, RunStopped, Spending
from registry.settings import ModelSettings, Price

_ROUNDING = 1e-12
CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_ATTACHMENT = 1500
_RESUME = "Raise it under [gate] in registry.toml; cached answers cost nothing on the next run."


def price_of(settings: ModelSettings) -> Price | None:
    """The configured price, or else litellm's list price. None means unknown, not free."""
    if settings.price is None and route_of(settings).provider == LOCAL:
        return Price(0.0, 0.0)
    listed = listing_of(settings)
    stated, usual = settings.price, listed.price if listed else None
    if not (stated and usual and usual.input):
        return stated or usual
    # Where it has no rates for the provider's cache, they keep the list's proportion to the input.
    read, write = (
        own if own is not None or rate is None else rate * stated.input / usual.input
        for own, rate in zip(stated[2:], usual[2:], strict=True)
    )
    return stated._replace(cache_read=read, cache_write=write)


def cost_of(
    price: Price | None,
    input_tokens: int | None,
    output_tokens: int | None,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    if price is not None and not any(price):
        return 0.0
    if price is None or input_tokens is None or output_tokens is None:
        return None
    total = input_tokens * price.input + output_tokens * price.output
    cached = ((cache_read_tokens, price.cache_read), (cache_write_tokens, price.cache_write))
    total += sum(tokens * (rate - price.input) for tokens, rate in cached if rate is not None)
    return total / 1e6


class Tariff:
    """What one model's replies cost."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings

    @cached_property
    def price(self) -> Price | None:
        return price_of(self._settings)

    @cached_property
    def _long_input_prices(self) -> Sequence[tuple[int, Price]]:
        listed = None if self._settings.price else listing_of(self._settings)
        return listed.long_input_prices if listed else ()

    def priced(self, reply: Reply) -> Reply:
        """By the configured price, or else the cost that came with the reply, or else the list."""
        if reply.cost is not None and self._settings.price is None:
            return reply
        sent = reply.input_tokens
        tiers = [price for size, price in self._long_input_prices if (sent or 0) > size]
        cached = reply.cache_read_tokens, reply.cache_write_tokens
        cost = cost_of([self.price, *tiers][-1], sent, reply.output_tokens, *cached)
        return replace(reply, cost=cost)


def _tokens_in(text: str) -> int:
    """An estimate: four ASCII characters make a token, and any other character is one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / CHARACTERS_PER_TOKEN) + len(text) - plain


def tokens_sent(request: Request) -> int:
    tokens = _tokens_in(json.dumps(request.tools, default=str))
    for message in request.messages:
        content = message.get("content") or ""
        tokens += _tokens_in(json.dumps({**message, "content": ""}, default=str) + text_of(content))
        tokens += _TOKENS_PER_ATTACHMENT * pictures_in(content)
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
        spending.cache_read_tokens += reply.cache_read_tokens
        spending.cache_write_tokens += reply.cache_write_tokens
        self._spent += charge
        if reply.cost is None or spending.cost is None:
            spending.cost = None
        else:
            spending.cost += reply.cost
