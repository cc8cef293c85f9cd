"""What a model's name implies: its provider, its address and its key variables."""

import os
import re
from collections.abc import Iterable
from datetime import date
from typing import Literal, NamedTuple

from registry.models.listings import Listing, listings
from registry.settings import ModelSettings

DEFAULT_MODEL = "openai/gpt-6-luna"  # what `init` writes and messages suggest
COMPATIBLE = "openai-compatible"
LOCAL = "local"
UNKNOWN = "unknown"
_OPENAI = "https://api.openai.com/v1"
_BARE_NAMES = {"openai": r"(ft:)?(gpt-|chatgpt-|o\d)[^/]*", "anthropic": r"claude-[^/]*"}
# A pull request can change a model's name, so a name must not decide where a key is sent. Some
# providers accept a URL as a name, and the region in an ARN becomes part of a hostname.
_NAMES_A_HOST = r"://|\barn:(?![\w-]+:[\w-]+:[a-z0-9-]*:)"
# Providers that cannot be called without one of these. The first is the one to suggest.
_REQUIRED = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "cerebras": ("CEREBRAS_API_KEY",),
    "cohere": ("COHERE_API_KEY", "CO_API_KEY"),
    "cohere_chat": ("COHERE_API_KEY", "CO_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}
# Providers that also take a profile, a role or a login, so these variables may all be unset.
_OPTIONAL = {
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_SECRET"),
    "bedrock": (
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    ),
    "huggingface": ("HF_TOKEN", "HUGGINGFACE_API_KEY"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY"),
}


class Route(NamedTuple):
    provider: str
    model: str  # the provider's own name for it
    transport: Literal["direct", "litellm", "local"]
    address: str  # the URL for a direct route; otherwise any override of the provider's URL


def provider_of(settings: ModelSettings) -> str:
    """The service that would be called. Each unrecognised name counts as a different service."""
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
    listed = listings().get(name)
    return listed.provider if listed else UNKNOWN, name


def _address(provider: str, settings: ModelSettings) -> str:
    stated = settings.provider.get("api_base") or settings.provider.get("base_url")
    prefix = provider.upper()
    variables = [f"{prefix}_BASE_URL", f"{prefix}_API_BASE"]
    if provider == "bedrock":
        variables.append("AWS_BEDROCK_RUNTIME_ENDPOINT")
    return str(stated or next(filter(None, map(os.environ.get, variables)), "")).rstrip("/")


def listing_of(settings: ModelSettings) -> Listing | None:
    """A model's name on a custom server says nothing about it, so it has no listing."""
    provider, model, *_ = route_of(settings)
    if provider in (COMPATIBLE, LOCAL):
        return None
    if listed := listings().get(f"{provider}/{model}"):
        return listed
    # A prefix such as "converse/" or "responses/" picks an API, and leaves the model as it is.
    listed = listings().get(model.rpartition("/")[2])
    return listed if listed and listed.provider == provider else None


def shutdown_notice(settings: ModelSettings) -> str | None:
    listed = listing_of(settings)
    if not (listed and listed.shutdown):
        return None
    verb = "was" if listed.shutdown < date.today().isoformat() else "is"
    return (
        f"'{settings.name}' {verb} due to shut down on {listed.shutdown}, according to litellm's "
        f"table of models. Name a current model in [models.{settings.key}]."
    )


def key_variables(settings: ModelSettings) -> tuple[str, ...]:
    provider = route_of(settings).provider
    if provider == LOCAL:
        return ()
    if settings.api_key_env:
        return (settings.api_key_env,)
    if provider == COMPATIBLE:
        return ()  # a key meant for one service must not reach another by default
    return _REQUIRED.get(provider) or _OPTIONAL.get(provider) or (f"{provider.upper()}_API_KEY",)


def key_of(settings: ModelSettings) -> str | None:
    return next(iter(configured_keys([settings])), None)


def missing_key(settings: ModelSettings) -> str | None:
    """An error message if a required key is unset or empty, as it is in CI for a fork."""
    variables = key_variables(settings)
    required = settings.api_key_env or route_of(settings).provider in _REQUIRED
    if not variables or not required or key_of(settings):
        return None
    return (
        f"The model '{settings.name}' needs a key, and {variables[0]} is not set. "
        "Set it in the environment (in CI, from a secret)."
    )


def configured_keys(models: Iterable[ModelSettings]) -> list[str]:
    """The API keys that are set for these models, so that they can be masked."""
    values = (os.environ.get(name, "") for model in models for name in key_variables(model))
    # A key pasted into a secret store often ends in a line break, which no header can hold.
    return list(dict.fromkeys(filter(None, map(str.strip, values))))
