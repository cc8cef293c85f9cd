"""The program that a worker process runs. It reads one JSON request a line and answers each.

    {"validate": "pkg.module:Class", "data": …}  gives {"errors": […]} or {"data": …}
    {"file": "app.py", "function": "f", "args": […], "kwargs": {…}}  gives what f returns
    {"module": "app/prompts.py", …}  the same, for a file that is imported as part of its package
    {"command": ["node", "x.mjs"], "input": {…}, "seconds": 60}  gives the JSON that it prints

It imports nothing from registry: the repository under test may have a package of that name.
"""

import asyncio
import functools
import importlib
import importlib.util
import inspect
import itertools
import json
import os
import re
import subprocess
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


@functools.cache
def _load_module(file: str) -> Any:
    """Under the name by which the application imports it, so that relative imports work."""
    path = Path(file)
    sys.path.append(str(path.parent.resolve()))
    packages = list(itertools.takewhile(lambda f: (f / "__init__.py").is_file(), path.parents[:-1]))
    top = packages[-1].parent if packages else Path("src" if path.parts[0] == "src" else ".")
    names = path.relative_to(top).with_suffix("").parts
    if not all(name.isidentifier() for name in names):
        return _load_file(file)
    sys.path.insert(0, str(top.resolve()))
    module = importlib.import_module(".".join(names).removesuffix(".__init__"))
    # An installed package or the standard library may have taken the name.
    is_ours = Path(module.__file__ or "").resolve() == path.resolve()
    return module if is_ours else _load_file(file)


def _run(command: list[str], given: Any, seconds: float) -> Any:
    done = subprocess.run(
        command, input=json.dumps(given).encode(), capture_output=True, timeout=seconds
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        telling = [line.strip() for line in lines if re.match(r"\s*[\w.]*(Error|Exception)", line)]
        raise RuntimeError(f"exit status {done.returncode}: {(telling or lines or [''])[-1][:500]}")
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise ValueError("its standard output is not JSON; log to standard error") from None


def _prepare_copy(request: dict[str, Any]) -> None:
    """A copy of a commit lacks what is installed, and its scripts cannot be run yet."""
    for link, target in request.get("links", {}).items():
        if not os.path.lexists(link) and os.path.isdir(os.path.dirname(link) or "."):
            os.symlink(target, link, target_is_directory=True)
    for script in request.get("scripts", ()):
        os.chmod(script, 0o755)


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
        _prepare_copy(request)
        if "validate" in request:
            work = functools.partial(_validate, _load_class(request["validate"]), request["data"])
        elif "command" in request:
            work = functools.partial(_run, request["command"], request["input"], request["seconds"])
        else:
            load = _load_module if "module" in request else _load_file
            function = getattr(load(request.get("module") or request["file"]), request["function"])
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
