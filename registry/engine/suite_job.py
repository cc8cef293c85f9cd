"""The job that runs one suite, and the suite of a change, set up alike for cases and packs."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from registry.catalog.cases import Case
from registry.engine.run import Contribution, Job, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, Subject
from registry.engine.suite import Suite, compare
from registry.engine.suite_report import contribution
from registry.models.types import Draw
from registry.report.shape import PromptReport

_NEW_MODEL_DRAWS = 3


class SuiteJob(Job):
    def __init__(self, entry: PromptReport, suite: Suite, paths: Sequence[str] = ()) -> None:
        self.entry, self.suite = entry, suite
        self.label = suite.name
        self.paths = [*paths, *{case.path for case in suite.cases if case.path}]
        self.paths += [path for grader in suite.graders for path in grader.paths]
        self.models = [*suite.head.models, *(suite.base.models if suite.base else ())]
        self.models += [model for grader in suite.graders for model in grader.models]
        self.gated = int(suite.sides_differ and bool(suite.comparable) and not suite.exempt)

    def first_round(self) -> Iterator[PlannedCall]:
        suite = self.suite
        for case in suite.cases:
            both = suite.base and suite.sides_differ and case.id in suite.comparable
            gradings = sum(grader.calls(case) for grader in suite.graders)
            for target in filter(None, (suite.base if both else None, suite.head)):
                call = target.first_call(case)
                for number in range(suite.screen):
                    draw = Draw(case.name, "screen", number)
                    yield PlannedCall(call, draw)
                    yield from [PlannedCall(None, draw)] * (target.later_calls + gradings)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        return contribution(self.entry, self.suite, await compare(runner, self.suite, alpha))


def suite_of(run: Run, change: Change[Subject], name: str, cases: Sequence[Case]) -> Suite:
    accepted, accepted_whole = ({}, None) if run.one_sided else change.acceptances(name)
    ids = {case.id for case in cases}
    return Suite(
        name,
        cases,
        head=change.head.target(run.resources),
        base=change.base.target(run.resources) if change.base else None,
        screen=_first_round_draws(run, name, change),
        strict=run.one_sided,
        accepted={case: reason for case, reason in accepted.items() if case in ids},
        accepted_whole=accepted_whole,
        accepted_path=change.head.accepted_path,
        exempt=change.exempt,
        change=change,
    )


def baseline_suite(run: Run, change: Change[Subject], name: str) -> Suite:
    """The normal cases that both sides can run, for a measure that is a mean over all of them.

    They are base's where it has any, or a change could drop the cases that it does badly on.
    """
    assert change.base
    suite = suite_of(run, change, name, ())
    sides = list(filter(None, (suite.base, suite.head)))

    def runnable(cases: Sequence[Case]) -> list[Case]:
        normal = (case for case in cases if case.suite == "normal")
        return [case for case in normal if not any(side.refusal(case) for side in sides)]

    trusts_head = run.options.trust_head or run.history is None
    on_base = [*change.base.cases, *change.merged_since]
    cases = ([] if trusts_head else runnable(on_base)) or runnable(change.cases)
    return replace(suite, cases=cases, screen=_first_round_draws(run, "normal", change))


def _first_round_draws(run: Run, suite: str, change: Change[Subject]) -> int:
    """A suite that is neither "normal" nor "attack" is a pack."""
    if run.one_sided and not run.options.warm_cache:
        return run.options.repeat or 1
    screen = run.policy.gate.screen
    draws = max(screen.get(suite, screen["packs"]), run.options.repeat or 1)
    return max(draws, _NEW_MODEL_DRAWS) if change.model_changed else draws


def command_line(run: Run, change: Change[Subject], command: str, *arguments: str) -> str:
    """A one-sided command for head's version, to paste at the repository's root."""
    name = change.head.version_name
    return with_run_options(run, command, f"{change.id}@{name}" if name else change.id, *arguments)


def with_run_options(run: Run, *arguments: str) -> str:
    """A command line that has this run's settings file, model and permissions."""
    words = ["registry", *arguments]
    if run.location.config != "registry.toml":
        words += ["--config", run.location.config]
    if model := run.options.head_model or run.options.model:
        words += ["--model", model]
    return shlex.join([*words, "--allow-code"] if run.options.allow_code else words)
