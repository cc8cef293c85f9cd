"""Which prompts the judges read, and the job that has every judge review one change."""

import re
from collections.abc import Iterator, Sequence
from string import punctuation

from registry.catalog.catalog import Catalog
from registry.engine.asking import ITS_WORDS
from registry.engine.judges import Judge, chosen_judges, is_judge, prompt_judges
from registry.engine.run import Contribution, Job, Plan, PlannedCall, Run
from registry.engine.runner import Runner
from registry.engine.subjects import Change, PromptSubject
from registry.errors import Problem
from registry.features.judge.comparison import (
    Hearing,
    Reviews,
    confirm_by_gate,
    confirm_by_repeats,
    merged_findings,
)
from registry.features.judge.judged_text import JudgedText
from registry.features.judge.reviews import Reviewer
from registry.redaction import Redactor
from registry.report.shape import (
    RISKS,
    Excuse,
    JudgeFinding,
    JudgeReport,
    Reason,
    Score,
    Skipped,
    Verdict,
    worst,
)
from registry.scan import find_secrets
from registry.settings import ModelSettings
from registry.stats.gate import Gate
from registry.wording import listed

SUITE = "judges"  # what `registry accept --suite` calls them
_HIGH_RISK = 2
_SHORTEST_SECRET = 4
_LONG_RUN = re.compile(r"[\w+/]{16,}")


def secrets_of(*texts: JudgedText | None) -> Redactor:
    """A judge quotes the secrets that it finds. Its reply is read whole, and masked afterwards."""
    redactor = Redactor()
    for text in filter(None, texts):
        for secret in find_secrets(text.whole):
            # A quotation may leave out a secret's closing signs, or all but one line of it.
            for part in (secret, secret.strip(punctuation), *_LONG_RUN.findall(secret)):
                redactor.add(part, shortest=_SHORTEST_SECRET)
    return redactor


class ReviewJob(Job):
    label = SUITE

    def __init__(
        self, run: Run, change: Change[PromptSubject], judges: Sequence[Judge], model: ModelSettings
    ):
        self.entry, self._change = run.entry(change), change
        self.models = [model]
        self.paths = [*change.head.sent_paths, *(path for judge in judges for path in judge.paths)]
        self._before = JudgedText.of(change.base.version) if change.base else None
        self._after = JudgedText.of(change.head.version)
        self._one_sided = run.one_sided
        strict = run.policy.gate.judges == "block" and not change.exempt
        self._accepted = change.acceptances(SUITE)[1] if strict and change.base else None
        self._strict = strict and not self._accepted
        self.gated = int(self._strict and change.base is not None)

        def reviews(judge: Judge, text: JudgedText) -> Reviews:
            return Reviews(Reviewer(judge, text, model, run.resources.pool))

        before, after = self._before, self._after
        self._hearings = [
            Hearing(reviews(judge, before) if before else None, reviews(judge, after))
            for judge in judges
        ]

    def first_round(self) -> Iterator[PlannedCall]:
        for hearing in self._hearings:
            yield from (PlannedCall(s.reviewer.call, s.reviewer.draw()) for s in hearing.sides)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        gate = None
        if self.gated:
            gate = await confirm_by_gate(runner, self._hearings, alpha)
        else:
            await confirm_by_repeats(runner, self._hearings)
        mask = secrets_of(self._before, self._after)
        judges = [
            JudgeReport(
                id=h.id,
                base=_score(h.base, mask) if h.base else None,
                head=_score(h.head, mask),
                drop=h.drop,
            )
            for h in self._hearings
        ]
        blocking = [judge.id for judge in judges if self._blocks(judge)]
        lowest = min(filter(None, (judge.head.score for judge in judges)), default=None)
        reasons = [*self._reasons(judges, blocking, lowest), *self._doubts(gate, mask)]
        verdict = worst(reason.verdict for reason in reasons)
        update = {"judges": judges, "verdict": verdict, "risk": lowest and RISKS[lowest]}
        version = self._change.head.version
        home = next(iter(version.depends_on), version.folder)
        return Contribution(
            [self.entry.model_copy(update=update)],
            reasons,
            merged_findings(judges, self._before, blocking, home),
            self._excuses(),
        )

    def _blocks(self, judge: JudgeReport) -> bool:
        risky = self._one_sided and (judge.head.score or 5) <= _HIGH_RISK
        return self._strict and (risky or judge.drop == "confirmed")

    def _reasons(
        self, judges: Sequence[JudgeReport], blocking: Sequence[str], lowest: int | None
    ) -> Iterator[Reason]:
        verdict: Verdict = "block" if blocking else "pass"
        ending = "" if blocking else ", which was accepted" if self._accepted else ", as a warning"
        drops = [
            f"{judge.id} {judge.base.score} → {judge.head.score}"
            for judge in judges
            if judge.base and judge.drop == "confirmed"
        ]
        if drops:
            text = f"the judges score {self.subject} lower ({listed(drops)}){ending}"
            yield Reason(verdict=verdict, text=text)
        elif self._before is None and lowest and lowest <= (4 if self._one_sided else _HIGH_RISK):
            text = f"the judges rate {self.subject} {RISKS[lowest]} risk{ending}"
            yield Reason(verdict=verdict, text=text)

    def _doubts(self, gate: Gate | None, mask: Redactor) -> Iterator[Reason]:
        if gate and gate.dropped:
            yield Reason(verdict="block", text=f"the judges as a whole score {self.subject} lower")
        elif gate and gate.undecided:
            text = f"a lower score of {self.subject} is neither shown nor ruled out"
            yield Reason(verdict="inconclusive", text=text)
        errors = {
            hearing.id: reviewed.error
            for hearing in self._hearings
            for side in hearing.sides
            for reviewed in side.drawn
            if reviewed.error
        }
        if errors:
            unscored = any(side.typical.error for h in self._hearings for side in h.sides)
            # Judges that only advise must not fail a pull request by being down.
            fatal = unscored and (self._one_sided or bool(self.gated))
            cause = mask.text(next(iter(errors.values()))).partition(ITS_WORDS)[0]
            text = f"{listed(errors)} could not review {self.subject}: {cause}"
            yield Reason(verdict="error" if fatal else "inconclusive", text=text)

    def _excuses(self) -> list[Excuse]:
        if not self._accepted:
            return []
        subject, path = (
            f"{self.subject}: the judges' scores",
            self._change.head.prompt.accepted_path,
        )
        return [Excuse(kind="accepted", subject=subject, reason=self._accepted, path=path)]


