"""When to send a failed HTTP request again. Models, forges and audited apps share this policy."""

import math
import random
import time
from collections.abc import Mapping

LONGEST_WAIT = 60.0  # a server that asks for more is out of quota, not busy
_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 8.0


def is_temporary(status: int) -> bool:
    """Whether the same request may succeed later."""
    return status in (408, 409, 425, 429) or status >= 500


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that a server asks for, in seconds."""
    stated = {name.lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(stated.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(stated.get("retry-after", ""))
        return max(mktime_tz(date) - time.time(), 0.0) if date else None
    except (ValueError, OverflowError):
        return None


def backoff(failures: int, scale: float = 1.0) -> float:
    """It doubles with each failure, has jitter, and starts `scale` times the usual."""
    seconds = min(scale * _FIRST_BACKOFF * 2.0 ** min(failures - 1, 64), _LONGEST_BACKOFF)
    return seconds * random.uniform(0.5, 1)


def retry_wait(failures: int, asked: float | None, scale: float = 1.0) -> float | None:
    """Seconds until the next attempt, or None if the server `asked` for too long a wait."""
    if asked is None:
        return backoff(failures, scale)
    if asked > LONGEST_WAIT:
        return None
    # A server that once asked for too short a wait must not use up the other attempts that way.
    return asked if failures == 1 else max(asked, backoff(failures, scale))


class Pause:
    """Holds back every request to a server that has asked one of them to wait."""

    _until = 0.0

    def extend(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self._until - time.monotonic()
