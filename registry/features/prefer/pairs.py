"""Samples one answer from each side, and has the judge compare the two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.engine.graders import answer_text
from registry.engine.preferring import Comparer, Judgement
from registry.engine.questions import UNCHECKED, ask_all
from registry.engine.runner import Outcome, Runner, Trial
from registry.models.types import CallFailed, Draw
from registry.targets.base import Target


class Wanted(NamedTuple):
    case: Case
    old: Draw
    new: Draw


@dataclass
class Compared:
    case: Case
    sides: Sequence[Outcome]  # the old side's, then the new side's
    error: str | None
    judgement: Judgement | None = None  # None where the answers are equal, or one is missing

    @property
    def texts(self) -> list[str]:
        return [answer_text(side.answer) if side.answer else "" for side in self.sides]

    @property
    def score(self) -> int | None:
        if self.error:
            return None
        return self.judgement.score if self.judgement else 0


@dataclass(frozen=True)
class PairJudge:
    comparer: Comparer
    criterion: str

    async def compare(
        self, runner: Runner, old: Target, new: Target, wanted: Sequence[Wanted]
    ) -> list[Compared]:
        trials = [
            Trial(target, replace(case, expectation=UNCHECKED), draw)
            for case, *draws in wanted
            for target, draw in zip((old, new), draws, strict=True)
        ]
        outcomes = await runner.run(trials)
        pairs = [
            Compared(each.case, sides, sides[0].error or sides[1].error)
            for each, *sides in zip(wanted, outcomes[::2], outcomes[1::2], strict=True)
        ]
        asked, questions = [], []
        for pair, each in zip(pairs, wanted, strict=True):
            if pair.error or len({*pair.texts}) == 1:
                continue
            try:
                orders = self.comparer.both_orders(self.criterion, pair.case, *pair.texts)
            except CallFailed as error:
                pair.error = str(error)
            else:
                asked.append(pair)
                questions += [(question, each.new) for question in orders]
        replies = await ask_all(runner, questions)
        for pair, *both in zip(asked, replies[::2], replies[1::2], strict=True):
            pair.judgement = Judgement(both)
            pair.error = pair.judgement.error
        return pairs
