"""Getting one new answer from one model: when to send, when to retry and when to give up."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from registry.models.budget import Budget, Tariff, cost_of, tokens_sent, tokens_written
from registry.models.capacity import Capacity, Sent
from registry.models.faults import Fault, Kind, excerpt
from registry.models.prompt_caching import SharedStarts, shared_starts
from registry.models.providers import LOCAL, route_of
from registry.models.quota import COUNTDOWN_SECONDS, QuotaWait
from registry.models.transport import Transport
from registry.models.types import CallFailed, ReasoningMissing, Reply, Request, RunStopped
from registry.redaction import Redactor
from registry.retries import LONGEST_WAIT, Pause, retry_wait
from registry.settings import ModelSettings

_FINAL = (Kind.FATAL, Kind.REFUSED, Kind.NO_REASONING)
# While other calls succeed, a rate-limited call may use this many times its configured retries.
_THROTTLED_RETRY_FACTOR = 8
# These failures are slow, so they get fewer retries if the model has never answered, or if other
# calls have already given up.
_RETRIES_IF_MAYBE_DOWN = {Kind.UNREACHABLE: 2, Kind.STALLED: 1}
# How many different cases must fail, with no answer in between, to show that the model is down.
# Fewer are needed where each failure takes long.
_OUTAGE = {Kind.UNREACHABLE: 1, Kind.THROTTLED: 3, Kind.STALLED: 8}
_OUTAGE_AT_START = {**_OUTAGE, Kind.TRANSIENT: 8}
_USUAL_OUTAGE = 32
_LONGEST_ANSWER = 32_000  # tokens to set aside for a call that has no max_tokens


def _max_tokens(request: Request) -> int:
    return request.params.get("max_completion_tokens") or request.params.get("max_tokens") or 0


class Endpoint:
    """One server's concurrency limit and rate-limit pause, shared by every model on it."""

    def __init__(self) -> None:
        self.capacity = Capacity()
        self.pause = Pause()


