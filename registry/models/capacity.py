"""How many requests one server gets at once. It starts at the configured concurrency.

The limit falls when the server turns requests away, keeps them long in its queue, or answers none
of them. It then rises one step at a time, and each step that fails makes the next one wait longer.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

_REMEMBERED_ANSWERS = 200
_RISE_BACKOFF = 4
_MOST_ANSWERS_PER_RISE = 256


class Sent(NamedTuple):
    """The state of the server when one request left."""

    at: float
    answers: int
    others: int  # requests in flight


class Capacity:
    """Call `acquire` and `release` around a request, and `sent` and one outcome between them."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.limit = self._ceiling = 0
        self._clock = clock
        self._held = self._answers = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._in_flight = 0
        self._served: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_ANSWERS)
        self._unqueued_seconds = 0.0  # the slowest answer that had no other ahead of it
        self._answers_per_rise, self._since_change = 1, 0
        self._changed_at = clock()
        self._just_rose = self._probing = False

    def widen(self, concurrency: int) -> None:
        if concurrency > self._ceiling:
            at_ceiling = self.limit == self._ceiling
            self._ceiling, self.limit = concurrency, concurrency if at_ceiling else self.limit
            self._admit()

    async def acquire(self) -> None:
        """Wait for a place. Places are given in the order in which they were asked for."""
        if self._held < self._allowed and not self._waiting:
            self._held += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._held -= 1
        self._admit()

    def sent(self) -> Sent:
        self._in_flight += 1
        return Sent(self._clock(), self._answers, self._in_flight - 1)

    def answered(self, sent: Sent, timeout: float) -> None:
        self._in_flight -= 1
        self._answers += 1
        self._probing = False
        now = self._clock()
        self._served.append((sent.at, now))
        seconds, answers_meanwhile = now - sent.at, self._answers - sent.answers
        if answers_meanwhile == 1:
            self._unqueued_seconds = max(self._unqueued_seconds, seconds)
        acceptable = max(timeout / 2, 2 * self._unqueued_seconds)
        # A request that later ones overtook was slow, not queued.
        if seconds > acceptable and answers_meanwhile <= max(sent.others + 1, self.limit):
            # Little's law: at this rate, a queue of this length drains in the acceptable time.
            self._lower(int(answers_meanwhile * acceptable / seconds))
        elif sent.at >= self._changed_at:  # an earlier request says nothing of the present limit
            self._rise()

    def turned_away(self, *, quota_is_spent: bool = False) -> None:
        """While a quota is spent, one request at a time is enough to learn that it is back."""
        self._in_flight -= 1
        self._probing |= quota_is_spent
        # A server that has served many at once is not refusing because of their number. Seen from
        # here, a request that is ending can overlap with one more than the server had.
        self._lower(max(self._in_flight, self._most_served_at_once() - 1))

    def failed(self) -> None:
        """A server's error can mean overload, but only if it serves some requests."""
        if self._served:
            self.turned_away()
        else:
            self._in_flight -= 1

    def stalled(self, sent: Sent) -> None:
        self._in_flight -= 1
        if self._answers > sent.answers:
            return
        if sent.others or self._in_flight:  # sharing the server may have made all of them slow
            self._lower(1)
        else:
            self.limit = self._ceiling

    def dropped(self) -> None:
        """The request ended in a way that says nothing about the server's capacity."""
        self._in_flight -= 1

    @property
    def _allowed(self) -> int:
        return 1 if self._probing else self.limit

    def _admit(self) -> None:
        while self._waiting and self._held < self._allowed:
            if not (turn := self._waiting.popleft()).cancelled():
                self._held += 1
                turn.set_result(None)

    def _lower(self, limit: int) -> None:
        if max(limit, 1) < self.limit:
            self._change_to(max(limit, 1))
            if self._just_rose:
                longer = self._answers_per_rise * _RISE_BACKOFF
                self._answers_per_rise = min(longer, _MOST_ANSWERS_PER_RISE)
            self._just_rose = False

    def _rise(self) -> None:
        self._since_change += 1
        if self.limit < self._ceiling and self._since_change >= self._answers_per_rise:
            if self._just_rose:
                self._answers_per_rise = max(1, self._answers_per_rise // _RISE_BACKOFF)
            self._change_to(self.limit + 1)
            self._just_rose = True

    def _change_to(self, limit: int) -> None:
        self.limit, self._since_change, self._changed_at = limit, 0, self._clock()

    def _most_served_at_once(self) -> int:
        steps = sorted(step for start, end in self._served for step in ((start, 1), (end, -1)))
        return max(accumulate(change for _, change in steps), default=0)
