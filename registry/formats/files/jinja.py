"""Jinja as other tools set it up: an undefined name is empty. It runs in the same sandbox."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from jinja2 import nodes

from registry.formats.excerpts import Excerpt
from registry.formats.files.body import fault_at, lines_of
from registry.formats.sandbox import BoundedEnvironment
from registry.formats.templates import compile_jinja, render_jinja

_LOADING = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)


class _Environment(BoundedEnvironment):
    templates: dict[str, jinja2.Template]

    def _load_template(self, name: str, globals: Any) -> jinja2.Template:
        if name not in self.templates:
            raise jinja2.TemplateNotFound(name)
        return self.templates[name]

    def getattr(self, obj: Any, attribute: str) -> Any:
        return super(BoundedEnvironment, self).getattr(obj, attribute)  # as Jinja itself does


class JinjaTemplate:
    def __init__(
        self,
        excerpt: Excerpt,
        rewrite: Callable[[str], str] = str,
        others: Mapping[str, Excerpt] = {},
        helpers: Mapping[str, Callable[..., Any]] = {},
        **options: bool,
    ) -> None:
        """`rewrite` must keep each line's number. `others` may be extended or included, by name.

        Raises InvalidFiles.
        """
        environment = _Environment(jinja2.BaseLoader())
        environment.undefined, environment.templates = jinja2.Undefined, {}
        environment.globals.update(helpers)
        vars(environment).update(options)
        self._excerpts = [*others.values(), excerpt]
        self.variables: frozenset[str] = frozenset()
        for name, each in {**others, "": excerpt}.items():
            with lines_of([each]):
                compiled, names = compile_jinja(environment, rewrite(each.text), each.path)
            environment.templates[name] = compiled
            self.variables |= names
            _refuse_unknown(each, others, environment)
        self._compiled = compiled

    def render(self, values: Mapping[str, Any]) -> str:
        with lines_of(self._excerpts):
            paths = [excerpt.path for excerpt in reversed(self._excerpts)]
            return render_jinja(self._compiled, values, paths, values)


def _refuse_unknown(excerpt: Excerpt, others: Mapping[str, Excerpt], known: _Environment) -> None:
    """Other files, and functions that only the application has."""
    if "(" not in excerpt.text and "{%" not in excerpt.text:
        return
    syntax = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(excerpt.text)
    for node in syntax.find_all(_LOADING):
        if getattr(node.template, "value", "") not in others:  # type: ignore[attr-defined]
            cause = "this format's runtime cannot load that file"
            raise fault_at(excerpt, excerpt.offset_of(node.lineno), cause, "Copy its text here.")
    local = {node.name for node in syntax.find_all(nodes.Macro)} | {"super", "caller", "loop"}
    local |= {node.name for node in syntax.find_all(nodes.Name) if node.ctx != "load"}
    for call in syntax.find_all(nodes.Call):
        name = call.node.name if isinstance(call.node, nodes.Name) else ""
        if name and not others and name not in local and name not in known.globals:
            cause = f"'{name}' is a function of the application, which is not run"
            fix = "Pass its result as an input, or use source.function in prompt.toml."
            raise fault_at(excerpt, excerpt.offset_of(call.lineno), cause, fix)
