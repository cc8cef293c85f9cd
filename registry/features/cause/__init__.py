"""For each confirmed regression, the edit that did it. This never alters the verdict."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.engine.edits import Edits
from registry.engine.run import Contribution, Job, JobResults, Run
from registry.engine.runner import Runner, Trial, together
from registry.engine.subjects import Change, Subject
from registry.engine.suite import Suite
from registry.engine.suite_job import SuiteJob
from registry.errors import InvalidFiles, collecting
from registry.features.cause.search import Culprits, Replay, Search, Undone
from registry.hashing import digest
from registry.models.types import Draw
from registry.report.sections.wording import passes
from registry.report.shape import CaseReport, Cause, CauseSearch, Preference

MOST_CASES = 5  # for each prompt
_EARLY_CASES = (
    2  # of each suite, so that which are searched never depends on which suite ends first
)


class Wording(NamedTuple):
    """How a search's notes speak of what went wrong."""

    recovers: str
    harm: str
    passing: str


_OF_A_CASE = Wording("The case passes again", "break the case", "pass")


async def after_job(run: Run, runner: Runner, job: Job, part: Contribution) -> None:
    """Start on a suite's first broken cases without waiting for the other suites."""
    first = islice(regressions([(job, part)]), _EARLY_CASES)
    await together([explain(run, Runner(runner.progress), *each) for each in first])


async def after_block(run: Run, runner: Runner, results: JobResults) -> None:
    """Fill in `cause` or `search` on the regressed cases of each contribution."""
    searches = []
    counts: dict[str, int] = {}
    searched_first = sorted(regressions(results), key=lambda r: not (r[2].cause or r[2].search))
    for suite, case, report in searched_first:
        subject = suite.change.id if suite.change else ""
        counts[subject] = counts.get(subject, 0) + 1
        if report.cause or report.search:
            continue
        # A runner of its own, so that running out of calls here is not the run's error.
        own = Runner(runner.progress) if counts[subject] <= MOST_CASES else None
        searches.append(explain(run, own, suite, case, report))
    await together(searches)


def regressions(
    results: JobResults,
) -> Iterator[tuple[Suite, Case, CaseReport]]:
    for job, part in results:
        if isinstance(job, SuiteJob) and job.suite.change:
            cases = {case.id: case for case in job.suite.cases}
            for report in (c for p in part.prompts for suite in p.suites for c in suite.cases):
                if report.status == "regressed" and report.blocks:
                    yield job.suite, cases[report.id], report


async def explain(
    run: Run, runner: Runner | None, suite: Suite, case: Case, report: CaseReport
) -> None:
    """Without a runner, only a cause that needs no call is found."""
    change = suite.change
    assert change and change.base and report.base and report.head
    edits = Edits(change, run.head)
    others = change.changed_settings
    only_text = only_text_changed(change, edits)
    if not edits:
        found = Culprits("not_text")
    elif len(edits) == 1 and only_text:
        # Undoing the only edit gives base, on which the gate has just drawn afresh.
        found = Culprits("one", frozenset({0}), frozenset({0}), report.base)
    elif runner:
        search = Search(
            len(edits),
            replay_of(run, runner, edits.catalog_without, suite, case),
            report.base,
            report.head,
        )
        found = await search.run(text_only=only_text)
    else:
        note = f"Causes are searched for the first {MOST_CASES} broken cases of a prompt."
        report.search = CauseSearch(outcome="not_searched", note=note)
        return
    record(report, found, edits, others, _OF_A_CASE)


def replay_of(
    run: Run, runner: Runner, without: Callable[[Undone], Catalog], suite: Suite, case: Case
) -> Replay:
    """Samples a case on head with some edits undone."""
    change = suite.change
    assert change and change.base
    comparison = digest(change.base.fingerprint, change.head.fingerprint)[:24]

    async def replay(undone: Undone, numbers: range) -> list[bool | None] | None:
        try:
            target = change.head.read_from(without(undone)).target(run.resources)
        except InvalidFiles:
            return None
        if target.refusal(case):
            return None
        draws = [Draw(case.name, "cause", number, comparison) for number in numbers]
        outcomes = await runner.run([Trial(target, case, draw, suite.graders) for draw in draws])
        return [outcome.passed for outcome in outcomes]

    return replay


def only_text_changed(change: Change[Subject], edits: Edits) -> bool:
    """False where more than the wording changed, such as a template's syntax."""
    with collecting([]):
        if change.base and not change.changed_settings:
            return edits.without(range(len(edits))).fingerprint == change.base.fingerprint
    return False


def record(
    report: CaseReport | Preference,
    found: Culprits,
    edits: Edits,
    others: Sequence[str],
    words: Wording,
) -> None:
    described = [edits.describe(number) for number in sorted(found.edits)]
    patch = edits.patch(found.undone)
    if found.kind == "one" and found.restored:
        report.cause = Cause(**dict(described[0]), restored=found.restored, patch=patch)
    elif found.kind == "each":
        note = f"{words.recovers} only with all {len(described)} of these edits undone."
        report.search = CauseSearch(
            outcome="several", note=note, edits=described, restored=found.restored, patch=patch
        )
    elif found.kind == "jointly" and found.restored:
        edit, tally = edits.describe(min(found.undone)), found.restored
        note = (
            f"These {len(described)} edits {words.harm} only together. With the one at "
            f"{edit.path}:{edit.line} undone: {passes(tally, words.passing)}."
        )
        report.search = CauseSearch(outcome="several", note=note, edits=described, patch=patch)
    elif found.kind == "not_text":
        note = f"The text is not the cause. What else changed: {', '.join(others) or 'its wiring'}."
        report.search = CauseSearch(outcome="not_text", note=note)
    else:
        note = "No edit was confirmed as the cause within the search's budget."
        report.search = CauseSearch(outcome="weak", note=note)
