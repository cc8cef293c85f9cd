"""What a model's tokens cost."""

from registry.models import catalogue
from registry.models.providers import COMPATIBLE, LOCAL, route_of
from registry.settings import ModelSettings, Price


def price_of(settings: ModelSettings) -> Price | None:
    """The configured price, else the list price that litellm knows. None is unknown, not free."""
    if settings.price is not None:
        return settings.price
    route = route_of(settings)
    if route.provider == LOCAL:
        return Price(0.0, 0.0)
    if route.provider == COMPATIBLE:
        return None  # a server's own names say nothing of what it charges
    return catalogue.price(route.provider, route.model)


def cost_of(
    price: Price | None, input_tokens: int | None, output_tokens: int | None
) -> float | None:
    if price is not None and not any(price):
        return 0.0
    if price is None or input_tokens is None or output_tokens is None:
        return None
    return (input_tokens * price.input + output_tokens * price.output) / 1e6
