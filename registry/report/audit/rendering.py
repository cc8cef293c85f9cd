"""An audit's result in a named format. Each renderer is imported only when it is used."""

from registry import limits
from registry.report.audit.results import AuditResult


def render(result: AuditResult, format: str, *, color: bool = False) -> str:
    if format in ("json", "junit"):
        from registry.report.audit.machine import to_json, to_junit

        return to_json(result) if format == "json" else to_junit(result)
    from registry.report.audit.document import audit_blocks

    if format == "markdown":
        from registry.report.markdown import Markdown

        return Markdown().document(audit_blocks(result))
    from registry.report.terminal import to_terminal

    return to_terminal(audit_blocks(result), color=color, width=None)


def step_summary(result: AuditResult) -> str:
    """Markdown within the 1 MiB that GitHub takes from one step."""
    from registry.report.audit.document import audit_blocks
    from registry.report.markdown import Markdown

    for most in (500, 50, 5):
        text = Markdown().document(audit_blocks(result, most))
        if len(text.encode()) < limits.MIB:
            break
    return text