class Health:
    """Whether one model is answering, judging by its calls so far."""

    def __init__(self) -> None:
        self.answers = 0
        self.stopped: str | None = None
        self._failed_cases: set[str] = set()
        self._stop = asyncio.Event()

    def answered(self) -> None:
        self.answers += 1
        self._failed_cases.clear()

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._stop.set()

    def stalled(self, case: str) -> None:
        """Count it at once, because after a round of timeouts the retries go one at a time."""
        self._failed_cases.add(case)

    def is_down_after(self, case: str, fault: Fault) -> bool:
        """Record a call that gave up while no other call got an answer."""
        self._failed_cases.add(case)
        enough = _OUTAGE if self.answers else _OUTAGE_AT_START
        return len(self._failed_cases) >= enough.get(fault.kind, _USUAL_OUTAGE)

    @property
    def failing(self) -> bool:
        return bool(self._failed_cases)

    async def sleep(self, seconds: float) -> None:
        """Sleep, but wake early if the model is stopped."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stop.wait()


class Retries:
    """One call's attempts, and whether it gets another."""

    def __init__(self, allowed: int, health: Health, quota: QuotaWait) -> None:
        self._allowed, self._health, self._quota = allowed, health, quota
        self._answers_at_first = self._answers_at_last = health.answers
        self._failures = self._passed_over = 0
        self.attempts = 0

    @property
    def alone(self) -> bool:
        """No other call has had an answer since this one began to fail."""
        return self._health.answers == self._answers_at_first

    def wait_after(self, fault: Fault) -> float | None:
        """Seconds until the next attempt, or None if there is to be none."""
        health, allowed = self._health, self._allowed
        if not self.attempts:
            self._answers_at_first = health.answers
        self.attempts += 1
        if fault.kind is Kind.THROTTLED:
            return self._wait_for_quota(fault)
        self._failures += 1
        if health.failing or not health.answers:
            allowed = min(allowed, _RETRIES_IF_MAYBE_DOWN.get(fault.kind, allowed))
        if self._failures > allowed or fault.kind in _FINAL:
            return None
        # If another call has already waited in full and still failed, a long wait will not help.
        return retry_wait(self._failures, fault.wait, scale=1 / 16 if health.failing else 1)

    def _wait_for_quota(self, fault: Fault) -> float | None:
        answers = self._health.answers
        self._passed_over += answers > self._answers_at_last
        self._answers_at_last = answers
        if self._passed_over > self._allowed * _THROTTLED_RETRY_FACTOR:
            return None
        self._answers_at_first = answers  # if it gives up now, the model has long been silent
        return self._quota.next_wait(fault.wait)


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
        self._quota = QuotaWait(settings, endpoint.pause, budget.warn)
        self._timeout = math.inf if route_of(settings).provider == LOCAL else settings.timeout
        self.tariff = Tariff(settings)
        self._highest_cost: float | None = None
        self._warned_of_usage = False
        endpoint.capacity.widen(settings.concurrency)

    @cached_property
    def _shared_starts(self) -> SharedStarts | None:
        return shared_starts(self._settings)

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight go on."""
        self._health.stop(reason)

    async def call(self, request: Request, case: str) -> Reply:
        if self._shared_starts is None:
            return await self._until_answered(request, case)
        async with self._shared_starts.sending(request, case) as marked:
            return await self._until_answered(marked, case)

    async def _until_answered(self, request: Request, case: str) -> Reply:
        retries = Retries(self._settings.retries, self._health, self._quota)
        # A call keeps its slot between attempts, so a failing server sees less load, not more.
        async with self._slots:
            while True:
                try:
                    return await self._attempt(request, case)
                except Fault as fault:
                    if fault.kind is Kind.ADAPTED:
                        continue
                    wait = retries.wait_after(fault)
                    if wait is None:
                        raise self._give_up(fault, case, retries) from None
                    if fault.kind is Kind.THROTTLED or fault.wait is not None:
                        self._endpoint.pause.extend(wait)
                    else:
                        await self._health.sleep(wait)

    async def _attempt(self, request: Request, case: str) -> Reply:
        transport, reserved = await self._wait_for_turn(request)
        capacity = self._endpoint.capacity
        sent = capacity.sent()
        try:
            reply = await transport.send(request)
        except BaseException as error:
            fault = error if isinstance(error, Fault) else None
            self._budget.settle(reserved, None, sent=fault is None or fault.sent)
            if fault is None or fault.kind is not Kind.FILTERED:
                self._learn_from(fault, sent, case)
                raise
            self._answered(sent)
            return Reply("", ending="filtered", cost=cost_of(self.tariff.price, 0, 0))
        else:
            self._answered(sent)
        finally:
            capacity.release()
        reply = replace(reply, seconds=reply.seconds or time.monotonic() - sent.at)
        reply = self.tariff.priced(reply)
        charge = self._charge(request, reply)
        self._highest_cost = max(self._highest_cost or 0.0, charge)
        self._budget.settle(reserved, reply, charge=charge)
        return reply

    def _answered(self, sent: Sent) -> None:
        self._endpoint.capacity.answered(sent, self._timeout)
        self._health.answered()
        self._quota.answered()

    def _learn_from(self, fault: Fault | None, sent: Sent, case: str) -> None:
        capacity = self._endpoint.capacity
        match fault and fault.kind:
            case Kind.THROTTLED:
                self._quota.refused(sent.at)
                capacity.turned_away(quota_is_spent=self._quota.is_spent)
            case Kind.TRANSIENT:
                capacity.failed()
            case Kind.STALLED:
                capacity.stalled(sent)
                self._health.stalled(case)
            case _:
                capacity.dropped()

    async def _wait_for_turn(self, request: Request) -> tuple[Transport, float]:
        """Wait until this request may go. It then holds a place at the server, and its cost."""
        endpoint, health = self._endpoint, self._health
        while health.stopped is None:
            if (pause := endpoint.pause.left) > 0:
                self._quota.announce()
                await health.sleep(min(pause, COUNTDOWN_SECONDS))
                continue
            await endpoint.capacity.acquire()
            with contextlib.ExitStack() as unless_sent:
                unless_sent.callback(endpoint.capacity.release)
                if health.stopped or endpoint.pause.left > 0:
                    continue
                transport, guess = self._connect(), self._highest_cost is None
                likely, amount = (self._cost_with(request, n) for n in (0, _LONGEST_ANSWER))
                if await self._budget.reserve(amount, likely=likely, guess=guess):
                    unless_sent.pop_all()
                    return transport, amount
        raise RunStopped(health.stopped)

    def _cost_with(self, request: Request, output_tokens: int) -> float:
        """What a call may cost, if its answer has `max_tokens` or else `output_tokens`."""
        if self._budget.max_cost is None:
            return 0.0
        estimate = cost_of(
            self.tariff.price, tokens_sent(request), _max_tokens(request) or output_tokens
        )
        return max(estimate or 0.0, self._highest_cost or 0.0)

    def _charge(self, request: Request, reply: Reply) -> float:
        """What counts towards `max_cost`: the reported cost, or an estimate where there is none."""
        written = tokens_written(reply)
        # Some servers fill in zeros for the counts that they lack.
        reported = reply.input_tokens != 0 and (reply.output_tokens != 0 or not written)
        if self._budget.max_cost is None or (reply.cost is not None and reported):
            return reply.cost or 0.0
        output = reply.output_tokens or max(written, _max_tokens(request))
        estimate = (
            cost_of(self.tariff.price, reply.input_tokens or tokens_sent(request), output) or 0.0
        )
        if estimate and not self._warned_of_usage:
            self._warned_of_usage = True
            self._budget.warn(
                f"Model '{self._settings.name}' reports no token usage, so max_cost is held to an "
                "estimate from the length of the text. Hidden reasoning is counted only if you "
                "set max_tokens."
            )
        return estimate

    def _give_up(self, fault: Fault, case: str, retries: Retries) -> CallFailed:
        message = f"Model '{self._settings.name}': {fault.cause}"
        endless = (fault.wait or 0.0) > LONGEST_WAIT and fault.kind is not Kind.REFUSED
        if endless:
            message += f", and the server asks for a wait of {fault.wait:.0f} s"
        elif fault.kind is Kind.THROTTLED and retries.alone and self._quota.longest:
            message += f", and {self._quota.longest:g} s of waiting would not clear it"
        elif retries.attempts > 1:
            message += f", after {retries.attempts} attempts"
        if said := excerpt(fault.said, self._redactor):
            message += f": {said}"
        message = self._redactor.text(f"{message}. {fault.fix}".rstrip())
        fatal = endless or fault.kind is Kind.FATAL
        if fatal or (retries.alone and self._health.is_down_after(case, fault)):
            self.stop(message)
            return RunStopped(message)
        return (ReasoningMissing if fault.kind is Kind.NO_REASONING else CallFailed)(message)
