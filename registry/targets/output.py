"""Whether a reply is the JSON that a prompt's `[output]` asks for."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from typing import Any

from registry.catalog.prompts import Prompt
from registry.checks.extraction import NoJson, extract_json
from registry.checks.patterns import search
from registry.models.types import CallFailed, RunStopped
from registry.targets.worker import CodeFailed, CodeNotLoaded, Workers

_FAULTS_SHOWN = 10


class Rejected(ValueError):
    """The reply does not fit. The message goes back to the model."""


class OutputValidator:
    def __init__(self, prompt: Prompt, workers: Workers) -> None:
        self._prompt, self._workers = prompt, workers
        self._schema = prompt.schema is not None and _schema_validator(prompt.schema)
        self._one_process = asyncio.Lock()
        if prompt.output.model:
            workers.require(f"The output model of {prompt.id}, {prompt.output.model},")

    async def validated(self, text: str) -> Any:
        try:
            data = extract_json(text)
        except NoJson as error:
            raise Rejected(str(error)) from error
        if self._prompt.output.model:
            return await self._by_model(data)
        if not self._schema:
            if not isinstance(data, dict):
                raise Rejected("the JSON is not an object")
            return data
        try:
            faults = list(islice(self._schema.iter_errors(data), _FAULTS_SHOWN))
        except RecursionError as error:
            raise RunStopped(
                f"The schema of {self._prompt.id} refers to itself without end."
            ) from error
        if faults:
            raise Rejected("; ".join(f"{fault.json_path}: {fault.message}" for fault in faults))
        return data

    async def _by_model(self, data: Any) -> Any:
        name = self._prompt.output.model
        try:
            async with self._one_process:
                result = await self._workers.call(
                    self._prompt.tree, self._prompt.home, {"validate": name, "data": data}
                )
        except CodeNotLoaded as error:
            raise RunStopped(f"{self._prompt.config_path}: cannot load {name}: {error}") from error
        except CodeFailed as error:
            raise CallFailed(f"{name} failed while validating: {error}") from error
        if "errors" in result:
            raise Rejected("; ".join(result["errors"][:_FAULTS_SHOWN]))
        return result["data"]


def _schema_validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def timed_pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and search(pattern, value) is None:
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    dialect = validators.validator_for(schema, Draft202012Validator)
    bounded = validators.extend(dialect, {"pattern": timed_pattern})  # type: ignore[no-untyped-call]
    # An empty registry: a $ref is never fetched.
    return bounded(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)
