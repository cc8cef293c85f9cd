"""What commands that produce a report share: their arguments, running, `--plan` and output."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from registry.cli import options
from registry.engine.estimates import ASSUMED_OUTPUT_TOKENS, Estimate, JobEstimate, estimate
from registry.engine.pipeline import evaluate
from registry.engine.run import Options, Run
from registry.engine.runner import shown_progress
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.models.budget import CHARACTERS_PER_TOKEN
from registry.report.blocks import Block, Bullets, Paragraph, Table
from registry.report.rendering import render, render_blocks
from registry.report.shape import Report
from registry.wording import counted

_ASSUMPTIONS = {
    "lines": "The lines stage is counted as if a case tested every line, and as free once begun.",
    "generate": "The generate stage is counted as if every line needed drafted cases.",
}


_PREFER_NOTE = "A prefer verdict takes about 150 to 500 calls, and seldom more than 900."


def add_common(parser: argparse.ArgumentParser, *, several_models: bool = False) -> None:
    options.add_output(parser)
    options.add_model(parser, several=several_models)
    options.add_config(parser)
    parser.add_argument(
        "--plan", action="store_true", help="estimate the calls and cost without calling a model"
    )
    parser.add_argument("--scheduler", metavar="URL", help="make the calls on this Dask cluster")


def common_options(arguments: argparse.Namespace, **more: Any) -> Options:
    return Options(
        command=arguments.command,
        model=arguments.model,
        no_cache=arguments.no_cache,
        allow_code=arguments.allow_code,
        scheduler=arguments.scheduler,
        **more,
    )


def finish(evaluation: Run, arguments: argparse.Namespace) -> int:
    """Run and print the report, or with --plan only the estimate. Return the exit status."""
    if arguments.plan:
        return show_estimate(evaluation, arguments)
    with shown_progress() as progress:
        report = evaluate(evaluation, options.warn, progress)
    return show(report, arguments)


def write(report: Report, arguments: argparse.Namespace) -> None:
    options.write(
        render(report, arguments.format, **options.terminal_style(arguments)), arguments.output
    )


def show(report: Report, arguments: argparse.Namespace) -> int:
    write(report, arguments)
    if arguments.output or (report.verdict == "error" and arguments.format != "terminal"):
        print(for_terminal(f"{report.verdict}: {report.headline}"), file=sys.stderr)
    return report.exit_status


def show_estimate(
    evaluation: Run, arguments: argparse.Namespace, others: Sequence[Run] = ()
) -> int:
    if arguments.format not in ("terminal", "markdown", "json"):
        raise RegistryError(
            f"--plan has no {arguments.format} form. Use terminal, markdown or json."
        )
    planned = estimate(evaluation, options.warn, others)
    if arguments.format == "json":
        text = planned.model_dump_json(indent=2) + "\n"
    else:
        text = render_blocks(
            estimate_blocks(planned), arguments.format, **options.terminal_style(arguments)
        )
    options.write(text, arguments.output)
    return 0


def _cost(part: Estimate | JobEstimate) -> str:
    if part.cost is None:
        return "unknown"
    more = f", and {counted(part.unpriced_calls, 'call')} more" if part.unpriced_calls else ""
    return f"about ${part.cost:.4f}{more}"


def estimate_blocks(planned: Estimate) -> list[Block]:
    rows = [
        (job.prompt, job.stage, job.name, f"{job.calls:,}", f"{job.cached:,}", _cost(job))
        for job in planned.jobs
    ]
    notes = [
        "This is the first round. Each case that looks worse takes about ten more calls, and "
        f"max_calls stops the run at {planned.max_calls:,}.",
        *[_PREFER_NOTE] * any(job.stage == "prefer" for job in planned.jobs),
        f"Cost assumes {CHARACTERS_PER_TOKEN} characters a token, and answers of "
        f"{ASSUMED_OUTPUT_TOKENS} tokens or max_tokens.",
        *(
            note
            for stage, note in _ASSUMPTIONS.items()
            if any(j.stage == stage for j in planned.jobs)
        ),
        *(f"Skipped {skip.stage}: {skip.reason}" for skip in planned.skipped),
    ]
    summary = (
        f"Plan: {counted(planned.calls, 'call')} to send and {planned.cached:,} from the cache; "
        f"cost {_cost(planned)}. Nothing was sent."
    )
    table = [Table(("Prompt", "Stage", "Suite", "Calls", "Cached", "Cost"), rows)] if rows else []
    return [Paragraph(summary), *table, Bullets(notes)]
