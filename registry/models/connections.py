"""HTTP to a model's server. Redirects are not followed, size is limited, and errors are Faults."""

import ipaddress
import json
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from registry import certificates, limits
from registry.models import faults
from registry.models.faults import Fault, Kind
from registry.settings import ModelSettings

_CONNECT_SECONDS = 5.0


def oversized() -> Fault:
    cause = f"the reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB"
    return Fault(Kind.REFUSED, cause, "Set max_tokens in params.")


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

    def error_message(self) -> str:
        """An error's message with its codes, or the whole body where its shape is unusual."""
        match self.json():
            case {"error": {"message": str()} as error} | [{"error": {"message": str()} as error}]:
                labels = ", ".join(dict.fromkeys(_labels(error)))
                return f"{error['message']} [{labels}]" if labels else error["message"]
            case {"error": str(message)}:
                return message
        return self.content.decode(errors="replace")


def _labels(error: dict[str, Any]) -> Iterator[str]:
    """The parts of an error, beside its message, that say what kind it is."""
    yield from (
        label for name in ("code", "type", "param") if type(label := error.get(name)) is str
    )
    match error.get("metadata"):
        case {"reasons": list()}:  # OpenRouter's moderation
            yield "flagged_input"
        case {"raw": str(upstream)}:  # the error of the provider behind OpenRouter
            yield upstream
    details = error.get("details")
    for detail in details if isinstance(details, list) else [details]:
        match detail:
            case {"error_code": str(code)}:
                yield code
            case {"retryDelay": str(delay)}:
                yield f"retryDelay: {delay}"
            case {"violations": list(quotas)}:
                yield from (str(q["quotaId"]) for q in quotas if type(q) is dict and "quotaId" in q)


class Connections:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._proxy_for = cache(proxy_for)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=certificates.system_context()),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),  # see `queueing`
        )

    async def request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, params: Iterable[str]
    ) -> Response:
        """Raises Fault unless it succeeds. `params` names the parameters that the request set."""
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
            said = response.error_message()
            raise faults.from_status(
                response.status, said, response.headers, self._settings, params
            )
        return response

    async def close(self) -> None:
        await self._session.close()

    def _network_fault(self, error: Exception, address: str) -> Fault:
        if isinstance(error, aiohttp.ClientSSLError):
            cause = f"no secure connection to {address}"
            return Fault(Kind.FATAL, cause, certificates.ADVICE, str(error), sent=False)
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its text holds the proxy's password
            return faults.unreachable(address, f"HTTP {error.status}", self._settings)
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return faults.unreachable(address, str(error), self._settings)
        return Fault(Kind.TRANSIENT, "the connection broke", said=str(error))


def proxy_for(url: URL) -> str | None:
    """The environment's proxy. aiohttp's `trust_env` would also send logins from ~/.netrc."""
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
