"""Calling every other provider through litellm.

litellm translates requests and replies, but where it allows, our own connections carry them. Its
own client follows redirects with the key attached, reads replies of any size, and turns statuses
and headers into a different exception for each provider.
"""

import copy
import os
import re
import sys
import time
import warnings
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import httpx
from yarl import URL

from registry import limits
from registry.models import faults
from registry.models.connections import Connections, Response, oversized
from registry.models.copies import NO_CACHE_HEADERS, origin_of
from registry.models.direct import api_url, malformed, read_completion
from registry.models.faults import Fault, Kind
from registry.models.providers import COMPATIBLE, Route, key_of
from registry.models.types import Origin, Reply, Request
from registry.models.usage import read_usage
from registry.settings import ModelSettings

# These take our client with each call. Those built on OpenAI's SDK find it in `aclient_session`.
_TAKE_A_CLIENT = {
    *("anthropic", "bedrock", "deepseek", "gemini", "groq", "mistral"),
    *("ollama_chat", "openrouter", "xai"),
}
_ON_OPENAIS_SDK = {"azure", "openai"}
_ANSWER_FIELDS = {"choices", "content", "output", "candidates", "promptFeedback", "message"}
_NO_KEY = "none"
_RESPONSES = "responses/"
# Its advice names settings of litellm itself, which a user of registry cannot change.
_LITELLMS_ADVICE = r"(?s)(\nTraceback|To drop these|[^.]*modify_params).*"
_HOP_BY_HOP_HEADERS = {"accept-encoding", "connection", "content-encoding", "content-length"}

E = TypeVar("E", bound=Exception)


@dataclass
class _Attempt:
    connections: Connections
    request: Request
    relayed: bool
    responses_url: URL | None
    keyless: bool
    fault: Fault | None = None
    response: Response | None = None
    seconds: float = 0.0  # at the server, so without litellm's own work


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


class LitellmTransport:
    def __init__(self, settings: ModelSettings, route: Route, *, responses: bool = False) -> None:
        """With `responses`, litellm puts the same request to OpenAI's Responses API."""
        self._settings, self._route = settings, route
        self._litellm, client = _set_up()
        provider = "openai" if route.provider == COMPATIBLE else route.provider
        model = _RESPONSES + route.model.removeprefix(_RESPONSES) if responses else route.model
        self._options = {
            **settings.provider,
            # Always with its prefix, so that litellm calls the provider that the trust check saw.
            "model": f"{provider}/{model}",
            "timeout": settings.timeout * (settings.concurrency + 1),  # see `queueing`
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
            "no-log": True,
        }
        if settings.api_key_env:
            self._options["api_key"] = key_of(settings)
        takes_a_client = provider in _TAKE_A_CLIENT and "ssl_verify" not in settings.provider
        self._relayed = takes_a_client or provider in _ON_OPENAIS_SDK
        if takes_a_client:
            self._options["client"] = client
        self._responses_url = None
        if responses:
            # Like a chat completion, it is not stored at the provider. Its reasoning comes along.
            self._options["extra_body"] = {
                "store": False,
                "include": ["reasoning.encrypted_content"],
                **settings.provider.get("extra_body", {}),
            }
        if route.transport == "direct":
            self._responses_url = api_url(route.address, settings, "/responses")
            # With no key of its own, litellm would send OPENAI_API_KEY to any server.
            self._options["api_key"] = key_of(settings) or _NO_KEY
            self._options["api_base"] = str(api_url(route.address, settings, "").with_query(None))
        self._connections = Connections(settings)

    async def send(self, request: Request) -> Reply:
        asked = {"messages": list(request.messages), **request.params}
        if request.tools:
            asked["tools"] = list(request.tools)
        keyless = self._options.get("api_key") == _NO_KEY
        attempt = _Attempt(self._connections, request, self._relayed, self._responses_url, keyless)
        _attempt.set(attempt)
        _skip_logging().set(True)
        try:
            # A copy, because litellm edits messages and schemas in place.
            completion = await self._litellm.acompletion(**self._options | copy.deepcopy(asked))
            reply = read_completion(completion.model_dump(warnings=False))
        except Exception as error:  # litellm's errors have no common base class
            raise attempt.fault or self._fault(error, attempt) from error
        if len(reply.text) > limits.REPLY_BYTES:
            raise oversized()
        body = attempt.response.json() if attempt.response else None
        # For some providers litellm makes an empty answer of any JSON.
        if isinstance(body, dict) and not (reply.text or body.keys() & _ANSWER_FIELDS):
            raise malformed(str(body))
        cost = read_usage(body.get("usage")).cost if isinstance(body, dict) else None
        if cost is None and self._route.provider != COMPATIBLE:
            # litellm knows prices by region, hour and kind of token. It says 0 where it has none.
            cost = completion._hidden_params.get("response_cost") or None
        origin = origin_of(attempt.response.headers, body) if attempt.response else Origin()
        return replace(reply, cost=cost, seconds=attempt.seconds, origin=origin)

    async def close(self) -> None:
        await self._connections.close()
        if not self._relayed:
            await self._litellm.close_litellm_async_clients()

    def _fault(self, error: Exception, attempt: _Attempt) -> Fault:
        settings, params = self._settings, attempt.request.params
        said = re.sub(_LITELLMS_ADVICE, "", str(getattr(error, "message", error)))
        status = getattr(error, "status_code", None)
        if isinstance(error, TimeoutError | self._litellm.Timeout):
            return faults.stalled(settings)
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return Fault(Kind.FILTERED, "blocked by the provider")
        if attempt.response:
            return malformed(attempt.response.content.decode(errors="replace"))
        unsupported = isinstance(error, self._litellm.UnsupportedParamsError)
        if unsupported and (fault := faults.rejected_parameter(said, params)):
            fault.sent = False
            return fault
        if answered := _cause(error, httpx.HTTPStatusError):
            raw = answered.response
            said = Response(raw.status_code, raw.headers, raw.content).error_message()
            return faults.from_status(raw.status_code, said, raw.headers, settings, params)
        if self._relayed or unsupported or "LLM Provider NOT provided" in said:
            # A 400 may be about this request's messages or tools; all else is about the set-up.
            kind = Kind.REFUSED if status == 400 and self._relayed else Kind.FATAL
            fix = f"Check the name, the provider table and the key of [models.{settings.key}]."
            return Fault(kind, "litellm cannot make the request", fix, said, sent=False)
        if _cause(error, httpx.ConnectError):
            return faults.unreachable("the provider", said, settings)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return faults.from_status(status or 500, said, headers, settings, params)


