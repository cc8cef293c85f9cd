"""Measures which of a prompt's units its cases test, and says what the answers show of the rest."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil, log2

from registry.catalog.chains import chain_ids, find_chain
from registry.engine.graders import answer_graders, answer_text
from registry.engine.run import PlannedCall, Run
from registry.engine.runner import Outcome, Runner, together
from registry.engine.subjects import ChainSubject, PromptSubject, Subject
from registry.errors import collecting
from registry.features.lines.mutants import Mutants, Tester, is_out_of_budget, planned_calls
from registry.features.lines.search import (
    CONFIRMING_PAIRS,
    INTACT,
    SCREEN_SAMPLES,
    Coverage,
    LineSearch,
    NoAnswer,
    Stopped,
)
from registry.features.lines.units import Unit
from registry.models.providers import missing_key
from registry.report.shape import LineReport
from registry.settings import ModelSettings
from registry.wording import listed

NO_EFFECT, UNNOTICED = "no answer changes without it", "answers change, and no check notices"
_CASES_COMPARED = 2  # for each untested unit, to see whether it alone changes an answer


@dataclass
class Measurement:
    lines: list[LineReport]  # one for each unit, in their order
    failing: list[str] = field(default_factory=list)  # these cases can test nothing
    flaky: list[str] = field(default_factory=list)
    error: str | None = None  # why cases got no answer, unless it is that the budget ran out


class Meter:
    """One prompt's units, and the cases that may test them: its own, and those of its chains."""

    def __init__(self, run: Run, head: PromptSubject, units: Sequence[Unit]) -> None:
        self._run, self._head, self.units = run, head, units
        self.testers = _likeliest_first(list(_testers(run, head)), units)
        subjects = {tester.subject.id: tester.subject for tester in self.testers}.values()
        graders = {id(g): g for tester in self.testers for g in tester.graders}.values()
        self.models: list[ModelSettings] = [
            *(model for subject in subjects for model in subject.target(run.resources).models),
            *(model for grader in graders for model in grader.models),
        ]
        self.paths = [
            *(path for subject in (head, *subjects) for path in subject.sent_paths),
            *(path for grader in graders for path in grader.paths),
            *{tester.case.path for tester in self.testers if tester.case.path},
        ]

    def expected_calls(self) -> Iterator[PlannedCall]:
        """As if a case tested every unit, which costs the most. A rerun costs nothing."""
        if not (self.units and self.testers):
            return
        mutants = Mutants(self._run, Runner(), self.units, self.testers)
        cases, everything = range(len(self.testers)), frozenset(range(len(self.units)))
        with suppress(NoAnswer):
            for case in cases if self._run.one_sided else ():  # in `diff`, the replay has paid
                yield from planned_calls(mutants.first_round_trial(case, 0))
            (call, draw), *_ = planned_calls(mutants.trial(0, everything, 0))
            if call and self._run.resources.pool.is_cached(call.model, call.request, draw):
                return
            for case in cases:
                for number in range(SCREEN_SAMPLES):
                    yield from planned_calls(mutants.trial(case, everything, number))
            for_each = ceil(log2(len(self.units))) + 2 + 2 * CONFIRMING_PAIRS
            for number in range(for_each * len(self.units)):
                yield from planned_calls(mutants.trial(number % len(cases), INTACT, number))

    async def measure(self, runner: Runner) -> Measurement:
        if not (self.units and self.testers):
            return Measurement(self._lines(Coverage(), {}))
        if absent := absent_key(self._run, self.models):
            return Measurement(self._lines(Coverage(), {}, absent), error=absent)
        mutants = Mutants(self._run, runner, self.units, self.testers)
        first, failure = await _first_answers(mutants)
        passing = {case: outcome for case, outcome in first.items() if outcome.passed}
        found = await LineSearch(range(len(self.units)), list(passing), mutants).run()
        untested = set(range(len(self.units))).difference(found.tested, found.unresolved)
        effects = {} if failure else await _effects(mutants, passing, sorted(untested))
        errors = [stop for stop in runner.stops if not is_out_of_budget(stop)]
        errors += [failure] if failure and not is_out_of_budget(failure) else []
        return Measurement(
            self._lines(found, effects, failure),
            failing=[self._name(case) for case in first if case not in passing],
            flaky=[self._name(case) for case in found.flaky],
            error=next(iter(errors), None),
        )

    def _lines(
        self, found: Coverage, effects: dict[int, str], failure: str | None = None
    ) -> list[LineReport]:
        """With a `failure`, some case could not be tried, so no unit is known to be untested."""
        lines = []
        for n, unit in enumerate(self.units):
            line = untested_line(unit)
            if proof := found.tested.get(n):
                line.status, line.cases = "tested", [self._name(proof.case)]
                if others := [f"line {self.units[o].line}" for o in sorted(proof.lines - {n})]:
                    line.note = f"together with {listed(others)}: any one of them suffices"
            elif why := found.unresolved.get(n) or failure:
                line.status = "unresolved"
                line.note = why.partition(". Raise it")[0] if is_out_of_budget(why) else why
            else:
                line.note = effects.get(n)
            lines.append(line)
        return lines

    def _name(self, case: int) -> str:
        subject, chosen, _ = self.testers[case]
        return chosen.id if subject is self._head else f"{chosen.id} of {subject.id}"


