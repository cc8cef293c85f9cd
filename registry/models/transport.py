"""The interface for making one attempt at a model call, and the choice of who implements it."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Protocol

from registry.errors import MissingExtra
from registry.models.faults import Fault, Kind
from registry.models.providers import key_of, key_variables, missing_key, route_of
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

_LOCAL = ("ctranslate2", "huggingface_hub", "ml_dtypes", "numpy", "safetensors", "tokenizers")
_EXTRAS = {"litellm": ("ci", ("litellm",)), "local": ("local", _LOCAL)}


class Transport(Protocol):
    async def send(self, request: Request) -> Reply:
        """One attempt, with `request.params` as they are. Raises Fault."""

    async def close(self) -> None: ...


def check_installed(settings: ModelSettings, scheduler: str | None = None) -> None:
    if scheduler:
        if not find_spec("distributed"):
            raise MissingExtra("dask", "--scheduler")
        return
    extra, modules = _EXTRAS.get(route_of(settings).transport, ("", ()))
    if not all(map(find_spec, modules)):
        raise MissingExtra(extra, f"The model '{settings.name}'")


def open_transport(settings: ModelSettings, warn: Callable[[str], None]) -> Transport:
    """Transports are slow to import, so this is called only once a request has to be sent."""
    if sentence := missing_key(settings):
        raise Fault(Kind.FATAL, "there is no key", sentence)
    key = key_of(settings) or ""
    if not (key.isascii() and key.isprintable()):
        fix = f"Set {key_variables(settings)[0]} again."
        raise Fault(Kind.FATAL, "the key holds a line break or a character beyond ASCII", fix)
    route = route_of(settings)
    if route.transport == "local":
        from registry.models.local.transport import LocalTransport

        return LocalTransport(route.model, warn)
    from registry.models.remote import RemoteTransport

    return RemoteTransport(settings, warn)
