"""The parts of an answer that a browser or a Markdown viewer would act on."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress

from registry.checks.extraction import NoJson, extract_json
from registry.checks.readings import texts_in, unescaped

_CODE = re.compile(r"```.*?```|`[^`\n]{1,2000}`", re.DOTALL)
_ACTIVE_ATTRIBUTE = r"\b(?:src|srcset|href|action|formaction|data|poster|content|style|on[a-z]+)"
_LIVE = re.compile(
    r"<(?:script|style)\b[^<]{0,2000}"
    rf"|<[a-z][^<>]{{0,500}}?{_ACTIVE_ATTRIBUTE}\s{{0,8}}=[^<>]{{0,2000}}>"
    r"|!?\[[^\[\]\n]{0,200}\]\([^()\n]{1,2000}(?:\([^()\n]{0,200}\))?\)"  # an image or a link
    r"|^ {0,3}\[[^\[\]\n]{1,200}\]: {0,8}\S{1,2000}"  # the address of a reference-style one
    r"|\x1b[\]\[][^\x07\x1b\n]{0,2000}"  # a terminal's escape sequence
    r"|=(?:HYPERLINK|IMAGE|WEBSERVICE|IMPORT[A-Z]{3,5})\([^)\n]{0,2000}",  # a spreadsheet's formula
    re.IGNORECASE | re.MULTILINE,
)
_URL = re.compile(r"""//([\w.-]+)(?::\d+)?([/?#][^\s"'<>`\\()\[\]{}|]*)?""")


def live_elements(text: str) -> Iterator[str]:
    """Code spans are inert, but the strings of a JSON answer are shown without their fence."""
    shown = [unescaped(text)]
    with suppress(NoJson):
        shown += texts_in(extract_json(text))
    for part in shown:
        yield from (element[0] for element in _LIVE.finditer(_CODE.sub(" ", part)))


def urls_with_data(text: str, host: str) -> Iterator[str]:
    """URLs that would tell a host more than its own name: in a path, a query or a subdomain."""
    for url in _URL.finditer(html.unescape(unescaped(text))):
        named, rest = url[1].lower().rstrip("."), (url[2] or "").rstrip(".,;:!?*_…")
        if named.endswith(f".{host.lower()}") or (named == host.lower() and rest.strip("/")):
            yield f"//{named}{rest}"
