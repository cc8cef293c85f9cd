"""A pin file: an MCP server's tool list, saved so that git shows when it changes."""

import json
from typing import Any

from registry.errors import invalid
from registry.jsonfile import objects

Tools = dict[str, dict[str, Any]]  # by name
_FIX = "Write the file with: registry audit mcp pin"


def read_pins(text: str, path: str) -> Tools:
    """Accepts a `tools/list` result, its whole JSON-RPC reply or a bare list.

    Raises InvalidFiles.
    """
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
