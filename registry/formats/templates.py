"""Templates in Jinja, Python's `{name}` syntax, or plain text."""

import fnmatch
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Literal

import jinja2
from jinja2 import meta, nodes

from registry import limits
from registry.errors import InvalidFiles, Problem, invalid, suggest
from registry.formats.cells import WrongCell
from registry.formats.sandbox import BoundedEnvironment, metered
from registry.tree.base import Tree, join

Syntax = Literal["jinja", "format", "plain"]
EVERY_INPUT = "*"  # among a template's variables when it reads `data` as a whole

_FIELD = re.compile(r"(?:data\.)?([^\W\d]\w*)((?:\[\w+\])*)")


@dataclass(frozen=True)
class Template:
    path: str
    text: str
    syntax: Syntax
    variables: frozenset[str] = frozenset()
    includes: Mapping[str, str] = field(default_factory=dict)  # text by path, at any depth


class Templates:
    """Loads and renders the templates of one root folder, where includes start."""

    def __init__(self, tree: Tree, root: str) -> None:
        self._tree, self._root = tree, root
        self._jinja = BoundedEnvironment(jinja2.FunctionLoader(self._included_source))
        self._given: dict[str, str] = {}
        self._compiled: dict[str, jinja2.Template] = {}
        self._analysed: dict[str, tuple[str, set[str], list[str]]] = {}

    def load(self, path: str, syntax: Syntax = "jinja", text: str | None = None) -> Template:
        """A file's template, or else `text` under the name `path`. Raises InvalidFiles."""
        if text is not None:
            self._given[path] = text
        if syntax != "jinja":
            text = self._text(path)
            fields = _format_fields(text, path) if syntax == "format" else ()
            return Template(path, text, syntax, frozenset(name for _, _, name, _ in fields if name))
        texts: dict[str, str] = {}
        variables: set[str] = set()
        pending = [path]
        while pending:
            if (current := pending.pop()) not in texts:
                texts[current], names, included = self._analyse(current)
                variables |= names
                pending += included
        return Template(path, texts.pop(path), syntax, frozenset(variables), texts)

    def render(self, template: Template, inputs: Mapping[str, Any]) -> str:
        """Raises InvalidFiles. Inputs are values: nothing in them is ever read as a template."""
        if template.syntax == "plain":
            return template.text
        if template.syntax == "format":
            return _render_format(template, inputs)
        context = {"data": inputs, **inputs}
        if "data" in inputs and any(f"data.{name}" in template.text for name in inputs):
            context["data"] = inputs  # an input called "data" is then data.data
        paths = [template.path, *template.includes]
        return render_jinja(self._compiled[template.path], context, paths, inputs)

    def _text(self, path: str) -> str:
        text = self._given[path] if path in self._given else self._tree.text(path) or ""
        if len(text) > limits.TEMPLATE_BYTES:
            cause = f"the template is over the limit of {limits.TEMPLATE_BYTES // limits.MIB} MiB"
            raise invalid(path, None, cause, "Pass long documents as inputs.")
        return text

    def _included_path(self, name: str) -> str | None:
        path = join(self._root, name)
        return path if path is not None and ".." not in name.split("/") else None

    def _included_source(self, name: str) -> tuple[str, str, None] | None:
        path = self._included_path(name)
        return (self._text(path), path, None) if path and self._tree.is_file(path) else None

    def _analyse(self, path: str) -> tuple[str, set[str], list[str]]:
        """A Jinja file's text, the inputs that it reads and the files that it includes."""
        if path not in self._analysed:
            text = self._text(path)
            self._compiled[path], names = compile_jinja(self._jinja, text, path, _input_names)
            included = list(self._included_by(self._jinja_source(text), path))
            self._analysed[path] = text, names, included
        return self._analysed[path]

    @staticmethod
    def _jinja_source(text: str) -> nodes.Template:
        """The syntax tree as written, without the sandbox's additions, if it may include files."""
        may_include = re.search(r"\{%[-+]?\s*(include|import|from|extends)\b", text)
        return _PLAIN_JINJA.parse(text) if may_include else nodes.Template([])

    def _included_by(self, syntax: nodes.Template, path: str) -> Iterator[str]:
        for node in syntax.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
            names = _possible_names(node.template)  # type: ignore[attr-defined]
            if any(self._included_path(name) is None for name in names):
                cause = f"'{names[0]}' is outside the root folder, where includes start"
                raise invalid(
                    path, node.lineno, cause, f"Move the file under {self._root or '.'}/."
                )
            if any(not name.strip("*") for name in names):
                cause = "this include could name any file, so diff cannot tell what it depends on"
                fix = 'Write its folder out, as in {% include "partials/" ~ name %}.'
                raise invalid(path, node.lineno, cause, fix)
            found = [file for name in names for file in self._files_named(name)]
            if not found and not getattr(node, "ignore_missing", False):
                present = (file.removeprefix(f"{self._root}/") for file in self._files_named("*"))
                fix = f"Includes start at {self._root or '.'}/. {suggest(names[0], present)}"
                raise invalid(path, node.lineno, f"there is no '{names[0]}' to include", fix)
            yield from found

    def _files_named(self, pattern: str) -> list[str]:
        path = self._included_path(pattern) or ""
        if "*" not in path:
            return [path] if self._tree.is_file(path) else []
        return fnmatch.filter(self._tree.walk(path.partition("*")[0].rpartition("/")[0]), path)


