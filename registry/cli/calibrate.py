import argparse

from registry.cli import options, reporting
from registry.cli.judge import add_judge_choice
from registry.engine.pipeline import evaluate
from registry.engine.runner import shown_progress
from registry.features.judge.command import calibration_run
from registry.report.rendering import render_blocks
from registry.report.sections import judges


def configure(parser: argparse.ArgumentParser) -> None:
    add_judge_choice(parser)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME",
        help="only the pairs of calibration/NAME.toml; repeatable",
    )
    parser.add_argument(
        "--pairs", type=options.positive, metavar="N", help="only the first N pairs of each judge"
    )
    parser.add_argument(
        "--repeat",
        type=options.positive,
        default=2,
        metavar="N",
        help="how many times to review each prompt (default: %(default)s)",
    )
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = reporting.common_options(
        arguments,
        stages=["judge"],
        judges=arguments.judge,
        cases=arguments.set,
        trials=arguments.pairs,
        repeat=arguments.repeat,
    )
    evaluation = calibration_run(options.location(arguments), chosen)
    if arguments.plan or arguments.format not in ("terminal", "markdown"):
        return reporting.finish(evaluation, arguments)
    with shown_progress() as progress:
        report = evaluate(evaluation, options.warn, progress)
    style = options.terminal_style(arguments)
    text = render_blocks(judges.calibration_blocks(report), arguments.format, **style)
    options.write(text, arguments.output)
    return report.exit_status
