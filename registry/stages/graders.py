"""The judges of a prompt's answers. Not built yet."""

from collections.abc import Sequence

from registry.catalog.cases import Case
from registry.catalog.prompts import Prompt
from registry.stages.contract import Scope
from registry.trials.runner import Grader


def answer_graders(scope: Scope, prompt: Prompt | None, cases: Sequence[Case]) -> list[Grader]:
    return []
