import argparse

from registry.cli import options, reporting
from registry.cli.reporting import estimate_blocks
from registry.features.judge.command import JudgePlan, judge_plan, judge_run
from registry.report.blocks import Block, Heading, Verbatim
from registry.report.rendering import render_blocks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="ID or ID@VERSION (default: all)")
    add_judge_choice(parser)
    reporting.add_common(parser)


def add_judge_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge", action="append", default=[], metavar="NAME", help="only this judge; repeatable"
    )


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments, stages=["judge"], prompts=arguments.ids, judges=arguments.judge
    )
    evaluation = judge_run(options.location(arguments), chosen)
    if not arguments.plan:
        return reporting.finish(evaluation, arguments)
    planned = judge_plan(evaluation, options.warn)
    if arguments.format == "json":
        text = planned.model_dump_json(indent=2) + "\n"
    else:
        style = options.terminal_style(arguments)
        text = render_blocks(_blocks(planned), arguments.format, **style)
    options.write(text, arguments.output)
    return 0


def _blocks(planned: JudgePlan) -> list[Block]:
    made: list[Block] = []
    for request in planned.requests:
        made.append(Heading(f"{request.judge} on {request.prompt}"))
        made += [Verbatim(message["content"], message["role"]) for message in request.messages]
    return [*made, *estimate_blocks(planned)]
