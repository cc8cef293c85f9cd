"""A chain on its models, and what a change does to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from registry.catalog.changes import Change, Variant
from registry.catalog.files import Acceptance
from registry.catalog.pipelines import Pipeline
from registry.catalog.prompts import Prompt
from registry.hashing import digest


@dataclass(frozen=True)
class Chain:
    """One side of a comparison."""

    pipeline: Pipeline
    variants: dict[str, Variant]  # by step

    @classmethod
    def of(cls, pipeline: Pipeline, variant: Callable[[Prompt, str | None], Variant]) -> "Chain":
        return cls(pipeline, {s.name: variant(s.prompt, s.version.name) for s in pipeline.steps})

    @property
    def wiring(self) -> list[object]:
        return [step.wiring for step in self.pipeline.steps]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.wiring, [variant.fingerprint for variant in self.variants.values()])


@dataclass(frozen=True)
class ChainChange:
    """`base` is None with no baseline, and in one-sided runs."""

    base: Chain | None
    head: Chain
    repairs: bool = False  # base has this chain, but it is invalid there

    @property
    def behaviour_changed(self) -> bool:
        return self.base is None or self.base.fingerprint != self.head.fingerprint

    @cached_property
    def steps(self) -> dict[str, Change]:
        before = self.base.variants if self.base else {}
        return {name: Change(before.get(name), after) for name, after in self.head.variants.items()}

    @property
    def spent(self) -> Sequence[Acceptance]:
        """Acceptances that were merged with this content, and so excuse no later change."""
        before = self.base and self.base.pipeline
        same = before and before.content_hash == self.head.pipeline.content_hash
        return before.accepted if before and same else ()

    def described(self) -> list[str]:
        if self.base is None:
            return ["repaired" if self.repairs else "new chain"]
        words = ["steps or inputs changed"] if self.base.wiring != self.head.wiring else []
        return words + [
            f"step {name}: {', '.join(step.described())}"
            for name, step in self.steps.items()
            if step.base and step.behaviour_changed
        ]
