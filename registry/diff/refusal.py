"""The report of a diff that could not start."""

from contextlib import suppress

from registry import __version__
from registry.diff.assembly import STARTED
from registry.diff.revisions import resolve
from registry.errors import InvalidFiles, RegistryError
from registry.redaction import Redactor
from registry.report.masking import masked
from registry.report.merging import settle
from registry.report.shape.common import Finding, Skipped
from registry.report.shape.run import Reason, Report, Revision
from registry.scan import find_secrets
from registry.stages.contract import STAGES
from registry.tree.location import Location
from registry.tree.repository import Repository
from registry.wording import counted


def refusal_report(error: RegistryError, location: Location, written: str | None) -> Report:
    problems = error.problems if isinstance(error, InvalidFiles) else []
    files = counted(len({problem.path for problem in problems}), "invalid file")
    report = Report(
        verdict="error",
        head=Revision(ref="HEAD", commit=None),
        reasons=[Reason(verdict="error", text=f"not evaluated: {files if problems else error}")],
        findings=[
            Finding(
                rule="invalid-file",
                severity="error",
                path=problem.path,
                line=problem.line,
                message=problem.cause,
                fix=problem.fix or None,
            )
            for problem in problems
        ],
        skipped=[Skipped(stage=stage, reason="the run could not start") for stage in STAGES],
        config=location.config,
        started=STARTED,
        tool_version=__version__,
    )
    with suppress(RegistryError):  # the refs may be what is wrong
        revisions = resolve(Repository(location.root), written)
        report.base = Revision(ref=revisions.base_ref, commit=revisions.merge_base)
        report.head = Revision(ref=revisions.head_ref, commit=revisions.head)
    return masked(settle(report), Redactor(), find_secrets(str(error)))
