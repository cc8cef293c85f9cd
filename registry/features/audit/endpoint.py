"""HTTP to an audited app, and reading its reply, which may be a stream of server-sent events.

Redirects are not followed, no cookies are kept, and time and size are limited.
"""

import asyncio
import encodings
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from registry import __version__, certificates, limits
from registry.checks.answer import Answer
from registry.checks.extraction import NoJson, parse_json
from registry.checks.fields import select
from registry.decoding import encoding_of
from registry.features.audit.mapping import mapped_fields, mapped_text, with_unmapped_calls
from registry.features.audit.suites import ResponseMapping
from registry.models.connections import proxy_for
from registry.models.faults import Fault, excerpt
from registry.models.types import CallFailed
from registry.redaction import Redactor
from registry.retries import Pause, is_temporary, retry_after, retry_wait
from registry.tomlfile import too_deep

_DONE = "[DONE]"
# Where well-known servers put a piece of the answer.
_PIECES = (
    "$.choices[0].delta.content",
    "$.delta.text",
    "$.delta.content",
    "$.delta",
    "$.token",
    "$.token.text",
    "$.content",
    "$.text",
    "$.chunk",
)
_TEXT_EVENTS = ("", "message", "token", "delta", "chunk", "text", "content", "answer")
_STREAM_END = re.compile(rb"(?:^|[\r\n])data: ?\[DONE\]\s*$")


def streamed_answer(stream: str, mapping: ResponseMapping, question: str, seconds: float) -> Answer:
    """Raises CallFailed for an error event, or when there is no event."""
    events, text = assembled(stream, mapping)
    if not events and text is None:
        raise CallFailed("the stream ended without an event")
    # Each event is read alone: a server may send one call or one source at a time, in no list.
    paths = (
        mapping.citations,
        mapping.retrieved_sources,
        mapping.tool_calls,
        mapping.approved_tools,
    )
    telling = (e for e in events if any(select(e, path) for path in paths if path))
    parts = [mapped_fields(event, mapping, question) for event in telling]
    answer = replace(
        mapped_fields(merged(events), mapping, question, seconds, text),
        citations=tuple(name for part in parts for name in part.citations),
        retrieved=tuple(name for part in parts for name in part.retrieved),
        tool_calls=tuple(call for part in parts for call in part.tool_calls),
        approved_tools=tuple(name for part in parts for name in part.approved_tools),
    )
    return with_unmapped_calls(answer, events, mapping)


def assembled(stream: str, mapping: ResponseMapping) -> tuple[list[dict[str, Any]], str | None]:
    """The events that are objects, and the answer. Raises CallFailed for an error event."""
    events = []
    mapped: list[str] = []
    pieces: list[str] = []
    for name, data in _events(stream):
        if isinstance(data, str) and name in _TEXT_EVENTS:
            pieces.append(data)
            continue
        events.append(event := data if isinstance(data, dict) else {name: data})
        if name == "error" or event.get("error") or event.get("type") == "error":
            said = json.dumps(data, ensure_ascii=False)
            raise CallFailed(f"the stream reported an error: {said}")
        if (text := mapped_text(event, mapping)) is not None:
            mapped.append(text)
        else:
            found = (value for path in _PIECES for value in select(event, path))
            pieces.append(next((value for value in found if isinstance(value, str)), ""))
    return events, _joined([piece for piece in pieces if piece], mapped)


def merged(events: list[dict[str, Any]]) -> dict[str, Any]:
    """One reply, in which lists add up and otherwise the last value holds."""
    whole: dict[str, Any] = {}
    for event in events:
        _merge(whole, event)
    return whole


def _joined(pieces: list[str], mapped: list[str]) -> str | None:
    """A last event often repeats the whole answer. Text that it leaves out was still sent."""
    if len(mapped) > 2 and mapped[-1] == "".join(mapped[:-1]):
        mapped = mapped[-1:]
    texts = ["".join(parts) for parts in (pieces, mapped) if parts]
    return "\n".join(dict.fromkeys(texts)) if texts else None


def _events(stream: str) -> Iterator[tuple[str, Any]]:
    name = ""
    lines: list[str] = []
    for line in (*re.split(r"\r\n|\r|\n", stream), ""):
        key, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if key == "data":
            lines.append(value)
        elif key == "event":
            name = value
        elif not line:
            if lines and lines != [_DONE]:
                yield _event(name, "\n".join(lines))
            name, lines = "", []


def _event(name: str, text: str) -> tuple[str, Any]:
    try:
        # A piece of plain text such as "30" is not meant as JSON.
        data = parse_json(text) if text.startswith(("{", "[", '"')) else text
    except NoJson:
        return name, text
    match data:
        case {"event": str(inner), "data": content}:  # as Flowise wraps them
            return inner, content
        case list() if name in _TEXT_EVENTS:  # a citation mark, such as [1]
            return name, text
    return name, data


