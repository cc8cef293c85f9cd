"""Asks an MCP server for its tools, through the official SDK."""

import asyncio
import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from registry.errors import MissingExtra, RegistryError, invalid
from registry.features.audit import environment
from registry.jsonfile import objects
from registry.models.faults import excerpt
from registry.redaction import Redactor

Tools = dict[str, dict[str, Any]]  # by name
_FIX = "Write the file with: registry audit mcp pin"


def read_pins(text: str, path: str) -> Tools:
    """The result, the whole JSON-RPC reply, or the bare list. Raises InvalidFiles."""
    tools: Tools = {}
    for line, found in objects(text, path, []):
        body = found.get("result", found)
        if found.get("format", 1) != 1:
            raise invalid(path, line, "this release does not read its format", "Upgrade registry.")
        listed = body.get("tools", [body]) if isinstance(body, dict) else None
        for tool in listed if isinstance(listed, list) else [None]:
            if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
                raise invalid(path, line, "this is not a list of tools that each have a name", _FIX)
            if tools.setdefault(tool["name"], tool) is not tool:
                raise invalid(path, line, f"the tool '{tool['name']}' is listed twice", _FIX)
    return tools


def pinned_text(tools: Tools) -> str:
    """In a fixed order, so that git shows only what the server changed."""
    listing = {"format": 1, "tools": [tools[name] for name in sorted(tools)]}
    return json.dumps(listing, indent=2, sort_keys=True, ensure_ascii=False) + "\n"


def differences(before: Tools, after: Tools) -> dict[str, str]:
    """For each tool that differs: "added", "changed" or "removed"."""
    return {
        name: "added" if name not in before else "changed" if name in after else "removed"
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    }


try:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client
except ImportError as error:
    raise MissingExtra("mcp", "Pinning a server's tools") from error


def list_tools(server: str | Sequence[str], headers: Mapping[str, str], seconds: float) -> Tools:
    """`server` is an address, or a command that speaks on its standard input and output."""
    redactor = Redactor()
    environment.mask_values(redactor, headers.items())
    if isinstance(server, str):
        environment.mask_address(redactor, server, {})
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it logs tracebacks, with the address
    try:
        return asyncio.run(asyncio.wait_for(_listed(server, headers), seconds))
    except TimeoutError as error:
        raise RegistryError(f"The MCP server listed no tools within {seconds:g} s.") from error
    except Exception as error:  # of the SDK, its HTTP client or the system, in nested groups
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
