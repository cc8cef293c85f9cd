"""Waiting out one model's rate limit, for a bounded time and with a countdown."""

import math
import time
from collections.abc import Callable

from registry.retries import LONGEST_WAIT, Pause, backoff
from registry.settings import ModelSettings

_SECONDS_PER_RETRY = 30.0  # the default retries outlast a per-minute quota twice
_QUIET_SECONDS = 1.0  # a shorter wait is not worth a message
COUNTDOWN_SECONDS = 10.0


class QuotaWait:
    def __init__(self, settings: ModelSettings, pause: Pause, warn: Callable[[str], None]) -> None:
        self._name, self._pause, self._warn = settings.name, pause, warn
        self.longest = settings.retries * _SECONDS_PER_RETRY
        self._since: float | None = None
        self._rounds = 0  # refusals in a row, counting those that were in flight together as one
        self._refused_at = self._announced_at = -math.inf

    @property
    def is_spent(self) -> bool:
        """A wait has not helped, so this is more than a burst."""
        return self._rounds > 1

    def answered(self) -> None:
        self._rounds = 0
        # An answer that was already on its way does not end the pause.
        self._since = time.monotonic() if self._pause.left > 0 else None

    def refused(self, sent_at: float) -> None:
        now = time.monotonic()
        self._since = self._since or now
        if sent_at >= self._refused_at:
            self._rounds, self._refused_at = self._rounds + 1, now

    def next_wait(self, asked: float | None) -> float | None:
        """Seconds until the next attempt, or None once waiting is over."""
        left, first = self.longest - self._waited, self._rounds <= 1
        if left <= 0 or (asked or 0.0) > (max(left, LONGEST_WAIT) if first else left):
            return None
        if first and asked is not None:
            return asked
        return max(asked or 0.0, min(backoff(max(self._rounds, 1), scale=2), left))

    def announce(self) -> None:
        now, pause = time.monotonic(), self._pause.left
        due = now - self._announced_at >= COUNTDOWN_SECONDS
        if self._since and due and math.ceil(pause * 10) / 10 + self._waited >= _QUIET_SECONDS:
            self._announced_at = now
            left = max(self.longest - self._waited, pause)
            self._warn(
                f"Model '{self._name}' has reached a rate limit. Waiting {math.ceil(pause)} s to "
                f"try again, and at most {math.ceil(left)} s for an answer."
            )

    @property
    def _waited(self) -> float:
        return time.monotonic() - self._since if self._since else 0.0
