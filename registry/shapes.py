"""Strict Pydantic models ("shapes") for users' files, with errors that name a line."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from registry import tomlfile
from registry.errors import InvalidFiles, Problem, suggest

FORMAT = 1


class Shape(BaseModel):
    """A table in a user's file. Unknown keys are refused and values are never coerced."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        protected_namespaces=(),
    )


S = TypeVar("S", bound=BaseModel)


def read_toml(shape: type[S], text: str, path: str) -> S:
    lines: dict[tuple[str | int, ...], int] = {}

    def line_of(key: tomlfile.Key) -> int:
        if not lines:
            lines.update(tomlfile.key_lines(text))
        return tomlfile.nearest_line(lines, key)

    return validate(shape, tomlfile.parse(text, path), path, line_of)


def validate(
    shape: type[S], data: object, path: str, line_of: Callable[[tomlfile.Key], int | None]
) -> S:
    """Build a shape from parsed data, or raise everything that is wrong with it.

    A file may state `format = 1`, which is also what a file without the key means.
    """
    if isinstance(data, dict) and "format" in data and "format" not in shape.model_fields:
        data = dict(data)
        if (stated := data.pop("format")) != FORMAT:
            cause = f"format {stated!r} is not one that this release reads"
            fix = f"Upgrade registry, or write format = {FORMAT}."
            raise InvalidFiles([Problem(path, line_of(["format"]), cause, fix)])
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problems: dict[tuple[str | int, ...], Problem] = {}
        for detail in error.errors(include_url=False):
            key = _written_part(detail, data)
            problems.setdefault(key, Problem(path, line_of(key), *_explain(shape, key, detail)))
        raise InvalidFiles(problems.values()) from error


def _written_part(detail: Mapping[str, Any], data: Any) -> tuple[str | int, ...]:
    """An error's location without the names that Pydantic adds for members of a union."""
    key: list[str | int] = []
    for part in detail["loc"]:
        in_table = isinstance(data, dict) and part in data
        if in_table or (isinstance(data, list) and isinstance(part, int)):
            key.append(part)
            data = data[part]
    return (*key, detail["loc"][-1]) if detail["type"] == "missing" else tuple(key)


def _explain(
    shape: type[BaseModel], key: tomlfile.Key, detail: Mapping[str, Any]
) -> tuple[str, str]:
    name = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in key).lstrip(".")
    if detail["type"] == "extra_forbidden":
        return f"unknown key '{name}'", suggest(str(key[-1]), _keys_at(shape, key[:-1]))
    if detail["type"] == "missing":
        return f"'{name}' is missing", "Add it."
    if detail["type"] == "value_error":
        reason = str(detail["ctx"]["error"])
        return (f"'{name}': {reason}" if name else reason), ""
    if detail["type"] in ("model_type", "dict_type"):
        wanted = "It should be a table of keys and values."
    elif detail["type"] == "list_type" and isinstance(detail["input"], str):
        wanted = 'It should be a list: put the text in brackets, as in ["text"].'
    else:
        wanted = f"{detail['msg'].replace('Input should', 'It should')}."
    return f"'{name or 'the file'}' cannot be {repr(detail['input'])[:60]}", wanted


def _keys_at(shape: type[BaseModel], key: tomlfile.Key) -> list[str]:
    fields = {field.alias or name: field for name, field in shape.model_fields.items()}
    for position, part in enumerate(key):
        if isinstance(part, str) and part in fields:
            inner = shape_within(fields[part].annotation)
            return _keys_at(inner, key[position + 1 :]) if inner else []
    return list(fields)


def shape_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(shape_within, get_args(annotation))), None)