class _Relay(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        attempt = _attempt.get(None)
        if attempt is None:  # someone else in this process uses litellm too
            return await httpx.AsyncHTTPTransport().handle_async_request(request)
        # As it is, because Bedrock's signature covers it.
        url = attempt.responses_url or URL(str(request.url), encoded=True)
        headers = NO_CACHE_HEADERS | _end_to_end(request.headers)
        if attempt.keyless:
            headers.pop("authorization", None)
        started = time.perf_counter()
        try:
            response = await attempt.connections.request(
                request.method, url, headers, await request.aread(), attempt.request.params
            )
        except Fault as fault:
            attempt.fault = fault
            raise
        attempt.response, attempt.seconds = response, time.perf_counter() - started
        headers = _end_to_end(response.headers)
        return httpx.Response(response.status, headers=headers, content=response.content)


class _LastingClient(httpx.AsyncClient):
    async def aclose(self) -> None:
        """Stay open: litellm closes the clients that it has seen, and then uses them again."""


def _end_to_end(headers: Any) -> dict[str, str]:
    return {
        name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP_HEADERS
    }


def _cause(error: BaseException | None, kind: type[E]) -> E | None:
    for _ in range(20):  # litellm re-raises errors from their own wrappers, which makes loops
        if error is None or isinstance(error, kind):
            break
        error = error.__cause__ or error.__context__
    return error if isinstance(error, kind) else None


@cache
def _skip_logging() -> ContextVar[bool]:
    """Even with `no-log`, litellm spends a seventh of a call's CPU on a record for its loggers."""
    internals = sys.modules.get("litellm._internal_context")  # older releases have none
    return getattr(internals, "is_internal_call", None) or ContextVar("unused")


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
    clients = litellm.in_memory_llm_clients_cache
    cached_client = clients.get_cache

    def client_for(key: str, **options: Any) -> Any:
        """litellm drops our client on its way to the Responses API, and looks for one here."""
        attempt = _attempt.get(None)
        ours = attempt and attempt.relayed and key.startswith("async_httpx_client")
        return handler if ours else cached_client(key, **options)

    clients.get_cache = client_for
    return litellm, handler