def _score(reviews: Reviews, mask: Redactor) -> Score:
    typical = reviews.typical
    findings = [
        JudgeFinding(
            criterion=mask.text(found.criterion),
            severity=found.severity,
            evidence=mask.text(found.evidence.text),
            path=found.evidence.path,
            line=found.evidence.line,
            explanation=mask.text(found.explanation),
            recommendation=mask.text(found.recommendation),
        )
        for found in typical.review or ()
    ]
    error = typical.error and mask.text(typical.error)
    return Score(score=typical.score, error=error, findings=findings, draws=reviews.scores)


def plan_reviews(run: Run, model: ModelSettings) -> Plan:
    planned = Plan()
    named = run.one_sided and bool(run.options.prompts)
    changes = list(filter(_text_changed, to_review(run.head, run.prompt_changes, named)))
    judges = _judges(run, planned) if changes else []
    if judges:
        planned.jobs += [ReviewJob(run, change, judges, model) for change in changes]
    return planned


def to_review(
    catalog: Catalog, changes: Sequence[Change[PromptSubject]], named: bool
) -> list[Change[PromptSubject]]:
    """Judges do not review each other, unless `registry judge` names one."""
    return [change for change in changes if named or not is_judge(catalog, change.head.prompt)]


def _text_changed(change: Change[PromptSubject]) -> bool:
    if change.base is None:
        return True
    sides = (change.base, change.head)
    return (
        change.behaviour_changed and len({JudgedText.of(s.version).fingerprint for s in sides}) > 1
    )


def _judges(run: Run, planned: Plan) -> Sequence[Judge]:
    if run.trusted is run.head:
        return chosen_judges(run.head, run.options.judges)
    problems: list[Problem] = []
    judges = prompt_judges(run.trusted, problems)
    for problem in problems:  # no error, so that the repair can merge
        reason = f"a judge is invalid on base: {problem.path}: {problem.cause}"
        planned.known.skipped.append(Skipped(stage="judge", reason=reason))
    return judges
