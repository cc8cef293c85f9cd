"""A whole request, for an application that calls its model itself: `render --request`."""

from typing import Any

from registry.models.providers import route_of
from registry.models.types import Request
from registry.settings import ModelSettings


def request_body(model: ModelSettings | None, request: Request) -> dict[str, Any]:
    """The body of a chat completion in OpenAI's shape. It holds no address and no key."""
    named = {"model": route_of(model).model} if model else {}
    params = {**(model.params if model else {}), **request.params}
    tools = {"tools": list(request.tools)} if request.tools else {}
    return {**named, "messages": list(request.messages), **params, **tools}
