"""Semantic Kernel's prompts, as its Python runtime sends them: YAML, or skprompt.txt."""

import html
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from registry import jsonfile
from registry.errors import invalid
from registry.formats.conversations import SourceFile
from registry.formats.data.yaml_keys import FORMAT as YAML
from registry.formats.excerpts import Excerpt
from registry.formats.files import semantic_kernel_templates as templates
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
from registry.formats.files.header import Header, Key, Request, text_of_file
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.version import Message
from registry.media import media_in
from registry.yamlfile import Document

_MESSAGE_TAG = r"""<message\s++role=["'](\w++)["'][^<>]*+>"""
_IMAGE_INPUT = re.compile(r"<image>\s*+\{\{\s*+\$?(\w++)\s*+\}\}\s*+</image>")
_ROLES = ("system", "developer", "user", "assistant")
_TRUSTED = "allow_dangerously_set_content"
_HISTORY = "chat_history"
_PARAMETERS = {"stop_sequences": "stop"} | dict.fromkeys(
    ("ai_model_id", "model_id", "extension_data", "function_choice_behavior"), ""
)


def read_version(source: SourceFile) -> RenderedVersion:
    config, body = _files(source)
    language = config.get(str, "template_format") or "semantic-kernel"
    if language not in templates.LANGUAGES:
        fix = f"Use one of: {', '.join(templates.LANGUAGES)}."
        raise config.fault(("template_format",), f"'{language}' templates are not read", fix)
    template = templates.LANGUAGES[language](body)
    inputs = {config.get(str, *key, "name"): key for key in config.items("input_variables")}
    defaults = {name: config.raw((*key, "default")) for name, key in inputs.items()}
    trusts_all = bool(config.raw((_TRUSTED,)))
    trusted = sorted(name for name, key in inputs.items() if config.raw((*key, _TRUSTED)))
    media = frozenset(_IMAGE_INPUT.findall(body.text))

    def escaped(name: str, value: Any) -> Any:
        if trusts_all or name in trusted or name not in template.variables or any(media_in(value)):
            return templates.Turns(value) if name == _HISTORY and type(value) is list else value
        if isinstance(value, Mapping | list | tuple):
            cause = f"Semantic Kernel fails on '{name}', which is a list or a table"
            fix = f"Give it as text, or set {_TRUSTED} for it."
            raise config.fault(inputs.get(name, ()), cause, fix)
        return html.escape(value) if isinstance(value, str) else value

    def render(values: Mapping[str, Any], history: History) -> list[Message]:
        given = {name: escaped(name, value) for name, value in with_urls(values, media).items()}
        if history and _HISTORY in template.variables and _HISTORY not in given:
            given[_HISTORY], history = templates.Turns(history), ()
        return with_history(_messages(template.render(given).strip(), body), history)

    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable={TEMPLATE: body},
        inputs=frozenset(template.variables),
        form=["semantic-kernel", language, trusts_all, trusted],
        outline=outline(body.text.replace("</message>", ""), _MESSAGE_TAG, _first_role(body)),
        defaults={name: value for name, value in defaults.items() if value},
        media=media,
        stated=_request(config).stated(paths=[config.path]),
    )


def _first_role(body: Excerpt) -> str:
    return "system" if re.search(_MESSAGE_TAG, body.text) else "user"


def _files(source: SourceFile) -> tuple[Header, Excerpt]:
    tree, path = source.tree, source.path
    text = text_of_file(tree, path)
    if path.lower().endswith((".yaml", ".yml")):
        config = Header(Document(text, path))
        if not config.get(str, "template"):
            fix = "For another tool's file, set format in prompt.toml, or name a key after #."
            raise config.fault((), "Semantic Kernel's YAML needs the key 'template'", fix)
        return config, YAML.excerpt(text, path, config.data, ("template",))
    beside = posixpath.join(posixpath.dirname(path), "config.json")
    if not tree.is_file(beside):
        raise invalid(path, None, f"Semantic Kernel also needs {beside}", "Add it. {} will do.")
    return Header(_Json(text_of_file(tree, beside), beside)), body_of(path, text, 0)


