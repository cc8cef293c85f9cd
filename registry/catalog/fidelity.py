"""Signs that a `source` does not give what the application sends."""

import re
from collections.abc import Iterator

from registry.catalog.prompts import PromptFolder
from registry.errors import Problem
from registry.formats import CODE_ENDINGS, KEYED_ENDINGS
from registry.formats.code.prose import OTHER_LANGUAGES
from registry.formats.version import TextPart

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?:#.*\n|\s*\n)*[\w.\"-]+ *[:=](?s:.*?)\n\1[ \t]*(\n|\Z)"
)
_NAME = r"[^\W\d][\w.]*"
# Placeholders, by the syntax that fills them. None fills the last kind.
_PLACEHOLDERS = {
    "jinja": re.compile(rf"\{{\{{ *\$?({_NAME}) *\}}\}}"),
    "format": re.compile(rf"(?<![{{$\\])\{{({_NAME})\}}(?!\}})"),
    "": re.compile(rf"\$\{{({_NAME})\}}|%\(({_NAME})\)[sd]"),
}
_QUOTED_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")


def unfaithful(prompt: PromptFolder) -> Iterator[Problem]:
    """Code, front matter and unfilled placeholders in what is sent. The prompt must load."""
    if not prompt.config.source:
        return
    version = prompt.version(None)
    given = {name for case in prompt.cases for name in case.input} | version.variables
    for part in (part for message in version.messages for part in message.text_parts):
        if not part.excerpt.path.startswith(f"{prompt.folder}/"):
            problem = _not_a_prompt(part) or _unfilled(part, given)
            yield from [problem] if problem else ()


def _not_a_prompt(part: TextPart) -> Problem | None:
    path, text = part.excerpt.path, part.excerpt.text
    if text != part.excerpt.source:
        return None
    if path.lower().endswith((*CODE_ENDINGS, *OTHER_LANGUAGES)):
        fix = f"Name the constant, as in {path}#NAME, or use command: see docs/sources.md."
        return Problem(path, 1, "the whole file is sent as the prompt, code included", fix)
    if path.lower().endswith(KEYED_ENDINGS):
        fix = f"Name the key that holds the text, as in {path}#KEY, or set source.file."
        return Problem(path, 1, "the whole file is sent as the prompt, keys included", fix)
    if _FRONT_MATTER.match(text):
        fix = "Set source.file in its place, or source.function if the application removes it."
        return Problem(path, 1, "the front matter is sent as part of the prompt", fix)
    return None


def _unfilled(part: TextPart, given: set[str]) -> Problem | None:
    """A text that has inputs of its own may well show other braces on purpose, as examples."""
    template = part.template
    text = _QUOTED_CODE.sub(lambda code: code[0] * any(n in code[0] for n in given), template.text)
    is_computed = template.syntax == "plain" and bool(template.variables)
    for syntax, pattern in _PLACEHOLDERS.items():
        if syntax == template.syntax or (is_computed and syntax == "format"):
            continue
        for found in pattern.finditer(text):
            if found[found.lastindex or 0] in given or not template.variables:
                excerpts = (part.excerpt, *part.uses.values())
                holder = next((each for each in excerpts if found[0] in each.text), part.excerpt)
                line, _ = holder.place(max(0, holder.text.find(found[0])))
                fix = f'Set syntax = "{syntax}" under [source]' if syntax else "Use source.function"
                cause = f"{found[0]} is sent as it is, with nothing filled in"
                return Problem(holder.path, line, cause, f"{fix} if the application fills it.")
    return None
