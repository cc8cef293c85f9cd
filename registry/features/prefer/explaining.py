"""Finds the edit behind a "worse". To the cause search, a pair passes unless base wins it."""

from collections import Counter
from collections.abc import Sequence

from registry.engine.edits import Edits
from registry.engine.run import Run
from registry.engine.runner import Runner, together
from registry.errors import InvalidFiles
from registry.features.cause import Wording, only_text_changed, record
from registry.features.cause.search import Culprits, Search, Undone
from registry.features.prefer.job import PreferenceJob
from registry.features.prefer.pairs import Wanted
from registry.models.types import Draw
from registry.report.sections.cause import NOT_LOST
from registry.report.shape import Preference, Tally
from registry.targets.base import Target

_MOST_CASES = 5
_MEASURED_PAIRS = 12
_SMALLEST_GAP = 0.25  # in the share of pairs lost. The search's budget cannot resolve less
_WORDING = Wording("The answers recover", "make the answers worse", NOT_LOST)


async def explain(run: Run, runner: Runner, job: PreferenceJob, preference: Preference) -> None:
    change = job.change
    edits = Edits(change, run.head)
    text_only = only_text_changed(change, edits)
    if not edits:
        found = Culprits("not_text")
    elif len(edits) == 1 and text_only:  # undoing it gives base
        found = Culprits("one", frozenset({0}), frozenset({0}), Tally())
    else:
        found = await _Searcher(run, runner, job, edits, preference).search(text_only)
    record(preference, found, edits, change.changed_settings, _WORDING)


class _Searcher:
    def __init__(
        self, run: Run, runner: Runner, job: PreferenceJob, edits: Edits, preference: Preference
    ) -> None:
        self._run, self._runner, self._job, self._edits = run, runner, job, edits
        losses: Counter[str] = Counter()
        for pair in preference.pairs:
            losses[pair.case] -= pair.score or 0
        most = losses.most_common(_MOST_CASES)
        clearest = {name for name, lost in most if 2 * lost >= most[0][1]}
        self._cases = [case for case in job.suite.cases if case.name in clearest]

    async def search(self, text_only: bool) -> Culprits:
        # These cases were picked for losing, so both rates are measured again. Base against itself
        # shows how often a sound prompt loses by chance.
        sides = (self._job.base, self._job.suite.head)
        measured = await together([self._holds(s, "rate", range(_MEASURED_PAIRS)) for s in sides])
        base, head = (Tally(passed=r.count(True), failed=r.count(False)) for r in measured)
        if head.failed - base.failed < _SMALLEST_GAP * _MEASURED_PAIRS:
            return Culprits("weak")
        return await Search(len(self._edits), self._replay, base, head).run(text_only)

    async def _replay(self, undone: Undone, numbers: range) -> Sequence[bool | None] | None:
        try:
            target = self._edits.without(undone).target(self._run.resources)
        except InvalidFiles:
            return None
        if any(map(target.refusal, self._cases)):
            return None
        return await self._holds(target, "cause", numbers)

    async def _holds(self, target: Target, stream: str, numbers: range) -> list[bool | None]:
        """Whether the target's answer holds its own against base's, in each of these pairs."""
        job, wanted = self._job, []
        for number in numbers:
            case = self._cases[number % len(self._cases)]
            scopes = (f"{job.comparison}/{side}" for side in ("base", "head"))
            wanted.append(Wanted(case, *(Draw(case.name, stream, number, s) for s in scopes)))
        pairs = await job.judge.compare(self._runner, job.base, target, wanted)
        return [None if pair.score is None else pair.score >= 0 for pair in pairs]
