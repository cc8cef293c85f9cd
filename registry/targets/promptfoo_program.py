"""Runs a promptfoo suite's Python, inside a worker process. It imports nothing from registry."""

import dataclasses
import functools
import importlib.util
import inspect
import os
import sys
import textwrap
from typing import Any


@functools.cache
def _from_file(path: str, name: str) -> Any:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    spec = importlib.util.spec_from_file_location(os.path.basename(path)[:-3], path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return functools.reduce(getattr, name.split("."), module)


@functools.cache
def _from_text(text: str) -> Any:
    """One line is an expression, and more are a function's body."""
    body = text if "\n" in text else f"return {text}"
    names: dict[str, Any] = {}
    exec(f"import json\ndef main(output, context):\n{textwrap.indent(body, '    ')}", names)
    return names["main"]


async def run(text: str, path: str, name: str, args: list[Any]) -> dict[str, Any]:
    """Gives `returned`, `raised`, or `missing` where the code cannot run here at all."""
    function = None
    try:
        function = _from_file(path, name) if path else _from_text(text)
        result = function(*args)
        result = await result if inspect.isawaitable(result) else result
    except Exception as error:
        cannot_run = isinstance(error, ImportError) or (path and function is None)
        return {"missing" if cannot_run else "raised": f"{type(error).__name__}: {error}"}
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        result = dataclasses.asdict(result)
    return {"returned": result.item() if hasattr(result, "dtype") else result}  # numpy's scalars
