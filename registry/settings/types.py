"""The types that `registry.toml` is read into, and the sampling parameters that may be set.

A pull request controls those parameters, so `SAMPLING_PARAMETERS` must never include one that can
redirect a request, name a credential or supply a canned answer.
"""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from registry.errors import suggest

_EMPTY: Mapping[str, Any] = MappingProxyType({})
_NUMBER = (int, float)
SAMPLING_PARAMETERS: dict[str, tuple[type, ...]] = {
    "frequency_penalty": _NUMBER,
    "logit_bias": (dict,),
    "max_completion_tokens": (int,),
    "max_tokens": (int,),
    "min_p": _NUMBER,
    "parallel_tool_calls": (bool,),
    "presence_penalty": _NUMBER,
    "reasoning_effort": (str,),
    "repetition_penalty": _NUMBER,
    "response_format": (dict,),
    "seed": (int,),
    "stop": (str, list),
    "temperature": _NUMBER,
    "thinking": (dict,),
    "tool_choice": (str, dict),
    "top_k": (int,),
    "top_p": _NUMBER,
    "verbosity": (str,),
}
_KINDS = {
    int: "a whole number",
    float: "a decimal",
    str: "text",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


class Price(NamedTuple):
    """Per million tokens."""

    input: float
    output: float
    cache_read: float | None = None  # input from the provider's prompt cache; None: as other input
    cache_write: float | None = None


class ModelSettings(NamedTuple):
    name: str
    key: str = "default"  # its name under [models]
    base_url: str | None = None
    api_key_env: str | None = None
    provider: Mapping[str, Any] = _EMPTY
    concurrency: int = 16
    timeout: float = 60.0
    retries: int = 4
    params: Mapping[str, Any] = _EMPTY
    price: Price | None = None


class MaxGrowth(NamedTuple):
    """As shares of base's mean for one case."""

    tokens: float | None = None
    cost: float | None = None


class GateSettings(NamedTuple):
    false_block_rate: float = 0.02
    screen: Mapping[str, int] = MappingProxyType({"normal": 1, "attack": 3, "packs": 1})
    max_calls: int = 20000
    max_cost: float | None = None
    inconclusive: str = "warn"
    changed_cases: str = "warn"
    judges: str = "warn"
    unevaluated: str = "error"
    repairs: str = "warn"
    untested: str = "off"
    max_growth: MaxGrowth = MaxGrowth()
    improvement_calls: int = 300  # for each prompt


class ScanPattern(NamedTuple):
    id: str
    regex: str
    message: str
    severity: str = "error"


class ScanSettings(NamedTuple):
    include: tuple[str, ...] = ()  # globs, from the settings file's folder
    exclude: tuple[str, ...] = ()
    blocklist: tuple[str, ...] = ()
    patterns: tuple[ScanPattern, ...] = ()
    severity: Mapping[str, str] = _EMPTY
    baseline: str | None = None


class AuditSettings(NamedTuple):
    file: str
    paths: tuple[str, ...] = ()  # globs, from the settings file's folder
    base_endpoint: str | None = None


class Settings(NamedTuple):
    path: str
    exists: bool
    roots: tuple[str, ...]
    models: Mapping[str, ModelSettings] = _EMPTY
    gate: GateSettings = GateSettings()
    scan: ScanSettings = ScanSettings()
    audits: tuple[AuditSettings, ...] = ()

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


def parameter_faults(params: Mapping[str, object]) -> Iterator[tuple[str, str, str]]:
    """The name, cause and fix of each parameter that cannot be sent."""
    for name, value in params.items():
        kinds = SAMPLING_PARAMETERS.get(name)
        if kinds is None:
            yield name, f"'{name}' is not a sampling parameter", suggest(name, SAMPLING_PARAMETERS)
        elif type(value) not in kinds or str(value) in ("nan", "inf", "-inf"):
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            yield name, f"'{name}' cannot be {value!r}", f"Write {wanted}."
