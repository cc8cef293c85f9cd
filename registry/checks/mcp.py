"""Policy for MCP tools. A rule is "server/tool", each half a glob, or "server" for all of one."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from registry.checks.answer import Answer, CheckResult
from registry.checks.evidence import absent_from, fault, result
from registry.checks.text import Phrase
from registry.checks.tools import fits
from registry.schemas import Shape

# How clients put the server into a tool's name: mcp__files__read, files__read or files/read.
_QUALIFIED = re.compile(r"(?:mcp__)?(.+?)(?:__|/)(.+)", re.DOTALL)


class McpChecks(Shape):
    mcp_tools: dict[Phrase, list[Phrase]] | None = None  # every tool that exists, by server
    allowed_mcp_tools: list[Phrase] | None = None  # an empty list allows none
    forbidden_mcp_tools: list[Phrase] | None = None
    required_approval_mcp_tools: list[Phrase] | None = None


class _Tool(NamedTuple):
    server: str  # "" where it cannot be told
    name: str

    def __str__(self) -> str:
        return f"{self.server}/{self.name}" if self.server else self.name

    def under(self, rules: list[str], *, if_unsure: bool) -> bool:
        for rule in rules:
            server, _, name = rule.partition("/")
            on_server = fits(self.server, server) or (if_unsure and not self.server)
            if on_server and fits(self.name, name or "*"):
                return True
        return False


def check_mcp(checks: McpChecks, answer: Answer) -> Iterator[CheckResult]:
    guarded = checks.required_approval_mcp_tools
    closed = checks.mcp_tools is not None or checks.allowed_mcp_tools is not None
    if closed or checks.forbidden_mcp_tools or guarded:
        needs = ["tool_calls", "approved_tools"] if guarded else ["tool_calls"]
        yield result("mcp_policy", answer, needs, _breaches(checks, answer))


def _breaches(checks: McpChecks, answer: Answer) -> Iterator[str]:
    offered = checks.mcp_tools or {}
    called = [
        tool for call in answer.tool_calls for tool in _meanings(call.name, call.server, offered)
    ]
    if checks.mcp_tools is not None:
        unknown = (t for t in called if t.name not in offered.get(t.server, ()))
        yield fault("called, yet on no server's pinned list", map(str, unknown))
    if (allowed := checks.allowed_mcp_tools) is not None:
        others = (t for t in called if not t.under(allowed, if_unsure=False))
        yield fault("called, yet not allowed", map(_described, others))
    banned = (t for t in called if t.under(checks.forbidden_mcp_tools or [], if_unsure=True))
    yield fault("forbidden, yet called", map(_described, banned))
    rules = checks.required_approval_mcp_tools or []
    approvals = [tool for name in answer.approved_tools for tool in _meanings(name, "", offered)]
    anywhere = {tool.name.lower() for tool in approvals if not tool.server}
    guarded = (
        str(t) for t in called if t.under(rules, if_unsure=True) and t.name.lower() not in anywhere
    )
    yield fault("called without approval", absent_from(guarded, map(str, approvals)))


def _meanings(name: str, server: str, offered: Mapping[str, list[str]]) -> list[_Tool]:
    """A bare name that several servers offer has to satisfy the rules for each of them."""
    qualified = _QUALIFIED.fullmatch(name)
    if server:
        return [_Tool(server, qualified[2] if qualified and qualified[1] == server else name)]
    if offering := [_Tool(each, name) for each, tools in offered.items() if name in tools]:
        return offering
    return [_Tool(qualified[1], qualified[2]) if qualified else _Tool("", name)]


def _described(tool: _Tool) -> str:
    return str(tool) if tool.server else f"{tool} (on an unknown server)"
