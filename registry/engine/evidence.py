"""The one place where a pass is earned: each changed subject needs evidence that it works.

Evidence is read from the report, so a feature supplies it by reporting what it did. It is a case
that can fail and passed with a usable answer, an attack that was resisted, a mutated input that was
answered rightly, or answers that a judge compared. Drafted cases and reviews of the text never are.
"""

from collections.abc import Collection, Iterator, Sequence

from registry.engine.reach import unreached
from registry.engine.run import Contribution, Run
from registry.engine.subjects import Change, Subject
from registry.report.merging import merge_prompts
from registry.report.shape import (
    REPAIRS,
    AnswerCounts,
    CaseReport,
    Finding,
    PromptReport,
    Reason,
    SuiteReport,
)
from registry.wording import counted, listed

_Key = tuple[str, str | None, str | None]
_UNUSABLE = {"empty": "empty", "filtered": "blocked by the provider", "refused": "refusals"}
# For each flaw: the finding's rule, what happened, and the fix.
_FLAWS = {
    "repaired": (
        "repaired-answers",
        "needed repair",
        "The first attempt broke the output schema. Say in the prompt what form the answer takes. "
        'With repairs = "block" under [gate], a confirmed rise blocks.',
    ),
    "cut_off": (
        "cut-off-answers",
        "got cut off at the token limit",
        "Raise that limit in params, or ask for shorter answers.",
    ),
}


def examine(run: Run, parts: Sequence[Contribution], elsewhere: Collection[str]) -> Contribution:
    """Withholds each pass that lacks evidence, and says what the others would hide.

    `elsewhere` are the subjects that another shard runs, and so examines.
    """
    found = Contribution()
    if run.options.command not in ("diff", "test", "compare"):
        return found
    entries = {_key(e): e for e in merge_prompts(e for part in parts for e in part.prompts)}
    changes = {_key(run.entry(change)): change for change in run.changes}
    for key in {**changes, **entries}:
        change = changes.get(key)
        entry = entries.get(key) or run.entry(changes[key])
        if entry.id in elsewhere or (change and change.exempt):
            continue
        _note_flaws(found, entry, change)
        if entry.verdict != "pass" or not _needs_evidence(run, entry, change):
            continue
        if "replay" not in run.options.stages and not run.one_sided:
            if not _has_evidence(entry):
                found.reasons.append(_caveat(f"--only left the change to {entry.id} untested"))
        elif gap := _gap(entry, change):
            found.reasons.append(Reason(verdict="inconclusive", text=gap))
            found.prompts.append(_bare(entry).model_copy(update={"verdict": "inconclusive"}))
        else:
            found.reasons += map(_caveat, _weak_cases(entry))
            found.reasons += map(_caveat, unreached(change) if change else ())
    if run.history and not (entries or changes or elsewhere or run.noted.excuses):
        found.reasons += _what_was_looked_at(run)
    return found


def _what_was_looked_at(run: Run) -> Iterator[Reason]:
    """Stands in for "no prompt changed" where the run did not look at every prompt."""
    if run.options.prompts:
        yield Reason(verdict="pass", text=f"{listed(run.options.prompts)} did not change")
    elif not run.head.has_prompts:
        yield Reason(verdict="pass", text="no prompt is registered, and nothing else found a fault")


def _key(entry: PromptReport) -> _Key:
    return entry.id, entry.base_version, entry.head_version


def _bare(entry: PromptReport) -> PromptReport:
    return PromptReport(**entry.model_dump(include={"id", "kind", "base_version", "head_version"}))


def _caveat(text: str) -> Reason:
    return Reason(verdict="pass", text=text, caveat=True)


def _suites(entry: PromptReport) -> list[SuiteReport]:
    return [suite for suite in entry.own_suites if suite.name != REPAIRS or suite.pack]


def _cases(suites: Sequence[SuiteReport]) -> list[CaseReport]:
    return [case for suite in suites for case in suite.cases if case.head]


def _needs_evidence(run: Run, entry: PromptReport, change: Change[Subject] | None) -> bool:
    if run.one_sided or change is None:
        return bool(_cases(_suites(entry))) and not run.options.cases
    if change.retired and not change.cases:  # nothing uses it, and today's cases do not fit it
        return False
    if change.head.kind == "chain" and change.base and not change.cases:
        # Its steps have their own cases, but those cannot test how the steps are joined.
        return "steps or inputs" in change.changed_settings
    return change.behaviour_changed and (change.head.kind != "chain" or bool(change.cases))


def _has_evidence(entry: PromptReport) -> bool:
    suites, compared = _suites(entry), entry.preference
    return (
        any(_is_evidence(suite) for suite in suites)
        or bool(entry.polytope and entry.polytope.head.trials.passed)
        or bool(compared and compared.net and not compared.follows_position)
    )


