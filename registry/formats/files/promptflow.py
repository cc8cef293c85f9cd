"""Jinja with role lines, by the rules of promptflow, which made the form common."""

import ast
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt
from registry.formats.files import prompty_v1
from registry.formats.files.body import TEMPLATE, body_of, fault_at, outline, role_line, text_part
from registry.formats.files.header import Header, Key, Request, function_tool, text_of_file
from registry.formats.files.jinja import JinjaTemplate
from registry.formats.files.prompty_file import PromptyFile
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.stated import Stated
from registry.formats.version import Message
from registry.media import Content, media_in
from registry.settings.types import SAMPLING_PARAMETERS
from registry.tree.base import Tree, join
from registry.yamlfile import Document

ROLE_LINE = role_line("system", "user", "assistant", "function", "tool")
_IMAGE = re.compile(r"!\[\s*+image\s*+\]\(\{\{\s*+([^\s{}]++)\s*+\}\}\)")
_FIELDS = r"(?s){}\s*+:[^\S\n]*+\n\s*+(\S++)\s*+#{{0,2}}\s*+content\s*+:(.*)"
_TOOL_CALLS = re.compile(r"(?s)tool_calls\s*+:[^\S\n]*+\n\s*+(\[.*)")
_MASK = "\U000f0000"  # a private-use character, which keeps an input's role line from being one
_FLOW = "flow.dag.yaml"


def read_version(source: SourceFile) -> RenderedVersion:
    body, stated, defaults = (_prompty if source.path.endswith(".prompty") else _jinja)(source)
    if not re.search(ROLE_LINE, f"{body.text}\n"):
        fix = "Name it as source.system or source.user in prompt.toml, to send it as one message."
        raise fault_at(body, 0, "the template has no role line, such as 'user:'", fix)
    template = JinjaTemplate(body, _images_alone, trim_blocks=True, keep_trailing_newline=True)
    media = template.variables.intersection(_IMAGE.findall(body.text))

    def render(values: Mapping[str, Any], history: History) -> list[Message]:
        images = {str(image): image.part for image in media_in(values)}
        messages = _messages(template.render(_masked(values)), images, body)
        return with_history([*messages], history)

    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable={TEMPLATE: body},
        inputs=template.variables,
        form="promptflow",
        outline=outline(body.text, ROLE_LINE, "system"),
        defaults=defaults,
        media=media,
        stated=stated,
    )


def _prompty(source: SourceFile) -> tuple[Excerpt, Stated, dict[str, Any]]:
    """promptflow also loads Prompty v1 files, and takes the defaults of their inputs."""
    file = PromptyFile(source.tree, source.path, is_v1=True)
    values = {name: file.known(("inputs", name, "default")) for name in file.get(dict, "inputs")}
    defaults = {name: value for name, value in values.items() if value is not None}
    return file.body, prompty_v1.request_of([file]).stated(paths=file.read.keys()), defaults


def _jinja(source: SourceFile) -> tuple[Excerpt, Stated, dict[str, Any]]:
    """A flow's node for this file holds its model, its parameters and its fixed inputs."""
    body = body_of(source.path, text_of_file(source.tree, source.path), 0)
    if not (node := _node(source.tree, source.path)):
        return body, Stated(), {}
    flow, inputs = node[0], (*node[1], "inputs")
    request, defaults = Request(), {}
    request.name_model(flow, (*inputs, "deployment_name"), (*inputs, "model"))
    for name, value in flow.get(dict, *inputs).items():
        key, kinds = (*inputs, name), SAMPLING_PARAMETERS.get(name)
        is_linked = isinstance(value, str) and value.startswith("${")
        if name in ("tools", "functions") and value:
            if is_linked or name == "functions":
                request.add_gap(flow, key, "tools", value, "the flow supplies these tools")
            else:
                keys = flow.items(*key)
                request.tools = [function_tool(flow, k, flow.raw((*k, "function"))) for k in keys]
        elif kinds and value != "":
            with suppress(ValueError):  # the flow editor saves numbers as text
                value = kinds[-1](value) if isinstance(value, str) and int in kinds else value
            request.add_parameter(flow, key, name, value)
        elif not (kinds or is_linked or name in ("deployment_name", "model")):
            defaults[name] = value
    read = {name: value for name, value in defaults.items() if name in body.text}
    return body, request.stated(paths=[flow.path]), read


def _node(tree: Tree, path: str) -> tuple[Header, Key] | None:
    names = path.split("/")[:-1]
    flows = (posixpath.join(*names[:n], _FLOW) for n in range(len(names), -1, -1))
    if not (found := next(filter(tree.is_file, flows), None)):
        return None
    flow = Header(Document(text_of_file(tree, found), found))
    for key in flow.items("nodes"):
        named = join(posixpath.dirname(found), flow.get(str, *key, "source", "path"))
        if named == path and flow.raw((*key, "type")) == "llm":
            return flow, key
    return None


def _images_alone(text: str) -> str:
    return _IMAGE.sub(r"{{ '\\n' }}{{ \1 }}{{ '\\n' }}", text)


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return re.sub(ROLE_LINE, lambda line: line[0].replace(":", f"{_MASK}:"), value)
    if isinstance(value, Mapping):
        return {key: _masked(item) for key, item in value.items()}
    return [*map(_masked, value)] if type(value) is list else value


def _messages(rendered: str, images: Mapping[str, Any], body: Excerpt) -> Iterator[Message]:
    before, *pieces = re.split(ROLE_LINE, rendered)
    if before.strip():
        cause = "promptflow fails on text before the first role line"
        raise fault_at(body, 0, cause, "Start the template with 'system:' on a line of its own.")
    for written, masked in zip(pieces[::2], pieces[1::2], strict=True):
        role, text = written.lower(), masked.replace(f"{_MASK}:", ":")
        field = "tool_call_id" if role == "tool" else "name"
        if role == "assistant" and (calls := _tool_calls(text)) is not None:
            yield {"role": role, "content": None, "tool_calls": calls}
        elif named := re.search(_FIELDS.format(field), text):
            yield {"role": role, field: named[1], "content": _content(named[2], images)}
        elif role in ("tool", "function"):
            cause = f"a {role} message needs the lines '{field}:' and 'content:'"
            raise fault_at(body, body.text.find(f"{written}:"), cause, "Add them.")
        else:
            yield {"role": role, "content": _content(text, images)}


def _tool_calls(text: str) -> list[Any] | None:
    if written := _TOOL_CALLS.search(text):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            if isinstance(calls := ast.literal_eval(written[1].strip()), list):
                return calls
    return None


def _content(text: str, images: Mapping[str, Any]) -> Content:
    """Beside an image, each line of text is a part of its own."""
    lines = [line for line in text.strip().split("\n") if line.strip()]
    if not any(line.strip() in images for line in lines):
        return text.strip()
    return [images.get(line.strip()) or text_part(line) for line in lines]
