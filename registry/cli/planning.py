"""`--plan`, for the commands that have it."""

import argparse

from registry.cli import options
from registry.diff.estimate import (
    ASSUMED_OUTPUT_TOKENS,
    CHARACTERS_PER_TOKEN,
    Estimate,
    JobEstimate,
    estimate,
)
from registry.diff.setups import Setup
from registry.errors import RegistryError
from registry.report.blocks import Block, Bullets, Paragraph, Table
from registry.report.rendering import render_blocks
from registry.wording import counted


def show_estimate(setup: Setup, arguments: argparse.Namespace) -> int:
    if arguments.format not in ("terminal", "markdown", "json"):
        raise RegistryError(
            f"--plan has no {arguments.format} form. Use terminal, markdown or json."
        )
    planned = estimate(setup, options.warn)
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
        "This is the first round. Confirming a suspect takes about ten more calls, and "
        f"max_calls stops the run at {planned.max_calls:,}.",
        f"Cost assumes {CHARACTERS_PER_TOKEN} characters a token, and answers of "
        f"{ASSUMED_OUTPUT_TOKENS} tokens or max_tokens.",
        *(f"Skipped {skip.stage}: {skip.reason}" for skip in planned.skipped),
    ]
    summary = (
        f"Plan: {counted(planned.calls, 'call')} to send and {planned.cached:,} from the cache; "
        f"cost {_cost(planned)}. Nothing was sent."
    )
    table = [Table(("Prompt", "Stage", "Suite", "Calls", "Cached", "Cost"), rows)] if rows else []
    return [Paragraph(summary), *table, Bullets(notes)]
