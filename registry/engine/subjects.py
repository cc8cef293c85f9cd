"""What a run tests (a `Subject`), and the two sides of a change to it (a `Change`)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Literal, Self, TypeVar

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder
from registry.catalog.files import Acceptance
from registry.catalog.prompts import PromptFolder
from registry.catalog.validation import fits
from registry.errors import RegistryError
from registry.formats.excerpts import unified_diff
from registry.formats.version import Version
from registry.hashing import digest
from registry.settings import ModelSettings
from registry.targets.base import Resources, Target
from registry.targets.chain import ChainTarget
from registry.targets.prompt import PromptTarget
from registry.targets.regraded import RegradedTarget


class Subject(ABC):
    """One side of a comparison: a prompt, a chain, an app or a function, with its cases."""

    kind: Literal["prompt", "chain", "audit", "function"]

    @property
    @abstractmethod
    def id(self) -> str: ...

    @property
    @abstractmethod
    def path(self) -> str:
        """Its folder or file."""

    @property
    @abstractmethod
    def cases(self) -> Sequence[Case]: ...

    @abstractmethod
    def target(self, resources: Resources) -> Target:
        """What answers its cases. Raises RegistryError where no model is configured."""

    @property
    def fingerprint(self) -> str:
        """Equal for two subjects that send the same requests and read the replies alike."""
        return digest(self.kind, self.id)

    @property
    def content_hash(self) -> str | None:
        """Names the files that shape its answers. None where they are not in the repository."""
        return None

    @property
    def version_name(self) -> str | None:
        return None

    @property
    def steps(self) -> Mapping[str, "PromptSubject"]:
        """The prompts that it sends, by step. Empty where we cannot see them, as in an app."""
        return {}

    @property
    def settings(self) -> Mapping[str, object]:
        """What shapes its answers apart from the text, under the names that reports use."""
        return {}

    @property
    def accepted(self) -> Sequence[Acceptance]:
        return ()

    @property
    def accepted_path(self) -> str | None:
        return None

    @property
    def has_model(self) -> bool:
        return all(step.model for step in self.steps.values())

    @property
    def sent_paths(self) -> list[str]:
        """The files whose text it sends."""
        return [path for step in self.steps.values() for path in step.sent_paths] or [self.path]

    def differences(self, base: Self) -> list[str]:
        """How it differs from its form on base, in words."""
        return []

    def read_from(self, catalog: Catalog) -> Self:
        """The same subject on the same models, from a catalog whose files were edited."""
        return self


@dataclass(frozen=True)
class BaseGrading:
    """Base's prompt, where its `[output]` or `public` differs from head's and so still applies."""

    prompt: PromptFolder
    in_chain: bool = False

    def keeps_output(self, head: PromptFolder) -> Callable[[Case], bool]:
        """A case that the change adds or rewrites is written for head's output.

        A chain's cases are too: base's output is enforced on the step's own cases.
        """
        if self.in_chain:
            return lambda case: False
        rewritten = {c.fingerprint() for c in head.cases}
        rewritten -= {c.fingerprint() for c in self.prompt.cases}
        return lambda case: not rewritten or case.fingerprint() not in rewritten


@dataclass(frozen=True)
class PromptSubject(Subject):
    """One version of a prompt, on a model."""

    kind = "prompt"

    prompt: PromptFolder
    version: Version
    model: ModelSettings | None  # None when no model is configured
    base_grading: BaseGrading | None = None
    rearranged: str = ""  # set where it differs from base in a way that no other part shows

    @classmethod
    def of(cls, prompt: PromptFolder, name: str | None, model: ModelSettings | None) -> Self:
        return cls(prompt, prompt.version(name), model)

    @property
    def id(self) -> str:
        return self.prompt.id

    @property
    def path(self) -> str:
        return self.prompt.folder

    @property
    def cases(self) -> Sequence[Case]:
        return self.prompt.cases

    @property
    def files(self) -> PromptFolder:
        return self.prompt

    @property
    def public(self) -> Sequence[str]:
        """The text that leak checks let it repeat."""
        return (self.base_grading or self).prompt.config.public

    def target(self, resources: Resources) -> Target:
        if self.model is None:
            raise RegistryError(
                "No model is configured. Add [models.default] to registry.toml, or pass --model."
            )
        target = PromptTarget(self.prompt, self.version, self.model, self.fingerprint, resources)
        if (grading := self.base_grading) is None:
            return target
        applies = grading.keeps_output(self.prompt)
        return RegradedTarget(target, self.prompt, grading.prompt, applies, resources)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.version.fingerprint, self.settings, *filter(None, [self.rearranged]))

    @cached_property
    def content_hash(self) -> str:
        return self.prompt.content_hash(self.version.name)

    @property
    def version_name(self) -> str | None:
        return self.version.name

    @property
    def steps(self) -> Mapping[str, "PromptSubject"]:
        return {"": self}

    @cached_property
    def settings(self) -> Mapping[str, object]:
        model, prompt = self.model, self.prompt
        checked = prompt.validates_answers
        output = [prompt.output.attempts, prompt.output.citations] if checked else None
        if output and prompt.output.format != "json":
            output.append(prompt.output.format)
        return {
            "model": model and [model.name, model.base_url, dict(model.provider)],
            "parameters": {**(model.params if model else {}), **prompt.params},
            "schema": [prompt.schema, prompt.output_model_source, output],
            "tools": prompt.tools,
        }

    @property
    def accepted(self) -> Sequence[Acceptance]:
        return self.prompt.accepted

    @property
    def accepted_path(self) -> str:
        return self.prompt.accepted_path

    @property
    def sent_paths(self) -> list[str]:
        prompt = self.prompt
        paths = self.version.depends_on
        # Parameters are sent, and a schema is quoted in the message that asks for another attempt.
        paths += filter(None, (prompt.config_path, prompt.tools_path, prompt.schema_path))
        return [*paths, *map(prompt.tree.real_path, paths)]

    def differences(self, base: Self) -> list[str]:
        words = [f"renamed from {base.id}"] if base.id != self.id else []
        if base.version.name != self.version.name:
            words.append(f"version {base.version.name or 'none'} → {self.version.name or 'none'}")
        if base.version.fingerprint != self.version.fingerprint:
            words.append("text edited")
        words += ["included files or schema properties rearranged"] if self.rearranged else []
        return words + [f"{k} changed" for k, v in self.settings.items() if v != base.settings[k]]

    def read_from(self, catalog: Catalog) -> Self:
        prompt = catalog.prompt(self.id)
        return replace(self, prompt=prompt, version=prompt.version(self.version.name))


@dataclass(frozen=True)
class ChainSubject(Subject):
    """A chain, with each step on its model."""

    kind = "chain"

    chain: ChainFolder
    prompts: Mapping[str, PromptSubject]  # by step

    @classmethod
    def of(
        cls, chain: ChainFolder, on_model: Callable[[PromptFolder, str | None], PromptSubject]
    ) -> Self:
        return cls(chain, {s.name: on_model(s.prompt, s.version.name) for s in chain.steps})

    @property
    def id(self) -> str:
        return self.chain.id

    @property
    def path(self) -> str:
        return self.chain.folder

    @property
    def cases(self) -> Sequence[Case]:
        return self.chain.cases

    @property
    def files(self) -> ChainFolder:
        return self.chain

    def target(self, resources: Resources) -> ChainTarget:
        targets = [step.target(resources) for step in self.steps.values()]
        return ChainTarget(self.chain.steps, targets, self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self._wiring, [step.fingerprint for step in self.steps.values()])

    @property
    def content_hash(self) -> str:
        return self.chain.content_hash

    @property
    def steps(self) -> Mapping[str, PromptSubject]:
        return self.prompts

    @cached_property
    def settings(self) -> Mapping[str, object]:
        each = [step.settings for step in self.steps.values()]
        return {"steps or inputs": self._wiring, **{k: [s[k] for s in each] for k in each[0]}}

    @property
    def accepted(self) -> Sequence[Acceptance]:
        return self.chain.accepted

    @property
    def accepted_path(self) -> str:
        return self.chain.accepted_path

    def differences(self, base: Self) -> list[str]:
        words = [f"renamed from {base.id}"] if base.id != self.id else []
        words += ["steps or inputs changed"] if base._wiring != self._wiring else []
        return words + [
            f"step {name}: {', '.join(step.differences(before))}"
            for name, step in self.steps.items()
            if (before := base.steps.get(name)) and before.fingerprint != step.fingerprint
        ]

    def read_from(self, catalog: Catalog) -> Self:
        chain = ChainFolder(self.id, self.path, catalog)
        return type(self)(chain, {n: step.read_from(catalog) for n, step in self.steps.items()})

    @property
    def _wiring(self) -> list[object]:
        return [step.wiring for step in self.chain.steps]


CatalogSubject = PromptSubject | ChainSubject
S_co = TypeVar("S_co", bound=Subject, covariant=True)


@dataclass(frozen=True)
class Change(Generic[S_co]):
    """Two subjects to compare. `base` is None with no baseline, and in one-sided runs."""

    base: S_co | None
    head: S_co
    live: bool = True  # among a prompt's versions, the pair that changed cases and packs run on
    invalid_on_base: bool = False  # so this change is its repair, and must be able to merge
    merged_since: Sequence[Case] = ()  # cases that BASE has gained since the branch began
    on_tip: PromptFolder | ChainFolder | None = None  # its files there, if BASE has moved on

    @property
    def id(self) -> str:
        return self.head.id

    @property
    def behaviour_changed(self) -> bool:
        return self.base is None or self.base.fingerprint != self.head.fingerprint

    @property
    def step_pairs(self) -> Iterator[tuple[PromptSubject, PromptSubject]]:
        """Base's and head's form of each prompt that both send."""
        before = self.base.steps if self.base else {}
        return ((before[name], step) for name, step in self.head.steps.items() if name in before)

    @property
    def model_changed(self) -> bool:
        return any(old.settings["model"] != new.settings["model"] for old, new in self.step_pairs)

    @property
    def changed_settings(self) -> list[str]:
        """The names of what differs, apart from the text."""
        base = self.base
        return [k for k, v in self.head.settings.items() if v != base.settings[k]] if base else []

    @property
    def retired(self) -> bool:
        """Whether head is an old version of a prompt that no label points at."""
        base, head = self.base, self.head
        if not (isinstance(base, PromptSubject) and isinstance(head, PromptSubject)):
            return False
        name = head.version.name
        return name in base.prompt.version_names and name not in head.prompt.in_use

    @cached_property
    def cases(self) -> Sequence[Case]:
        """Head's cases, and BASE's newer ones.

        A retired version skips those that it could not render on base either.
        """
        cases = [*self.head.cases, *self.merged_since]
        if not self.retired:
            return cases
        versions = [side.version for pair in self.step_pairs for side in pair]
        return [case for case in cases if any(fits(v, case) for v in versions)]

    @cached_property
    def exempt(self) -> bool:
        """Whether head is marked as intentionally vulnerable, so that it never blocks.

        A change cannot exempt a version that base already has by adding the mark.
        """
        base, head = self.base, self.head
        if not (isinstance(head, PromptSubject) and head.prompt.is_vulnerable(head.version.name)):
            return False
        if not isinstance(base, PromptSubject):
            return True
        before, name = base.prompt, head.version.name
        if self.live:
            return before.is_vulnerable(before.live)
        return name not in before.version_names or before.is_vulnerable(name)

    def acceptances(self, suite: str) -> tuple[dict[str, str], str | None]:
        """Reasons by accepted case, and the reason if the whole suite is accepted.

        An acceptance that was merged with this content does not cover a later change of model.
        """
        base, head = self.base, self.head
        merged = base.accepted if base and base.content_hash == head.content_hash else ()
        valid = [
            entry
            for entry in head.accepted
            if (entry.suite, entry.content_hash) == (suite, head.content_hash)
            and entry not in merged
        ]
        whole = next((entry.reason for entry in valid if entry.case is None), None)
        return {entry.case: entry.reason for entry in valid if entry.case}, whole

    def described(self) -> list[str]:
        """What differs, in words."""
        return self.head.differences(self.base) if self.base else []

    def text_diff(self) -> str:
        """A unified diff of a prompt's text. A chain's steps each have their own."""
        base, head = self.base, self.head
        if not (isinstance(base, PromptSubject) and isinstance(head, PromptSubject)):
            return ""
        before, after = base.version.excerpts, head.version.excerpts
        pairs = ((before.get(name), after.get(name)) for name in {**after, **before})
        return "\n".join(line for old, new in pairs for line in unified_diff(old, new))
