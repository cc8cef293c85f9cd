import argparse
import asyncio
import sys
from dataclasses import replace
from pathlib import Path

from registry.cli import options, reporting
from registry.engine.runner import shown_progress
from registry.engine.sides import two_revisions
from registry.escaping import for_terminal
from registry.features.repair.applying import apply, refuse_unusable_patch
from registry.features.repair.fixing import Fix, fix
from registry.report.sections.cause import edit_lines
from registry.report.sections.repair import summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "range", nargs="?", metavar="BASE..HEAD", help="the change to repair, as for diff"
    )
    parser.add_argument(
        "--apply", action="store_true", help="edit the work tree, and print no patch"
    )
    parser.add_argument(
        "--prompt", action="append", default=[], metavar="ID", help="only this prompt; repeatable"
    )
    parser.add_argument(
        "--trust-head", action="store_true", help="take policy and endpoints from head, not BASE"
    )
    parser.add_argument("--head-model", metavar="KEY", help="run head on another of [models]")
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments,
        prompts=arguments.prompt,
        trust_head=arguments.trust_head,
        head_model=arguments.head_model,
    )
    evaluation = two_revisions(
        options.location(arguments), replace(chosen, command="diff"), arguments.range
    )
    if arguments.plan:
        return reporting.finish(evaluation, arguments)
    with shown_progress() as progress:
        found = asyncio.run(fix(evaluation, options.warn, progress))
    report = found.report
    report.exit_status = 2 if report.verdict == "error" else int(bool(found.why_not))
    print(for_terminal("\n".join(_account(found))), file=sys.stderr)
    if report.repair and arguments.apply:
        apply(evaluation, found)
        print(for_terminal(f"Edited {', '.join(found.files)}. Review and commit."), file=sys.stderr)
    if arguments.format != "terminal":
        reporting.write(report, arguments)
    elif report.repair and not arguments.apply:
        refuse_unusable_patch(evaluation, found, printed=arguments.output is None)
        if not Path.cwd().samefile(root := evaluation.location.root):
            print(for_terminal(f"Run git apply in {root}, where its paths start."), file=sys.stderr)
        if arguments.output or not sys.stdout.isatty():
            options.write(found.patch, arguments.output)
        else:
            options.write(for_terminal(found.patch), None)
    return report.exit_status


def _account(found: Fix) -> list[str]:
    report, repair = found.report, found.report.repair
    if report.verdict == "error":
        return [f"error: {report.headline}"]
    if report.verdict != "block":
        return [
            f"Nothing to repair: the change is not blocked ({report.verdict}: {report.headline})."
        ]
    lines = [f"Blocked: {report.headline}", *found.notes]
    if repair is None:
        return [*lines, f"No repair found: {found.why_not}."]
    lines.append(f"Found a repair. {summary(repair)}")
    for verb, edits in (("The edit to undo", repair.undone), ("The new wording", repair.reworded)):
        for edit in edits:
            shown = (f"  {line}" for line in edit_lines(edit).split("\n"))
            lines += [f"{verb}: {edit.path}:{edit.line}", *shown]
    return lines
