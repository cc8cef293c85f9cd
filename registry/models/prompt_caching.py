"""Prompt caching at the provider: which start a request shares with others, and how to mark it.

A mark is added as a request leaves, so it is no part of our own cache keys. It goes only at the
end of a message, because splitting a text could change what the model reads.
"""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from yarl import URL

from registry.models.providers import listing_of, route_of
from registry.models.types import Message, Request
from registry.settings import ModelSettings

Mark = Mapping[str, Any]  # fields for a content part

_ANTHROPIC: Mark = {"cache_control": {"type": "ephemeral"}}
_OPENAI: Mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
MARK_NAMES = (*_ANTHROPIC, *_OPENAI)
_SHORTEST_BYTES = 2000  # about 512 tokens, the least that any model caches


def mark_for(settings: ModelSettings) -> Mark | None:
    """None for a provider that finds a shared start by itself, or whose rules are not known."""
    provider, model, _, address = route_of(settings)
    host = URL(address).host if "://" in address else None
    if provider == "anthropic":
        return _ANTHROPIC
    if provider == "openrouter" or host == "openrouter.ai":
        return _ANTHROPIC if model.startswith("anthropic/") else None
    if provider == "bedrock" or (provider == "vertex_ai" and "claude" in model):
        listed = listing_of(settings)
        return _ANTHROPIC if listed and listed.caches_prompts else None
    if provider == "openai" and host in (None, "api.openai.com"):
        listed = listing_of(settings)
        return _OPENAI if listed and listed.takes_breakpoints else None
    return None


def marked(messages: Sequence[Message], shared: int, mark: Mark) -> list[Message]:
    """The messages with a mark after the first `shared` of them."""
    last = messages[shared - 1]
    content = last["content"]
    *parts, end = content if isinstance(content, list) else [{"type": "text", "text": content}]
    changed = {**last, "content": [*parts, {**end, **mark}]}
    return [*messages[: shared - 1], changed, *messages[shared:]]


@dataclass(slots=True)
class _Start:
    first_case: str
    shared: bool = False
    warm: asyncio.Event | None = None


class SharedStarts:
    """The starts of one model's requests. Writing to the provider's cache costs extra, so a start
    is marked only once a second case has it.
    """

    def __init__(self, longest_wait: float, roles: Sequence[str]) -> None:
        self._longest_wait, self._roles = longest_wait, roles
        self._starts: dict[bytes, _Start] = {}

    @asynccontextmanager
    async def sending(self, request: Request, case: str) -> AsyncIterator[Request]:
        """Gives the request with its `shared_messages`, once it may go.

        The provider's cache is filled only when a call ends, so the first one goes alone.
        """
        starts = self._record(request, case)
        await asyncio.sleep(0)  # let the calls that were asked for together record theirs
        length = max((length for length, start in starts.items() if start.shared), default=0)
        if not length:
            yield request
            return
        start = starts[length]
        if start.warm is None:
            start.warm = asyncio.Event()
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(start.warm.wait(), self._longest_wait)
        try:
            yield replace(request, shared_messages=length)
        finally:
            start.warm.set()

    def _record(self, request: Request, case: str) -> dict[int, _Start]:
        """Each start that could be marked, by its number of messages."""
        if any(map(_has_a_mark, request.messages)):  # the prompt's own marks stay the only ones
            return {}
        written = json.dumps([request.tools, request.params.get("response_format")], default=str)
        hashed, size, starts = hashlib.sha256(written.encode()), len(written), {}
        for length, message in enumerate(request.messages, 1):
            encoded = json.dumps(message, ensure_ascii=False, default=str).encode(errors="replace")
            hashed.update(encoded)
            size += len(encoded)
            if size >= _SHORTEST_BYTES and message["role"] in self._roles and message["content"]:
                start = starts[length] = self._starts.setdefault(hashed.digest(), _Start(case))
                start.shared |= start.first_case != case
        return starts


def shared_starts(settings: ModelSettings) -> SharedStarts | None:
    mark = mark_for(settings)
    # OpenAI takes no mark on the model's own turns.
    roles = ("system", "developer", "user", *(["assistant"] if mark is _ANTHROPIC else []))
    return SharedStarts(settings.timeout, roles) if mark else None


def _has_a_mark(message: Message) -> bool:
    content = message.get("content")
    parts = [message, *content] if isinstance(content, list) else [message]
    return any(name in part for part in parts for name in MARK_NAMES)
