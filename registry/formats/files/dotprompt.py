"""Dotprompt (`.prompt`), as its JavaScript runtime renders it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from registry.errors import Problem, invalid
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt, whole_file
from registry.formats.files import picoschema
from registry.formats.files.body import (
    TEMPLATE,
    body_of,
    content_of,
    fault_at,
    media_part,
    outline,
    text_part,
    with_urls,
)
from registry.formats.files.handlebars import Dialect, HandlebarsTemplate, Invocation
from registry.formats.files.header import Header, Key, Request, function_tool, text_of_file
from registry.formats.promptfoo import javascript
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.templates import EVERY_INPUT
from registry.formats.version import Message
from registry.media import PDF, Media, MediaList
from registry.tree.base import Tree
from registry.yamlcore import CoreDocument

_OPENING = re.compile(r"(?:#.*+\n|[ \t]*+\n)*+---[ \t]*+\n")
_CLOSING = re.compile(r"^---[ \t]*+(?:\n|\Z)", re.MULTILINE)
_TURN = re.compile(r"<<<dotprompt:(role:[a-z]++|history)>>>")
_PART = re.compile(r"<<<dotprompt:(media:url|section) ((?:(?!<<<|>>>).)*+)>>>")
_ROLE_TAG = r"""\{\{~?\s*+role\s++["'](\w++)["']\s*+~?\}\}"""
_ROLES = {"system": "system", "user": "user", "model": "assistant"}
_PARAMETERS = {
    "maxOutputTokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "topK": "top_k",
    "topP": "top_p",
    "stopSequences": "stop",
    "stop_sequences": "stop",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "version": "",  # names the model
}


def read_version(source: SourceFile) -> RenderedVersion:
    header, body = split(text_of_file(source.tree, source.path), source.path)
    template = template_of(body, partial(_find_partial, source.tree, source.path))
    media = {
        name
        for _, tag, options in template.calls
        if tag.call and tag.call.path.written == "media"
        if (name := options.get("url")) and name != EVERY_INPUT
    }
    request = _request(header)
    request.warnings += _dropped_blocks(template)
    partials = {f"_{name}.prompt": each for name, each in sorted(template.partials.items())}
    return RenderedVersion(
        folder=source.folder,
        renderer=lambda values, history: _sent(template, body, with_urls(values, media), history),
        editable={TEMPLATE: body, **{each.path: each for each in partials.values()}},
        inputs=frozenset(template.variables),
        form=["dotprompt", body.span.start > 0, list(partials)],
        outline=outline(body.text, _ROLE_TAG, "user"),
        defaults=header.get(dict, "input", "default"),
        media=frozenset(media),
        stated=request.stated(),
    )


def split(text: str, path: str) -> tuple[Header, Excerpt]:
    """The front matter, which is optional, and the template."""
    if not (opening := _OPENING.match(text)):
        return Header(CoreDocument("", path)), body_of(path, text, 0)
    if not (closing := _CLOSING.search(text, opening.end())):
        line = text.count("\n", 0, opening.end())
        raise invalid(path, line, "the front matter never ends", "End it with a line of ---.")
    header = Header.within(text, opening.end(), closing.start(), path, CoreDocument)
    return header, body_of(path, text, closing.end())


def template_of(body: Excerpt, find_partial: Callable[[str], Excerpt | None]) -> HandlebarsTemplate:
    return HandlebarsTemplate(body, _JAVASCRIPT, find_partial, trimmed=body.span.start > 0)


def _find_partial(tree: Tree, path: str, name: str) -> Excerpt | None:
    """Genkit takes `_name.prompt` from anywhere in the prompts folder. The nearest wins here."""
    folder = posixpath.dirname(path)
    above = folder.split("/")
    while above and above[-1].lower() != "prompts":
        above.pop()
    top = "/".join(above) or folder
    inner, file = posixpath.split(name)
    ending = posixpath.join(inner, f"_{file}.prompt")
    found = posixpath.join(folder, ending)
    if name.startswith("/") or not tree.is_file(found):
        found = next((each for each in tree.walk(top) if each.endswith(f"/{ending}")), "")
        found = found or posixpath.join(top, ending.lstrip("/"))
    return whole_file(found, text_of_file(tree, found)) if tree.is_file(found) else None


def _dropped_blocks(template: HandlebarsTemplate) -> Iterator[Problem]:
    for excerpt, tag, _ in template.calls:
        if tag.call and tag.kind == "#" and (name := tag.call.path.written) in ("role", "section"):
            cause = f"'{name}' is not a block, so Dotprompt sends nothing of the text inside it"
            fix = f"Remove the # and the closing {{{{/{name}}}}}."
            yield from fault_at(excerpt, tag.start, cause, fix).problems


def _request(header: Header) -> Request:
    request = Request()
    request.name_model(header, ("config", "version"), ("model",))
    request.add_parameters(header, ("config",), _PARAMETERS)
    request.add_parameter(header, ("toolChoice",), "tool_choice", header.raw(("toolChoice",)))
    for key in header.items("toolDefs"):
        tool = header.get(dict, *key)
        function = {name: tool[name] for name in ("name", "description") if name in tool}
        if schema := _schema(header, (*key, "inputSchema"), request, "tools"):
            function["parameters"] = schema
        request.tools.append(function_tool(header, key, function))
    request.tool_names = [header.get(str, *key) for key in header.items("tools")]
    if names := request.tool_names:
        request.add_gap(header, ("tools",), "tools", names, "the application defines these tools")
    wanted = header.get(str, "output", "format")
    if wanted not in ("", "text", "json"):
        cause = f"Genkit adds its own instructions for the format '{wanted}'"
        request.add_gap(header, ("output", "format"), "format", wanted, cause)
    elif wanted != "text" and (schema := _schema(header, ("output", "schema"), request, "schema")):
        named = {"name": "output", "schema": schema}
        request.params["response_format"] = {"type": "json_schema", "json_schema": named}
    elif wanted == "json":
        request.params["response_format"] = {"type": "json_object"}
    return request


def _schema(header: Header, key: Key, request: Request, gap: str) -> dict[str, Any] | None:
    if not (written := header.raw(key)):
        return None
    try:
        return picoschema.json_schema(written)
    except picoschema.NamedSchema as error:
        cause = f"'{error}' is no type of Picoschema, so the application must define it"
        request.add_gap(header, key, gap, written, cause)
        return None
    except ValueError as error:
        raise header.fault(key, f"invalid Picoschema: {error}", "Correct it.") from error


def messages_of(rendered: str, history: History = ()) -> list[Message]:
    """In Dotprompt's own shape. The history's messages are given back as they are."""
    turns: list[Message] = [{"role": "user", "content": ""}]
    earlier: list[Message] = [{"earlier": turn} for turn in history]
    placed = False
    for number, piece in enumerate(_TURN.split(rendered)):
        if number % 2 == 0:
            turns[-1]["content"] += piece if piece.strip() else ""
        elif piece == "history":
            turns, placed = [*turns, *earlier, {"role": "model", "content": ""}], True
        elif turns[-1]["content"]:
            turns.append({"role": piece.removeprefix("role:"), "content": ""})
        else:
            turns[-1]["role"] = piece.removeprefix("role:")
    messages = [
        turn if "earlier" in turn else {**turn, "content": [*_parts(turn["content"])]}
        for turn in turns
        if turn.get("content") != ""
    ]
    return messages if placed else with_history(messages, earlier)


def _parts(text: str) -> Iterator[dict[str, Any]]:
    pieces = [*_PART.split(text), "", ""]
    for plain, kind, fields in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if plain.strip():
            yield {"text": plain}
        if kind == "section":
            yield {"metadata": {"purpose": fields, "pending": True}}
        elif kind:
            named = zip(("url", "contentType"), fields.split(" "), strict=False)
            yield {"media": {name: value for name, value in named if value}}


def _sent(
    template: HandlebarsTemplate, body: Excerpt, values: dict[str, Any], history: History
) -> list[Message]:
    context = {name[1:]: values.pop(name) for name in list(values) if name.startswith("@")}
    sent = []
    for message in messages_of(template.render(values, context), history):
        if "earlier" in message:
            sent.append(dict(message["earlier"]))
            continue
        if (role := message["role"]) not in _ROLES:
            offset = max(body.text.find(f'"{role}"'), body.text.find(f"'{role}'"))
            fix = "Write system, user or model."
            raise fault_at(body, offset, f"a message cannot have the role '{role}'", fix)
        # A section is a place for Genkit's own text, and is otherwise empty.
        if parts := [_sent_part(p, body) for p in message["content"] if "metadata" not in p]:
            sent.append({"role": _ROLES[role], "content": content_of(parts)})
    return sent


def _sent_part(part: dict[str, Any], body: Excerpt) -> dict[str, Any]:
    if "text" in part:
        return text_part(part["text"])
    url = part["media"].get("url", "")
    kind = part["media"].get("contentType") or re.sub(r"(?s)^data:([^;,]*).*|.*", r"\1", url)
    is_sent = url.startswith(f"data:{PDF}") or kind.partition("/")[0] in ("", "image")
    if not (is_sent and url.startswith(("data:", "http://", "https://"))):
        cause = f"the media '{url[:60]}' is not the URL of an image, or a PDF's data"
        fix = 'Give the input as { file = "photo.png" }. Sound and video are not sent.'
        raise fault_at(body, body.text.find("{{media"), cause, fix)
    return media_part(url)


def _shown(value: Any) -> str:
    if isinstance(value, Media | MediaList):
        return str(value)
    return "" if value is None else javascript.string(value)


def _json(call: Invocation) -> str:
    indent = min(int(call.options.get("indent") or 0), 10)
    return "undefined" if call.lacks_argument else javascript.stringify(call.arguments[0], indent)


def _same(call: Invocation) -> bool:
    """JavaScript's ===."""
    first, second = call.arguments
    if isinstance(first, bool | Mapping | list) or isinstance(second, bool):
        return first is second
    return bool(first == second)


def _media(call: Invocation) -> str:
    fields = (_shown(call.options.get(name)) for name in ("url", "contentType"))
    return f"<<<dotprompt:media:url {' '.join(filter(None, fields))}>>>"


_JAVASCRIPT = Dialect(
    _shown,
    is_true=lambda value: isinstance(value, Mapping) or bool(value),
    is_empty=lambda value: value is None or value is False or value in ([], ()),
    has_length=True,
    helpers={
        "role": lambda call: f"<<<dotprompt:role:{_shown(call.arguments[0])}>>>",
        "history": lambda _: "<<<dotprompt:history>>>",
        "section": lambda call: f"<<<dotprompt:section {_shown(call.arguments[0])}>>>",
        "media": _media,
        "json": _json,
        "ifEquals": lambda call: call.body() if _same(call) else call.inverse(),
        "unlessEquals": lambda call: call.inverse() if _same(call) else call.body(),
    },
)
