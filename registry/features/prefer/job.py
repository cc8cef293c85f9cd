"""The job that judges pairs until the test has a verdict, and its part of the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from registry.engine.asking import ITS_WORDS
from registry.engine.flaws import UNUSABLE, cannot_fail, flaws_of
from registry.engine.graders import answer_graders
from registry.engine.preferring import Comparer
from registry.engine.run import Contribution, Job, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, Subject
from registry.engine.suite import Suite
from registry.engine.suite_report import acceptances, shown_input
from registry.features.prefer.pairs import Compared, PairJudge, Wanted
from registry.hashing import digest
from registry.models.types import Draw
from registry.report.shape import (
    Interval,
    JudgedPair,
    Preference,
    Reason,
    Sample,
    Side,
    worst,
)
from registry.stats.intervals import difference_interval
from registry.stats.preference import Pair, PreferenceTest, follows_position
from registry.wording import counted

STAGE = "prefer"  # also what `registry accept --suite` calls it
_SIDES: tuple[Side, Side] = ("base", "head")


class PreferenceJob(Job):
    label = STAGE

    def __init__(self, run: Run, suite: Suite, comparer: Comparer, criterion: str) -> None:
        assert suite.change and suite.base
        self.suite, self.change, self.base = suite, suite.change, suite.base
        self.entry, self.judge = run.entry(self.change), PairJudge(comparer, criterion)
        self.models = [*suite.head.models, *suite.base.models, comparer.model]
        self.paths = [*self.change.head.sent_paths, *comparer.judge.paths]
        self.paths += {case.path for case in suite.cases if case.path}
        self.gated = int(not (suite.exempt or suite.accepted_whole))
        judged_by = (comparer.judge.fingerprint, comparer.model.name, dict(comparer.model.params))
        self.comparison = digest(suite.comparison_id, criterion, judged_by)[:24]
        self._checked = "replay" in run.options.stages and _has_checks(run, self.change)
        self._replayed = suite.screen * ("replay" in run.options.stages)

    def first_round(self) -> Iterator[PlannedCall]:
        for pair in self._test(alpha=1).next_round():
            case, draw, _ = self._wanted(pair)
            for target in (self.base, self.suite.head) if pair.number >= self._replayed else ():
                yield PlannedCall(target.first_call(case), draw)
                yield from [PlannedCall(None, draw)] * target.later_calls
            yield from [PlannedCall(None, draw)] * 2

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        test, suite = self._test(alpha), self.suite
        pairs: list[Compared] = []
        while wanted := [self._wanted(pair) for pair in test.next_round()]:
            judged = await self.judge.compare(runner, self.base, suite.head, wanted)
            test.record([pair.score for pair in judged])
            pairs += judged
        preference = _summary(test, pairs)
        preference.criterion, preference.cases = self.judge.criterion, len(suite.cases)
        preference.blocks = preference.verdict == "worse" and bool(self.gated)
        preference.note = self._note()
        reasons = [*self._verdict(preference), *self._unjudged(pairs), *self._unusable(pairs)]
        update = {"preference": preference, "verdict": worst(r.verdict for r in reasons)}
        excuses = acceptances(self.subject, suite, "worse answers")
        return Contribution([self.entry.model_copy(update=update)], reasons, excuses=excuses)

    def _test(self, alpha: float) -> PreferenceTest:
        return PreferenceTest(len(self.suite.cases), alpha, seed=self.comparison)

    def _wanted(self, pair: Pair) -> Wanted:
        case = self.suite.cases[pair.case]
        if not pair.fresh:  # the replay's own samples, which are already paid for
            return Wanted(case, *[Draw(case.name, "screen", pair.number)] * 2)
        draws = (Draw(case.name, STAGE, pair.number, f"{self.comparison}/{s}") for s in _SIDES)
        return Wanted(case, *draws)

    def _note(self) -> str | None:
        known = {digest(case.input) for case in self.suite.cases}
        later = sum(c.suite == "normal" and digest(c.input) not in known for c in self.change.cases)
        return f"{counted(later, 'new case')} left out until merged" if later else None

    def _verdict(self, found: Preference) -> Iterator[Reason]:
        suite, name = self.suite, self.subject
        pairs = counted(found.head_wins + found.base_wins + found.ties, "pair")
        counts = f"(head won {found.head_wins} and lost {found.base_wins} of {pairs})"
        if found.verdict in ("better", "worse"):
            text = f"the answers of {name} got {found.verdict} {counts}"
            if found.verdict == "worse" and not found.blocks:
                text += ", which was accepted" if suite.accepted_whole else ", which never blocks"
            yield Reason(verdict="block" if found.blocks else "pass", text=text)
        elif found.follows_position:
            text = f"the judge only follows position, so the answers of {name} were not compared"
            yield Reason(
                verdict="pass" if self._checked else "inconclusive", text=text, caveat=True
            )
        elif not (found.not_worse or found.errors) and self.gated:
            text = f"worse answers from {name} are neither shown nor ruled out {counts}"
            yield Reason(verdict="inconclusive", text=text)

    def _unusable(self, pairs: Sequence[Compared]) -> Iterator[Reason]:
        """Two empty answers tie, and so do two refusals. The replay says so, where it runs."""
        flaws = [UNUSABLE.intersection(flaws_of(pair.case, pair.sides[1])) for pair in pairs]
        silent = sum(bool(each - {"refused"}) for each in flaws)
        if (2 * silent > len(pairs) or all(flaws)) and self.gated and not self._replayed:
            text = (
                f"too little was tested in {self.subject}: most answers on head were empty, "
                "refusals or blocked by the provider. Check the model and its server"
            )
            yield Reason(verdict="inconclusive", text=text)

    def _unjudged(self, pairs: Sequence[Compared]) -> Iterator[Reason]:
        """As in the gate: a case with no result at all is an error, and any gap is no pass."""
        if failed := [pair for pair in pairs if pair.error]:
            judged = {pair.case.id for pair in pairs if not pair.error}
            lost = [pair for pair in failed if pair.case.id not in judged]
            cause = str((lost or failed)[0].error).partition(ITS_WORDS)[0]
            some = f"{len(failed)} of {counted(len(pairs), 'pair')}"
            text = f"{some} of answers from {self.subject} could not be judged: {cause}"
            yield Reason(verdict="error" if lost else "inconclusive", text=text)


def _has_checks(run: Run, change: Change[Subject]) -> bool:
    """Whether a normal case can fail by itself, so that the judge is not the only test."""
    cases = [case for case in change.cases if case.suite == "normal"]
    graders = answer_graders(run, change.head.steps[""].prompt, cases)
    return not all(cannot_fail(case, change.head, graders) for case in cases)


def _summary(test: PreferenceTest, pairs: Sequence[Compared]) -> Preference:
    scored = [pair for pair in pairs if not pair.error]
    scores = Counter(pair.score for pair in pairs)
    judged = [pair.judgement for pair in scored if pair.judgement]
    # Its ties say nothing about the answers, so they cannot make them "same".
    blind = follows_position(sum(each.same_position for each in judged), len(judged))
    blind = blind and test.verdict in ("same", "unresolved")
    found = Preference(
        verdict="unresolved" if blind else test.verdict,
        head_wins=scores[1],
        base_wins=scores[-1],
        ties=scores[0],
        errors=scores[None],
        equal=len(scored) - len(judged),
        disagreements=sum(not each.agrees for each in judged),
        follows_position=blind,
        not_worse=test.not_worse and not blind,
        pairs=[_described(pair) for pair in _clearest_losses_first(pairs)],
    )
    if scored:
        net = difference_interval([pair.score or 0 for pair in scored])
        found.net = Interval(**net._asdict())
        found.base_words, found.head_words = (
            fmean(len(pair.texts[side].split()) for pair in scored) for side in (0, 1)
        )
    return found


def _clearest_losses_first(pairs: Sequence[Compared]) -> list[Compared]:
    """A loss is clearer when head also lost the other pairs of its case."""
    net: Counter[str] = Counter()
    for pair in pairs:
        net[pair.case.id] += pair.score or 0
    order = {-1: 0, None: 1, 1: 2, 0: 3}
    return sorted(pairs, key=lambda p: (order[p.score], -(p.score or -1) * net[p.case.id]))


def _described(pair: Compared) -> JudgedPair:
    samples = [
        Sample(
            side=side,
            answer=text,
            error=outcome.error,
            cut_off=bool(outcome.answer and outcome.answer.ending == "cut_off"),
        )
        for side, text, outcome in zip(_SIDES, pair.texts, pair.sides, strict=True)
    ]
    return JudgedPair(
        case=pair.case.name,
        input=shown_input(pair.case),
        score=pair.score,
        samples=samples,
        details=[choice.reason for choice in pair.judgement.choices] if pair.judgement else [],
        error=pair.error,
    )
