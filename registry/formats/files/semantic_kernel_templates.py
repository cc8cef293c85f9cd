"""Semantic Kernel's three template languages, with the helpers that its runtime adds."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from registry import limits
from registry.formats.excerpts import Excerpt
from registry.formats.files.body import fault_at
from registry.formats.files.handlebars import Dialect, HandlebarsTemplate, Invocation
from registry.formats.files.jinja import JinjaTemplate
from registry.formats.sandbox import charge
from registry.media import text_of

_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')"""
# The last `{{` before a `}}` opens the block, and quotes hide braces. An open quote ends it all.
_BLOCK = re.compile(
    rf"""(?s)\{{\{{(?!\{{)((?:{_QUOTED}|(?!\{{\{{|\}}\}})[^"'])*+)(\}}\}}|["'].*|(?=\{{\{{)|\Z)"""
)


class NativeTemplate:
    """`{{$name}}` and quoted text. Anything else in braces calls the application."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._pieces = [*self._parsed(excerpt.text)]
        self.variables = frozenset(name for _, name in self._pieces if name)

    def _parsed(self, text: str) -> Iterator[tuple[str, str]]:
        """Each run of text, with the input that follows it."""
        position = 0
        for block in _BLOCK.finditer(text):
            if block[2] != "}}" or not (code := block[1].strip()):
                continue
            before, position = text[position : block.start()], block.end()
            if variable := re.match(r"\$([0-9A-Za-z_]++)(?:\s|\Z)", code):
                yield before, variable[1]
            elif quoted := re.match(_QUOTED, code, re.DOTALL):
                yield before + re.sub(r"""\\(["'\\])""", r"\1", quoted[0][1:-1]), ""
            else:
                cause = f"'{code.split()[0][:40]}' is no input, so it would call the application"
                fix = "Write an input as {{$name}}, or use source.function in prompt.toml."
                raise fault_at(self._excerpt, block.start(), cause, fix)
        yield text[position:], ""

    def render(self, values: Mapping[str, Any]) -> str:
        shown = {name: str(values[name]) for name in self.variables if values.get(name) is not None}
        pieces = [piece for text, name in self._pieces for piece in (text, shown.get(name, ""))]
        if sum(map(len, pieces)) > limits.TEMPLATE_OUTPUT_CHARACTERS:
            cause = f"the template builds over {limits.TEMPLATE_OUTPUT_CHARACTERS:,} characters"
            raise fault_at(self._excerpt, 0, cause, "Shorten the inputs.")
        return "".join(pieces)


class _Turn(dict[str, Any]):
    def __str__(self) -> str:
        return text_of(self.get("content"))


class Turns(list[Any]):
    """Earlier messages, which print as the runtime's ChatHistory does."""

    def __init__(self, turns: Iterable[Any]) -> None:
        super().__init__(_Turn(turn) if isinstance(turn, Mapping) else turn for turn in turns)

    def __str__(self) -> str:
        return f"<chat_history>{''.join(map(_as_prompt, self))}</chat_history>"


def _message_tag(attributes: Mapping[str, Any], text: str) -> str:
    given = {name: str(value) for name, value in attributes.items() if value is not None}
    message = ElementTree.Element("message", given)
    if text:
        ElementTree.SubElement(message, "text").text = text
    return ElementTree.tostring(message, encoding="unicode", short_empty_elements=False)


def _as_prompt(turn: Any) -> str:
    is_turn = isinstance(turn, _Turn)
    return _message_tag({"role": turn.get("role")}, str(turn)) if is_turn else str(turn)


def _all_turns(history: Any) -> str:
    return str(history) if isinstance(history, Turns) else ""


def _snake_case(text: str) -> str:
    cut = re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z\d])(?=[A-Z])", "_", text)
    return cut.replace("-", "_").lower()


def _camel_case(text: str) -> str:
    return "".join(word.capitalize() for word in text.split("_"))


def _range(*bounds: Any) -> list[int]:
    numbers = range(*map(int, bounds))
    charge(8 * len(numbers))
    return list(numbers)


def _in_both_spellings(helpers: dict[str, Any]) -> dict[str, Any]:
    return helpers | {name[0] + _camel_case(name)[1:]: each for name, each in helpers.items()}


def _compared(test: Callable[[float, float], bool]) -> Callable[[Any, Any], bool]:
    return lambda first, second: test(float(first), float(second))


def _of_arguments(function: Callable[..., Any]) -> Callable[[Invocation], Any]:
    return lambda call: function(*call.arguments)


def _set(call: Invocation) -> str:
    name, value = call.arguments or (call.options["name"], call.options["value"])
    call.root[name] = value
    return ""


def _message(call: Invocation) -> str:
    if isinstance(call.context, _Turn):
        return _as_prompt(call.context)
    return _message_tag(call.options, call.body())


def _shown(value: Any) -> str:
    return "" if value is None else str(value).lower() if type(value) is bool else str(value)


_SHARED: dict[str, Callable[..., Any]] = {
    "array": lambda *items: list(items),
    "double_open": lambda: "{{",
    "double_close": lambda: "}}",
    "camel_case": _camel_case,
    "snake_case": _snake_case,
}
_JINJA_HELPERS = _SHARED | {
    "get": lambda table=None, name=None, default="": (table or {}).get(name, default),
    "message": _as_prompt,
    "message_to_prompt": _as_prompt,
    "messages": _all_turns,
}
_PLAIN_HELPERS: dict[str, Callable[..., Any]] = {
    **_SHARED,
    "range": _range,
    "concat": lambda *items: "".join(map(str, items)),
    "or": lambda *items: any(items),
    "add": lambda *items: sum(map(float, items)),
    "subtract": lambda first, *others: float(first) - sum(map(float, others)),
    "equals": operator.eq,
    "less_than": _compared(operator.lt),
    "greater_than": _compared(operator.gt),
    "less_than_or_equal": _compared(operator.le),
    "greater_than_or_equal": _compared(operator.ge),
    "json": json.dumps,
}
_HANDLEBARS = Dialect(
    _shown,
    escapes=str.maketrans(
        {"&": "&amp;", '"': "&quot;", "'": "&#x27;", "`": "&#x60;", "<": "&lt;", ">": "&gt;"}
    ),
    has_length=True,
    helpers=_in_both_spellings(
        {name: _of_arguments(function) for name, function in _PLAIN_HELPERS.items()}
        | {
            "set": _set,
            "get": lambda call: call.root.get(call.arguments[0], ""),
            "message": _message,
            "message_to_prompt": lambda call: _as_prompt(call.context),
            "messages": lambda call: _all_turns(call.root.get("chat_history")),
        }
    ),
)


def _handlebars(excerpt: Excerpt) -> HandlebarsTemplate:
    template = HandlebarsTemplate(excerpt, _HANDLEBARS)
    if any(tag.call and tag.call.path.written == "messages" for _, tag, _ in template.calls):
        template.variables.add("chat_history")
    return template


LANGUAGES: dict[str, Callable[[Excerpt], NativeTemplate | JinjaTemplate | HandlebarsTemplate]] = {
    "semantic-kernel": NativeTemplate,
    "handlebars": _handlebars,
    "jinja2": lambda excerpt: JinjaTemplate(excerpt, helpers=_in_both_spellings(_JINJA_HELPERS)),
}
