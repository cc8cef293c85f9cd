"""HTTP to a model's server: no redirects, a limit on size, and faults in our own terms."""

import ipaddress
import json
import urllib.request
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

import aiohttp
from yarl import URL

from registry import limits
from registry.checks.answer import ToolCall
from registry.models import faults
from registry.models.faults import Fault, Kind
from registry.models.types import Reply
from registry.settings import ModelSettings
from registry.tomlfile import too_deep

_ENDINGS: dict[str, Literal["complete", "cut_off", "filtered"]] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "content_filter": "filtered",
}
_ARGUMENT_LEVELS = limits.NESTING - 1
_CONNECT_SECONDS = 5.0


def read_completion(body: Any) -> Reply:
    """Raises ValueError for anything else: a garbled body is no answer, not an empty one."""
    try:
        choice = body["choices"][0]
        reason = choice.get("finish_reason")
        if reason == "error":
            raise ValueError("the generation failed")
        ending = _ENDINGS.get(reason, "complete")
        message = (choice.get("message") or {}) if ending == "filtered" else choice["message"]
        usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
        return Reply(
            text=_text(message.get("content")) or _text(message.get("refusal")),
            tool_calls=tuple(map(_tool_call, message.get("tool_calls") or ())),
            ending=ending,
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


def malformed(said: str) -> Fault:
    fix = "Check that the address is that of the model's API."
    return Fault(Kind.TRANSIENT, "the reply is not a chat completion", fix, said)


def oversized() -> Fault:
    cause = f"the reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB"
    return Fault(Kind.REFUSED, cause, "Set max_tokens in params.")


def _text(content: Any) -> str:
    if content is None:
        return ""
    if isinstance(content, list):  # parts; those of other types hold the model's reasoning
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


def _count(tokens: Any) -> int | None:
    return tokens if type(tokens) is int and 0 <= tokens < 2**40 else None


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes

    def json(self) -> Any:
        """None if it is not JSON."""
        try:
            return json.loads(self.content.decode("utf-8-sig", errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None

    def complaint(self) -> str:
        """The message of an error, or the whole body where its shape is not a usual one."""
        match self.json():
            case {"error": {"message": str(message)} as error}:
                labels = (error.get(name) for name in ("code", "type", "param"))
                named = dict.fromkeys(label for label in labels if isinstance(label, str))
                return f"{message} [{', '.join(named)}]" if named else message
            case {"error": str(message)}:
                return message
        return self.content.decode(errors="replace")


class Connections:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._proxy_for = cache(proxy_for)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=settings.timeout, sock_connect=_CONNECT_SECONDS),
        )

    async def request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, params: Iterable[str]
    ) -> Response:
        """A successful response, or a Fault. `params` are those that an error may blame."""
        proxy, content = self._proxy_for(url), bytearray()
        try:
            async with self._session.request(
                method, url, data=body, headers=headers, proxy=proxy, allow_redirects=False
            ) as received:
                while chunk := await received.content.readany():
                    content += chunk
                    if len(content) > limits.REPLY_BYTES:
                        raise oversized()
        except (aiohttp.ClientError, OSError) as error:
            address = f"{url.with_query(None)}{' through the proxy' if proxy else ''}"
            raise self._network_fault(error, address) from error
        response = Response(received.status, received.headers, bytes(content))
        if response.status >= 300:
            said = response.complaint()
            raise faults.from_status(
                response.status, said, response.headers, self._settings, params
            )
        return response

    async def close(self) -> None:
        await self._session.close()

    def _network_fault(self, error: Exception, address: str) -> Fault:
        if isinstance(error, aiohttp.ClientSSLError):
            fix = "Check http or https. For a private authority, name its file in SSL_CERT_FILE."
            cause = f"no secure connection to {address}"
            return Fault(Kind.FATAL, cause, fix, str(error), sent=False)
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its text holds the proxy's password
            return faults.unreachable(address, f"HTTP {error.status}", self._settings)
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return faults.unreachable(address, str(error), self._settings)
        if isinstance(error, TimeoutError):
            return faults.stalled(self._settings)
        return Fault(Kind.TRANSIENT, "the connection broke", said=str(error))


def proxy_for(url: URL) -> str | None:
    """What the environment says. aiohttp's `trust_env` would also send logins from ~/.netrc."""
    host = url.host or ""
    try:
        address = ipaddress.ip_address(host)
        loopback = address.is_loopback or address.is_unspecified
    except ValueError:
        loopback = host.rpartition(".")[2] == "localhost"
    if loopback or urllib.request.proxy_bypass(f"{host}:{url.port}"):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    if proxy and not proxy.startswith(("http://", "https://")):
        fix = "Set HTTPS_PROXY to an HTTP proxy, or list the host in NO_PROXY."
        raise Fault(Kind.FATAL, "the environment's proxy is not an HTTP proxy", fix, sent=False)
    return proxy
