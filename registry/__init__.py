"""A git-native prompt registry. The names in `__all__` are the whole public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from registry.api.handles import Chain, Prompt, Registry
    from registry.api.judging import judge_text
    from registry.api.results import (
        CaseResult,
        Criterion,
        Finding,
        InvalidOutput,
        Result,
        Review,
        ToolCall,
    )
    from registry.api.scanning import scan_text
    from registry.errors import InvalidFiles, NotFound, RegistryError
    from registry.models.types import CallFailed

__version__ = "0.1.0"
__all__ = [
    "CallFailed",
    "CaseResult",
    "Chain",
    "Criterion",
    "Finding",
    "InvalidFiles",
    "InvalidOutput",
    "NotFound",
    "Prompt",
    "Registry",
    "RegistryError",
    "Result",
    "Review",
    "ToolCall",
    "judge_text",
    "scan_text",
]

# Every command imports this package, so a name's module is loaded only when it is asked for.
_NAMES_BY_MODULE = {
    "api.handles": "Chain Prompt Registry",
    "api.judging": "judge_text",
    "api.results": "CaseResult Criterion Finding InvalidOutput Result Review ToolCall",
    "api.scanning": "scan_text",
    "errors": "InvalidFiles NotFound RegistryError",
    "models.types": "CallFailed",
}

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
