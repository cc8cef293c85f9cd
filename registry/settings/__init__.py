"""`registry.toml`, read without Pydantic so that the commit hook starts quickly."""

from registry.settings.reading import default_settings, load_settings
from registry.settings.types import (
    AuditSettings,
    GateSettings,
    ModelSettings,
    Price,
    ScanPattern,
    ScanSettings,
    Settings,
)

__all__ = [
    "AuditSettings",
    "GateSettings",
    "ModelSettings",
    "Price",
    "ScanPattern",
    "ScanSettings",
    "Settings",
    "default_settings",
    "load_settings",
]
