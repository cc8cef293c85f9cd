"""Prompty's first version, as the `prompty` 0.1 package renders it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from registry import jsonfile
from registry.errors import Problem
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt
from registry.formats.files.body import (
    TEMPLATE,
    fault_at,
    media_part,
    outline,
    role_line,
    text_part,
    with_urls,
)
from registry.formats.files.header import Request, function_tool, text_of_file
from registry.formats.files.prompty_file import PromptyFile, require, template_of, undefined
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.stated import StatedModel
from registry.formats.version import Message
from registry.media import BadMedia, Content, Media

_ROLE_LINE = role_line("assistant", "function", "system", "user")
_IMAGE = re.compile(r"""!\[[^\]\[]*+\]\(((?:(?!!\[)[^")\n])*+)\)""")
_IMAGE_INPUT = re.compile(r"\{\{\s*+(\w++)\s*+\}\}")
_MODEL_KEYS = ("azure_deployment", "name", "model")
_MOST_BASES = 10


def read_version(source: SourceFile) -> RenderedVersion:
    files = _with_bases(PromptyFile(source.tree, source.path, is_v1=True))
    file, body = files[0], files[0].body
    bases = {posixpath.basename(base.path): base.body for base in files[1:]}
    engine = ("template", "type") if isinstance(file.raw(("template",)), dict) else ("template",)
    template = template_of(file, engine, bases=bases)
    request = request_of(files)
    samples, needed = _samples(files)
    written = [found for each in files for found in _IMAGE.findall(each.body.text)]
    media = {name[1] for target in written if (name := _IMAGE_INPUT.fullmatch(target.strip()))}
    # The runtime reads an image by its path. Those that this file names are known beforehand.
    named = [*map(_address, written), *(str(samples[name]) for name in media if name in samples)]
    images = {n: _image(file, n) for n in named if n and "{" not in n and not _is_url(n)}
    samples |= {name: images.get(str(samples[name]), samples[name]) for name in media & {*samples}}

    def render(values: Mapping[str, Any], history: History) -> list[Message]:
        require(needed, values)
        rendered = template.render(with_urls(values, media))
        return with_history([*_messages(rendered, body, images)], history)

    read = [path for each in files for path in each.read]
    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable={TEMPLATE: body, **{base.path: base for base in bases.values()}},
        inputs=frozenset(template.variables),
        form=["prompty-v1", type(template).__name__, list(bases), list(images.values())],
        outline=outline(body.text, _ROLE_LINE, "system"),
        defaults=samples,
        media=frozenset(media),
        stated=request.stated(paths=[*read, *filter(None, (i.path for i in images.values()))]),
    )


def _with_bases(file: PromptyFile) -> list[PromptyFile]:
    files = [file]
    while base := (file := files[-1]).get(str, "base"):
        if len(files) > _MOST_BASES:
            raise file.fault(("base",), "these files are each other's base", "Break the circle.")
        files.append(PromptyFile(file.tree, file.file_named(base, ("base",)), is_v1=True))
    return files


def request_of(files: list[PromptyFile]) -> Request:
    """Of a file and its bases, each of which applies under the one before it."""
    request = Request()
    for file in reversed(files):
        if (api := file.known(("model", "api"))) not in (None, "chat"):
            cause = f"the API '{api}' takes no messages"
            raise file.fault(("model", "api"), cause, "Only chat prompts can be tested.")
        request.name_model(file, *(("model", "configuration", key) for key in _MODEL_KEYS))
        key = ("model", "parameters")
        request.add_parameters(file, key, {"tools": ""})
        if tools := [*file.items(*key, "tools")]:
            request.tools = [function_tool(file, k, file.known((*k, "function"))) for k in tools]
    request.model = request.model or _shared_model(files[0])
    return request


def _shared_model(file: PromptyFile) -> StatedModel | None:
    """From the nearest prompty.json, which holds the configuration of the files below it."""
    names = file.path.split("/")[:-1]
    paths = (posixpath.join(*names[:n], "prompty.json") for n in range(len(names), -1, -1))
    if not (path := next(filter(file.tree.is_file, paths), None)):
        return None
    file.read[path] = data = jsonfile.parse(text_of_file(file.tree, path), path, "Correct it.")
    table = data.get("default") if isinstance(data, dict) else None
    found = (table.get(key) for key in _MODEL_KEYS) if isinstance(table, dict) else ()
    name = next((each for each in found if isinstance(each, str) and "${" not in each), None)
    return StatedModel(name, path, 1) if name else None


def _samples(files: list[PromptyFile]) -> tuple[dict[str, Any], dict[str, Problem]]:
    """The default inputs, and those that a case must give because they need the environment."""
    samples, needed = {}, {}
    for file in reversed(files):
        for name in file.get(dict, "sample"):
            samples[name] = file.whole(("sample", name))
            if "${env:" in repr(samples[name]):
                needed[name] = undefined(file, ("sample", name), name)
                del samples[name]
    return samples, needed


def _address(target: str) -> str:
    return target.partition(" ")[0].strip()


def _is_url(address: str) -> bool:
    return address.startswith(("http", "data"))


def _image(file: PromptyFile, written: str) -> Media:
    path, body = file.file_named(written, ()), file.body
    try:
        return Media.of_bytes(file.tree.read(path) or b"", path, path)
    except BadMedia as error:
        raise fault_at(body, body.text.find(written), str(error), "Use a PNG or JPEG.") from error


def _messages(rendered: str, body: Excerpt, images: Mapping[str, Media]) -> Iterator[Message]:
    before, *pieces = re.split(_ROLE_LINE, rendered)
    turns = [*zip(pieces[::2], pieces[1::2], strict=True)]
    turns = [("system", before), *turns] if before.strip() else turns
    for number, (role, text) in enumerate(turns, 1):
        if text.strip():
            yield {"role": role.lower(), "content": _content(text.strip(), body, images)}
        elif number < len(turns):
            cause = f"the {role} message is empty, so Prompty v1 fails or mixes up the roles"
            written = [m.start() for m in re.finditer(_ROLE_LINE, body.text) if m[1] == role]
            raise fault_at(body, written[0] if written else 0, cause, "Give it some text.")


def _content(text: str, body: Excerpt, images: Mapping[str, Media]) -> Content:
    """Markdown's images become parts, also those that an input brings."""
    pieces = _IMAGE.split(text)
    parts = []
    for number, piece in enumerate(pieces):
        if number % 2 == 0:
            parts += [text_part(piece.strip())] if piece.strip() else []
        elif (address := _address(piece)) in images or _is_url(address):
            parts.append(images[address].part if address in images else media_part(address))
        else:
            cause = f"Prompty v1 would read the image '{address[:60]}' from the disk"
            fix = "Give a URL, or place the image as ![…]({{name}}), with one input as its path."
            raise fault_at(body, body.text.find("!["), cause, fix)
    return parts if len(pieces) > 1 else text
