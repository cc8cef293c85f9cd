"""Calling every other provider through litellm.

litellm translates requests and replies, but where it allows, our own connections carry them. Its
own client follows redirects with the key attached, reads replies of any size, and turns statuses
and headers into a different exception for each provider.
"""

import asyncio
import copy
import os
import time
import warnings
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import httpx
from yarl import URL

from registry import limits
from registry.models import faults
from registry.models.connections import Connections, oversized
from registry.models.copies import NO_CACHE_HEADERS, origin_of
from registry.models.direct import malformed, read_completion
from registry.models.faults import Fault, Kind
from registry.models.providers import Route, key_of
from registry.models.types import Origin, Reply, Request
from registry.settings import ModelSettings

# These take our client with each call. Those built on OpenAI's SDK find it in `aclient_session`.
_TAKE_A_CLIENT = {"anthropic", "bedrock", "gemini"}
_RELAYED = {*_TAKE_A_CLIENT, "azure"}
_HOP_BY_HOP_HEADERS = {"accept-encoding", "connection", "content-encoding", "content-length"}


@dataclass
class _Attempt:
    connections: Connections
    request: Request
    fault: Fault | None = None
    answer: str | None = None
    origin: Origin | None = None


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


class LitellmTransport:
    def __init__(self, settings: ModelSettings, route: Route) -> None:
        self._settings, self._relayed = settings, route.provider in _RELAYED
        self._litellm, client = _set_up()
        self._options = {
            **settings.provider,
            # Always with its prefix, so that litellm calls the provider that the trust check saw.
            "model": f"{route.provider}/{route.model}",
            "timeout": settings.timeout,
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
            "no-log": True,
        }
        if settings.api_key_env:
            self._options["api_key"] = key_of(settings)
        if route.provider in _TAKE_A_CLIENT:
            self._options["client"] = client
        self._connections = Connections(settings)

    async def send(self, request: Request) -> Reply:
        asked = {"messages": list(request.messages), **request.params}
        if request.tools:
            asked["tools"] = list(request.tools)
        attempt = _Attempt(self._connections, request)
        _attempt.set(attempt)
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._settings.timeout):
                # A copy, because litellm edits messages and schemas in place.
                response = await self._litellm.acompletion(**self._options | copy.deepcopy(asked))
            reply = read_completion(response.model_dump(warnings=False))
        except Exception as error:  # litellm's errors have no common base class
            raise attempt.fault or self._fault(error, attempt) from error
        if len(reply.text) > limits.REPLY_BYTES:
            raise oversized()
        seconds = time.perf_counter() - started
        return replace(reply, seconds=seconds, origin=attempt.origin or Origin())

    async def close(self) -> None:
        await self._connections.close()
        if not self._relayed:
            await self._litellm.close_litellm_async_clients()

    def _fault(self, error: Exception, attempt: _Attempt) -> Fault:
        settings, params = self._settings, attempt.request.params
        said = str(getattr(error, "message", error)).partition("\nTraceback")[0]
        status = getattr(error, "status_code", None)
        if isinstance(error, TimeoutError | self._litellm.Timeout):
            return faults.stalled(settings)
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return Fault(Kind.FILTERED, "blocked by the provider")
        if attempt.answer is not None:
            return malformed(attempt.answer)
        unsupported = isinstance(error, self._litellm.UnsupportedParamsError)
        if unsupported and (fault := faults.rejected_parameter(said, params)):
            fault.sent = False
            return fault
        if self._relayed or unsupported or "LLM Provider NOT provided" in said:
            # A 400 may be about this request's messages or tools; all else is about the set-up.
            kind = Kind.REFUSED if status == 400 and self._relayed else Kind.FATAL
            fix = f"Check the name, the provider table and the key of [models.{settings.key}]."
            return Fault(kind, "litellm cannot make the request", fix, said, sent=False)
        if _caused_by(error, httpx.ConnectError):
            return faults.unreachable("the provider", said, settings)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return faults.from_status(status or 500, said, headers, settings, params)


class _Relay(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        attempt = _attempt.get(None)
        if attempt is None:  # someone else in this process uses litellm too
            return await httpx.AsyncHTTPTransport().handle_async_request(request)
        url = URL(str(request.url), encoded=True)  # as it is: Bedrock's signature covers it
        try:
            response = await attempt.connections.request(
                request.method,
                url,
                NO_CACHE_HEADERS | _end_to_end(request.headers),
                await request.aread(),
                attempt.request.params,
            )
        except Fault as fault:
            attempt.fault = fault
            raise
        attempt.answer = response.content.decode(errors="replace")
        attempt.origin = origin_of(response.headers, response.json())
        headers = _end_to_end(response.headers)
        return httpx.Response(response.status, headers=headers, content=response.content)


class _LastingClient(httpx.AsyncClient):
    async def aclose(self) -> None:
        """Stay open: litellm closes the clients that it has seen, and then uses them again."""


def _end_to_end(headers: Any) -> dict[str, str]:
    return {
        name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP_HEADERS
    }


def _caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    for _ in range(20):  # litellm re-raises errors from their own wrappers, which makes loops
        if error is None or isinstance(error, kind):
            break
        error = error.__cause__ or error.__context__
    return isinstance(error, kind)


@cache
def _set_up() -> tuple[Any, Any]:
    os.environ["LITELLM_MODE"] = "PRODUCTION"  # or it loads a .env, which a pull request can write
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS"):
        os.environ[f"LITELLM_LOCAL_{table}"] = "True"  # or it fetches them from GitHub
    warnings.filterwarnings("ignore", module="pydantic")  # about litellm's own types
    import litellm
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    litellm.suppress_debug_info = True
    litellm.drop_params = False
    litellm.disable_hf_tokenizer_download = True
    handler = AsyncHTTPHandler()
    handler.client = litellm.aclient_session = _LastingClient(transport=_Relay())
    return litellm, handler
