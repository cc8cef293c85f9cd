"""Plans the polytopes of prompts."""

from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.catalog.dimensions import explore_problems
from registry.catalog.files import Explore
from registry.catalog.prompts import Prompt
from registry.errors import InvalidFiles, RegistryError
from registry.report.shape.common import Excuse, Skipped
from registry.report.shape.run import Reason
from registry.stages.contract import Plan, Scope
from registry.stages.expectations import acceptances
from registry.stages.explore.brief import Origin, unsaved
from registry.stages.explore.choices import NeedsModel, brief_for, cautions, chosen
from registry.stages.explore.job import SUITE, ExploreJob
from registry.stages.prompt_suites import command_line, sent_paths
from registry.targets.prompt import PromptTarget


def plan_prompt(planned: Plan, scope: Scope, change: Change, owner: Prompt) -> None:
    """`owner` is the form of the prompt whose `[explore]` and `untrusted` apply."""
    if problems := explore_problems(scope.head, change.head.prompt):
        raise InvalidFiles(problems)
    path = change.head.prompt.config_path
    before = change.base and change.base.prompt.config.explore
    if before and change.live and before != change.head.prompt.config.explore:
        subject, reason = f"{change.id} [explore]", "edited or removed"
        excuse = Excuse(kind="changed-case", subject=subject, reason=reason, path=path)
        planned.known.excuses.append(excuse)
    if change.behaviour_changed and change.head.model is None and not scope.one_sided:
        planned.needs_model.append(scope.entry(change))
    elif change.behaviour_changed:
        _add_job(planned, scope, change, owner)


def _add_job(planned: Plan, scope: Scope, change: Change, owner: Prompt) -> None:
    path = change.head.prompt.config_path
    table = chosen(owner.config.explore or Explore(), scope.options)
    head = PromptTarget(change.head, scope.resources)
    base = PromptTarget(change.base, scope.resources) if change.base else None
    origins = [o for o in _origins(table, change, owner) if head.refusal(o.case) is None]
    if base and (shared := [o for o in origins if base.refusal(o.case) is None]):
        origins = shared
    else:
        base = None  # it takes other inputs, so head has no baseline
    if not origins:
        why = "it has no normal case with a text input to mutate; add one, or check untrusted"
        _leave_out(planned, scope, change, why)
        return
    try:
        brief = brief_for(scope, table, origins, head, base, change.head.prompt)
    except NeedsModel as error:
        _leave_out(planned, scope, change, str(error))
        return
    planned.known.findings += cautions(brief, path)
    job = ExploreJob(
        scope,
        scope.entry(change),
        brief,
        path,
        sent=sent_paths(change),
        exempt=change.exempt,
        accepted=acceptances(change, SUITE)[1],
        command=command_line(scope, change, "explore"),
    )
    planned.jobs.append(job)


def _origins(table: Explore, change: Change, owner: Prompt) -> list[Origin]:
    prompt = change.head.prompt
    cases: list[Case]
    if table.origins:
        # Head's form of a case, or base's where the change removes it.
        present = {key for case in prompt.cases for key in (case.id, case.name)}
        cases = [(prompt if name in present else owner).case(name) for name in table.origins]
    else:
        excused = {case.name for case in prompt.cases if case.known_failure}
        excused -= {case.name for case in owner.cases if not case.known_failure}
        cases = unsaved([c for c in prompt.cases if c.suite == "normal" and c.name not in excused])
        # Or a change could bury a drop under easy cases of its own.
        standing = {case.fingerprint() for case in owner.cases}
        cases = [case for case in cases if case.fingerprint() in standing] or cases
    for config in (owner.config, prompt.config):  # the second serves when an input is renamed
        untrusted = config.untrusted or list(filter(None, [config.user_input]))
        origins = [Origin.of(_as_read(case, change), untrusted, table.rules) for case in cases]
        if usable := [origin for origin in origins if origin.protected]:
            return usable
    return []


def _as_read(case: Case, change: Change) -> Case:
    """Without the inputs that reach no message: mutating one would test nothing."""
    versions = [side.version for side in (change.base, change.head) if side]
    read = {name: v for name, v in case.input.items() if any(x.reads(name) for x in versions)}
    return replace(case, input=read)


def _leave_out(planned: Plan, scope: Scope, change: Change, why: str) -> None:
    if scope.one_sided:
        raise RegistryError(f"Cannot explore {change.id}: {why}.")
    planned.known.skipped.append(Skipped(stage=SUITE, reason=f"{change.id}: {why}"))
    text = f"the polytope of {change.id} was not mapped: {why}"
    planned.known.reasons.append(Reason(verdict="inconclusive", text=text))
    entry = scope.entry(change).model_copy(update={"verdict": "inconclusive"})
    planned.known.prompts.append(entry)
