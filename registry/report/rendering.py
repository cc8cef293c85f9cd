"""A report or a list of blocks as text in a named format. Renderers are imported on use."""

from collections.abc import Sequence

from registry.errors import RegistryError
from registry.report.blocks import Block
from registry.report.shape import Report
from registry.report.stored import dump_report, load_report

__all__ = ["load_report", "render", "render_blocks"]


def render(report: Report, format: str, *, color: bool = False, width: int | None = None) -> str:
    """`color` and `width` apply to the terminal alone."""
    if format == "json":
        return dump_report(report)
    if format == "markdown":
        from registry.report.markdown import render_comment

        return render_comment(report)
    if format == "junit":
        from registry.report.junit import to_junit

        return to_junit(report)
    if format == "sarif":
        from registry.report.annotations import to_sarif

        return to_sarif(report)
    if format == "html":
        from registry.report.html.page import to_html

        return to_html(report)
    if format == "github":
        from registry.report.annotations import to_annotations

        return to_annotations(report)
    from registry.report.document import terminal_blocks

    return render_blocks(terminal_blocks(report), format, color=color, width=width)


def render_blocks(
    blocks: Sequence[Block], format: str, *, color: bool = False, width: int | None = None
) -> str:
    if format == "terminal":
        from registry.report.terminal import to_terminal

        return to_terminal(blocks, color=color, width=width)
    if format == "markdown":
        from registry.report.markdown import Markdown

        return Markdown().document(blocks)
    raise RegistryError(f"This result cannot be written as {format}. Use terminal or markdown.")
