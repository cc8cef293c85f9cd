"""Prompty (`.prompty`): what its two versions share, and which of them a file is in."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from registry import jsonfile, limits
from registry.errors import InvalidFiles, Problem, invalid
from registry.formats.excerpts import Excerpt
from registry.formats.files.body import body_of, fault_at
from registry.formats.files.handlebars import Dialect, HandlebarsTemplate
from registry.formats.files.header import Header, Key, text_of_file
from registry.formats.files.jinja import JinjaTemplate
from registry.formats.promptfoo import nunjucks
from registry.tree.base import Tree, join, within
from registry.yamlfile import Document

# The runtimes end the front matter at the next delimiter, even in the middle of a line.
_FRONT_MATTER = re.compile(r"(?ms)^[^\S\n]*+(?:---|\+\+\+)(.*?)(?:---|\+\+\+)(?:[ \t]*+\n)?")
_REFERENCE = re.compile(r"(?is)\$\{(env|file):(.*)\}")
_MUSTACHE = Dialect(
    lambda value: str(value) if value or value == 0 else "",
    escapes=str.maketrans({"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;"}),
    is_mustache=True,
)


class FromEnvironment:
    """The value of `${env:NAME}` where it has no default. The environment is never read."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"${{env:{self.name}}}"


class PromptyFile(Header):
    """Follows `${file:…}` only for the keys that are read, so never for a connection."""

    def __init__(self, tree: Tree, path: str, is_v1: bool | None = None) -> None:
        text = text_of_file(tree, path)
        if not (match := _FRONT_MATTER.search(text)):
            raise invalid(path, 1, "the file has no front matter", "Put it between lines of ---.")
        super().__init__(Document("\n" * text.count("\n", 0, match.start(1)) + match[1], path))
        self.tree, self.body = tree, body_of(path, text, match.end())
        self.read: dict[str, Any] = {}  # the files that it refers to
        self.is_v1 = self._looks_like_v1() if is_v1 is None else is_v1
        self._allowance = limits.TEMPLATE_OUTPUT_CHARACTERS

    def _looks_like_v1(self) -> bool:
        """v2 would load most v1 files, and silently lose their parameters."""
        data, model, inputs = self.data, self.data.get("model"), self.data.get("inputs")
        if isinstance(model, dict) and model.keys() & {"api", "configuration", "parameters"}:
            return True
        listed = inputs.values() if isinstance(inputs, dict) else ()
        is_typed = any(isinstance(each, dict) and "type" in each for each in listed)
        return not model and (is_typed or bool(data.keys() & {"sample", "base"}))

    def whole(self, key: Key, depth: int = 0) -> Any:
        """A value with every reference inside it followed."""
        value = self.raw(key)
        self._allowance -= 16 * len(key) + (len(value) if isinstance(value, str) else 0)
        if depth > limits.NESTING or self._allowance < 0:
            cause = "the files that this refers to are too large, or refer to each other"
            raise self.fault(key, cause, "Pass long documents as inputs.")
        if isinstance(value, dict):
            return {name: self.whole((*key, name), depth + 1) for name in value}
        if isinstance(value, list):
            return [self.whole((*key, n), depth + 1) for n in range(len(value))]
        return value

    def known(self, key: Key) -> Any:
        """As `whole`, for a value that cannot be left to the environment."""
        value = self.whole(key)
        if "${env:" in repr(value):
            fix = "Write the value here, or give it a default, as in ${env:NAME:default}."
            raise self.fault(key, "this needs an environment variable, which is never read", fix)
        return value

    def file_named(self, written: str, key: Key) -> str:
        folder = posixpath.dirname(self.path)
        path = join(folder, written.replace("\\", "/"))
        if path is None or not (self.is_v1 or within(path, folder)):
            outside = "the repository" if path is None else "the prompt's folder"
            raise self.fault(key, f"'{written}' is outside {outside}", "Move it beside this file.")
        if not self.tree.is_file(path):
            fix = f"The path starts at {folder or '.'}/."
            raise self.fault(key, f"there is no file {path}", fix)
        return path

    def _resolved(self, value: Any, key: Key) -> Any:
        if not isinstance(value, str):
            return value
        value = value.strip() if self.is_v1 else value
        if not (match := _REFERENCE.fullmatch(value)):
            return value
        if match[1].lower() == "env":
            name, _, default = match[2].partition(":")
            return (default.partition(":")[0] if self.is_v1 else default) or FromEnvironment(name)
        path = self.file_named(match[2], key)
        if path not in self.read:
            text = text_of_file(self.tree, path)
            if self.is_v1 or path.endswith(".json"):
                self.read[path] = jsonfile.parse(text, path, "Correct it.")
            else:
                is_yaml = path.endswith((".yml", ".yaml"))
                self.read[path] = Document(text, path).data if is_yaml else text
        return self.read[path]


class _Nunjucks:
    """The engine of Prompty's TypeScript runtime."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        with self._placed():
            self._template = nunjucks.template(excerpt.text)
        self.variables = self._template.names

    def render(self, values: Mapping[str, Any]) -> str:
        with self._placed():
            return self._template.render(values)

    @contextmanager
    def _placed(self) -> Iterator[None]:
        try:
            yield
        except nunjucks.BadTemplate as error:
            offset = self._excerpt.offset_of(error.line)
            raise fault_at(self._excerpt, offset, str(error), "Correct the template.") from error


def template_of(
    file: PromptyFile,
    engine: Key,
    rewrite: Callable[[str], str] = str,
    bases: Mapping[str, Excerpt] = {},
) -> JinjaTemplate | HandlebarsTemplate | _Nunjucks:
    """In the language that the key `engine` names. `rewrite` must keep each line's number."""
    name, body = file.known(engine), file.body

    if name in ("mustache", "nunjucks"):
        start, text = body.span.start, rewrite(body.text)
        source = body.source[:start] + text
        stripped = body_of(body.path, source, len(source) - len(text.lstrip()))
        return (
            _Nunjucks(stripped) if name == "nunjucks" else HandlebarsTemplate(stripped, _MUSTACHE)
        )
    if name not in (None, "", "*", "jinja2"):
        fix = "Use jinja2, nunjucks or mustache."
        raise file.fault(engine, f"the template language '{name}' is not read", fix)

    def trimmed(text: str) -> str:
        """The runtimes drop the white space that starts a template, as this comment does."""
        return re.sub(r"\A\s+", r"{#\g<0>#}", rewrite(text))

    return JinjaTemplate(body, trimmed, bases, keep_trailing_newline=not file.is_v1)


def require(needed: Mapping[str, Problem], values: Mapping[str, Any]) -> None:
    if problems := [problem for name, problem in needed.items() if name not in values]:
        raise InvalidFiles(problems)


def undefined(file: PromptyFile, key: Key, name: str) -> Problem:
    return file.problem(key, f"'{name}' is undefined", "Supply it as an input.")
