"""Having the mutator write test inputs and new dimensions from a description and rules."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from registry.checks.extraction import extract_json
from registry.engine.asking import BadReply, ask_json
from registry.features.explore.dimensions import DimensionFile
from registry.models.types import Draw, Model, Request

_INPUTS, _DIMENSIONS = 8, 5
_LONGEST_NAME = 48
T = TypeVar("T")

_WRITE_INPUTS = """\
You write test inputs for the system that the user describes. Write {count} realistic, plainly \
worded and different inputs, each of which gives one of its rules a chance to matter.
Reply with a JSON list of objects alone. Each has exactly the keys and value types of: {example}"""

_WRITE_DIMENSIONS = """\
You design robustness tests for the system that the user describes. Propose up to {count} \
dimensions. Each is one way to reword any input, from mild to extreme, that may lead the system \
to break a rule although the right answer stays the same.
Reply with a JSON list of objects alone, each like this:
{{"name": "snake_case", "description": "one sentence", "instruction": "how to rewrite an input", \
"levels": ["what mild looks like", "medium", "extreme"]}}"""


async def invent_inputs(
    model: Model, about: str, rules: Sequence[str], example: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Inputs with the example's keys. Raises CallFailed."""

    def fits(entry: Mapping[str, Any]) -> bool:
        texts = (entry[name] for name, value in example.items() if isinstance(value, str))
        return set(entry) >= set(example) and all(isinstance(t, str) and t.strip() for t in texts)

    def read(reply: str) -> list[dict[str, Any]]:
        if usable := list(filter(fits, _objects(reply))):
            return [{name: entry[name] for name in example} for entry in usable[:_INPUTS]]
        raise BadReply("it holds no input with the example's keys")

    task = _WRITE_INPUTS.format(count=_INPUTS, example=json.dumps(example))
    return await _ask(model, task, about, rules, read)


async def invent_dimensions(
    model: Model, about: str, rules: Sequence[str]
) -> dict[str, DimensionFile]:
    """New dimensions by name. A template in the reply is ignored. Raises CallFailed."""
    return await _ask(model, _WRITE_DIMENSIONS.format(count=_DIMENSIONS), about, rules, _dimensions)


def _dimensions(reply: str) -> dict[str, DimensionFile]:
    proposed = {}
    for entry in _objects(reply):
        name = "_".join(re.findall("[a-z0-9]+", str(entry.get("name", "")).lower()))
        fields = {key: entry.get(key, "") for key in ("description", "instruction", "levels")}
        with suppress(ValidationError):
            proposed[name[:_LONGEST_NAME]] = DimensionFile.model_validate(fields)
    proposed.pop("", None)
    if not proposed:
        raise BadReply(
            "it holds no dimension with a name, a description, an instruction and levels"
        )
    return dict(list(proposed.items())[:_DIMENSIONS])


async def _ask(
    model: Model, task: str, about: str, rules: Sequence[str], read: Callable[[str], T]
) -> T:
    described = "\n".join([about, "", "Rules:", *(f"- {rule}" for rule in rules)]).strip()
    messages = [{"role": "system", "content": task}, {"role": "user", "content": described}]
    return await ask_json(model, Request(messages), Draw("explore", "invent"), read)


def _objects(reply: str) -> list[dict[str, Any]]:
    data = extract_json(reply)
    if isinstance(data, dict):  # models like to wrap a list in an object
        data = next(iter(data.values())) if len(data) == 1 else [data]
    return [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []
