"""OpenAI-compatible servers, spoken to directly."""

import ipaddress
import json
import urllib.request
from typing import Any

import aiohttp
from yarl import URL

from registry import __version__, limits
from registry.models import faults
from registry.models.completions import malformed, oversized, read_completion
from registry.models.credentials import key_of, key_variables
from registry.models.faults import Fault, Kind
from registry.models.providers import Route
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

_CONNECT_SECONDS = 5.0
_PATH = "/chat/completions"


class DirectTransport:
    def __init__(self, settings: ModelSettings, route: Route) -> None:
        self._settings, self._model = settings, route.model
        self._url = _completions_url(route.address, settings)
        self._proxy = proxy_for(self._url)
        # Not the session's defaults: aiohttp shows those to a proxy when it opens a tunnel.
        self._headers = _headers(settings)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=settings.timeout, sock_connect=_CONNECT_SECONDS),
        )

    async def send(self, request: Request) -> Reply:
        body = {"model": self._model, "messages": request.messages, **request.params}
        if request.tools:
            body["tools"] = request.tools
        try:
            async with self._session.post(
                self._url,
                data=json.dumps(body, default=str).encode(),
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                content = await _read(response)
        except (aiohttp.ClientError, OSError) as error:
            raise self._network_fault(error) from error
        status, parsed = response.status, _parse(content)
        if 200 <= status < 300:
            try:
                return read_completion(parsed)
            except ValueError:
                status = _embedded_status(parsed)
        said = _error_text(parsed) or content.decode(errors="replace")
        if not status:
            raise malformed(said)
        raise faults.from_status(status, said, response.headers, self._settings, request.params)

    async def close(self) -> None:
        await self._session.close()

    def _network_fault(self, error: Exception) -> Fault:
        address = f"{self._url.with_query(None)}{' through the proxy' if self._proxy else ''}"
        if isinstance(error, aiohttp.ClientSSLError):
            fix = "Check http or https. For a private authority, name its file in SSL_CERT_FILE."
            return Fault(Kind.FATAL, f"no secure connection to {address}", fix, str(error))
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
        raise Fault(Kind.FATAL, "the proxy in the environment is not an HTTP proxy", fix)
    return proxy


def _completions_url(address: str, settings: ModelSettings) -> URL:
    try:
        url = URL(address)
        if url.scheme not in ("http", "https") or not url.host or url.user:
            raise ValueError(address)
    except ValueError as error:
        fix = f"Write it as http://host:port/v1 in [models.{settings.key}]."
        raise Fault(Kind.FATAL, "the server's address is not valid", fix) from error
    return url.with_path(url.path.rstrip("/").removesuffix(_PATH) + _PATH).with_query(url.query)


def _headers(settings: ModelSettings) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": f"registry/{__version__}"}
    if key := key_of(settings):
        if not (key.isascii() and key.isprintable()):
            fix = f"Set {key_variables(settings)[0]} again."
            raise Fault(Kind.FATAL, "the key holds a line break or a character beyond ASCII", fix)
        headers["Authorization"] = f"Bearer {key}"
    return headers


async def _read(response: aiohttp.ClientResponse) -> bytearray:
    content = bytearray()
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > limits.REPLY_BYTES:
            raise oversized()
    return content


def _parse(content: bytearray) -> Any:
    try:
        return json.loads(content.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def _embedded_status(body: Any) -> int:
    """Gateways that have already sent 200 put the real status in the body."""
    match body:
        case {"error": {"code": int(code)}} if 400 <= code < 600:
            return code
    return 0


def _error_text(body: Any) -> str:
    match body:
        case {"error": {"message": str(message)} as error}:
            labels = (error.get(name) for name in ("code", "type", "param"))
            named = ", ".join(dict.fromkeys(label for label in labels if isinstance(label, str)))
            return f"{message} [{named}]" if named else message
        case {"error": str(message)}:
            return message
    return ""
