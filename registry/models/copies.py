"""Keeping a caching proxy from passing one answer off as many samples.

The gate's false-block rate holds only if each rerun is a new sample. So every request asks proxies
not to cache it, and a reply that is a copy all the same is no evidence of a regression.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from registry.hashing import digest
from registry.models.types import Origin, Reply, Request

NO_CACHE_HEADERS = {
    "Cache-Control": "no-cache, no-store",
    "cf-aig-skip-cache": "true",
    "Helicone-Cache-Enabled": "false",
    "x-portkey-cache-force-refresh": "true",
    "X-OpenRouter-Cache": "false",
}
CAUSE = (
    "a proxy in front of the model repeats its cached answers. Turn its cache off for these "
    "requests, or call the model directly"
)
# X-Cache, Cache-Status, cf-aig-cache-status, Helicone-Cache and the like. A provider's prompt cache
# is another matter: it reuses the input and still writes a new answer.
_CACHE_STATUS = re.compile(r"(?!.*(?:prompt|prefix|kv))(?:.*-)?cache(?:-status)?")
_HIT = re.compile(r"(?<![a-z])hit\b(?!=\?0)|^stale$", re.IGNORECASE)
_noticed: ContextVar[list[Reply] | None] = ContextVar("noticed", default=None)


def origin_of(headers: Mapping[str, str], body: Any) -> Origin:
    fields = body if isinstance(body, dict) else {}
    created = fields.get("created") or fields.get("created_at")
    return Origin(
        id=str(fields.get("id") or fields.get("responseId") or ""),
        time=created if isinstance(created, int | float) else None,
        cache_hit=any(_says_hit(name.lower(), value.strip()) for name, value in headers.items()),
    )


def _says_hit(name: str, value: str) -> bool:
    if name == "age":
        return value.isdecimal() and bool(value.strip("0"))
    if name == "x-litellm-cache-key":  # sent only with a cached answer
        return value not in ("", "None")
    if name.endswith("cache-hit"):
        return value.lower() in ("true", "1")
    return bool(_CACHE_STATUS.fullmatch(name) and _HIT.search(value))


class Originals:
    """The replies that one model has given in this run, to recognise one that comes again.

    An equal id, time and text are not enough, because some servers give every reply the same id.
    It is a copy if this server's ids are otherwise unique, or if its clock had already moved on.
    """

    def __init__(self) -> None:
        self.latest_time = 0.0
        self._by_id: dict[str, str] = {}
        self._keys: dict[str, str] = {}
        self._reuses_ids = False

    def repeated(self, key: str, request: Request, reply: Reply, sent_after: float) -> str | None:
        """The cache key of the reply that this one repeats. `sent_after` was `latest_time` then."""
        id, time, _ = reply.origin
        if not id or not (time or id.startswith("msg_")):  # Anthropic's replies carry no time
            return None
        stamp = digest(id, time, reply.text, reply.tool_calls, request.messages, request.params)
        self.latest_time = max(self.latest_time, time or 0.0)
        self._reuses_ids |= self._by_id.setdefault(id, stamp) != stamp
        first = self._keys.setdefault(stamp, key)
        unique_ids = len(self._by_id) > 1 and not self._reuses_ids
        stale = time is not None and time < sent_after
        return first if first != key and (unique_ids or stale) else None


@contextmanager
def noticing() -> Iterator[list[Reply]]:
    """Collect the copies behind one trial, whether its target or one of its graders got them."""
    copies: list[Reply] = []
    token = _noticed.set(copies)
    try:
        yield copies
    finally:
        _noticed.reset(token)


def notice(reply: Reply) -> Reply:
    if reply.origin.cache_hit and (copies := _noticed.get()) is not None:
        copies.append(reply)
    return reply
