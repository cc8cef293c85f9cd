"""Which variables hold a model's key. Keys live in the environment and nowhere else."""

import os
from collections.abc import Iterable

from registry.models.providers import COMPATIBLE, LOCAL, route_of
from registry.settings import ModelSettings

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
# Providers that also take a profile, a role or a login, so an empty environment proves nothing.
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
    """A sentence if the model's key is plainly absent. CI gives forks an empty one."""
    variables = key_variables(settings)
    required = settings.api_key_env or route_of(settings).provider in _REQUIRED
    if not variables or not required or key_of(settings):
        return None
    return (
        f"The model '{settings.name}' needs a key, and {variables[0]} is not set. "
        "Set it in the environment (in CI, from a secret)."
    )


def configured_keys(models: Iterable[ModelSettings]) -> list[str]:
    """The values to mask."""
    values = (os.environ.get(name, "") for model in models for name in key_variables(model))
    # A key pasted into a secret store often ends in a line break, which no header can hold.
    return list(dict.fromkeys(filter(None, map(str.strip, values))))
