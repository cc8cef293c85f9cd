"""An MCP server for a fictional library's desk, built with the official SDK."""

from mcp.server import MCPServer

server = MCPServer("library")
fines = {"card-17": 4.5}


@server.tool()
def find_card(name: str) -> str:
    """Find a reader's card number by their full name."""
    return "card-17" if name == "Pat Example" else "no such reader"


@server.tool()
def waive_fine(card: str, amount: float) -> float:
    """Take an amount off a card's fines, and give what is left."""
    fines[card] = max(0, fines.get(card, 0) - amount)
    return fines[card]


@server.tool()
def close_card(card: str) -> str:
    """Close a card for good."""
    fines.pop(card, None)
    return "closed"


if __name__ == "__main__":
    server.run()