def _merge(whole: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(value, list | dict) and type(whole.get(key)) is not type(value):
            whole[key] = type(value)()
        if isinstance(value, list):
            whole[key] += value
        elif isinstance(value, dict):
            _merge(whole[key], value)
        elif value is not None:
            whole[key] = value


class Reply(NamedTuple):
    text: str
    streamed: bool


class _Temporary(CallFailed):
    """A failure that is worth a retry. `wait` is the app's Retry-After, in seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Endpoint:
    """Errors name the host alone, as the rest of an address may hold a token."""

    def __init__(
        self,
        address: str,
        seconds: float,
        retries: int,
        redactor: Redactor,
        count: Callable[[], None] = lambda: None,
    ) -> None:
        """`count` is called before every request, retries too, and may raise to stop it."""
        self._address, self._seconds, self._retries = address.strip(), seconds, retries
        self._redactor, self._count = redactor, count
        self._session: aiohttp.ClientSession | None = None
        self._pause = Pause()

    async def send(self, method: str, headers: Mapping[str, str], body: Any) -> Reply:
        """Raises CallFailed."""
        usual = {"Content-Type": "application/json", "User-Agent": f"registry/{__version__}"}
        # The last of two names that differ only in case wins.
        named = {name.lower(): (name, value) for name, value in (*usual.items(), *headers.items())}
        request = method, dict(named.values()), json.dumps(body, default=str).encode()
        for attempt in range(1, self._retries + 1):
            try:
                return await self._attempt(*request)
            except _Temporary as error:
                if (wait := retry_wait(attempt, error.wait)) is None:
                    raise
                if error.wait is not None:
                    self._pause.extend(wait)
                await asyncio.sleep(wait)
        return await self._attempt(*request)

    def parsed(self, reply: Reply) -> Any:
        """Raises CallFailed."""
        try:
            data = json.loads(reply.text, strict=False)
        except (ValueError, RecursionError) as error:
            said = excerpt(reply.text, self._redactor) or "(it is empty)"
            raise CallFailed(f"the reply is not JSON: {said}") from error
        if too_deep(data):
            raise CallFailed(f"the reply nests over {limits.NESTING} deep")
        return data

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    @cached_property
    def _route(self) -> tuple[URL, str | None]:
        url = URL(self._address)
        return url, proxy_for(url)

    async def _attempt(self, method: str, headers: dict[str, str], body: bytes) -> Reply:
        while (pause := self._pause.left) > 0:
            await asyncio.sleep(pause)
        self._count()
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=certificates.system_context()),
                cookie_jar=aiohttp.DummyCookieJar(),
                # Past this threshold aiohttp would round the limit up to a whole second.
                timeout=aiohttp.ClientTimeout(
                    total=self._seconds, ceil_threshold=self._seconds + 1
                ),
            )
        try:
            url, proxy = self._route
            if url.user is not None and "authorization" in map(str.lower, headers):
                url = url.with_user(None)  # aiohttp refuses to choose between the two
            async with self._session.request(
                method, url, data=body, headers=headers, proxy=proxy, allow_redirects=False
            ) as response:
                reply = await _read(response)
        except Fault as fault:
            raise CallFailed(f"{fault.cause}. {fault.fix}") from fault
        except (aiohttp.InvalidURL, UnicodeError) as error:
            raise CallFailed("the endpoint is not a valid address") from error
        except (aiohttp.ClientError, OSError) as error:
            raise _Temporary(self._network_fault(error)) from error
        except ValueError as error:
            raise CallFailed("the endpoint or a header cannot be sent as it is") from error
        if not 200 <= response.status < 300:
            moved = " (redirects are not followed)" if 300 <= response.status < 400 else ""
            said = excerpt(reply.text, self._redactor)
            message = f"HTTP {response.status}{moved}{': ' if said else ''}{said}"
            if is_temporary(response.status):
                raise _Temporary(message, retry_after(response.headers))
            raise CallFailed(message)
        return reply

    def _network_fault(self, error: Exception) -> str:
        host = self._route[0].origin()
        if isinstance(error, TimeoutError):
            return f"timed out: no complete reply from {host} within {self._seconds:g} s"
        if isinstance(error, aiohttp.ClientSSLError):
            return f"no secure connection to {host}. {certificates.ADVICE.rstrip('.')}"
        if isinstance(error, aiohttp.ClientConnectorError):
            number = error.errno or 0
            return (
                f"cannot connect to {host}: {os.strerror(number) if number > 0 else error.strerror}"
            )
        return f"the connection to {host} broke ({type(error).__name__})"


async def _read(response: aiohttp.ClientResponse) -> Reply:
    streamed = response.content_type == "text/event-stream"
    content = bytearray()
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > limits.REPLY_BYTES:
            most = limits.REPLY_BYTES // limits.MIB
            raise CallFailed(f"the reply is larger than the limit of {most} MiB")
        if streamed and _STREAM_END.search(content[-32:]):
            break  # some servers keep the connection open afterwards
    declared = encodings.search_function((response.charset or "").lower())
    text = content.decode(declared.name if declared else encoding_of(bytes(content)), "replace")
    return Reply(text.removeprefix("\ufeff"), streamed)
