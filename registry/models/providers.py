"""Where a model's name leads, worked out without importing any provider's library."""

import os
import re
from typing import Literal, NamedTuple

from registry.models import catalogue
from registry.settings import ModelSettings

COMPATIBLE = "openai-compatible"
LOCAL = "local"
UNKNOWN = "unknown"

_OPENAI = "https://api.openai.com/v1"
_BARE_NAMES = {"openai": r"(ft:)?(gpt-|chatgpt-|o\d)[^/]*", "anthropic": r"claude-[^/]*"}

# A pull request chooses the name, so it must not choose where a key goes. Some providers take a
# URL for a name, and the region in an ARN becomes part of a host's name.
_NAMES_A_HOST = r"://|\barn:(?![\w-]+:[\w-]+:[a-z0-9-]*:)"


class Route(NamedTuple):
    provider: str
    model: str  # the provider's own name for it
    transport: Literal["direct", "litellm", "local"]
    address: str  # the URL for a direct route; else whatever settings and environment say of it


def provider_of(settings: ModelSettings) -> str:
    """The service that would be called. No two unrecognisable names have the same one."""
    provider = route_of(settings).provider
    return f"{UNKNOWN}:{settings.name}" if provider == UNKNOWN else provider


def route_of(settings: ModelSettings) -> Route:
    if settings.base_url:
        return Route(COMPATIBLE, settings.name, "direct", settings.base_url)
    provider, model = _split(settings.name)
    if provider == LOCAL:
        return Route(provider, model, "local", "")
    address = _address(provider, settings)
    plain = set(settings.provider) <= {"api_base"} and not model.startswith("responses/")
    if provider == "openai" and plain:
        return Route(provider, model, "direct", address or _OPENAI)
    return Route(provider, model, "litellm", address)


def _split(name: str) -> tuple[str, str]:
    if re.search(_NAMES_A_HOST, name):
        return UNKNOWN, name
    provider, slash, model = name.partition("/")
    if slash:
        return (provider, model) if provider and model else (UNKNOWN, name)
    for provider, pattern in _BARE_NAMES.items():
        if re.fullmatch(pattern, name):
            return provider, name
    return catalogue.provider(name) or UNKNOWN, name


def _address(provider: str, settings: ModelSettings) -> str:
    stated = settings.provider.get("api_base") or settings.provider.get("base_url")
    prefix = provider.upper()
    variables = [f"{prefix}_BASE_URL", f"{prefix}_API_BASE"]
    if provider == "bedrock":
        variables.append("AWS_BEDROCK_RUNTIME_ENDPOINT")
    return str(stated or next(filter(None, map(os.environ.get, variables)), "")).rstrip("/")
