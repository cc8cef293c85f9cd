"""Prints a report for a run that ended without one, from its log on standard input."""

import posixpath
import re
import sys
from datetime import UTC, datetime

from registry.report.shape import Reason, Report, Revision
from registry.report.stored import dump_report

base, _, head = sys.argv[1].partition("..")
config = (
    sys.argv[2] if sys.argv[2].endswith(".toml") else posixpath.join(sys.argv[2], "registry.toml")
)
log = sys.stdin.buffer.read().decode(errors="replace")
causes = re.findall(r"(?m)^(?:registry.*?: )?error: (.+)", log) or ["the run stopped; see its log"]
report = Report(
    verdict="error",
    base=Revision(ref=base, commit=None),
    head=Revision(ref=head, commit=head),
    headline=f"not evaluated: {causes[0]}",
    reasons=[Reason(verdict="error", text=cause) for cause in causes],
    exit_status=2,
    config=posixpath.normpath(config),
    started=datetime.now(UTC).isoformat(),
)
sys.stdout.buffer.write(dump_report(report).encode())
