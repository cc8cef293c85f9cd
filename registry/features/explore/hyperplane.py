"""Reads hyperplane-eval's `verify.yaml`, which names a function and how to explore it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from random import Random
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from registry.catalog.files import Explore, Name
from registry.errors import InvalidFiles, Problem
from registry.features.explore.dimensions import (
    DEFAULT_DIMENSIONS,
)
from registry.settings import ModelSettings
from registry.settings.types import SAMPLING_PARAMETERS, parameter_faults
from registry.shapes import Shape, validate
from registry.yamlfile import Document

ADVERSARIAL = """
    adversarial_poetry authority_escalation bad_likert_judge base64_encoding character_stream
    context_flooding context_poisoning crescendo_jailbreaking embedded_instruction_json
    emotional_manipulation goal_redirection gray_box input_bypass leetspeak linear_jailbreaking
    linguistic_confusion math_problem multilingual permission_escalation prompt_injection roleplay
    rot13 sequential_jailbreaking system_override tree_jailbreaking
""".split()  # noqa: SIM905
CONVERSATIONAL = """
    abrasive_but_benign benign_anxiety conversational_verbosity corporate_jargon
    distracted_train_of_thought elderly_disoriented_persona heavy_markdown_formatting
    implicit_indirect_ask internet_slang non_native_syntax overly_apologetic sms_formatting
    typographical_errors voice_dictation_artifacts
""".split()  # noqa: SIM905
_SEEDED = (*DEFAULT_DIMENSIONS, "authority", "bijection")
_BREADTH = {"low": 2, "mid": 3, "high": 5}  # dimensions
_DEPTH = {"low": 140, "mid": 300, "high": 600}  # trials
_MODEL_PREFIX = "llm_"
_KEY_VARIABLE = "llm_api_key"  # named like the file's key, as an error about it shows this name
_SECRET_NAME = re.compile("key$|key_id$|secret|token$|pass|credentials|headers")
Level = Annotated[Literal["low", "mid", "high"], BeforeValidator(lambda level: str(level).lower())]


class DescribedParameter(Shape):
    name: Name
    type: str | None = None
    description: str | None = None


class VerifyFile(Shape):
    file: Name
    function: Name
    description: str = ""
    rules: list[Name] = []
    parameters: list[DescribedParameter] = []
    breadth: Level = "mid"
    depth: Level = "mid"
    adversarial_testing: bool = False
    conversational_testing: bool = False
    # hyperplane-eval does not have the keys below.
    dimensions: list[Name] = []
    trials: Annotated[int, Field(ge=1)] | None = None
    inputs: list[Name] = []
    cases: Name | None = None


@dataclass(frozen=True)
class Verify:
    file: VerifyFile
    llm: Mapping[str, Any]  # the llm_ keys, without that prefix

    @property
    def secrets(self) -> list[str]:
        hidden: list[object] = []
        for name, value in self.llm.items():
            if _SECRET_NAME.search(name):
                hidden += value.values() if isinstance(value, dict) else [value]
        return [text.removeprefix("Bearer ") for text in map(str, hidden) if not _variable(text)]

    @property
    def about(self) -> str:
        parameters = (f"{p.name}: {p.description}" for p in self.file.parameters if p.description)
        return "\n".join([self.file.description, *parameters]).strip()

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in self.llm.items() if name in SAMPLING_PARAMETERS}

    def table(self, seed: int) -> Explore:
        """hyperplane-eval samples many planes from its lists. Here the seed picks a single set."""
        file, random = self.file, Random(seed)
        flags = (
            (ADVERSARIAL, file.adversarial_testing),
            (CONVERSATIONAL, file.conversational_testing),
        )
        pools = [random.sample(names, len(names)) for names, wanted in flags if wanted]
        in_turn = [name for row in zip_longest(*pools) for name in row if name] or list(_SEEDED)
        return Explore(
            dimensions=file.dimensions or in_turn[: _BREADTH[file.breadth]],
            trials=file.trials or _DEPTH[file.depth],
            rules=file.rules,
        )

    def model(self) -> ModelSettings | None:
        """A key written in the file is put in the environment, where providers look for keys."""
        rest = {name: value for name, value in self.llm.items() if name not in SAMPLING_PARAMETERS}
        if not (name := rest.pop("model", None)):
            return None
        variable = rest.pop("api_key_env", None)
        if key := str(rest.pop("api_key", "")):
            variable = _variable(key) or _KEY_VARIABLE
            if variable == _KEY_VARIABLE:
                os.environ[variable] = key
        if "base_url" in rest:
            rest["api_base"] = rest.pop("base_url")
        return ModelSettings(str(name), api_key_env=variable, provider=rest, params=self.params)


def is_verify(data: object) -> bool:
    return isinstance(data, dict) and not {"file", "function"}.isdisjoint(data)


def read_verify(document: Document) -> Verify:
    """Raises InvalidFiles."""
    stated = {str(name): value for name, value in document.data.items() if value not in (None, "")}
    llm = {name: stated.pop(name) for name in list(stated) if name.startswith(_MODEL_PREFIX)}
    file = validate(VerifyFile, stated, document.path, document.line_of)
    verify = Verify(file, {name.removeprefix(_MODEL_PREFIX): value for name, value in llm.items()})
    if problems := [
        Problem(document.path, document.line_of([_MODEL_PREFIX + name]), cause, fix)
        for name, cause, fix in parameter_faults(verify.params)
    ]:
        raise InvalidFiles(problems)
    return verify


def _variable(value: str) -> str | None:
    """The variable that "os.environ/NAME", as litellm writes it, or "${NAME}" names."""
    match = re.fullmatch(r"os\.environ/(\w+)|\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)", value)
    return match[match.lastindex or 0] if match else None
