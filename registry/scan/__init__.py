"""The scanner: finds secrets and risky text. Deterministic, offline and fast enough for a hook."""

from registry.scan.engine import find_secrets, scan_bytes, scan_text
from registry.scan.findings import ScanFinding
from registry.scan.policy import Policy
from registry.scan.profiles import Profile

__all__ = ["Policy", "Profile", "ScanFinding", "find_secrets", "scan_bytes", "scan_text"]
