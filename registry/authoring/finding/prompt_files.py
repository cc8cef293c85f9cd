"""Other tools' prompt files. Where an ending is shared with other files, the content decides."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from registry.authoring.finding.search import Candidate, Kind, Search
from registry.errors import InvalidFiles, invalid
from registry.formats import Locator
from registry.formats.conversations import format_of

_FIRST_ROLE_LINE = re.compile(
    r"(?is)(?:\s|\{#.*?#\}|\{%.*?%\})*+#?[ \t]*+(?:system|user|assistant)[ \t]*+:[ \t]*+\n"
)
_SEMANTIC_KERNEL = re.compile(
    r"(?m)^execution_settings:|^template_format: *+(?:semantic-kernel|handlebars|liquid)"
    r"|^input_variables:\s*+- *+name:|\{\{ *+\$\w"
)
_FLOWS = ("flow.dag.yaml", "flow.flex.yaml")


def _format(search: Search, place: Locator) -> str | None:
    if place.key or not (guess := format_of(place.path)):
        return None
    text = search.tree.text(place.path) or ""

    def has(key: str) -> bool:
        return bool(re.search(rf"(?m)^{key}:", text))

    match guess:
        case "promptflow":
            return guess if _FIRST_ROLE_LINE.match(text) else None
        case "dotprompt":  # other tools use this ending for plain text with {name} in it
            return guess if re.search(r"(?m)^---\s*$|\{\{", text) else None
        case "prompty":
            beside = search.tree.entries(posixpath.dirname(place.path))
            return "promptflow" if any(name in beside for name in _FLOWS) else guess
        case "semantic-kernel" if not place.path.lower().endswith(".txt"):
            if has("messages") and has("(?:modelParameters|testData|evaluators|responseFormat)"):
                return "github-models"
            return guess if has("template") and _SEMANTIC_KERNEL.search(text) else None
        case "github-models":
            return guess if has("(?:messages|template)") else None
    return guess


def _is_partial(place: Locator) -> bool:
    return format_of(place.path) == "dotprompt" and posixpath.basename(place.path)[0] == "_"


def _claims(search: Search, place: Locator) -> bool:
    return _is_partial(place) or _format(search, place) is not None


def _candidates(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    for place in places:
        if not _is_partial(place):
            format = _format(search, place) or ""
            folder, name = posixpath.split(place.path)
            yield Candidate(
                {"file": place},
                {} if format == format_of(place.path) else {"format": format},
                posixpath.basename(folder) if name.lower() == "skprompt.txt" else "",
            )
        elif search.asked:
            fix = "Register a prompt that includes it, and it is tested with that."
            yield invalid(place.path, None, "this is a partial, not a whole prompt", fix)


PROMPT_FILES = Kind(_claims, _candidates)