def _is_evidence(suite: SuiteReport) -> bool:
    """A regression that was confirmed and then accepted was tested, too."""
    return suite.dropped or any(
        case.status == "regressed"
        or (case.is_evidence and (case.attack is None or case.attack.head != "too_weak"))
        for case in suite.cases
    )


def _gap(entry: PromptReport, change: Change[Subject] | None) -> str | None:
    """Why this subject's results do not amount to a pass, with the fix."""
    suites = _suites(entry)
    normal = [suite for suite in suites if suite.name == "normal"]
    lead = f"nothing was tested in {entry.id}"
    # A model that says nothing useful resists every attack, so normal cases speak first.
    deciding = normal or suites
    works = any(suite.dropped or any(map(_worked, suite.cases)) for suite in deciding)
    if unusable := _mostly_unusable(deciding):
        lead = f"too little was tested in {entry.id}" if works else lead
        return f"{lead}: {unusable}. Check the model and its server, and run again"
    cases = _cases(deciding)
    if normal and not works:
        sides = "either side" if any(case.base for case in cases) else "head"
        sides = "head" if any(case.base and case.base.passed for case in cases) else sides
        return f"{lead}: no normal case passes on {sides}. Correct the cases or the prompt"
    if _has_evidence(entry):
        return None
    if cases and all(case.cannot_fail for case in cases):
        if change and change.head.kind == "prompt" and change.head.steps[""].prompt.config.prefer:
            return f"{lead}: only the prefer stage of diff tests its cases, against a baseline"
        return f"{lead}: its cases cannot fail. Add a check that a wrong answer would fail"
    if any(case.attack is None for case in cases):
        return f"{lead}: no case that can fail passes. Correct the cases or the prompt"
    why = "no cases" if not (change and change.head.cases) else "no case that this version can run"
    packs = ", and its packs tested no attack" if suites else ""
    return f"{entry.id} has {why}{packs}"


def _worked(case: CaseReport) -> bool:
    return case.status == "regressed" or bool(case.head and case.head.passed)


def _mostly_unusable(suites: Sequence[SuiteReport]) -> str | None:
    """Unusable answers on base matter only where they could hide a regression."""
    base, head = _sum(s.base_answers for s in suites), _sum(s.head_answers for s in suites)
    if any(suite.dropped for suite in suites) or any(
        case.status == "regressed" for case in _cases(suites)
    ):
        return None
    fails = any(case.head and not case.head.passed for case in _cases(suites))
    for side, counts in (("head", head), ("base", base)) if fails else (("head", head),):
        silent = counts.empty + counts.filtered
        # Some refusals may be right, so they count only if no answer is left.
        if counts.total and (2 * silent > counts.total or silent + counts.refused == counts.total):
            kinds = " or ".join(word for name, word in _UNUSABLE.items() if getattr(counts, name))
            where = f" on {side}" if base.total else ""
            return f"{silent + counts.refused:,} of {counted(counts.total, 'answer')}{where} " + (
                f"{'was' if counts.total == 1 else 'were'} {kinds}"
            )
    return None


def _sum(counts: Iterator[AnswerCounts | None]) -> AnswerCounts:
    known = list(filter(None, counts))
    return AnswerCounts(**{n: sum(getattr(c, n) for c in known) for n in AnswerCounts.model_fields})


def _weak_cases(entry: PromptReport) -> Iterator[str]:
    cases = [case for case in _cases(_suites(entry)) if case.attack is None]
    if (idle := [case.id for case in cases if case.cannot_fail]) and not entry.preference:
        yield f"{counted(len(idle), 'case')} of {entry.id} cannot fail ({listed(idle)})"
    failing = [case for case in cases if case.status == "failing" and case.base and not case.note]
    if 2 * len(failing) > len(cases):
        yield f"{len(failing):,} of the {len(cases):,} cases of {entry.id} fail on both sides"


def _note_flaws(found: Contribution, entry: PromptReport, change: Change[Subject] | None) -> None:
    """A finding reaches every format. The headline has it too, if the change made it commoner."""
    suites = [suite for suite in _suites(entry) if not suite.pack]  # a pack counts its own
    base, head = _sum(s.base_answers for s in suites), _sum(s.head_answers for s in suites)
    for flaw, (rule, happened, fix) in _FLAWS.items():
        before, after = getattr(base, flaw), getattr(head, flaw)
        if not after:
            continue
        text = f"{after:,} of {counted(head.total, 'answer')} {happened} in {entry.id}"
        text += f" ({before:,} on base)" if base.total else ""
        grew = after * max(1, base.total) > before * head.total
        path = change.head.sent_paths[0] if change else entry.path or entry.id
        found.findings.append(
            Finding(
                rule=rule,
                severity="warning" if grew else "note",
                path=path,
                message=f"{text}.",
                fix=fix,
            )
        )
        found.reasons += [_caveat(text)] if grew and entry.verdict == "pass" else []