class _Json(Document):
    def __init__(self, text: str, path: str) -> None:
        self.path, self._text = path, text
        self.data = jsonfile.parse(text, path, "Check the commas, quotes and brackets.")

    def line_of(self, key: Any) -> int:
        return jsonfile.line_holding(self._text, *key)


def _request(config: Header) -> Request:
    """From the settings of the default service, or else of the first."""
    request = Request()
    for old, new in {"completion": "execution_settings", "input": "input_variables"}.items():
        if config.raw((old,)):
            cause = f"Semantic Kernel has not read '{old}' since version 1.0"
            request.warnings.append(config.problem((old,), cause, f"Use {new}."))
    if not (services := config.get(dict, "execution_settings")):
        return request
    key: Key = ("execution_settings", "default" if "default" in services else next(iter(services)))
    request.name_model(config, (*key, "ai_model_id"), (*key, "model_id"))
    request.add_parameters(config, (*key, "extension_data"), _PARAMETERS)
    request.add_parameters(config, key, _PARAMETERS)
    if calling := config.raw(key := (*key, "function_choice_behavior")):
        request.add_gap(config, key, "tools", calling, "the application's plugins are the tools")
    return request


def _messages(prompt: str, body: Excerpt) -> list[Message]:
    try:
        root = ElementTree.fromstring(f"<root>{prompt}</root>")  # inside it, no DTD can start
        messages = _conversation(root, body)
    except (ElementTree.ParseError, UnicodeError):
        return [{"role": "user", "content": html.unescape(prompt)}]
    except RecursionError as error:
        raise fault_at(body, 0, "the prompt's tags nest too deeply", "Simplify them.") from error
    if len(messages) == 1 and messages[0]["role"] == "system":
        messages[0]["role"] = "user"
    return messages


def _conversation(root: ElementTree.Element, body: Excerpt) -> list[Message]:
    def loose(role: str, text: str | None) -> list[Message]:
        text = (text or "").strip()
        return [{"role": role, "content": [text_part(html.unescape(text))]}] if text else []

    messages = loose("system", root.text)
    for element in root:
        if element.tag in ("message", _HISTORY):
            inner = element if element.tag == _HISTORY else [element]
            messages += [*(_message(each, body) for each in inner), *loose("user", element.tail)]
        else:
            messages = messages or [{"role": "user", "content": []}]
            messages[-1]["content"].append(_as_text(element))
    return [{**message, "content": content_of(message["content"])} for message in messages]


def _as_text(element: ElementTree.Element) -> dict[str, Any]:
    """A tag that Semantic Kernel does not know, with the text after it."""
    tail, element.tail = element.tail or "", None
    written = ElementTree.tostring(element, encoding="unicode", short_empty_elements=False)
    return text_part(html.unescape(written) + html.unescape(tail))


def _message(element: ElementTree.Element, body: Excerpt) -> Message:
    if element.tag != "message" or (role := element.get("role")) not in _ROLES:
        offset = body.text.find(f'"{element.get("role")}"')
        raise fault_at(body, offset, "this message has no known role", f"Use {', '.join(_ROLES)}.")
    named = {"name": name} if (name := element.get("name")) else {}
    return {"role": role, "content": [*_parts(element, body)], **named}


def _parts(message: ElementTree.Element, body: Excerpt) -> Iterator[dict[str, Any]]:
    if message.text:
        yield text_part(html.unescape(message.text))
    for child in message:
        if child.tag == "text":
            yield text_part(html.unescape(child.text or ""))
        elif child.tag == "image":
            yield media_part((child.text or child.get("uri", "")).strip())
        elif child.tag in ("audio", "binary", "function_call", "function_result"):
            cause = f"<{child.tag}> is not sent"
            raise fault_at(body, body.text.find(f"<{child.tag}"), cause, "Use text and images.")
        else:
            written = ElementTree.tostring(child, encoding="unicode", short_empty_elements=False)
            yield text_part(html.unescape(written))