def untested_line(unit: Unit) -> LineReport:
    return LineReport(path=unit.path, line=unit.line, text=unit.text, status="untested")


def absent_key(run: Run, models: Sequence[ModelSettings]) -> str | None:
    """A cluster's workers have their own keys."""
    return None if run.options.scheduler else next(filter(None, map(missing_key, models)), None)


def _testers(run: Run, head: PromptSubject) -> Iterator[Tester]:
    subjects: list[Subject] = [head]
    for chain in _chains(run):
        steps = [(step.id, step.version_name) for step in chain.steps.values()]
        subjects += [chain] if (head.id, head.version_name) in steps and chain.has_model else []
    replayed = {id(change.head): change for change in run.changes}
    for subject in subjects:
        cases = replayed.get(id(subject), subject).cases
        graders = answer_graders(run, head.prompt if subject is head else None, cases)
        yield from (Tester(subject, case, graders) for case in cases)


def _chains(run: Run) -> list[Subject]:
    if not run.one_sided:
        return [change.head for change in run.changes if change.head.kind == "chain"]
    chains: list[Subject] = []
    for id in chain_ids(run.head):
        with collecting([]):  # `validate` reports a broken chain
            if (chain := find_chain(run.head, id)) and chain.cases:
                chains.append(ChainSubject.of(chain, lambda *p: run.models.subject("head", *p)))
    return chains


def _likeliest_first(testers: list[Tester], units: Sequence[Unit]) -> list[Tester]:
    """By the words that they share with the units: the search ends once all of those are tested."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{4,}", text.lower()))

    wanted = words(" ".join(unit.text for unit in units))

    def shared(tester: Tester) -> int:
        case = tester.case
        texts = [value for value in case.input.values() if isinstance(value, str)]
        return len(wanted & words(f"{case.id} {texts} {case.expectation.content()}"))

    return sorted(testers, key=shared, reverse=True)


async def _first_answers(mutants: Mutants) -> tuple[dict[int, Outcome], str | None]:
    """Each case's outcome on the whole prompt, and why the first case without one has none."""

    async def answer(case: int) -> Outcome | str:
        try:
            return await mutants.on_prompt(case)
        except (NoAnswer, Stopped) as error:
            return str(error)

    results = await together([answer(case) for case in range(len(mutants.testers))])
    answered = {case: each for case, each in enumerate(results) if isinstance(each, Outcome)}
    return answered, next((each for each in results if isinstance(each, str)), None)


def _said(outcome: Outcome) -> str:
    return answer_text(outcome.answer) if outcome.answer else ""


async def _effects(
    mutants: Mutants, passing: dict[int, Outcome], untested: Sequence[int]
) -> dict[int, str]:
    """Whether deleting an untested unit changes any answer, where the samples can tell."""
    usual = {case: _said(outcome) for case, outcome in passing.items()}

    def repeats_itself() -> bool:
        for case, answer in usual.items():
            for deleted, samples in mutants.outcomes[case].items():
                if len({*map(_said, samples.values()), *([] if deleted else [answer])}) > 1:
                    return False
        return True

    def is_unmoved(case: int, unit: int) -> bool:
        return any(
            unit in deleted and {*map(_said, samples.values())} == {usual[case]}
            for deleted, samples in mutants.outcomes[case].items()
        )

    async def effect(unit: int) -> str | None:
        moved, alone = [case for case in usual if not is_unmoved(case, unit)], frozenset({unit})
        if moved and not is_steady:
            return None  # its answers differ from one sample to the next anyway
        with suppress(NoAnswer, Stopped):
            for case in moved[:_CASES_COMPARED]:
                (passed,) = await mutants(case, alone, range(1))
                if _said(mutants.outcomes[case][alone][0]) != usual[case]:
                    return UNNOTICED if passed else None
            return NO_EFFECT if len(moved) <= _CASES_COMPARED else None
        return None

    is_steady = repeats_itself()
    effects = await together([effect(unit) for unit in untested]) if usual else []
    return {unit: said for unit, said in zip(untested, effects, strict=False) if said}
