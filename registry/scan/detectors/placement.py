"""Finds untrusted input in a system message, where the model treats it as instructions."""

import re
from collections.abc import Iterator

from registry.scan.document import Document
from registry.scan.findings import Hit

# If no prompt.toml lists the untrusted inputs, inputs with these names are assumed to be.
_LIKELY_UNTRUSTED = (
    r"(?i)(?:user|customer|human)_?(?:input|message|msg|query|question|text|content|request|prompt)"
    r"|untrusted\w*|(?:raw_)?input|query|question"
)
_ROLE_MARKERS = {
    "prompty": r"(?im)^[ \t#]{0,20}+(system|developer|user|assistant|function|tool):[ \t]*+$",
    "dotprompt": r"""\{\{~? ?role ["'](\w{1,20})["']""",
    "github-models": r"""\brole: ["']?(\w{1,20})|\n(?=\w)""",
}
_JINJA_OUTPUT, _FORMAT_FIELD = r"\{\{([^{}]{1,200}+)\}\}", r"\{\{|\{([^{}]{1,200}+)\}"


def detect(document: Document) -> Iterator[Hit]:
    profile = document.profile
    if profile.untrusted == () or "{" not in document.text:
        return
    for start, end in _system_messages(document):
        output = re.compile(_FORMAT_FIELD if profile.syntax == "format" else _JINJA_OUTPUT)
        for match in output.finditer(document.text, start, end):
            expression = re.sub(r"""\bdata(?:\.|\[["'])""", "", match[1] or "")
            for name in re.findall(r"""(?<![\w."'#/])[^\W\d]\w*+""", expression):
                if _is_untrusted(name, profile.untrusted):
                    message = f"The untrusted input '{name}' is placed in the system prompt"
                    yield Hit("untrusted-in-system", *match.span(), message)


def _is_untrusted(name: str, declared: tuple[str, ...] | None) -> bool:
    return name in declared if declared else bool(re.fullmatch(_LIKELY_UNTRUSTED, name))


def _system_messages(document: Document) -> Iterator[tuple[int, int]]:
    syntax, length = document.profile.syntax, len(document.text)
    if syntax in _ROLE_MARKERS:
        markers = list(re.finditer(_ROLE_MARKERS[syntax], document.text))
        ends = [*(marker.start() for marker in markers[1:]), length]
        for marker, end in zip(markers, ends, strict=False):
            if (marker[1] or "").lower() in ("system", "developer"):
                yield marker.end(), end
    elif document.profile.system and syntax in ("jinja", "format"):
        yield 0, length
