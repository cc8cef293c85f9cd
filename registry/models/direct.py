"""OpenAI's chat completions API: calling a compatible server, and reading a completion."""

import json
from dataclasses import replace
from typing import Any, Literal

from yarl import URL

from registry import __version__, limits
from registry.checks.answer import ToolCall
from registry.models.connections import Connections
from registry.models.copies import NO_CACHE_HEADERS, origin_of
from registry.models.faults import Fault, Kind, from_status
from registry.models.providers import Route, key_of
from registry.models.reasoning import reasoning_in
from registry.models.types import Reply, Request
from registry.models.usage import read_usage
from registry.settings import ModelSettings
from registry.tomlfile import too_deep

_PATH = "/chat/completions"
_ENDINGS: dict[str, Literal["complete", "cut_off", "filtered"]] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "content_filter": "filtered",
    "refusal": "filtered",
}
_ARGUMENT_LEVELS = limits.NESTING - 1


class DirectTransport:
    def __init__(self, settings: ModelSettings, route: Route) -> None:
        self._settings, self._model = settings, route.model
        self._url = api_url(route.address, settings, _PATH)
        self._headers = {
            **NO_CACHE_HEADERS,
            "Content-Type": "application/json",
            "User-Agent": f"registry/{__version__}",
        }
        if key := key_of(settings):
            self._headers["Authorization"] = f"Bearer {key}"
        self._connections = Connections(settings)

    async def send(self, request: Request) -> Reply:
        params = request.params
        body = {"model": self._model, "messages": request.messages, **params}
        if request.tools:
            body["tools"] = request.tools
        encoded = json.dumps(body, default=str).encode()
        response = await self._connections.request(
            "POST", self._url, self._headers, encoded, params
        )
        received = response.json()
        try:
            return replace(read_completion(received), origin=origin_of(response.headers, received))
        except ValueError as error:
            said = response.error_message()
            match received:
                # Gateways that have already sent 200 put the real status in the body.
                case {"error": {"code": int(code)}} if 400 <= code < 600:
                    raise from_status(code, said, {}, self._settings, params) from error
            raise malformed(said) from error

    async def close(self) -> None:
        await self._connections.close()


def api_url(address: str, settings: ModelSettings, path: str) -> URL:
    """The address of one of the API's paths. `address` may itself end in /chat/completions."""
    try:
        url = URL(address)
        if url.scheme not in ("http", "https") or not url.host or url.user:
            raise ValueError(address)
    except ValueError as error:
        fix = f"Write it as http://host:port/v1 in [models.{settings.key}]."
        raise Fault(Kind.FATAL, "the server's address is not valid", fix) from error
    return url.with_path(url.path.rstrip("/").removesuffix(_PATH) + path).with_query(url.query)


def read_completion(body: Any) -> Reply:
    """Raises ValueError if this is not a completion, so it is never read as an empty answer."""
    try:
        choice = body["choices"][0]
        reason = choice.get("finish_reason")
        if reason == "error":
            raise ValueError("the generation failed")
        ending = _ENDINGS.get(reason, "complete")
        message = (choice.get("message") or {}) if ending == "filtered" else choice["message"]
        reasoning = reasoning_in(message)
        return Reply(
            text=_text(message.get("content")) or _text(message.get("refusal")),
            tool_calls=tuple(map(_tool_call, message.get("tool_calls") or ())),
            ending=ending,
            reasoning={} if too_deep(reasoning) else reasoning,
            **read_usage(body.get("usage"))._asdict(),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


def malformed(said: str) -> Fault:
    fix = "Check that the address is that of the model's API."
    return Fault(Kind.TRANSIENT, "the reply is not a chat completion", fix, said)


def _text(content: Any) -> str:
    if content is None:
        return ""
    if isinstance(content, list):  # parts that are not text hold the model's reasoning
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if not isinstance(content, str):
        raise TypeError(content)
    # JSON can spell half of a surrogate pair, which nothing downstream could encode.
    return content if content.isascii() else content.encode(errors="replace").decode()


def _tool_call(call: Any) -> ToolCall:
    function = call["function"]
    arguments = function.get("arguments")
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments or "{}")
            arguments = arguments if too_deep(parsed, _ARGUMENT_LEVELS) else parsed
        except (ValueError, RecursionError):
            pass  # the model's mistake, for the checks to find
    elif too_deep(arguments, _ARGUMENT_LEVELS):
        raise TypeError("arguments")
    return ToolCall(_text(function["name"]), arguments, str(call.get("id") or ""))
