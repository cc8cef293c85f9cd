"""Prompty's second version, as the `prompty` 2 package renders it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from registry.errors import InvalidFiles
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt
from registry.formats.files import prompty_properties
from registry.formats.files.body import (
    TEMPLATE,
    content_of,
    fault_at,
    media_part,
    outline,
    text_part,
)
from registry.formats.files.header import Key, Request, function_tool
from registry.formats.files.prompty_file import PromptyFile, require, template_of, undefined
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.version import Message
from registry.media import Media

_ROLES = "system|user|assistant|developer"
_ATTRIBUTES = r'\[(?:\w++\s*+=\s*+(?:"[^"]*+"|[^",\]]*+)\s*+,?+\s*+)++\]'
_BOUNDARY = re.compile(rf"(?i)#?\s*+({_ROLES})({_ATTRIBUTES})?\s*+:")
_ROLE_LINE = rf"(?im)^[ \t]*+#?[ \t]*+({_ROLES})(?:\[.*\])?[ \t]*+:[ \t]*+$"
# In strict mode this marks the template's own role lines, so that an input's can be refused.
_OWN = '[nonce="5f3a9c1e7b2d4086"]'
_PLACED_KINDS = ("thread", "image", "file", "audio")
_OPTIONS = {
    "temperature": "temperature",
    "maxOutputTokens": "max_completion_tokens",
    "topK": "top_k",
    "topP": "top_p",
    "seed": "seed",
    "stopSequences": "stop",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "reasoningEffort": "reasoning_effort",
    "allowMultipleToolCalls": "parallel_tool_calls",
}
_NOT_FOR_REASONING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")


def read_version(source: SourceFile) -> RenderedVersion:
    file = PromptyFile(source.tree, source.path, is_v1=False)
    if isinstance(file.raw(("template",)), str):
        fix = "Write template: {format: {kind: jinja2}, parser: {kind: prompty}}."
        raise file.fault(("template",), "in Prompty v2, template is a table", fix)
    if (parser := file.known(_kind_of(file, "parser"))) not in (None, "", "*", "prompty"):
        raise file.fault(("template", "parser"), f"the parser '{parser}' is not read", "Remove it.")
    strict = file.raw(("template", "format", "strict")) is not False
    template = template_of(file, _kind_of(file, "format"), _marked if strict else str)
    inputs = dict(prompty_properties.named(file, ("inputs",)))
    kinds = {name: file.raw((*key, "kind")) for name, key in inputs.items()}
    placed = {name: kind for name, kind in kinds.items() if kind in _PLACED_KINDS}
    if sound := next((name for name, kind in placed.items() if kind == "audio"), None):
        raise file.fault(inputs[sound], "sound is not sent", "Only images and PDFs can be tested.")
    defaults, needed = {}, {}
    for name, key in inputs.items():
        default = file.whole((*key, "default"))
        if default is not None and "${env:" not in repr(default):
            defaults[name] = default
        elif default is not None or file.raw((*key, "required")):
            needed[name] = undefined(file, key, name)

    def render(values: Mapping[str, Any], history: History) -> list[Message]:
        thread = next((n for n, kind in placed.items() if kind == "thread"), None)
        if thread and history and not values.get(thread):
            values, history = {**values, thread: list(history)}, ()
        require(needed, values)
        rendered = template.render({**values, **{name: marker(name) for name in placed}})
        messages = with_placed(parse(rendered, file.body, strict), placed, values, file.body)
        return with_history(messages, history)

    media = {name for name, kind in placed.items() if kind != "thread"} & template.variables
    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable={TEMPLATE: file.body},
        inputs=frozenset({*template.variables, *(n for n in placed if placed[n] == "thread")}),
        form=["prompty-v2", type(template).__name__, strict, placed, sorted(needed)],
        outline=outline(file.body.text, _ROLE_LINE, "system"),
        defaults=defaults,
        media=frozenset(media),
        stated=_request(file).stated(paths=file.read.keys()),
    )


def _kind_of(file: PromptyFile, part: str) -> Key:
    is_table = isinstance(file.raw(("template", part)), dict)
    return ("template", part, "kind") if is_table else ("template", part)


def _request(file: PromptyFile) -> Request:
    request, options = Request(), ("model", "options")
    if (api := file.known(("model", "apiType"))) not in (None, "chat", "responses", "agent"):
        cause = f"the API '{api}' takes no messages"
        raise file.fault(("model", "apiType"), cause, "Only chat prompts can be tested.")
    request.name_model(file, ("model", "id"), ("model",))
    is_anthropic = file.raw(("model", "provider")) == "anthropic"
    names = _OPTIONS | ({"maxOutputTokens": "max_tokens"} if is_anthropic else {})
    request.add_parameters(file, (*options, "additionalProperties"))
    for written in file.get(dict, *options):
        key: Key = (*options, written)
        if written in names:
            request.add_parameter(file, key, names[written], file.whole(key))
        elif written != "additionalProperties":
            cause = f"Prompty v2 does not send the option '{written}'"
            request.warnings.append(file.problem(key, cause, "Correct its name, or remove it."))
    if request.model and not is_anthropic:
        reasons = re.match(r"(?i)[./]*(o[1-9]|gpt-5)", request.model.name)
        for name in _NOT_FOR_REASONING if reasons else ("reasoning_effort",):
            request.params.pop(name, None)  # as the runtime does
    for name, key in prompty_properties.named(file, ("tools",)):
        if (kind := file.raw((*key, "kind"))) == "function":
            function = prompty_properties.function(file, name, key)
            request.tools.append(function_tool(file, key, function))
        else:
            cause = f"Prompty v2 does not offer a tool of the kind '{kind}' to the model"
            request.warnings.append(file.problem(key, cause, "The prompt is tested without it."))
    if schema := prompty_properties.output(file):
        wanted = {"name": "structured_output", "strict": True, "schema": schema}
        request.params["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return request


def _marked(template: str) -> str:
    lines = template.splitlines(keepends=True)
    found = ((line, _BOUNDARY.fullmatch(line.strip())) for line in lines)
    return "".join(f"{role[1].lower()}{_OWN}:\n" if role else line for line, role in found)


def marker(name: str) -> str:
    """What a template prints for a thread, an image or a file."""
    return f"__PROMPTY_THREAD_5f3a9c1e_{name}__"


def parse(rendered: str, body: Excerpt, strict: bool) -> list[Message]:
    turns: list[tuple[Message, list[str]]] = [({"role": "system"}, [])]
    foreign = ""  # the last role line, unless it is the template's own
    for line in rendered.splitlines():
        if boundary := _BOUNDARY.fullmatch(line.strip()):
            attributes = {} if strict else dict(_attributes(boundary[2] or ""))
            turns.append(({**attributes, "role": boundary[1].lower()}, []))
            foreign = boundary[0] if strict and boundary[2] != _OWN else ""
        elif foreign:
            cause = f"Prompty v2 fails on the role line '{foreign[:40]}', which a tag makes"
            fix = "Change the input, or set template.format.strict to false."
            raise fault_at(body, body.text.find("{{"), cause, fix)
        else:
            turns[-1][1].append(line)
    return [{**turn, "content": "\n".join(lines).strip("\n")} for turn, lines in turns if lines]


def _attributes(written: str) -> Iterator[tuple[str, Any]]:
    for name, text in re.findall(r'(?<!\w)(\w++)\s*+=\s*+"?([^",]*+)', written.strip("[]")):
        value = {"true": True, "false": False}.get(text.strip().lower(), text.strip())
        for number in (float, int):
            with suppress(ValueError):
                value = number(text)
        yield name, value


def with_placed(
    messages: list[Message], kinds: Mapping[str, str], values: Mapping[str, Any], body: Excerpt
) -> list[Message]:
    """Puts each thread, image and file where its marker stands."""
    sent: list[Message] = []
    any_placed = False
    for message in messages:
        names = [name for name in kinds if marker(name) in message["content"]]
        if not names:
            sent.append(message)
            continue
        name, any_placed = names[0], True
        before, _, after = message["content"].partition(marker(name))
        if len(names) > 1 or marker(name) in after:
            cause = "Prompty v2 places one thread or image in a message, and garbles the others"
            raise fault_at(body, body.text.rfind(names[-1]), cause, "Put a role line between them.")
        sent += [{**message, "content": before.strip()}] if before.strip() else []
        if kinds[name] == "thread":
            sent += _thread(name, values.get(name), body)
        else:
            _attach(sent, name, values.get(name), body)
        sent += [{**message, "content": after.strip()}] if after.strip() else []
    for name in (name for name, kind in kinds.items() if kind == "thread" and not any_placed):
        sent += _thread(name, values.get(name), body)
    return sent


def _attach(sent: list[Message], name: str, value: Any, body: Excerpt) -> None:
    if not isinstance(value, Media):
        raise _bad_input(name, "is not one image or PDF", body)
    if not (sent and sent[-1]["role"] == "user"):
        sent.append({"role": "user", "content": []})
    content = sent[-1]["content"]
    sent[-1]["content"] = [
        *([text_part(content)] if isinstance(content, str) else content),
        value.part,
    ]


def _thread(name: str, value: Any, body: Excerpt) -> Iterator[Message]:
    for turn in value if isinstance(value, list | tuple) else ():
        if not isinstance(turn, Mapping):
            continue
        content = turn.get("content", "")
        if isinstance(content, Sequence) and not isinstance(content, str):
            content = content_of([_part(name, part, body) for part in content])
        yield {
            "role": "user",
            **turn,
            "content": content if isinstance(content, list) else str(content),
        }


def _part(name: str, part: Any, body: Excerpt) -> dict[str, Any]:
    match part:
        case str(text) | {"kind": "text", "value": str(text)} | {"text": str(text)}:
            return text_part(text)
        case {"kind": "image", "source": str(url)} | {"image_url": {"url": str(url)}}:
            return media_part(url)
    raise _bad_input(name, "holds a part that is neither text nor an image", body)


def _bad_input(name: str, fault: str, body: Excerpt) -> InvalidFiles:
    return fault_at(body, body.text.find(name), f"'{name}' {fault}", "Correct the input.")
