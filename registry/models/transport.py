"""The seam between the pool and whatever makes one attempt at one call."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Protocol

from registry.errors import MissingExtra, RegistryError
from registry.models.credentials import missing_key
from registry.models.faults import Fault, Kind
from registry.models.providers import UNKNOWN, route_of
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

_EXTRAS = {
    "litellm": ("ci", ("litellm",)),
    "local": ("local", ("ctranslate2", "huggingface_hub", "numpy", "tokenizers")),
}


class Transport(Protocol):
    async def send(self, request: Request) -> Reply:
        """One attempt, with `request.params` as they are. Raises Fault."""

    async def close(self) -> None: ...


def check_usable(settings: ModelSettings) -> None:
    """Refuse a model that this installation could never call."""
    route = route_of(settings)
    if route.provider == UNKNOWN:
        raise RegistryError(
            f"'{settings.name}' does not say which provider serves it. Write it as "
            '"provider/model" (such as "openai/gpt-4o-mini" or "local/<hub id>"), '
            f"or set base_url in [models.{settings.key}]."
        )
    extra, modules = _EXTRAS.get(route.transport, ("", ()))
    if not all(map(find_spec, modules)):
        raise MissingExtra(extra, f"The model '{settings.name}'")


def open_transport(settings: ModelSettings, warn: Callable[[str], None]) -> Transport:
    """Each transport is slow to import, so none is until a request has to be sent."""
    if sentence := missing_key(settings):
        raise Fault(Kind.FATAL, "there is no key", sentence)
    route = route_of(settings)
    if route.transport == "local":
        from registry.models.local.transport import LocalTransport

        return LocalTransport(route.model, warn)
    from registry.models.direct import DirectTransport

    return DirectTransport(settings, route)
