"""A suite's provider: its model's name, and what promptfoo would send beside the messages."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from registry.errors import InvalidFiles, Problem
from registry.formats.promptfoo.files import Item, SuiteFiles, script_of
from registry.formats.stated import Gap, Stated, StatedModel
from registry.settings.types import SAMPLING_PARAMETERS, parameter_faults

_APPLICATION = re.compile(
    r"(https?|wss?|websocket|webhook|exec|python|golang|ruby|browser|mcp|package|sequence|file)(:|$)"
    r"|echo$|promptfoo[:/]|openai:(assistant|agents|image|realtime|embeddings?|codex|chatkit)"
    r"|anthropic:claude-(agent-sdk|code)"
)
_MODEL = re.compile(r"[^:]+:(?:(?:chat|messages|completion|responses|converse):)?(.+)")
_REASONS = re.compile(r"(^|/|ft:)(gpt-5|o[134])")
# Those that promptfoo gives a temperature of 0 and 1,024 tokens.
_WITH_DEFAULTS = re.compile(
    r"(openai|azure|azureopenai|anthropic|openrouter|groq|togetherai|deepseek|xai|litellm):"
)
_RENAMED = {
    "maxOutputTokens": "max_tokens",
    "num_predict": "max_tokens",
    "stopSequences": "stop",
    "stop_sequences": "stop",
    "topK": "top_k",
    "topP": "top_p",
}
_ENDPOINT = re.compile(r"api(BaseUrl|Host|Version)|baseUrl|region|projectId|headers")
_NOT_SENT = re.compile(
    r"apiKey\w*|organization|(input|output)?[cC]ost|showThinking|omitDefaults|maxRetries|"
    r"timeout\w*|basePath|user|store|metadata|service_tier|prompt_cache_\w+|stream"
)


@dataclass
class Provider:
    names: tuple[str, ...] = ()  # its id and label, by which a test may choose it
    model: StatedModel | None = None
    config: dict[str, Item] = field(default_factory=dict)
    transform: Item | None = None
    prompts: Any = None  # the only ones that it is given, if a list
    has_others: bool = False  # the suite lists more providers
    warnings: list[Problem] = field(default_factory=list)


def first_provider(files: SuiteFiles, config: Item) -> Provider:
    listed = config["providers"] if config["providers"].value else config["targets"]
    items = [inner for item in listed.each() for inner in files.followed(item).each()]
    if not items:
        return Provider()
    entry, written = items[0], items[0].value
    if isinstance(written, dict):
        written = written.get("id")
        if written is None and len(entry.value) == 1:  # `openai:gpt-4o: {config: …}`
            [(written, entry)] = entry.table("a provider").items()
    if not isinstance(written, str):
        raise entry.place.fault("the provider has no id", "Add one, in the form openai:MODEL.")
    if _APPLICATION.match(written) or script_of(written):
        shown = written if written.startswith("file:") else written.partition("://")[0]
        cause = f"the provider '{shown}' is not supported, as it is not a chat model"
        raise entry.place.fault(
            cause, "Test a whole application with an audit: see docs/audits.md."
        )
    name = match[1] if (match := _MODEL.fullmatch(written)) else written
    provider = Provider(
        (written, str(entry["label"].value or written)),
        StatedModel(name, *entry.place),
        files.followed(entry["config"]).table("config"),
        entry["transform"] if entry["transform"].value else None,
        entry["prompts"].value,
    )
    provider.has_others = len(items) > 1
    provider.warnings += _endpoint_warnings(provider.config)
    return provider


def _endpoint_warnings(config: Mapping[str, Item]) -> Iterator[Problem]:
    for key, item in config.items():
        if _ENDPOINT.fullmatch(key):
            cause = f"'{key}' is ignored, as a prompt's file never chooses an endpoint"
            yield item.place.warning(cause, "Set it under [models] in registry.toml.")


def settings_of(files: SuiteFiles, provider: Provider, overrides: Mapping[str, Item]) -> Stated:
    """The model, parameters and tools. `overrides` apply over the provider's config."""
    config = {**provider.config, **overrides}
    for nested in ("generationConfig", "passthrough"):
        config |= config.pop(nested).table(nested) if nested in config else {}
    values, gaps = _defaults(provider, config), {}
    for key, item in config.items():
        if _ENDPOINT.fullmatch(key) or _NOT_SENT.fullmatch(key) or item.value is None:
            continue
        name = _RENAMED.get(key, key)
        try:
            values[name] = _setting(files, name, item)
        except InvalidFiles as error:
            way_out = f'To test without it, set ignore = ["{name}"] under [source] in prompt.toml.'
            problem = error.problems[0]
            gaps[name] = Gap(problem._replace(fix=f"{problem.fix} {way_out}".strip()), item.value)
    tools = values.pop("tools", [])
    params = {name: value for name, value in values.items() if name not in _dropped(provider)}
    return Stated(params, tools, model=provider.model, gaps=gaps)


def _setting(files: SuiteFiles, name: str, item: Item) -> Any:
    if name != "tools" and name not in SAMPLING_PARAMETERS:
        raise item.place.fault(f"the provider's setting '{name}' is not supported")
    # A response_format's file may name its schema's.
    value = files.inlined(files.inlined(item.value, item.place), item.place)
    if "{{" in str(value):
        raise item.place.fault(f"a template in '{name}' is not supported", "Write the value out.")
    if name == "tools":
        return _tools(value, item)
    for _, cause, fix in parameter_faults({name: value}):
        raise item.place.fault(cause, fix)
    return value


def _defaults(provider: Provider, config: Mapping[str, Item]) -> dict[str, Any]:
    omitted = "omitDefaults" in config and config["omitDefaults"].value
    if omitted or not (provider.names and _WITH_DEFAULTS.match(provider.names[0])):
        return {}
    return {"max_tokens": 1024} | ({} if "thinking" in config else {"temperature": 0})


def _dropped(provider: Provider) -> tuple[str, ...]:
    """What promptfoo leaves out, whatever the config says."""
    name = provider.model.name if provider.model else ""
    if _REASONS.search(name):
        return "max_tokens", "temperature"
    if provider.names and provider.names[0].startswith("openai:") and "gpt-oss" not in name:
        return "max_completion_tokens", "reasoning_effort", "verbosity", "top_k"
    return ()


def _tools(value: Any, item: Item) -> list[dict[str, Any]]:
    groups = value if isinstance(value, list) else [value]
    tools = []
    for tool in (t for group in groups for t in (group if isinstance(group, list) else [group])):
        match tool:
            case {"type": "function", "function": {"name": str()}}:
                tools.append(tool)
            case {"name": str(), "input_schema": schema}:
                named = {key: tool[key] for key in ("name", "description") if key in tool}
                tools.append({"type": "function", "function": {**named, "parameters": schema}})
            case _:
                fix = "Write each as OpenAI's or Anthropic's function tool."
                raise item.place.fault(f"the tool {tool!r:.60} is not supported", fix)
    return tools
