"""The program that a worker process runs. It reads one JSON request a line and answers each.

    {"validate": "pkg.module:Class", "data": …}  gives {"errors": […]} or {"data": …}
    {"file": "app.py", "function": "f", "args": […], "kwargs": {…}}  gives what f returns

It imports nothing from registry: the repository under test may have a package of that name.
"""

import asyncio
import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any


@functools.cache
def _load_class(name: str) -> Any:
    module, _, attributes = name.partition(":")
    found = functools.reduce(getattr, attributes.split("."), importlib.import_module(module))
    if not hasattr(found, "model_validate"):
        raise TypeError(f"{attributes} is not a Pydantic model")
    return found


@functools.cache
def _load_file(file: str) -> Any:
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module


def _validate(model: Any, data: Any) -> dict[str, Any]:
    from pydantic import ValidationError

    try:
        valid = model.model_validate(data)
    except ValidationError as error:
        places = ((".".join(map(str, e["loc"])) or "$", e["msg"]) for e in error.errors())
        return {"errors": [f"{place}: {message}" for place, message in places]}
    return {"data": valid.model_dump(mode="json", by_alias=True)}


def _serve(request: dict[str, Any], loop: asyncio.AbstractEventLoop) -> dict[str, Any]:
    try:
        if "validate" in request:
            work = functools.partial(_validate, _load_class(request["validate"]), request["data"])
        else:
            function = getattr(_load_file(request["file"]), request["function"])
            work = functools.partial(
                function, *request.get("args", ()), **request.get("kwargs", {})
            )
    except BaseException as error:
        return {"not_loaded": f"{type(error).__name__}: {error}"}
    try:
        result: Any = work()
        return {
            "result": loop.run_until_complete(result) if inspect.isawaitable(result) else result
        }
    except BaseException as error:
        return {"raised": f"{type(error).__name__}: {error}"}


def _as_json(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def main() -> None:
    # The code's own print() and input() must not touch the channel.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:0] = [os.getcwd(), os.path.abspath("src")]
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for line in requests:
        reply = _serve(json.loads(line), loop)
        try:
            text = json.dumps(reply, default=_as_json)
        except (TypeError, ValueError) as error:
            text = json.dumps({"raised": f"the result does not fit JSON: {error}"})
        print(text, file=replies, flush=True)


if __name__ == "__main__":
    main()
