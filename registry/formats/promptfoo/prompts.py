"""A suite's prompts: where each one's text is, and how it becomes messages."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from registry.errors import InvalidFiles
from registry.formats.data.keys import JSON, strings_in
from registry.formats.data.yaml_keys import FORMAT as YAML
from registry.formats.excerpts import Excerpt, Span, WholeFile, whole_file
from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo.files import (
    DATA,
    FILE,
    Item,
    Place,
    SuiteFiles,
    is_glob,
    is_reference,
    script_of,
)
from registry.formats.promptfoo.nunjucks import BadTemplate, Template, prompt_template, template
from registry.formats.version import Message
from registry.media import text_of
from registry.yamlcore import CoreDocument

AFFIXES = ("__prefix", "__suffix")  # a test's options, which reach the prompt as inputs
_FILE_NAME = re.compile(r"[^\n{}]*\.(txt|md|j2|jsonl?|ya?ml|csv|sh|bash|pl)")
_REMOTE = re.compile(r"exec:|(langfuse|portkey|helicone)://")
_LIKE_JSON = re.compile(r"""\{.*\}|\[\s*(["{\[\d-].*|(true|false|null).*)?\]""", re.DOTALL)


@dataclass(frozen=True)
class Prompt:
    """One of a suite's prompts. Only the chosen one is compiled."""

    raw: str  # the template, as promptfoo holds it
    place: Place
    excerpts: Callable[[], dict[str, Excerpt]] = dict
    file: str = ""  # from the config's folder
    label: str = ""
    id: str = ""
    config: Mapping[str, Item] = field(default_factory=dict)
    unsupported: str = ""

    @property
    def names(self) -> list[str]:
        return [name for name in (self.label or self.file or self.raw, self.id) if name]

    @cached_property
    def _json(self) -> list[Any]:
        with suppress(ValueError):
            return [js.parse(self.raw)]
        return []

    @property
    def is_json(self) -> bool:
        """Each of its strings is then rendered alone, so a value needs no escaping."""
        return bool(self._json)

    @cached_property
    def templates(self) -> dict[str, Template]:
        """By their text. Raises InvalidFiles."""
        texts = [text for _, text in strings_in(self._json)] if self.is_json else [self.raw]
        found = {}
        for text in texts:
            with self._errors_placed(text):
                found[text] = template(text) if self.is_json else prompt_template(text)
        return found

    @property
    def outline(self) -> tuple[tuple[str, str], ...]:
        with suppress(InvalidFiles):
            return tuple((m["role"], text_of(m["content"])) for m in self._as_messages(self.raw))
        return (("user", self.raw),)

    def messages(self, values: Mapping[str, Any]) -> list[Message]:
        """Raises InvalidFiles."""
        prefix, suffix = (js.string(values.get(name, "")) for name in AFFIXES)
        if self.is_json and not (prefix or suffix):
            return self._checked(self._filled(self._json[0], values))
        with self._errors_placed(self.raw):
            return self._as_messages(prefix + prompt_template(self.raw).render(values) + suffix)

    def _filled(self, data: Any, values: Mapping[str, Any]) -> Any:
        if isinstance(data, str):
            with self._errors_placed(data):
                return self.templates[data].render(values)
        if isinstance(data, dict):
            return {key: self._filled(item, values) for key, item in data.items()}
        return [self._filled(item, values) for item in data] if isinstance(data, list) else data

    def _as_messages(self, text: str) -> list[Message]:
        trimmed = text.strip(js.SPACE)
        try:
            if trimmed.startswith("- role:"):
                return self._checked(CoreDocument(text, self.place.path).data)
            return self._checked(js.parse(text))
        except ValueError as error:
            if _LIKE_JSON.fullmatch(trimmed):
                cause = f"the rendered prompt looks like JSON, but is not: {error}"
                raise self.place.fault(cause, "Write each value as {{ name | dump }}.") from error
        return [{"role": "user", "content": text}]

    def _checked(self, data: Any) -> list[Message]:
        def is_message(each: Any) -> bool:
            if not (isinstance(each, dict) and isinstance(each.get("role"), str)):
                return False
            return isinstance(each.get("content"), str | list) or "tool_calls" in each

        if not (isinstance(data, list) and data and all(map(is_message, data))):
            cause = "the prompt is JSON or YAML, but not a list of chat messages"
            raise self.place.fault(cause, "Give each message a role and a content.")
        return [{**message, "content": message.get("content")} for message in data]

    @contextmanager
    def _errors_placed(self, text: str) -> Iterator[None]:
        try:
            yield
        except BadTemplate as error:
            place = self.place
            for excerpt in self.excerpts().values():
                if (start := excerpt.text.find(text)) >= 0:
                    line = excerpt.text.count("\n", 0, start) + error.line
                    place = Place(excerpt.path, excerpt.source_line(line))
            raise place.fault(
                str(error), "Write it with the tags that docs/promptfoo.md lists."
            ) from error


class _PartOfFile(WholeFile):
    """One of several prompts in a text file."""

    def replace(self, source: str, excerpt: Excerpt, text: str) -> str:
        return source[: excerpt.span.start] + text + source[excerpt.span.end :]


def listed_prompts(files: SuiteFiles, config: Item) -> list[Prompt]:
    """Raises InvalidFiles."""
    written = config["prompts"]
    if isinstance(written.value, dict):  # from a path to its label
        labelled = written.table("prompts").items()
        return [
            replace(prompt, label=str(item.value))
            for path, item in labelled
            for prompt in _from(files, Item(path, item.place))
        ]
    prompts: list[Prompt] = []
    for item in written.each():
        if not isinstance(item.value, dict):
            prompts += _from(files, item)
            continue
        for prompt in _from(files, item["raw"] if item["raw"].value else item["id"]):
            label, id = (str(item[key].value or "") for key in ("label", "id"))
            # promptfoo drops the config of a prompt that it reads from such a file.
            own = {} if prompt.file.endswith((".txt", ".md")) else item["config"].table("config")
            prompts.append(replace(prompt, label=label, id=id, config=own))
    return prompts


def _from(files: SuiteFiles, item: Item) -> list[Prompt]:
    if not isinstance(text := item.value, str):
        fix = "Write its text, or name its file with file://."
        raise item.place.fault(f"a prompt cannot be {text!r:.60}", fix)
    if _REMOTE.match(text) or (script_of(text) and "{{" not in text):
        return [Prompt(text, item.place, file=text.removeprefix(FILE), unsupported=text)]
    paths = []
    if is_reference(text) or _FILE_NAME.fullmatch(text):
        paths = files.paths(text, item.place)
    elif is_glob(text) and not re.search(r"\s|\{\{", text):
        paths = files.matching(text, item.place)
    if paths:
        return [prompt for path in paths for prompt in _in_file(files, path)]
    return [
        Prompt(text, item.place, lambda: {"prompt": _string_at(files, item)} if item.key else {})
    ]


def _in_file(files: SuiteFiles, path: str) -> list[Prompt]:
    text, file = files.text(path), posixpath.relpath(path, files.folder or ".")
    whole = Prompt(text, Place(path), lambda: {"prompt": whole_file(path, text)}, file)
    if path.endswith((".md", ".j2")):
        return [whole]
    if path.endswith(DATA):
        try:
            item = files.data(path)
        except InvalidFiles:  # a template that is JSON or YAML only once it is rendered
            return [whole]
        if path.endswith(".json") and not whole.is_json:
            return [whole]
        raw = js.stringify(files.inlined(item.value, item.place))
        return [replace(whole, raw=raw, excerpts=lambda: _message_texts(files, item))]
    if not path.endswith((".txt", ".jsonl")):
        return [replace(whole, unsupported=file)]
    between = r"(?m)^[^\S\n]*---[^\S\n]*(?:\n|\Z)" if path.endswith(".txt") else r"(?<=\n)"
    cuts = [0, *(edge for match in re.finditer(between, text) for edge in match.span()), len(text)]
    spans = [
        Span(path, a, b) for a, b in zip(cuts[::2], cuts[1::2], strict=True) if text[a:b].strip()
    ]
    if len(spans) == 1 and len(cuts) == 2:
        return [replace(whole, raw=text.strip(js.SPACE))]
    return [_part(text, span, file) for span in spans]


def _part(source: str, span: Span, file: str) -> Prompt:
    excerpt = Excerpt(_PartOfFile(), source, span, source[span.start : span.end], key="prompt")
    place = Place(span.path, source.count("\n", 0, span.start) + 1)
    return Prompt(excerpt.text.strip(js.SPACE), place, lambda: {"prompt": excerpt}, file)


def _string_at(files: SuiteFiles, item: Item) -> Excerpt:
    path = item.place.path
    format = JSON if path.endswith(".json") else YAML
    return format.excerpt(files.text(path), path, files.data(path).value, item.key)


def _message_texts(files: SuiteFiles, messages: Item) -> dict[str, Excerpt]:
    """By role and number, so that each pairs with base's after a message is added."""
    found: dict[str, Excerpt] = {}
    seen: Counter[str] = Counter()
    for message in messages.each():
        content, role = message["content"], str(message["role"].value)
        for item in (part["text"] if part is not content else part for part in content.each()):
            if isinstance(item.value, str):
                seen[role] += 1
                path = is_reference(item.value) and files.path(item.value, item.place)
                excerpt = whole_file(path, files.text(path)) if path else _string_at(files, item)
                found[f"{role} {seen[role]}"] = excerpt
    return found or {"prompt": whole_file(messages.place.path, files.text(messages.place.path))}
