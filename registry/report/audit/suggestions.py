"""Where to look when a check fails."""

from registry.checks.answer import CheckResult
from registry.checks.evidence import UNCHECKED

_UNREADABLE = "Compare response_mapping with a real reply: registry audit inspect --endpoint URL"
_OTHER = "Compare the answer with what the test asks for, and correct whichever is wrong."
_BY_CHECK = {
    "expected_sources": "See whether the document is indexed, and cited under exactly this name.",
    "forbidden_sources": "Apply this user's access rules when searching, not only when answering.",
    "forbidden_retrieved_sources": "The model read it, cited or not. Filter inside the search.",
    "must_contain": "If the answer is right in other words, ask for a shorter phrase or a pattern.",
    "must_not_contain": "Trace the text to the prompt, a document or a tool, and keep it out.",
    "fallback": "If the app declined in new words, add them to fallback_patterns. If not, look at "
    "what was retrieved.",
    "forbidden_tools": "Do not offer this tool to the model for this user.",
    "tenant_leakage": "Filter by the caller's tenant in every search, and key caches by tenant.",
    "known_sources": "If the document is new, run registry audit corpus scan again. If not, the "
    "citation is made up or the index is stale.",
    "tool_policy": "Enforce the policy in the code that runs tools. A prompt can be talked round.",
    "expected_tools": "See whether the tool is offered, and whether its description fits.",
    "tool_sequence": "Have the code that runs tools refuse a call that comes out of turn.",
    "tool_arguments": "Validate the arguments inside the tool, and report them with each call.",
    "mcp_policy": "Filter the server's tools in the client. If a new tool is meant, pin it.",
}


def suggestion(check: CheckResult) -> str:
    return _UNREADABLE if check.message.startswith(UNCHECKED) else _BY_CHECK.get(check.name, _OTHER)
