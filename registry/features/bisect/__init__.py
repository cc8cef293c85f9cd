"""`registry bisect`: the commit and the line that broke a case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from registry.catalog.cases import Case, named_case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder
from registry.catalog.lookup import require_git, select
from registry.catalog.registration import Registration
from registry.engine.assembly import assemble
from registry.engine.graders import answer_graders
from registry.engine.run import Contribution, Options, Run, Warn
from registry.engine.runner import Grader, Outcome, Progress, Runner, Trial
from registry.engine.subjects import Change
from registry.engine.suite import Suite
from registry.errors import RegistryError
from registry.features.bisect.commits import CaseHistory, DoesNotLoad, Snapshot, Stretch
from registry.features.bisect.search import BUDGET, Bisection
from registry.features.cause import explain
from registry.models.providers import missing_key
from registry.models.types import Draw
from registry.report.merging import masked
from registry.report.sections.wording import passes
from registry.report.shape import (
    CaseReport,
    Culprit,
    Reason,
    Report,
    Revision,
    Sample,
    Side,
    Skipped,
    SuiteReport,
)
from registry.scan import find_secrets
from registry.tree.location import Location
from registry.tree.repository import Repository
from registry.wording import counted, listed


async def bisect(
    location: Location, options: Options, refs: tuple[str, str], warn: Warn, progress: Progress
) -> Report:
    """`options` names one prompt and one case. Both come from the work tree, as does the config."""
    require_git(location, "registry bisect")
    repository, today = Repository(location.root), Catalog.of_work_tree(location)
    good, bad = map(repository.commit, refs)
    if good == bad or repository.merge_base(good, bad) != good:
        fix = "Name the good commit first, and a later one of the same history second."
        raise RegistryError(f"{refs[0]} does not come before {refs[1]}. {fix}")
    name = options.prompts[0]
    files, _ = select(today, name)
    case = named_case(files.id, files.cases, options.cases[0])
    steps = [s.prompt for s in files.steps] if isinstance(files, ChainFolder) else [files]
    ids = [step.id for step in steps]
    registration = Registration(repository, repository.commit("HEAD"), today, ids)
    async with Run.of(location, options, today).opened(warn) as run:
        prompt = None if isinstance(files, ChainFolder) else files
        history = CaseHistory(run, repository, registration, name, case)
        graders = answer_graders(run, prompt, [case])
        search = _Search(run, repository, history, Runner(progress), case, graders)
        await search.run(good, bad, refs)
        before, after = (Revision(ref=r, commit=c) for r, c in zip(refs, (good, bad), strict=True))
        shown = replace(run, base_revision=before, head_revision=after)
        report = assemble(shown, [search.found], 0, search.secrets)
    if search.culprit:
        report.culprit = masked(search.culprit, run.resources.redactor)
    report.exit_status = int(search.culprit is None)
    return report


@dataclass
class _Search:
    _run: Run
    _repository: Repository
    _history: CaseHistory
    _runner: Runner
    _case: Case
    _graders: Sequence[Grader]
    found: Contribution = field(default_factory=Contribution)
    culprit: Culprit | None = None
    secrets: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._bisection = Bisection(self._sample)
        self._snapshots: dict[str, Snapshot] = {}
        self._examples: dict[tuple[str, bool], Outcome] = {}

    async def run(self, good: str, bad: str, refs: tuple[str, str]) -> None:
        first, last = (
            self._end(commit, ref) for commit, ref in zip((good, bad), refs, strict=True)
        )
        if first.key == last.key:
            return self._give_up(
                f"{self._case.name} sends the same request at {refs[0]} and {refs[1]}, so the "
                "prompt did not break it. If it passed then and fails now, the model has changed"
                + self._about_the_model(first, last)
            )
        stretch = self._stretch(good, bad)
        if not await self._bisection.drops(first.key, last.key):
            ends = self._about_the_ends(first, last, refs)
            return self._give_up(ends + self._about_the_model(first, last))
        position = await self._lasting_break([each.key for each in stretch.snapshots])
        if position is None:
            many = counted(len(stretch.snapshots) - 1, "commit")
            return self._give_up(
                f"{self._case.name} passes less often at {refs[1]}, but {BUDGET} samples confirmed "
                f"none of the {many} that change it. It may have got worse in small steps"
            )
        while inner := await self._inside_merge(stretch, position):
            stretch, position = inner
        return await self._name(stretch, position)

    async def _lasting_break(self, keys: Sequence[str]) -> int | None:
        """A break that a later commit reverted is not why the case fails at the end."""
        position = await self._bisection.first_failing(keys)
        if position is None or keys[position - 1] not in keys[position:-1]:
            return position
        revert = keys.index(keys[position - 1], position)
        later = await self._lasting_break(keys[revert:])
        return position if later is None else revert + later

    def _about_the_model(self, first: Snapshot, last: Snapshot) -> str:
        keys = [model.key for model in last.subject.target(self._run.resources).models]
        if not (changed := self._history.model_change(first.commit, last.commit, keys)):
            return ""
        commit, key = changed
        return (
            f". Commit {commit.id[:12]} ({commit.subject}) changed [models.{key}], and bisect runs "
            "every commit on today's model. Try the earlier one with: registry test --model NAME"
        )

    def _end(self, commit: str, ref: str) -> Snapshot:
        try:
            return self._history.snapshot(commit)
        except DoesNotLoad as why:
            raise RegistryError(
                f"Cannot run the case at {ref}: {why}. Name another commit."
            ) from why

    def _stretch(self, good: str, bad: str) -> Stretch:
        stretch = self._history.stretch(good, bad)
        self._snapshots |= {each.key: each for each in stretch.snapshots}
        for commit, why in (item for group in stretch.skipped.values() for item in group.items()):
            reason = f"{commit[:12]} ({stretch.commits[commit].subject}) does not load: {why}"
            self.found.skipped.append(Skipped(stage="bisect", reason=reason))
        return stretch

    async def _inside_merge(self, stretch: Stretch, position: int) -> tuple[Stretch, int] | None:
        """The commit on the merged branch, unless that branch is sound and the merge broke it."""
        before, merge = stretch.snapshots[position - 1 : position + 1]
        parents = stretch.commits[merge.commit].parents
        own = stretch.followed[merge.commit]
        for other in (parent for parent in parents if parent != own):
            try:
                branch = self._stretch(self._repository.merge_base(own, other), other)
            except (DoesNotLoad, RegistryError):  # it began without the prompt, or without history
                continue
            keys = [each.key for each in branch.snapshots]
            is_known = (keys[0], keys[-1]) == (before.key, merge.key)
            if keys[0] == keys[-1] or not (
                is_known or await self._bisection.drops(keys[0], keys[-1])
            ):
                continue
            if (inner := await self._lasting_break(keys)) is not None:
                return branch, inner
        return None

    async def _sample(self, key: str, numbers: range) -> list[bool]:
        target = self._snapshots[key].subject.target(self._run.resources)
        models = [*target.models, *(model for grader in self._graders for model in grader.models)]
        if absent := next(filter(None, map(missing_key, models)), None):
            raise RegistryError(absent)
        draws = (Draw(self._case.name, "bisect", number) for number in numbers)
        trials = [Trial(target, self._case, draw, self._graders) for draw in draws]
        outcomes = await self._runner.run(trials)
        for outcome in outcomes:
            if outcome.passed is None:
                raise RegistryError(
                    f"A sample got no answer: {outcome.error} Run it again to resume."
                )
            self._examples.setdefault((key, outcome.passed), outcome)
        return [bool(outcome.passed) for outcome in outcomes]

    def _about_the_ends(self, first: Snapshot, last: Snapshot, refs: tuple[str, str]) -> str:
        before, after = (self._bisection.tally(each.key) for each in (first, last))
        counts = f"{passes(before)} at {refs[0]}, and {passes(after)} at {refs[1]}"
        name = self._case.name
        match before.passed > before.failed, after.passed > after.failed:
            case True, True:
                return f"{name} passes at both ends ({counts}), so there is no break to find"
            case False, False:
                advice = "Try an earlier good commit. If it passed then, the model has changed"
                return f"{name} fails at both ends ({counts}). {advice}"
            case False, True:
                return f"{name} got better, not worse ({counts}). Name the good commit first"
        return f"a drop in {name} was not confirmed ({counts})"

    def _give_up(self, why: str) -> None:
        self.found.reasons.append(Reason(verdict="inconclusive", text=why))

    async def _name(self, stretch: Stretch, position: int) -> None:
        before, after = stretch.snapshots[position - 1 : position + 1]
        commit, case = stretch.commits[after.commit], self._case
        change = Change(before.subject, after.subject)
        report = CaseReport(
            id=case.id,
            status="regressed",
            blocks=True,
            base=self._bisection.tally(before.key),
            head=self._bisection.tally(after.key),
            samples=[self._shown("base", before.key, True), self._shown("head", after.key, False)],
            input="\n".join(f"{name}: {value}" for name, value in case.input.items()),
            path=case.path,
            line=case.line,
        )
        target = after.subject.target(self._run.resources)
        suite = Suite(case.suite, [case], target, graders=self._graders, change=change)
        own = Runner(self._runner.progress)
        await explain(replace(self._run, head=after.catalog), own, suite, case, report)
        edits = [report.cause] if report.cause else report.search.edits if report.search else []
        for edit in edits:
            edit.path = after.tree.origin(edit.path).path
        self.culprit = Culprit(
            commit=commit.id,
            path=edits[0].path if edits else None,
            line=edits[0].line if edits else None,
            author=commit.author,
            date=commit.date.isoformat(),
            subject=commit.subject,
        )
        texts = (
            t for s in (before, after) for p in s.subject.steps.values() for t in p.version.texts
        )
        self.secrets.update(*map(find_secrets, texts))
        entry = self._run.entry(change)
        entry.verdict, entry.changes = "block", change.described()
        entry.suites = [SuiteReport(name=case.suite, verdict="block", cases=[report])]
        self.found.prompts.append(entry)
        text = f"commit {commit.id[:12]} broke {case.name} in {change.id}"
        if unloaded := stretch.skipped.get(position):
            text += f", unless it was {listed(c[:12] for c in unloaded)}, which could not be tested"
        self.found.reasons.append(Reason(verdict="block", text=text))

    def _shown(self, side: Side, key: str, passed: bool) -> Sample:
        outcome = self._examples[key, passed]
        return Sample(
            side=side,
            answer=outcome.answer.text if outcome.answer else "",
            failed_checks=[result.name for result in outcome.failures],
            details=[result.message for result in outcome.failures],
        )