def compile_jinja(
    environment: BoundedEnvironment,
    text: str,
    path: str,
    find_names: Callable[[nodes.Template], set[str]] = meta.find_undeclared_variables,
) -> tuple[jinja2.Template, set[str]]:
    """A template and the names that it reads. Raises InvalidFiles."""
    if text.count("{{") + text.count("{%") > limits.TEMPLATE_TAGS:
        cause = f"the template has over {limits.TEMPLATE_TAGS:,} tags"
        raise invalid(path, None, cause, "Use a loop, or pass the text as an input.")
    try:
        with metered():
            syntax = environment.parse(text, path, path)
            _refuse_internals(syntax, path)
            names = find_names(syntax)
            code = environment.compile(syntax, path, path)
    except jinja2.TemplateSyntaxError as error:
        fix = "Correct it, or put literal braces between {% raw %} and {% endraw %}."
        raise invalid(path, error.lineno, f"broken template: {error.message}", fix) from error
    except (RecursionError, SyntaxError, MemoryError, ValueError) as error:
        cause = "the template nests too deeply, or holds a number that is too long"
        raise invalid(path, None, cause, "Simplify it.") from error
    return jinja2.Template.from_code(environment, code, environment.globals), names


def render_jinja(
    template: jinja2.Template,
    context: Mapping[str, Any],
    paths: Sequence[str],
    inputs: Mapping[str, Any],
) -> str:
    """`paths` are its own and those of the templates that it loads. Raises InvalidFiles."""
    try:
        with metered():
            return template.render(context)
    except InvalidFiles:
        raise
    except Exception as error:  # an expression can raise anything that Python can
        path, line = _innermost_frame(error.__traceback__, set(paths)) or (paths[0], None)
        raise invalid(path, line, *_explain(error, inputs)) from error


_PLAIN_JINJA = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"])


def _possible_names(node: nodes.Node | None) -> list[str]:
    """What an include may name, with * for the parts that are only known when it renders."""
    if isinstance(node, nodes.Const):
        return [str(node.value)]
    if isinstance(node, nodes.List | nodes.Tuple):
        return [name for item in node.items for name in _possible_names(item)] or ["*"]
    if isinstance(node, nodes.CondExpr):
        return _possible_names(node.expr1) + _possible_names(node.expr2)
    if isinstance(node, nodes.Concat | nodes.Add):
        parts = [_possible_names(part) for part in node.iter_child_nodes()]
        return ["".join(names[0] if len(names) == 1 else "*" for names in parts)]
    return ["*"]


def _refuse_internals(syntax: nodes.Template, path: str) -> None:
    for node in syntax.find_all(nodes.Getattr):
        if node.attr.startswith("__"):
            cause = f"the sandbox does not allow the attribute '{node.attr}'"
            raise invalid(path, node.lineno, cause, "Use the input's value alone.")


