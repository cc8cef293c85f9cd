"""Asks an MCP server for its tools, through the official SDK. Importing this needs the extra."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from registry.errors import MissingExtra, RegistryError
from registry.features.audit import environment
from registry.features.audit.pins import Tools
from registry.models.faults import excerpt
from registry.redaction import Redactor

try:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client
except ImportError as error:
    raise MissingExtra("mcp", "Pinning a server's tools") from error


def list_tools(server: str | Sequence[str], headers: Mapping[str, str], seconds: float) -> Tools:
    """`server` is an address, or the command that starts a stdio server."""
    redactor = Redactor()
    environment.mask_values(redactor, headers.items())
    if isinstance(server, str):
        environment.mask_address(redactor, server, {})
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it logs tracebacks, with the address
    try:
        return asyncio.run(asyncio.wait_for(_listed(server, headers), seconds))
    except TimeoutError as error:
        raise RegistryError(f"The MCP server listed no tools within {seconds:g} s.") from error
    except Exception as error:  # from the SDK, its HTTP client or the system, in nested groups
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        said = excerpt(str(cause) or type(cause).__name__, redactor)
        raise RegistryError(f"The MCP server listed no tools: {said}.") from error


async def _listed(server: str | Sequence[str], headers: Mapping[str, str]) -> Tools:
    async with AsyncExitStack() as stack:
        transport: Any
        if isinstance(server, str):
            http = await stack.enter_async_context(
                httpx2.AsyncClient(headers=headers, timeout=None)
            )
            transport = streamable_http_client(server, http_client=http)
        else:
            transport = StdioServerParameters(
                command=server[0], args=[*server[1:]], env={**os.environ}
            )
        client = await stack.enter_async_context(Client(transport))
        tools: Tools = {}
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                tools[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
            if not (cursor := page.next_cursor):
                return tools
