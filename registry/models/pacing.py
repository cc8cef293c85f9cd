"""When to send, when to try again, and when to give up on a model."""

import asyncio
import contextlib
import random
import time

from registry.models.faults import Fault, Kind

LONGEST_WAIT = 60.0  # a server that asks for more is out of quota, not busy

_FIRST_WAIT = {Kind.THROTTLED: 0.5}
_USUAL_FIRST_WAIT = 0.25
_LONGEST_OWN_WAIT = 8.0
# While other calls get through, a throttled one gets this many times its retries.
_THROTTLED_PATIENCE = 8
# Retries for these slow faults while a model has never answered, or other draws have given up.
_RETRIES_IN_DOUBT = {Kind.UNREACHABLE: 2, Kind.STALLED: 1}
# How many different cases must fail, with no answer in between, to show that the model is down.
# Faults that are slow to show take fewer.
_OUTAGE = {Kind.UNREACHABLE: 1, Kind.THROTTLED: 3, Kind.STALLED: 8}
_OUTAGE_AT_START = {**_OUTAGE, Kind.TRANSIENT: 8}
_USUAL_OUTAGE = 32


class Endpoint:
    """One server's slots and pause, shared by every model on it."""

    def __init__(self) -> None:
        self.slots = asyncio.Semaphore(0)
        self._size = 0
        self._resume_at = 0.0

    def widen(self, concurrency: int) -> None:
        while self._size < concurrency:
            self._size += 1
            self.slots.release()

    def pause(self, seconds: float) -> None:
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    @property
    def pause_left(self) -> float:
        return self._resume_at - time.monotonic()


class Health:
    """What one model's calls have shown so far."""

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

    def is_down_after(self, case: str, fault: Fault) -> bool:
        """Note a draw that failed with no answer to any other since it began."""
        self._failed_cases.add(case)
        enough = _OUTAGE if self.answers else _OUTAGE_AT_START
        return len(self._failed_cases) >= enough.get(fault.kind, _USUAL_OUTAGE)

    @property
    def failing(self) -> bool:
        return bool(self._failed_cases)

    async def sleep(self, seconds: float) -> None:
        """Wait, but no longer than the model is in use."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stop.wait()


class Retries:
    """One draw's attempts."""

    def __init__(self, allowed: int, health: Health) -> None:
        self._allowed, self._health = allowed, health
        self._answers_at_first = self._answers_at_last = health.answers
        self._counted = 0
        self.attempts = 0

    @property
    def alone(self) -> bool:
        """No other draw has had an answer since this one first failed."""
        return self._health.answers == self._answers_at_first

    def wait_after(self, fault: Fault) -> float | None:
        """Seconds until the next attempt, or None if there is to be none."""
        health, allowed = self._health, self._allowed
        if not self.attempts:
            self._answers_at_first = health.answers
        self.attempts += 1
        if fault.kind is Kind.THROTTLED and health.answers > self._answers_at_last:
            self._counted = 0
        self._answers_at_last = health.answers
        self._counted += 1
        if health.failing or not health.answers:
            allowed = min(allowed, _RETRIES_IN_DOUBT.get(fault.kind, allowed))
        spent = self._counted > allowed or self.attempts > allowed * _THROTTLED_PATIENCE
        if spent or fault.kind in (Kind.FATAL, Kind.REFUSED):
            return None
        if fault.wait is None:
            return self._own_wait(fault)
        if fault.wait > LONGEST_WAIT:
            return None
        # A server that is wrong once about how long to wait must not use up the other attempts.
        return fault.wait if self._counted == 1 else max(fault.wait, self._own_wait(fault))

    def _own_wait(self, fault: Fault) -> float:
        first = _FIRST_WAIT.get(fault.kind, _USUAL_FIRST_WAIT)
        if self._health.failing and fault.kind is not Kind.THROTTLED:
            first /= 16  # another draw has waited in full, and it did not help
        return min(first * 2.0 ** (self._counted - 1), _LONGEST_OWN_WAIT) * random.uniform(0.5, 1)
