"""`scan_text`, which runs the scanner on a string."""

from typing import TYPE_CHECKING

from registry import scan
from registry.api.results import Finding
from registry.scan.policy import load_policy

if TYPE_CHECKING:
    from registry.api.handles import Registry


def scan_text(text: str, *, name: str = "", registry: "Registry | None" = None) -> list[Finding]:
    """Find secrets, hidden text and risky wording.

    Findings that a `registry: allow` comment in the text covers are left out. A file `name` such as
    "system.jinja" selects the syntax. `registry` adds its `[scan]` config.
    """
    catalog = registry and registry._catalog
    policy = load_policy(catalog.settings, catalog.tree) if catalog else scan.Policy()
    found = scan.scan_text(text.replace("\r\n", "\n").removeprefix("\ufeff"), name, policy=policy)
    return [
        Finding(**{field: getattr(finding, field) for field in Finding.__annotations__})
        for finding in found
        if finding.allowed is None
    ]
