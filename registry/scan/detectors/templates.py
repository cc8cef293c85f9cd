"""Finds template syntax errors. The file's format selects the parser, and nothing is rendered."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from registry import limits
from registry.scan.document import Document
from registry.scan.findings import Hit

if TYPE_CHECKING:
    from jinja2 import Environment

Fault = tuple[int, str] | None  # a line and a cause

_HANDLEBARS_TAG = (
    r"(?s)\\\{\{|\{\{\{\{[^/].*?(?:\{\{\{\{/|\Z)|\{\{~?!--.*?(?:--~?\}\}|\Z)|\{\{~?!.*?(?:\}\}|\Z)"
    r"|\{\{~?\s*+(?P<sign>[#^/]?)[>*]?\s*+(?P<name>[^\s{}~(]*+)(?P<rest>(?:[^{}]|\{(?!\{))*+)"
    r"(?P<close>\}\})?"
)
# Most templates have only plain variables, and can be checked without importing Jinja.
_PLAIN_VARIABLE = r"\{\{ ?(?!not\b)[a-zA-Z_]\w*+(?:\.[a-zA-Z_]\w*+)*+ ?\}\}"


def detect(document: Document) -> Iterator[Hit]:
    parse = _PARSERS.get(document.profile.syntax)
    if parse and (fault := parse(document.source)):
        start = document.line_start(fault[0])
        end = start + len(document.after(start, 200))
        yield Hit("broken-template", start, end, f"Broken template: {fault[1].rstrip('.')}")


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _too_large(text: str) -> Fault:
    if len(text) > limits.TEMPLATE_BYTES:
        return 1, f"it is larger than the limit of {limits.TEMPLATE_BYTES // limits.MIB} MiB"
    return None


@cache
def _environment() -> "Environment":
    from jinja2 import Environment

    return Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", "jinja2.ext.i18n"])


def _jinja(text: str) -> Fault:
    if "{" not in text or not re.search(r"\{[{%#]", re.sub(_PLAIN_VARIABLE, " ", text)):
        return None
    from jinja2 import TemplateSyntaxError

    try:
        if fault := _too_large(text):
            return fault
        _environment().parse(text)
    except TemplateSyntaxError as error:
        # Jinja quotes the token that it stumbled on, which may be part of a secret.
        return error.lineno, re.sub(r"'\w*\d\w*'|'\w{17,}'", "other text", error.message or "")
    except (RecursionError, ValueError):
        return 1, "it nests too deeply, or holds a number with too many digits"
    return None


def _handlebars(text: str) -> Fault:
    opened: list[re.Match[str]] = []
    for tag in re.finditer(_HANDLEBARS_TAG, text) if "{{" in text else ():
        if tag["sign"] is None:
            continue
        # Braces that name nothing are left alone, and those in a quoted argument end the match.
        is_named = tag["name"] and "\n" not in text[tag.start() : tag.start("name")]
        if is_named and not tag["close"] and not re.search("[\"']", tag["rest"]):
            return _line_at(text, tag.start()), "'{{' is never closed"
        if tag["sign"] == "/":
            if not opened or opened.pop()["name"] != tag["name"]:
                return _line_at(text, tag.start()), "this tag closes a block that is not open"
        elif tag["sign"] and is_named:
            opened.append(tag)
    return (_line_at(text, opened[-1].start()), "this block is never closed") if opened else None


def _split_front_matter(text: str) -> tuple[str, str]:
    """Split off the front matter. The body is padded with empty lines to keep its line numbers."""
    match = re.match(r"(?:#.*+\n|\s)*+---[ \t]*+\n(?:.*+\n)*?[ \t]*+---[ \t]*+(?:\n|\Z)", text)
    front = match[0] if match else ""
    return front, "\n" * front.count("\n") + text[len(front) :]


def _dotprompt(text: str) -> Fault:
    return _handlebars(_split_front_matter(text)[1])


def _prompty(text: str) -> Fault:
    front, body = _split_front_matter(text)
    is_mustache = re.search(
        r"(?i)\b(?:template|format|kind|type): *+['\"]?(?:mustache|handlebars)", front
    )
    return _handlebars(body) if is_mustache else _jinja(body)


def _github_models(text: str) -> Fault:
    """YAML whose `{{name}}` is replaced as plain text, so only the YAML can be broken."""
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                return 1, f"values nest over {limits.NESTING} levels deep"
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        return mark.line + 1 if mark else 1, f"invalid YAML: {error.problem}"
    except (yaml.YAMLError, UnicodeError):
        return 1, "invalid YAML: it holds a control character"
    return None


def _format(text: str) -> Fault:
    for match in re.finditer(r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*+\})*+\}|([{}])", text):
        if brace := match[1]:
            return _line_at(text, match.start()), f"a single '{brace}'; write a literal one twice"
    return None


_PARSERS = {
    "jinja": _jinja,
    "dotprompt": _dotprompt,
    "prompty": _prompty,
    "github-models": _github_models,
    "format": _format,
}
