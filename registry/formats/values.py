"""What a string in code comes to: text, or a few known operations that still wait for inputs."""

import inspect
import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from registry import limits
from registry.errors import invalid, suggest
from registry.formats.excerpts import Excerpt

if TYPE_CHECKING:
    from registry.formats.templates import Syntax

JAVASCRIPT_SPACE = (
    "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
Place = tuple[str, int]  # a file and a line, for errors


def _python_text(value: Any, conversion: str = "", spec: str = "") -> str:
    convert: dict[str, Callable[[Any], str]] = {"r": repr, "s": str, "a": ascii}
    if re.search(r"\d{4}", spec):
        raise ValueError("the width is too great")
    return format(convert[conversion](value) if conversion else value, spec)


def javascript_text(value: Any) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float() if value == 0 or 1e-6 <= abs(value) < 1e21:
            return format(Decimal(repr(value + 0.0)), "f").removesuffix(".0")
        case float():
            return repr(value).replace("e-0", "e-").replace("inf", "Infinity").replace("nan", "NaN")
        case list() | tuple():
            return _javascript_join(value)
        case dict():
            return "[object Object]"
    return str(value)


def _javascript_join(items: list[Any] | tuple[Any, ...], separator: str = ",") -> str:
    if not isinstance(items, list | tuple):
        raise TypeError("only a list can be joined")
    return _join(["" if item is None else javascript_text(item) for item in items], separator)


def _join(items: Any, separator: str) -> str:
    _require_room(sum(map(len, items)) + len(items) * len(separator))
    return separator.join(items)


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    _require_room(len(text) + len(new) * text.count(old))
    return text.replace(old, new, count)


def _javascript_replace(text: str, old: str, new: Any, count: int) -> str:
    written = javascript_text(new)
    _require_room(len(text) + text.count(old) * (len(written) + len(text) * written.count("$")))

    def replacement(found: re.Match[str]) -> str:
        def meaning(sign: re.Match[str]) -> str:
            bounds = {"&": found.span(), "`": (0, found.start()), "'": (found.end(), len(text))}
            return "$" if sign[1] == "$" else text[slice(*bounds[sign[1]])]

        return re.sub(r"\$([$&`'])", meaning, written)

    return re.sub(re.escape(old), replacement, text, count=count)


def _repeat(text: str, times: int) -> str:
    _require_room(len(text) * times)
    return str.__mul__(text, times)


def _python_json(value: Any, indent: int | None, ensure_ascii: bool, sort_keys: bool) -> str:
    if indent is not None and indent > 16:
        raise ValueError("the indent is too great")
    return json.dumps(value, indent=indent, ensure_ascii=ensure_ascii, sort_keys=sort_keys)


def javascript_json(value: Any, indent: int | str = 0) -> str:
    """`JSON.stringify(value, null, indent)`."""
    data, separators = javascript_data(value), (",", ": " if indent else ":")
    width = indent[:10] if isinstance(indent, str) else min(indent, 10)
    return json.dumps(data, ensure_ascii=False, indent=width or None, separators=separators)


def javascript_data(value: Any, text: Callable[[Any], str] = javascript_text) -> Any:
    """JSON data, with keys in JavaScript's order, in which whole numbers come first."""
    if isinstance(value, Mapping):
        pairs = [(text(key), javascript_data(item, text)) for key, item in value.items()]
        return dict(sorted(pairs, key=lambda pair: _index(pair[0])))
    if isinstance(value, list | tuple):
        return [javascript_data(item, text) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return int(value)
    return value if value is None or isinstance(value, int | float) else text(value)


def _index(key: str) -> float:
    return int(key) if re.fullmatch(r"0|[1-9][0-9]{0,8}", key) else math.inf


def _javascript_dedent(text: str) -> str:
    """As npm's `dedent`, for which a line that is not indented does not lower the margin."""
    indents = re.findall(f"(?m)^((?:(?!\n)[{JAVASCRIPT_SPACE}])++).", text)
    margin = min(map(len, indents), default=0)
    lines = (line[margin:] if line[:1] in " \t" else line for line in text.split("\n"))
    return "\n".join(lines).strip(JAVASCRIPT_SPACE)


def _tagged_dedent(text: str) -> str:
    """As a tag, it also reads the escapes in the values that were put into the text."""
    letters = dict(zip("ntrvbf0", "\n\t\r\v\b\f\0", strict=True))
    return re.sub(
        r"\\(?:([ntrvbf0])|x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\})",
        lambda found: letters.get(found[1]) or chr(int(found[found.lastindex or 0], 16)),
        _javascript_dedent(text),
    )


def _require_room(size: int) -> None:
    if size > limits.TEMPLATE_OUTPUT_CHARACTERS:
        raise ValueError(f"it builds over {limits.TEMPLATE_OUTPUT_CHARACTERS:,} characters")


OPERATIONS: dict[str, Callable[..., Any]] = {
    "python text": _python_text,
    "javascript text": javascript_text,
    "javascript join": _javascript_join,
    "javascript replace": lambda text, old, new: _javascript_replace(text, old, new, 1),
    "javascript replaceAll": lambda text, old, new: _javascript_replace(text, old, new, 0),
    "javascript json": javascript_json,
    "javascript dedent": _javascript_dedent,
    "tagged dedent": _tagged_dedent,
    "python json": _python_json,
    "repeat": _repeat,
    "len": len,
    "slice": lambda whole, start, stop: whole[start:stop],
    "list": lambda *items: list(items),
    "concat": lambda *texts: _join(texts, ""),
    "item": lambda owner, key: len(owner) if key == "length" and _has_length(owner) else owner[key],
    "join": _join,
    "replace": _replace,
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
    **{name: getattr(str, name) for name in ("strip", "lstrip", "rstrip", "upper", "lower")},
    **{name: getattr(str, name) for name in ("title", "capitalize")},
}
_CONVERSIONS = ("python text", "javascript text")


def _has_length(value: Any) -> bool:
    return isinstance(value, list | str)


@dataclass(frozen=True, eq=False)
class Computed:
    """An operation on values of which one, at least, is an input or is computed from one."""

    operation: str  # of OPERATIONS, or "input" with its name and perhaps its default
    operands: tuple[Any, ...]
    place: Place
    size: int = 1

    def walk(self) -> Iterator["Computed"]:
        yield self
        for operand in self.operands:
            if isinstance(operand, Computed):
                yield from operand.walk()


class Reading(NamedTuple):
    """The text that a constant or a key gives."""

    excerpts: list[Excerpt]  # its own definition, and then each one that it uses
    value: str | Computed
    is_filled: bool = False  # the code itself fills placeholders in it
    paths: tuple[str, ...] = ()  # every file that was read, also one that only passes a name on
    syntax: "Syntax | None" = None  # where the code says how it is filled in, as LangChain's does


def computed(operation: str, operands: list[Any], place: Place) -> Any:
    """The result, where every operand is known. Raises InvalidFiles."""
    if operation == "concat":
        operands = _merged(operands)
    if not any(isinstance(operand, Computed) for operand in operands):
        return _applied(operation, operands, place)
    if _changes_nothing(operation, operands):
        return operands[0]
    size = sum(_size(operand) for operand in operands)
    if size > limits.TEMPLATE_BYTES:
        cause = f"the text is over the limit of {limits.TEMPLATE_BYTES // limits.MIB} MiB"
        raise invalid(*place, cause, "Pass long documents as inputs.")
    return Computed(operation, tuple(operands), place, size)


def _size(value: Any) -> int:
    return value.size + 20 if isinstance(value, Computed) else len(str(value))


def _changes_nothing(operation: str, operands: list[Any]) -> bool:
    """So that moving text into a constant or a helper keeps the prompt's fingerprint."""
    first, *rest = operands
    if operation in _CONVERSIONS:
        return not any(rest) and first.operation in ("concat", *_CONVERSIONS)
    return operation == "concat" and not rest


def _merged(texts: list[Any]) -> list[Any]:
    merged: list[Any] = []
    for text in texts:
        is_nested = isinstance(text, Computed) and text.operation == "concat"
        for piece in text.operands if is_nested else [text]:
            if merged and isinstance(piece, str) and isinstance(merged[-1], list):
                merged[-1].append(piece)
            elif piece != "":
                merged.append([piece] if isinstance(piece, str) else piece)
    return ["".join(piece) if isinstance(piece, list) else piece for piece in merged]


def _applied(operation: str, operands: list[Any], place: Place) -> Any:
    try:
        return OPERATIONS[operation](*operands)
    except LookupError as error:
        cause = f"the input has no {operands[-1]!r}"
        raise invalid(*place, cause, "Give it as a table that has this key.") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        fix = "Check the type of each value that it uses."
        raise invalid(*place, f"cannot build the text: {error}", fix) from error


def filled(value: Any, inputs: Mapping[str, Any]) -> Any:
    """Raises InvalidFiles. Inputs are values: nothing in them is ever read as a placeholder."""
    if not isinstance(value, Computed):
        return value
    if value.operation != "input":
        operands = [filled(operand, inputs) for operand in value.operands]
        return _applied(value.operation, operands, value.place)
    name, *default = value.operands
    if name in inputs or default:
        return inputs[name] if name in inputs else filled(default[0], inputs)
    fix = f"Supply it as an input, or correct the name. {suggest(name, inputs) if inputs else ''}"
    raise invalid(*value.place, f"'{name}' is undefined", fix.strip())


def inputs_in(value: Computed) -> frozenset[str]:
    return frozenset(each.operands[0] for each in value.walk() if each.operation == "input")


def optional_in(value: Computed) -> frozenset[str]:
    """The inputs that have a default."""
    given = (each.operands for each in value.walk() if each.operation == "input")
    return frozenset(name for name, *default in given if default)


def form_of(value: Any) -> Any:
    """As JSON, without the places: equal for values that give the same text."""
    if isinstance(value, Computed):
        return {value.operation: [form_of(operand) for operand in value.operands]}
    return value


def outline(value: Any) -> str:
    """The text for a reader, with each input as {name}."""
    if not isinstance(value, Computed):
        return str(value)
    first, *rest = value.operands
    if value.operation == "input":
        return f"{{{first}}}"
    if value.operation == "item":
        return f"{outline(first).removesuffix('}')}[{rest[0]}]}}"
    if value.operation in ("concat", "list"):
        return ("" if value.operation == "concat" else "\n").join(map(outline, value.operands))
    return outline(first)
