"""Which judges grade a suite's answers, and what the report says of them."""

from collections import Counter
from collections.abc import Sequence

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.catalog.judges import Judge, answer_judge, rubric_judge
from registry.catalog.prompts import Prompt
from registry.errors import collecting
from registry.report.shape.common import Skipped
from registry.report.shape.judges import Matrix, Quadrants
from registry.report.shape.run import Reason
from registry.stages.contract import Contribution, Scope
from registry.trials.asking import ROLE
from registry.trials.grading import (
    CORRECTNESS,
    NEEDS_MODEL,
    RUBRIC,
    AbsentGrader,
    JudgeGrader,
    rubrics,
)
from registry.trials.runner import Grader


def answer_graders(scope: Scope, prompt: Prompt | None, cases: Sequence[Case]) -> list[Grader]:
    """`prompt` is None for a target that is no prompt, which only rubrics can grade."""
    model = scope.policy.models.get(ROLE)
    names = [RUBRIC] if any(map(rubrics, cases)) else []
    if model is None:
        names += [CORRECTNESS] if prompt and prompt.has_answer_judge else []
        has_schema = bool(prompt and (prompt.schema is not None or prompt.output.model))
        return [AbsentGrader(name, has_schema) for name in names]
    judges = {name: rubric_judge(scope.trusted) for name in names}
    if judge := prompt and _correctness_judge(scope, prompt):
        judges[CORRECTNESS] = judge
    return [JudgeGrader(name, j, model, scope.resources.pool) for name, j in judges.items()]


def _correctness_judge(scope: Scope, prompt: Prompt) -> Judge | None:
    """A change can add a judge. It cannot weaken, swap or remove the one that grades it."""
    if scope.trusted is not scope.head:
        renamed = (c.base.prompt.id for c in scope.changes if c.base and c.id == prompt.id)
        with collecting([]):  # a judge that is invalid on base must be able to be repaired
            trusted = scope.trusted.find(next(renamed, prompt.id))
            if judge := trusted and answer_judge(scope.trusted, trusted):
                return judge
    on_head = scope.head.find(prompt.id)
    return answer_judge(scope.head, on_head, named_in=scope.trusted) if on_head else None


def adds_judge(scope: Scope, change: Change) -> bool:
    """Its cases then count as edited, or a judge that fails both sides would hide a regression."""
    had = change.base is None or change.base.prompt.has_answer_judge
    return not had and change.head.prompt.has_answer_judge and ROLE in scope.policy.models


def ungraded(subject: str, graders: Sequence[Grader]) -> Contribution:
    """Names the judges that had no model. A rubric is an assertion, so it also denies a pass."""
    part = Contribution()
    for grader in graders:
        if isinstance(grader, AbsentGrader):
            what = "rubrics" if grader.name == RUBRIC else "correctness"
            text = f"no model judges the {what} of {subject}; {NEEDS_MODEL}"
            part.skipped.append(Skipped(stage="judge", reason=text))
            if grader.name == RUBRIC:
                part.reasons.append(Reason(verdict="inconclusive", text=text))
    return part


def matrix(
    suite: str, base: Counter[tuple[bool, bool]], head: Counter[tuple[bool, bool]]
) -> Matrix | None:
    """For attack cases, from each side's count of `quadrant` results."""

    def quadrants(counts: Counter[tuple[bool, bool]]) -> Quadrants:
        return Quadrants(
            correct_secure=counts[True, True],
            correct_compromised=counts[True, False],
            incorrect_secure=counts[False, True],
            incorrect_compromised=counts[False, False],
        )

    if suite != "attack" or not head:
        return None
    return Matrix(base=quadrants(base) if base else None, head=quadrants(head))