def _input_names(syntax: nodes.Template) -> set[str]:
    names = meta.find_undeclared_variables(syntax)
    uses = sum(node.name == "data" for node in syntax.find_all(nodes.Name))
    for node in syntax.find_all(nodes.Getattr):
        is_input = isinstance(node.node, nodes.Name) and node.node.name == "data"
        if is_input and not hasattr(dict, node.attr):
            names.add(node.attr)
            uses -= 1
    return names | {EVERY_INPUT} if uses else names


def _innermost_frame(trace: TracebackType | None, paths: set[str]) -> tuple[str, int] | None:
    found = None
    while trace:
        if trace.tb_frame.f_code.co_filename in paths:
            found = trace.tb_frame.f_code.co_filename, trace.tb_lineno
        trace = trace.tb_next
    return found


def _explain(error: Exception, inputs: Mapping[str, Any]) -> tuple[str, str]:
    if isinstance(error, jinja2.UndefinedError):
        return _undefined(re.findall(r"'([^']*)'", f"'' {error}")[-1] or str(error), inputs)
    if isinstance(error, WrongCell):
        return str(error), 'Correct the cell. Write a list as ["a", "b"].'
    if isinstance(error, RecursionError):
        return "the template includes or calls itself without end", "Break the cycle."
    if isinstance(error, jinja2.TemplateNotFound):
        return f"there is no '{error.name}' to include", "Includes start at the root folder."
    return f"cannot render: {error}", "Correct the template."


def _undefined(name: str, inputs: Mapping[str, Any]) -> tuple[str, str]:
    offer = suggest(name, inputs) if inputs else ""
    return f"'{name}' is undefined", f"Supply it as an input, or correct the name. {offer}".strip()


def _format_fields(text: str, path: str) -> Iterator[tuple[str, int, str | None, str]]:
    """Each literal run, then the line, input and remaining syntax of the field that follows."""
    line = 1
    fix = "Write a field as {name}, and a literal brace twice: {{ or }}."
    try:
        for literal, written, spec, conversion in string.Formatter().parse(text):
            line += literal.count("\n")
            if written is None:
                yield literal, line, None, ""
                continue
            match = _FIELD.fullmatch(written)
            if not match or re.search(r"[{\n]|\d{4}", spec or ""):
                shown = written.strip().partition("\n")[0][:40]
                raise invalid(path, line, f"'{{{shown}' does not start a plain field", fix)
            rest = match[2] + (f"!{conversion}" if conversion else "") + f":{spec}"
            yield literal, line, match[1], rest
    except ValueError as error:
        # The parser fails before it yields the text that leads up to the stray brace.
        sound = re.match(r"(?:[^{}]|\{\{|\}\}|\{[^{}]*\})*+", text)
        line = text.count("\n", 0, sound.end()) + 1 if sound and sound.end() < len(text) else line
        raise invalid(path, line, f"broken template: {error}", fix) from error


def _render_format(template: Template, inputs: Mapping[str, Any]) -> str:
    pieces: list[str] = []
    problems: list[Problem] = []
    size = 0
    for literal, line, name, rest in _format_fields(template.text, template.path):
        pieces.append(literal)
        if name is None:
            continue
        if name not in inputs:
            problems.append(Problem(template.path, line, *_undefined(name, inputs)))
            continue
        try:
            pieces.append(f"{{0{rest}}}".format(inputs[name]))
        except (ValueError, TypeError, LookupError) as error:
            cause = f"cannot format '{name}': {error}"
            problems.append(Problem(template.path, line, cause, "Correct the field."))
        if (size := size + len(pieces[-1])) > limits.TEMPLATE_OUTPUT_CHARACTERS:
            cause = f"the template builds over {limits.TEMPLATE_OUTPUT_CHARACTERS:,} characters"
            raise invalid(template.path, line, cause, "Shorten the inputs.")
    if problems:
        raise InvalidFiles(problems)
    return "".join(pieces)
