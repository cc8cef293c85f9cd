"""Runs cases on a prompt with some of its units deleted or replaced."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.engine.rewriting import with_texts
from registry.engine.run import PlannedCall, Run
from registry.engine.runner import Grader, Outcome, Runner, Trial
from registry.engine.subjects import Subject
from registry.errors import InvalidFiles
from registry.features.lines.search import INTACT, SCREEN_SAMPLES, Deleted, NoAnswer, Stopped
from registry.features.lines.units import Unit, rewritten
from registry.hashing import digest
from registry.models import copies
from registry.models.types import Draw
from registry.targets.base import Target


class Tester(NamedTuple):
    """A case, with the prompt or the chain that it belongs to."""

    subject: Subject
    case: Case
    graders: Sequence[Grader]


def is_out_of_budget(stop: str) -> bool:
    return stop.startswith(("The run reached max_calls", "The run reached max_cost"))


class Mutants:
    """A `Sampler` whose lines and cases are positions in `units` and `testers`."""

    def __init__(
        self,
        run: Run,
        runner: Runner,
        units: Sequence[Unit],
        testers: Sequence[Tester],
        replacement: Callable[[Unit], str] = lambda unit: unit.remainder,
    ) -> None:
        self._run, self._runner, self._replacement = run, runner, replacement
        self.units, self.testers = units, testers
        self._subjects = {tester.subject.id: tester.subject for tester in testers}
        self._mutant = lru_cache(maxsize=256)(self._build)
        # By case, then by what was deleted, then by sample number.
        self.outcomes: list[dict[Deleted, dict[int, Outcome]]] = [{} for _ in testers]

    async def __call__(self, case: int, deleted: Deleted, numbers: range) -> list[bool]:
        seen = self.outcomes[case].setdefault(deleted, {})
        fresh = [number for number in numbers if number not in seen]
        outcomes = await self._answered([self.trial(case, deleted, number) for number in fresh])
        seen.update(zip(fresh, outcomes, strict=True))
        return [bool(seen[number].passed) for number in numbers]

    async def on_prompt(self, case: int) -> Outcome:
        """A sample that passes on the whole prompt, or else the second that fails.

        They are the samples of a replay's first round, so they are often in the cache.
        """
        for number in range(SCREEN_SAMPLES):
            (outcome,) = await self._answered([self.first_round_trial(case, number)])
            if outcome.passed:
                break
        return outcome

    def first_round_trial(self, case: int, number: int) -> Trial:
        trial = self.trial(case, INTACT, number)
        return trial._replace(draw=Draw(trial.case.name, "screen", number))

    def trial(self, case: int, deleted: Deleted, number: int) -> Trial:
        """Raises NoAnswer."""
        subject, chosen, graders = self.testers[case]
        target, scope = self._mutant(subject.id, deleted)
        if refusal := target.refusal(chosen):
            raise NoAnswer(f"a case cannot run{' without it' if deleted else ''}: {refusal}")
        return Trial(target, chosen, Draw(chosen.name, "lines", number, scope), graders)

    def _build(self, subject_id: str, deleted: Deleted) -> tuple[Target, str]:
        subject = self._subjects[subject_id]
        if not deleted:
            return subject.target(self._run.resources), ""
        texts = {self.units[n]: self._replacement(self.units[n]) for n in sorted(deleted)}
        try:
            mutant = with_texts(subject, self._run.head, rewritten(texts))
            # A scope of its own: a deletion in a branch that a case never takes leaves its request
            # as it was, and the samples must still be independent.
            return mutant.target(self._run.resources), digest([u.text for u in texts])[:24]
        except InvalidFiles as error:
            raise NoAnswer(f"the prompt breaks without it: {error.problems[0].cause}") from error

    async def _answered(self, trials: Sequence[Trial]) -> list[Outcome]:
        outcomes = await self._runner.run(trials)
        for error in (outcome.error for outcome in outcomes if outcome.error is not None):
            if error not in self._runner.stops:
                raise NoAnswer(f"a sample got no answer: {error}")
            raise Stopped(error)
        if any(outcome.copied for outcome in outcomes):
            raise Stopped(copies.CAUSE)
        return outcomes


def planned_calls(trial: Trial) -> list[PlannedCall]:
    """What one sample costs, for `--plan`."""
    later = trial.target.later_calls + sum(grader.calls(trial.case) for grader in trial.graders)
    first = PlannedCall(trial.target.first_call(trial.case), trial.draw)
    return [first, *[PlannedCall(None, trial.draw)] * later]
