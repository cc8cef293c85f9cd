"""Which versions of a prompt a change puts side by side."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from registry.catalog.cases import Case
from registry.catalog.prompts import LIVE_LABEL, Prompt
from registry.catalog.validation import file_problems, fits
from registry.catalog.versions import Version
from registry.hashing import digest
from registry.settings import ModelSettings


@dataclass(frozen=True)
class Variant:
    """One side of a comparison: a version of a prompt on a model."""

    prompt: Prompt
    version: Version
    model: ModelSettings | None  # None when no model is configured

    @classmethod
    def of(cls, prompt: Prompt, name: str | None, model: ModelSettings | None) -> "Variant":
        return cls(prompt, prompt.version(name), model)

    @cached_property
    def content_hash(self) -> str:
        return self.prompt.content_hash(self.version.name)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two variants that send the same requests and read the replies alike."""
        return digest(self.version.fingerprint, self.aspects)

    @cached_property
    def aspects(self) -> dict[str, object]:
        """What shapes the answers, apart from the text."""
        model, prompt = self.model, self.prompt
        output = prompt.config.output and [prompt.output.attempts, prompt.output.citations]
        return {
            "model": model and [model.name, model.base_url, dict(model.provider)],
            "parameters": {**(model.params if model else {}), **prompt.config.params},
            "schema": [prompt.schema, prompt.output_model_source, output],
            "tools": prompt.tools,
        }


@dataclass(frozen=True)
class Change:
    """Two variants to compare. `base` is None with no baseline, and in one-sided runs."""

    base: Variant | None
    head: Variant
    live: bool = True  # the pair that changed cases and packs run on
    repairs: bool = False  # base has this prompt, but it is invalid there

    @property
    def id(self) -> str:
        return self.head.prompt.id

    @property
    def behaviour_changed(self) -> bool:
        return self.base is None or self.base.fingerprint != self.head.fingerprint

    @property
    def model_changed(self) -> bool:
        return self.base is not None and self.base.aspects["model"] != self.head.aspects["model"]

    @property
    def retired(self) -> bool:
        """Whether head is an old version that nothing points at."""
        name = self.head.version.name
        existed = self.base is not None and name in self.base.prompt.version_names
        return existed and name not in self.head.prompt.in_use

    @cached_property
    def cases(self) -> list[Case]:
        """Head's cases. A retired version is spared those that it could not take on base either."""
        cases = self.head.prompt.cases
        if self.base is None or not self.retired:
            return cases
        versions = (self.base.version, self.head.version)
        return [case for case in cases if any(fits(version, case) for version in versions)]

    @cached_property
    def exempt(self) -> bool:
        """Weak on purpose, so it never blocks. A new mark exempts nothing that base has."""
        name = self.head.version.name
        if not self.head.prompt.is_vulnerable(name):
            return False
        if self.base is None:
            return True
        before = self.base.prompt
        if self.live:
            return before.is_vulnerable(before.live)
        return name not in before.version_names or before.is_vulnerable(name)

    def described(self) -> list[str]:
        """What differs, in words."""
        base, head = self.base, self.head
        if base is None:
            return []
        words = [f"renamed from {base.prompt.id}"] if base.prompt.id != self.id else []
        if base.version.name != head.version.name:
            words.append(f"version {base.version.name or 'none'} → {head.version.name or 'none'}")
        if base.version.fingerprint != head.version.fingerprint:
            words.append("text edited")
        return words + [f"{k} changed" for k, v in head.aspects.items() if v != base.aspects[k]]

    def text_diff(self) -> str:
        if self.base is None:
            return ""
        before, after = self.base.version.files, self.head.version.files
        lines: list[str] = []
        for role in {**after, **before}:
            old_path, old = before.get(role, ("/dev/null", ""))
            new_path, new = after.get(role, ("/dev/null", ""))
            lines += difflib.unified_diff(
                _lines(old), _lines(new), old_path, new_path, lineterm="", n=2
            )
        return "\n".join(lines)


def _lines(text: str) -> list[str]:
    """Not splitlines, which also breaks at form feeds and would shift line numbers."""
    return text.removesuffix("\n").split("\n") if text else []


def compare(
    base: Prompt, head: Prompt, base_model: ModelSettings | None, head_model: ModelSettings | None
) -> list[Change]:
    """The live pair, whether or not it changed, then every other pair that behaves differently."""
    live = (base.live, head.live)
    changes = [
        Change(
            Variant.of(base, old, base_model), Variant.of(head, new, head_model), (old, new) == live
        )
        for old, new in dict.fromkeys([live, *_other_pairs(base, head)])
    ]
    return [change for change in changes if change.live or change.behaviour_changed]


def _other_pairs(base: Prompt, head: Prompt) -> Iterator[tuple[str | None, str | None]]:
    for name in head.version_names:
        if name not in base.version_names or file_problems(base, [name]):
            yield base.live, name
        elif base.version(name).fingerprint != head.version(name).fingerprint:
            yield name, name
    for label, name in head.labels.items():
        before = base.labels.get(label, base.live)
        if label != LIVE_LABEL and before != name:
            yield before, name
