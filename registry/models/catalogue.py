"""The table of models that litellm ships, read as a file: importing litellm takes seconds."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from registry.settings import Price

_TABLE = "model_prices_and_context_window_backup.json"
# The table files some models under a family, where a call names the service.
_SERVICES = {"bedrock_converse": "bedrock", "vertex_ai-language-models": "vertex_ai"}


class _Entry(NamedTuple):
    provider: str
    price: Price | None


def provider(name: str) -> str | None:
    """The service of a name that has no prefix."""
    entry = _entries().get(name)
    return entry.provider if entry else None


def price(service: str, model: str) -> Price | None:
    if entry := _entries().get(f"{service}/{model}"):
        return entry.price
    # A prefix such as "converse/" or "responses/" picks an API, and leaves the price as it is.
    entry = _entries().get(model.rpartition("/")[2])
    return entry.price if entry and entry.provider == service else None


@cache
def _entries() -> dict[str, _Entry]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    try:
        table = json.loads(Path(spec.origin).with_name(_TABLE).read_bytes(), object_hook=_entry)
    except (OSError, ValueError):
        return {}
    return {name: entry for name, entry in table.items() if isinstance(entry, _Entry)}


def _entry(fields: dict[str, Any]) -> _Entry | dict[str, Any]:
    """Shrink each model as it is parsed; whole, the table takes tens of megabytes."""
    service = fields.get("litellm_provider")
    if not isinstance(service, str):
        return fields
    rates = [fields.get(f"{side}_cost_per_token") for side in Price._fields]
    known = [round(rate * 1e6, 9) for rate in rates if isinstance(rate, int | float)]
    return _Entry(_SERVICES.get(service, service), Price(*known) if len(known) == 2 else None)
