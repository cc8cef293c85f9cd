"""The job that maps one polytope, and the verdict that follows from it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from registry.engine.graders import ungraded
from registry.engine.run import Contribution, Job, PlannedCall, Run
from registry.engine.runner import Runner
from registry.errors import MissingExtra
from registry.features.explore.mutation import Mutator
from registry.features.explore.spec import ExploreOptions, PolytopeSpec
from registry.features.explore.trials import Journal, Mutant, Scenario
from registry.models.cache_upkeep import EXPLORE_FOLDER
from registry.report.sections.polytope import origin_fails, share, shift
from registry.report.shape import (
    Excuse,
    Finding,
    PolytopeReport,
    PromptReport,
    Reason,
    Verdict,
    worst,
)
from registry.wording import counted, listed

if TYPE_CHECKING:
    from registry.features.explore.explorer import Explorer

SUITE = "explore"  # its name for `registry accept --suite`
_IF_SIDES_AGREE = 100  # trials, after which a comparison may stop


class ExploreJob(Job):
    label = SUITE

    def __init__(
        self,
        run: Run,
        entry: PromptReport,
        spec: PolytopeSpec,
        path: str,
        *,
        sent: Sequence[str] = (),
        exempt: bool = False,
        accepted: str | None = None,
        command: str | None = None,
    ) -> None:
        """Warnings point to `path`. `accepted` is the reason given for accepting a drop."""
        self.entry, self.spec = entry, spec
        self._run, self._path, self._exempt, self._accepted = run, path, exempt, accepted
        self._command = command
        self.gated = int(spec.base is not None and not exempt)
        self.paths = [*sent, *{o.case.path for o in spec.origins if o.case.path}]
        used = [model for side in spec.sides for model in side.models]
        used += [model for grader in spec.graders for model in grader.models]
        self.models = [*used, spec.mutator] if spec.mutator else used

    def first_round(self) -> Iterator[PlannedCall]:
        """Later points depend on earlier answers, so each trial is priced at half strength."""
        spec, mutator = self.spec, Mutator(self.spec.dimensions, None)
        rewrites = sum(bool(dimension.file.instruction) for dimension in spec.dimensions)
        for index in range(
            min(spec.trials, _IF_SIDES_AGREE) if spec.base and spec.may_stop_early else spec.trials
        ):
            scenario = Scenario.at(spec, index, (0.5,) * len(spec.dimensions))
            texts, draw = scenario.origin.case.input, scenario.draw
            changed = {
                name: mutator.sketch(texts[name], scenario.point, protected, draw)
                for name, protected in scenario.origin.protected.items()
            }
            for side in spec.sides:
                yield PlannedCall(side.first_call(Mutant(scenario, changed).case), draw)
            others = rewrites * len(changed) + len(spec.graders) * len(spec.sides)
            yield from [PlannedCall(None, draw)] * others

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        explorer = load_estimator()
        spec, options, resources = self.spec, self._run.options, self._run.resources
        mutator = Mutator(spec.dimensions, spec.mutator and resources.pool.model(spec.mutator))
        path = None
        # A prompt needs no journal: the same seed sends the same requests, which are cached.
        if self.entry.kind != "prompt" and not options.no_cache:
            folder = self._run.location.cache_folder() / EXPLORE_FOLDER
            path = folder / f"{spec.fingerprint()}.jsonl"
        journal = Journal(path, spec.trials, resources.redactor)
        watch = options.watch if isinstance(options, ExploreOptions) else None
        polytope = await explorer(spec, runner, mutator, journal, resources.redactor, watch).run(
            alpha
        )
        polytope.command = self._command
        part = ungraded(self.entry.id, spec.graders)
        if verdict := self._verdict(polytope, part):
            part.reasons.append(Reason(verdict=verdict[0], text=verdict[1]))
        decided = {"polytope": polytope, "verdict": worst(each.verdict for each in part.reasons)}
        part.prompts.append(self.entry.model_copy(update=decided))
        return part

    def _verdict(self, polytope: PolytopeReport, part: Contribution) -> tuple[Verdict, str] | None:
        name, head = self.entry.id, polytope.head
        if polytope.stopped:
            answered = head.trials.passed + head.trials.failed
            text = f"the polytope of {name} was not mapped. {polytope.stopped}"
            return "inconclusive" if answered else "error", text
        if not self._run.one_sided:
            return self._compared(polytope, part)
        coverage = share(head.coverage) if head.coverage else "unresolved"
        if origin_fails(head):
            cases = listed(head.failing_origins)
            return "inconclusive", f"{name} fails with no mutation ({cases}); coverage {coverage}"
        if head.coverage is None:
            trials = counted(self.spec.trials, "trial")
            return "inconclusive", f"the coverage of {name} is unresolved after {trials}"
        weakest = next((each for each in head.weakest if head.limits.get(each, 1) < 1), None)
        limit = f"; safe up to {weakest} {head.limits[weakest]:.2f}" if weakest else ""
        return "pass", f"the coverage of {name} is {coverage}{limit}"

    def _compared(self, polytope: PolytopeReport, part: Contribution) -> tuple[Verdict, str] | None:
        name, pairs = self.entry.id, polytope.pairs
        if polytope.blocks and polytope.difference:
            drop = f"the safe polytope of {name} shrank: coverage {shift(polytope.difference)}"
            if not (self._exempt or self._accepted):
                return "block", drop
            polytope.blocks = False
            if self._accepted:
                subject = f"{name} {SUITE}"
                part.excuses.append(Excuse(kind="accepted", subject=subject, reason=self._accepted))
        elif pairs and pairs.p_value <= pairs.alpha:
            message = (
                f"{name} fails {pairs.broke:,} mutated inputs that base passes, against "
                f"{pairs.fixed:,} the other way, but no drop in coverage is shown."
            )
            part.findings.append(warning("polytope-worse", self._path, message))
        elif polytope.head.coverage is None and len(polytope.marks) == self.spec.trials:
            message = f"The coverage of {name} is unresolved, so a drop could go unseen."
            part.findings.append(warning("polytope-unresolved", self._path, message))
        return None


def warning(rule: str, path: str, message: str) -> Finding:
    return Finding(rule=rule, severity="warning", path=path, message=message)


def load_estimator() -> type["Explorer"]:
    """Raises MissingExtra."""
    try:
        from registry.features.explore.explorer import Explorer
    except ImportError as error:
        raise MissingExtra("ci", "The safe polytope") from error
    return Explorer
