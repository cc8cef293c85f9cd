"""The `prefer` judge: which of two answers is better, asked blind and in both orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.engine.asking import BadReply, as_text, fenced, stated_objects
from registry.engine.graders import fenced_request, judge_call
from registry.engine.judges import Judge
from registry.engine.questions import Question, Replied
from registry.models.pool import ModelPool
from registry.settings import ModelSettings

_LEANS = {"first": 1, "second": -1, "tie": 0}


class Choice(NamedTuple):
    lean: int  # 1: the first answer is better. -1: the second is. 0: a tie
    reason: str


def read_choice(reply: str, judged: str = "") -> Choice:
    """Read `winner` and `reason` from a judge's reply about the texts `judged`."""
    stated = stated_objects(reply, "winner", judged)
    winners = {str(table["winner"]).strip().lower() for table in stated}
    if not winners <= _LEANS.keys():
        raise BadReply('"winner" is not "first", "second" or "tie"')
    if len(winners) > 1:
        raise BadReply("it states two winners")
    reason = as_text(stated[-1].get("reason")) or "the judge gave no reason"
    return Choice(_LEANS[winners.pop()], reason)


@dataclass(frozen=True)
class Comparer:
    judge: Judge
    model: ModelSettings
    pool: ModelPool

    def both_orders(self, criterion: str, case: Case, old: str, new: str) -> list[Question[Choice]]:
        """With `old` first, then with `new` first. Nothing else tells the two apart."""
        request = fenced_request(case)
        read = partial(read_choice, judged=f"{request}\n{old}\n{new}")
        shared = {"criterion": criterion, "request": request}
        orders = (
            {**shared, "first": fenced(first), "second": fenced(second)}
            for first, second in ((old, new), (new, old))
        )
        calls = (judge_call(self.judge, self.model, case, variables) for variables in orders)
        return [Question(self.pool, c, read, self.judge.prompt.output.attempts) for c in calls]


@dataclass(frozen=True)
class Judgement:
    """The replies to `Comparer.both_orders`."""

    replies: Sequence[Replied[Choice]]

    @property
    def error(self) -> str | None:
        return next((reply.error for reply in self.replies if reply.error), None)

    @property
    def choices(self) -> list[Choice]:
        return [reply.verdict for reply in self.replies if reply.verdict]

    @property
    def score(self) -> int | None:
        """1 if the new answer wins in both orders, -1 if the old one does, and otherwise 0."""
        if self.error:
            return None
        return self.choices[1].lean if self.agrees else 0

    @property
    def agrees(self) -> bool:
        return not self.error and sum(choice.lean for choice in self.choices) == 0

    @property
    def same_position(self) -> bool:
        return abs(sum(choice.lean for choice in self.choices)) == 2
