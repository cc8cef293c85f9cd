"""OpenAI-compatible servers, spoken to directly."""

import json

from yarl import URL

from registry import __version__
from registry.models.connections import Connections, malformed, read_completion
from registry.models.faults import Fault, Kind, from_status
from registry.models.providers import Route, key_of
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

_PATH = "/chat/completions"


class DirectTransport:
    def __init__(self, settings: ModelSettings, route: Route) -> None:
        self._settings, self._model = settings, route.model
        self._url = _completions_url(route.address, settings)
        self._headers = {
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
        try:
            return read_completion(response.json())
        except ValueError as error:
            said = response.complaint()
            match response.json():
                # Gateways that have already sent 200 put the real status in the body.
                case {"error": {"code": int(code)}} if 400 <= code < 600:
                    raise from_status(code, said, {}, self._settings, params) from error
            raise malformed(said) from error

    async def close(self) -> None:
        await self._connections.close()


def _completions_url(address: str, settings: ModelSettings) -> URL:
    try:
        url = URL(address)
        if url.scheme not in ("http", "https") or not url.host or url.user:
            raise ValueError(address)
    except ValueError as error:
        fix = f"Write it as http://host:port/v1 in [models.{settings.key}]."
        raise Fault(Kind.FATAL, "the server's address is not valid", fix) from error
    return url.with_path(url.path.rstrip("/").removesuffix(_PATH) + _PATH).with_query(url.query)
