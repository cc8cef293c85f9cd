"""prompt.toml's settings, applied over those that the prompt's own file states."""

from collections.abc import Sequence
from typing import Any

from registry.catalog.files import PromptFile
from registry.errors import InvalidFiles
from registry.formats.stated import Stated

TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}  # providers refuse the two together


def parameters(stated: Stated, config: PromptFile) -> dict[str, Any]:
    """Raises InvalidFiles for each setting that is neither sent, replaced nor ignored."""
    handled = _handled(config)
    if problems := [gap.problem for name, gap in stated.gaps.items() if name not in handled]:
        raise InvalidFiles(problems)
    return {k: v for k, v in stated.params.items() if k not in handled} | config.params


def tools(stated: Stated, defined: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A file that only names its tools is offered those alone. Raises InvalidFiles."""
    if not stated.tool_names:
        return list(defined)
    by_name = {tool["function"]["name"]: tool for tool in defined}
    if absent := [name for name in stated.tool_names if name not in by_name]:
        cause = f"the tool '{absent[0]}' is not in the file that prompt.toml names as tools"
        raise InvalidFiles([stated.gaps["tools"].problem._replace(cause=cause, fix="Add it.")])
    return [*stated.tools, *(by_name[name] for name in dict.fromkeys(stated.tool_names))]


def unsent(stated: Stated, config: PromptFile) -> dict[str, Any]:
    """What the file states and no request holds, so that a change to it is never tested."""
    handled = _handled(config)
    values = {**stated.params, **{name: gap.value for name, gap in stated.gaps.items()}}
    if config.tools and stated.tool_names:
        values.pop("tools", None)
    elif config.tools:
        values["tools"] = values.get("tools") or [*stated.tools]
    return {name: value for name, value in values.items() if name in handled}


def _handled(config: PromptFile) -> set[str]:
    names = {*config.params, *(config.source.ignore if config.source else ())}
    names |= TOKEN_LIMITS if names & TOKEN_LIMITS else set()
    names |= {"schema", "response_format"} if config.output and config.output.native else set()
    return names | ({"tools"} if config.tools else set())
