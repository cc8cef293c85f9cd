"""Reading what a call used from a completion's `usage`, in each provider's own fields."""

from typing import Any, NamedTuple

_TICKS_PER_DOLLAR = 1e10  # xAI's unit


class Usage(NamedTuple):
    input_tokens: int | None = None  # all of them, those read from or written to a cache included
    output_tokens: int | None = None  # reasoning included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None  # where the provider states it


def read_usage(usage: Any) -> Usage:
    def count(*paths: str) -> int | None:
        found = (_at(usage, path) for path in paths)
        counts = [n for n in found if type(n) is int and 0 <= n < 2**40]
        return max(counts, default=None)

    input = count("prompt_tokens", "input_tokens")
    output = count("completion_tokens", "output_tokens")
    read = count(
        "prompt_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cached_tokens",
    )
    written = count(
        "prompt_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_creation_tokens",
        "cache_creation_input_tokens",
    )
    cached, total = (read or 0) + (written or 0), count("total_tokens")
    if input is not None:
        # Some gateways count cached tokens beside the prompt's, as Anthropic's own API does.
        reasoning = count("completion_tokens_details.reasoning_tokens") or 0
        unexplained = (total or 0) - input - (output or 0)
        if cached > input or (unexplained == cached != reasoning):
            input += cached
        # xAI and Gemini count reasoning in the total but not in the completion, and bill it.
        if total is not None and total >= input:
            output = max(output or 0, total - input)
    return Usage(input, output, read or 0, written or 0, _stated_cost(usage))


def _stated_cost(usage: Any) -> float | None:
    def amount(path: str) -> float | None:
        value = _at(usage, path)
        return float(value) if type(value) in (int, float) and 0 <= value < 1e18 else None

    if (ticks := amount("cost_in_usd_ticks")) is not None:
        return ticks / _TICKS_PER_DOLLAR
    cost = amount("cost")
    # With your own key, OpenRouter's cost is only its fee, and the provider bills the rest.
    if cost is not None and _at(usage, "is_byok") is True:
        return cost + (amount("cost_details.upstream_inference_cost") or 0.0)
    return cost


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
