"""Reads the fields of an answer in JSON, YAML or XML: `format` under `[output]`."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from registry import limits
from registry.checks.extraction import NoJson, extract_json, parse_json, without_reasoning
from registry.errors import InvalidFiles

AnswerFormat = Literal["json", "yaml", "xml"]

_FENCE = re.compile(r"^( {0,3})```[ \t]*(\w*)[ \t]*\r?$", re.MULTILINE)
_XML_TOKEN = re.compile(
    r"<!\[CDATA\[(?P<raw>.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<[?!][^<>]*>"
    r"|<(?P<closes>/?)(?P<name>[^\W\d][\w:.-]*+)"
    r"""(?P<attributes>(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))*+)\s*+(?P<empty>/?)>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


def extract(text: str, format: AnswerFormat, schema: dict[str, Any] | None = None) -> Any:
    """The answer as JSON-like data. Raises NoJson, whose message says why there is none."""
    if format == "json":
        return extract_json(text)
    text = without_reasoning(text)
    return _from_yaml(text) if format == "yaml" else _from_xml(text, schema or {})


def _from_yaml(text: str) -> Any:
    from registry.yamlcore import CoreDocument

    found = []
    for candidate in list(_yaml_blocks(text)) or [text]:
        try:
            found.append(CoreDocument(candidate, "").data)
        except InvalidFiles as error:
            problem = error.problems[0]
            raise NoJson(f"{problem.cause} (line {problem.line})") from error
    if not isinstance(found[0], dict | list):
        raise NoJson("the answer holds no YAML mapping or list")
    if any(other != found[0] for other in found):
        raise NoJson("the answer holds several different YAML values")
    return found[0]


def _yaml_blocks(text: str) -> Iterator[str]:
    """Code blocks marked as YAML, or unmarked. An indented fence belongs to a value."""
    opening, start = None, 0
    for fence in _FENCE.finditer(text):
        if opening is None and not fence[1]:
            opening, start = fence, fence.end()
        elif opening and not (fence[1] or fence[2]):
            if opening[2].lower() in ("", "yaml", "yml"):
                yield text[start : fence.start()]
            opening = None
    if opening and text[start:].strip():  # the model never closed it
        yield text[start:]
    elif opening and not _FENCE.search(text, 0, opening.start()):  # the prompt opened it
        yield text[: opening.start()]


class XmlText(str):
    """XML has no types, so this text also equals the number or boolean that it spells."""

    __slots__ = ()

    @property
    def value(self) -> Any:
        with suppress(NoJson):
            return parse_json(self.lower())
        return self


class XmlRoot(dict[str, Any]):
    """The fields inside an answer's only outer element, whose name a path may also start with."""

    name = ""


@dataclass
class _Element:
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)


def _from_xml(text: str, schema: dict[str, Any]) -> dict[str, Any]:
    outer = _parse_xml(text)
    if not outer.children:
        raise NoJson("the answer holds no XML element")
    root, *others = outer.children
    if others or not root.children or root.name in schema.get("properties", {}):
        return _fields(outer, schema, schema)
    inside = XmlRoot(_fields(root, schema, schema))
    inside.name = root.name
    return inside


def _parse_xml(text: str) -> _Element:
    """Models write prose around elements and a bare & inside them, which XML parsers refuse.

    No entity is ever defined or fetched.
    """
    opened, position = [_Element("")], 0
    for token in _XML_TOKEN.finditer(text):
        opened[-1].text += [_unescaped(text[position : token.start()]), token["raw"] or ""]
        position, name = token.end(), token["name"]
        if name and token["closes"]:
            if name != opened[-1].name:
                wanted = f", where </{opened[-1].name}> is due" if len(opened) > 1 else ""
                raise NoJson(f"invalid XML: a stray </{name}>{wanted}")
            opened.pop()
        elif name:
            pairs = _ATTRIBUTE.findall(token["attributes"])
            element = _Element(name, {key: _unescaped(quoted[1:-1]) for key, quoted in pairs})
            opened[-1].children.append(element)
            opened += [] if token["empty"] else [element]
            if len(opened) > limits.NESTING:
                raise NoJson("the XML is nested too deeply")
    if len(opened) > 1:
        raise NoJson(f"invalid XML: <{opened[-1].name}> is never closed")
    return opened[0]


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _fields(element: _Element, schema: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
    """Attributes and children by name. A name that is repeated gives a list."""
    groups = {name: [_Element(name, text=[text])] for name, text in element.attributes.items()}
    for child in element.children:
        groups.setdefault(child.name, []).append(child)
    properties = _resolved(schema, whole).get("properties", {})
    return {
        name: _value(group, _resolved(properties.get(name), whole), whole)
        for name, group in groups.items()
    }


def _value(group: list[_Element], schema: dict[str, Any], whole: dict[str, Any]) -> Any:
    """The elements of one name, as the type that their schema asks for."""
    kind, element = schema.get("type"), group[0]
    kinds, text = kind if isinstance(kind, list) else [kind], "".join(element.text).strip()
    if "array" in kinds or len(group) > 1:
        each = _resolved(schema.get("items"), whole)
        names = {child.name for child in element.children}
        # <tags><tag>a</tag><tag>b</tag></tags> wraps its items, and <tags/> has none.
        wraps = len(names) <= 1 and not (text or element.attributes)
        if len(group) == 1 and wraps and names.isdisjoint(each.get("properties", ())):
            group = element.children
        return [_value([item], each, whole) for item in group]
    if element.children or (element.attributes and (kind is None or "object" in kinds)):
        own = {"text": XmlText(text)} if text and not element.children else {}
        return own | _fields(element, schema, whole)
    if "null" in kinds and not text:
        return None
    typed = "string" not in kinds and {"integer", "number", "boolean"} & set(kinds)
    return XmlText(text).value if typed else XmlText(text)


def _resolved(schema: Any, whole: dict[str, Any]) -> dict[str, Any]:
    """A schema with its `$ref` followed, and its `anyOf` read as "this or null"."""
    for _ in range(limits.NESTING):
        match schema:
            case {"$ref": str(reference)}:
                schema = whole
                for key in reference.split("/")[1:]:
                    schema = schema.get(key) if isinstance(schema, dict) else None
            case {"anyOf": [first, *_]}:
                schema = first
            case _:
                break
    return schema if isinstance(schema, dict) else {}
