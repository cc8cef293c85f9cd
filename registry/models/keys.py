"""What makes two calls the same call."""

import json

from registry.hashing import digest
from registry.models.local.folders import fingerprint, folder_named
from registry.models.providers import route_of
from registry.models.types import Draw, Request
from registry.settings import ModelSettings

# Every other setting counts, so one that is added later is safe by default.
# `params` count too, once a request's own are laid over them.
_NO_EFFECT = {"key", "api_key_env", "concurrency", "timeout", "retries", "price", "params"}
_SEEDS = 2**31


def as_sent(settings: ModelSettings, request: Request, draw: Draw) -> Request:
    params = {**settings.params, **request.params}
    # One seed for every draw would make repeats into copies. The first keeps the user's own.
    if "seed" in params and draw != Draw(draw.case):
        params["seed"] = int(digest(params["seed"], draw)[:8], 16) % _SEEDS
    return Request(list(request.messages), params, [dict(tool) for tool in request.tools])


def model_identity(settings: ModelSettings) -> str:
    counted = {name: value for name, value in settings._asdict().items() if name not in _NO_EFFECT}
    route = route_of(settings)
    folder = folder_named(route.model) if route.transport == "local" else None
    weights = fingerprint(folder) if folder else None
    return digest({**counted, "provider": dict(settings.provider)}, route, weights)


def cache_key(identity: str, sent: Request, draw: Draw) -> str:
    # A model sees the order of a schema's properties, and `digest` alone would not.
    schemas = json.dumps([sent.tools, sent.params.get("response_format")], default=str)
    return digest(identity, sent.messages, sent.params, schemas, draw)
