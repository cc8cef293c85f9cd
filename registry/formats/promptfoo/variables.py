"""A test's variables: lists that multiply it, files, and references to each other.

All of that is resolved here, so the prompt gets plain values, like any other prompt's inputs.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from registry import limits
from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo.files import FILE, Item, SuiteFiles, is_reference, script_of
from registry.formats.promptfoo.nunjucks import BadTemplate, prompt_template
from registry.media import EXTENSIONS, BadMedia, Media

Variables = Mapping[str, Item]
_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ROUNDS = 5  # promptfoo replaces one name in each variable, this many times
_NOT_TEXT = re.compile(r".*\.(pdf|bmp|svg|tiff?|mp[34]|wav|ogg|flac|m4a|webm|mov|avi|mkv)", re.I)


def variables_of(files: SuiteFiles, written: Item) -> dict[str, Item]:
    """`vars` is a table, or names files that hold one."""
    if not isinstance(written.value, str | list):
        return files.followed(written).table("vars")
    found: dict[str, Item] = {}
    for item in written.each():
        folder = posixpath.dirname(item.place.path)
        for path in files.paths(str(item.value), item.place, folder):
            found |= files.data(path).table("vars")
    return found


def combinations(files: SuiteFiles, variables: Variables) -> Iterator[Variables]:
    """A list of strings, or a glob, gives a test for each of its values."""
    choices = [_choices(files, item) for item in variables.values()]
    if prod(map(len, choices)) > limits.SUITE_TESTS:
        cause = f"these lists multiply to over {limits.SUITE_TESTS:,} tests"
        raise next(iter(variables.values())).place.fault(cause, "Shorten them.")
    return (dict(zip(variables, chosen, strict=True)) for chosen in product(*choices))


def _choices(files: SuiteFiles, item: Item) -> list[Item]:
    if is_reference(item.value) and not script_of(item.value):
        paths = (
            posixpath.relpath(p, files.folder or ".") for p in files.paths(item.value, item.place)
        )
        return [replace(item, value=FILE + path) for path in paths]
    is_texts = isinstance(item.value, list) and item.value and isinstance(item.value[0], str)
    return item.each() if is_texts else [item]


def unsupported_in(variables: Variables) -> str:
    for name, item in variables.items():
        if isinstance(item.value, str) and item.value.startswith((FILE, "package:")):
            if script_of(item.value) or not is_reference(item.value):
                return f"the variable '{name}', which code computes ({item.place})"
            if _NOT_TEXT.fullmatch(item.value):
                return f"the type of file in the variable '{name}' ({item.place})"
    return ""


def loaded(files: SuiteFiles, item: Item) -> Any:
    """Raises InvalidFiles."""
    if not is_reference(value := item.value):
        return value.removesuffix("\n") if isinstance(value, str) else value
    path = files.path(value, item.place)
    if path.endswith((".yaml", ".yml")):
        return js.stringify(files.data(path).value)
    if not path.lower().endswith(EXTENSIONS):
        return files.text(path).strip(js.SPACE)
    try:
        return Media.of_bytes(files.tree.read(path) or b"", path, path)
    except BadMedia as error:
        raise item.place.fault(str(error), "Name an image.") from error


def linked(values: Mapping[str, Any]) -> dict[str, Any]:
    """With each `{{name}}` in a value replaced, as assertions and JSON prompts see them."""
    found = dict(values)
    for _, (key, value) in product(range(_ROUNDS), values.items()):
        match = _NAME.search(found[key]) if isinstance(value, str) else None
        if match and match[1] in found:
            text = match.string[: match.start()] + js.string(found[match[1]])
            if len(text) > limits.TEMPLATE_OUTPUT_CHARACTERS:
                raise BadTemplate(f"the variable '{key}' grows past the limit on its size")
            found[key] = text + match.string[match.end() :]
    return found


def rendered(value: Any, values: Mapping[str, Any]) -> Any:
    """As a text prompt sees a value: as a template, unless it prints a name that is undefined."""
    is_template = isinstance(value, str) and _printed_names(value) <= values.keys()
    return prompt_template(value).render(values) if is_template else value


def filled(text: str, inputs: Mapping[str, Any], in_json: bool) -> Any:
    """A text of the prompt, with the inputs that it names. They are never read as templates."""
    if not in_json and _printed_names(text) <= inputs.keys():
        return prompt_template(text).render(inputs)
    return _NAME.sub(lambda name: js.string(inputs.get(name[1], name[0])), text, _ROUNDS)


def _printed_names(text: str) -> set[str]:
    return set(re.findall(r"\{\{-?\s*([A-Za-z_]\w*)", text)) - {"env"}
