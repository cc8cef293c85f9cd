"""The prefer stage: a judge says whether head's answers are better or worse than base's."""

from registry.catalog.catalog import Catalog
from registry.engine.asking import ROLE
from registry.engine.graders import NEEDS_MODEL
from registry.engine.judges import prefer_judge
from registry.engine.preferring import Comparer
from registry.engine.run import JobResults, Plan, Run
from registry.engine.runner import Runner, together
from registry.engine.subjects import Change, PromptSubject
from registry.engine.suite_job import baseline_suite
from registry.errors import InvalidFiles, Problem, collecting
from registry.features.prefer.explaining import explain
from registry.features.prefer.job import STAGE, PreferenceJob
from registry.report.shape import Excuse, Reason, Skipped


def plan(run: Run) -> Plan:
    planned = Plan()
    for change in run.prompt_changes:
        if not (criterion := _criterion(run, change)):
            continue
        if change.live:
            planned.known.excuses += _edited_criterion(change, criterion)
        if change.base and change.behaviour_changed:
            _plan_comparison(planned, run, change, criterion)
        elif change.behaviour_changed:
            reason = f"{change.id} has no baseline to be compared with"
            planned.known.skipped.append(Skipped(stage=STAGE, reason=reason))
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    return []  # the judge stage validates every judge


async def after_block(run: Run, runner: Runner, results: JobResults) -> None:
    """Look for the edit behind each "worse". This never alters the verdict."""
    await together(
        [
            # A runner of its own, so that running out of calls here is not the run's error.
            explain(run, Runner(runner.progress), job, entry.preference)
            for job, part in results
            for entry in part.prompts
            if isinstance(job, PreferenceJob) and entry.preference and entry.preference.blocks
        ]
    )


def _criterion(run: Run, change: Change[PromptSubject]) -> str | None:
    """Base's, so that a change can add a criterion but cannot weaken or remove its own."""
    prompts = [side.prompt for side in (change.base, change.head) if side]
    if run.options.trust_head:
        return change.head.prompt.config.prefer
    if change.base and run.trusted is not run.head:
        with collecting([]):  # the tip of BASE may be newer than the merge base, and invalid
            if (newest := run.trusted.find(change.base.id)) and newest.config.prefer:
                return newest.config.prefer
    return next(filter(None, (prompt.config.prefer for prompt in prompts)), None)


def _edited_criterion(change: Change[PromptSubject], criterion: str) -> list[Excuse]:
    prompt = change.head.prompt
    before, after = change.base and change.base.prompt.config.prefer, prompt.config.prefer
    if not before or after in (before, criterion):
        return []
    reason = f"{'edited' if after else 'removed'}, which counts once merged"
    subject = f"{change.id}: its prefer criterion"
    return [Excuse(kind="changed-case", subject=subject, reason=reason, path=prompt.config_path)]


def _plan_comparison(
    planned: Plan, run: Run, change: Change[PromptSubject], criterion: str
) -> None:
    def cannot(why: str) -> None:
        text = f"the answers of {change.id} were not compared: {why}"
        planned.known.skipped.append(Skipped(stage=STAGE, reason=text))
        if not change.exempt:
            entry = run.entry(change).model_copy(update={"verdict": "inconclusive"})
            planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
            planned.known.prompts.append(entry)

    if not change.head.has_model:
        return planned.needs_model.append(run.entry(change))
    if (model := run.policy.models.get(ROLE)) is None:
        merged = ", and merge that first" if ROLE in run.head.settings.models else ""
        return cannot(f"prefer needs a judge model; {NEEDS_MODEL}{merged}")
    suite = baseline_suite(run, change, STAGE)
    if not suite.cases:
        return cannot("no normal case can run on both sides")
    try:
        comparer = Comparer(prefer_judge(run.trusted), model, run.resources.pool)
    except InvalidFiles as error:
        if run.trusted is run.head:
            raise
        return cannot(f"the judge is invalid on base: {error.problems[0].cause}")
    return planned.jobs.append(PreferenceJob(run, suite, comparer, criterion))
