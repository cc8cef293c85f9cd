"""Getting one new answer from one model: slots, budget, attempts, and the words for a failure."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from registry.models.budget import Budget
from registry.models.faults import Fault, Kind
from registry.models.masking import excerpt
from registry.models.pacing import LONGEST_WAIT, Endpoint, Health, Retries
from registry.models.prices import cost_of, price_of
from registry.models.transport import Transport
from registry.models.types import CallFailed, Reply, Request, RunStopped
from registry.redaction import Redactor
from registry.settings import ModelSettings, Price

_CHARACTERS_PER_TOKEN = 4


class Caller:
    def __init__(
        self,
        settings: ModelSettings,
        connect: Callable[[], Transport],
        endpoint: Endpoint,
        budget: Budget,
        redactor: Redactor,
    ) -> None:
        self._settings, self._connect = settings, connect
        self._endpoint, self._budget, self._redactor = endpoint, budget, redactor
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._health = Health()
        self._dearest: float | None = None
        endpoint.widen(settings.concurrency)

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self._settings)

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight go on."""
        self._health.stop(reason)

    async def call(self, request: Request, case: str) -> Reply:
        retries = Retries(self._settings.retries, self._health)
        # A draw keeps its slot between attempts, so a failing server sees less load, not more.
        async with self._slots:
            while True:
                try:
                    async with self._endpoint.slots:
                        return await self._attempt(request)
                except Fault as fault:
                    wait = retries.wait_after(fault)
                    if wait is None:
                        raise self._give_up(fault, case, retries) from None
                    if fault.kind is Kind.THROTTLED or fault.wait is not None:
                        self._endpoint.pause(wait)
                    else:
                        await self._health.sleep(wait)

    async def _attempt(self, request: Request) -> Reply:
        transport, reserved = await self._clearance(request)
        started = time.perf_counter()
        try:
            reply = await transport.send(request)
        except BaseException as error:
            fault = error if isinstance(error, Fault) else None
            self._budget.settle(reserved, None, sent=fault is None or fault.sent)
            if fault is None or fault.kind is not Kind.FILTERED:
                raise
            self._health.answered()
            return Reply("", ending="filtered", cost=cost_of(self._price, 0, 0))
        cost = cost_of(self._price, reply.input_tokens, reply.output_tokens)
        reply = replace(reply, cost=cost, seconds=reply.seconds or time.perf_counter() - started)
        self._dearest = max(self._dearest or 0.0, cost or 0.0)
        self._budget.settle(reserved, reply)
        self._health.answered()
        return reply

    async def _clearance(self, request: Request) -> tuple[Transport, float]:
        """Wait until this request may go, and reserve its cost."""
        while self._health.stopped is None:
            if (pause := self._endpoint.pause_left) > 0:
                await self._health.sleep(pause)
                continue
            transport, amount = self._connect(), self._likely_cost(request)
            if await self._budget.reserve(amount, guess=self._dearest is None):
                return transport, amount
        raise RunStopped(self._health.stopped)

    def _likely_cost(self, request: Request) -> float:
        if self._budget.max_cost is None:
            return 0.0
        size = len(json.dumps([request.messages, request.tools], default=str))
        longest = request.params.get("max_completion_tokens") or request.params.get("max_tokens")
        estimate = cost_of(self._price, size // _CHARACTERS_PER_TOKEN, longest or 0)
        return max(estimate or 0.0, self._dearest or 0.0)

    def _give_up(self, fault: Fault, case: str, retries: Retries) -> CallFailed:
        message = f"Model '{self._settings.name}': {fault.cause}"
        endless = (fault.wait or 0.0) > LONGEST_WAIT and fault.kind is not Kind.REFUSED
        if endless:
            message += f", and the server asks for a wait of {fault.wait:.0f} s"
        elif retries.attempts > 1:
            message += f", after {retries.attempts} attempts"
        if said := excerpt(fault.said, self._redactor):
            message += f": {said}"
        message = self._redactor.text(f"{message}. {fault.fix}".rstrip())
        fatal = endless or fault.kind is Kind.FATAL
        if fatal or (retries.alone and self._health.is_down_after(case, fault)):
            self.stop(message)
            return RunStopped(message)
        return CallFailed(message)
