"""`judge_text`, which runs the prompt judges on any text."""

from collections.abc import Sequence

from registry.api.handles import Prompt, Registry
from registry.api.results import Criterion, Review
from registry.api.running import log_warning, wait_for
from registry.engine.asking import ROLE
from registry.engine.judges import chosen_judges
from registry.engine.run import Run
from registry.engine.runner import Runner
from registry.engine.trust import named_model
from registry.errors import RegistryError
from registry.features.judge.judged_text import JudgedText
from registry.features.judge.reviews import Reviewed, Reviewer, run_reviews
from registry.formats.excerpts import whole_file
from registry.models.providers import missing_key
from registry.models.types import CallFailed


def judge_text(
    text: str | Prompt, *, judges: Sequence[str] = (), registry: Registry | None = None
) -> list[Review]:
    """Return each judge's review of a system prompt, or of a `Prompt`'s templates.

    The judge model and any custom judges come from `registry`. It defaults to the prompt's own
    registry, or else the one that holds the working directory. `judges` selects judges by name,
    such as ["j1"].
    """
    if isinstance(text, Prompt):
        judged, registry = JudgedText.of(text._version), registry or text._registry
    else:
        # Quotations get line numbers only if the text has a file name.
        judged = JudgedText(text, "", [(whole_file("text", text), text)])
    run = (registry or Registry.open())._new_run("judge", cache=True)
    return wait_for(_reviews(run, judged, [judges] if isinstance(judges, str) else [*judges]))


async def _reviews(run: Run, text: JudgedText, names: list[str]) -> list[Review]:
    settings, chosen = run.head.settings, run.options.model
    model = named_model(chosen, settings, ROLE) if chosen else settings.models.get(ROLE)
    if model is None:
        raise RegistryError(
            f"No judge model is configured. Add [models.{ROLE}] to {settings.path}, "
            "or open the registry with model=NAME."
        )
    if absent := missing_key(model):
        raise CallFailed(absent)
    judges = chosen_judges(run.head, names)
    async with run.opened(log_warning) as run:
        reviewers = [Reviewer(judge, text, model, run.resources.pool) for judge in judges]
        reviewed = await run_reviews(Runner(), [(who, who.draw()) for who in reviewers])
    return [_review(judge.id, each) for judge, each in zip(judges, reviewed, strict=True)]


def _review(judge: str, reviewed: Reviewed) -> Review:
    criteria = (
        Criterion(
            name=found.criterion,
            severity=found.severity,
            evidence=found.evidence.text,
            line=found.evidence.line,
            explanation=found.explanation,
            recommendation=found.recommendation,
        )
        for found in reviewed.review or ()
    )
    return Review(judge=judge, score=reviewed.score, criteria=tuple(criteria), error=reviewed.error)
