"""The table of models that litellm ships as a JSON file, read without importing litellm."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from registry.settings import Price

_FILE = "model_prices_and_context_window_backup.json"
# The table lists some models under a family's name, but a call uses the service's name.
_SERVICES = {
    "bedrock_converse": "bedrock",
    "vertex_ai-anthropic_models": "vertex_ai",
    "vertex_ai-language-models": "vertex_ai",
}
_RATES = (  # in the order of Price
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
_LONG_INPUT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Listing(NamedTuple):
    provider: str
    price: Price | None
    # The price of the whole call once its input is over this many tokens, shortest first.
    long_input_prices: tuple[tuple[int, Price], ...]
    shutdown: str | None  # an ISO date
    caches_prompts: bool
    takes_breakpoints: bool  # OpenAI's marks for its prompt cache


@cache
def listings() -> dict[str, Listing]:
    """Empty where litellm is not installed."""
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    try:
        table = json.loads(Path(spec.origin).with_name(_FILE).read_bytes(), object_hook=_listing)
    except (OSError, ValueError):
        return {}
    return {name: entry for name, entry in table.items() if isinstance(entry, Listing)}


def _listing(fields: dict[str, Any]) -> Listing | dict[str, Any]:
    """Shrink each model as it is parsed; whole, the table takes tens of megabytes."""
    service = fields.get("litellm_provider")
    if not isinstance(service, str):
        return fields
    tiers = filter(None, map(_LONG_INPUT.fullmatch, fields))
    prices = ((int(tier[2]) * 1000, _price(fields, tier[1])) for tier in tiers)
    return Listing(
        provider=_SERVICES.get(service, service),
        price=_price(fields),
        long_input_prices=tuple(sorted((size, price) for size, price in prices if price)),
        shutdown=fields.get("deprecation_date"),
        caches_prompts=bool(fields.get("supports_prompt_caching")),
        takes_breakpoints=bool(fields.get("supports_prompt_cache_breakpoint")),
    )


def _price(fields: dict[str, Any], suffix: str = "") -> Price | None:
    rates = (fields.get(name + suffix, fields.get(name)) for name in _RATES)
    input, output, *cached = (
        round(rate * 1e6, 9) if isinstance(rate, int | float) else None for rate in rates
    )
    return None if input is None or output is None else Price(input, output, *cached)
