"""What `registry.toml` can say. Paths of files start at the repository's root."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Price(NamedTuple):
    """Per million tokens."""

    input: float
    output: float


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


class GateSettings(NamedTuple):
    false_block_rate: float = 0.02
    screen: Mapping[str, int] = MappingProxyType({"normal": 1, "attack": 3, "packs": 1})
    max_calls: int = 20000
    max_cost: float | None = None
    inconclusive: str = "warn"
    changed_cases: str = "warn"
    judges: str = "warn"
    unevaluated: str = "error"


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
