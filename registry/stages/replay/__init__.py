"""The replay stage: the normal and attack cases of prompts and of chains."""

from collections.abc import Sequence

from registry.errors import NotFound, suggest
from registry.stages.contract import Plan, Scope
from registry.stages.replay.chains import chain_subjects, problems
from registry.stages.replay.prompts import PromptSubject
from registry.stages.replay.subjects import Subject

__all__ = ["plan", "problems"]


def plan(scope: Scope) -> Plan:
    planned = Plan()
    subjects: list[Subject] = [PromptSubject(scope, change) for change in scope.changes]
    subjects += chain_subjects(scope, planned.known)
    _refuse_unknown_cases(scope.options.cases, subjects)
    for subject in subjects:
        subject.plan(planned)
    return planned


def _refuse_unknown_cases(names: Sequence[str], subjects: Sequence[Subject]) -> None:
    cases = [case for subject in subjects for case in subject.after]
    for name in names:
        if not any(name in (case.id, case.name) for case in cases):
            known = (case.name if "/" in name else case.id for case in cases)
            raise NotFound(f"There is no case '{name}'. {suggest(name, known)}")
