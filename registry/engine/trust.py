"""Chooses the model for base and head.

A pull request may change a model's name and parameters, but never the endpoint that is called.
"""

import json
from dataclasses import dataclass

from registry.catalog.prompts import PromptFolder
from registry.engine.stated_models import entry_for, under_the_file
from registry.engine.subjects import PromptSubject
from registry.errors import NotFound, RegistryError, suggest
from registry.models.providers import provider_of
from registry.report.shape import Side
from registry.settings import ModelSettings, Settings

DEFAULT = "default"
TESTED_FIELDS = ("name", "params", "base_url", "provider")  # the fields that affect answers


def route(model: ModelSettings) -> tuple[object, ...]:
    """Where a model's requests go."""
    return model.base_url or provider_of(model), dict(model.provider)


def named_model(name: str, settings: Settings, like: str = DEFAULT) -> ModelSettings:
    """Resolve `--model NAME`: a key of [models], or a model name to use in the entry `like`."""
    if name in settings.models:
        return settings.models[name]
    alone = ModelSettings(name, like)
    usual = settings.models.get(like)
    if usual is None:
        return alone
    renamed = usual._replace(name=name, price=usual.price if usual.name == name else None)
    same_route = route(renamed) == route(usual) and not name.startswith("local/")
    return renamed if same_route else alone._replace(params=usual.params)


@dataclass(frozen=True)
class ModelChoice:
    base: Settings  # at the merge base
    head: Settings
    policy: Settings  # the trusted config; the same object as `head` when head is trusted
    both: str | None = None  # --model
    head_only: str | None = None  # --head-model

    def subject(self, side: Side, prompt: PromptFolder, version: str | None) -> PromptSubject:
        return PromptSubject.of(prompt, version, self.model(side, prompt))

    def model(self, side: Side, prompt: PromptFolder) -> ModelSettings | None:
        """None when no model is configured."""
        return under_the_file(self._chosen(side, prompt), prompt)

    def _chosen(self, side: Side, prompt: PromptFolder) -> ModelSettings | None:
        if side == "head" and self.head_only:
            if self.head_only not in self.policy.models:
                offer = suggest(self.head_only, self.policy.models)
                raise NotFound(f"--head-model: there is no [models.{self.head_only}]. {offer}")
            return self.policy.models[self.head_only]
        if self.both:
            return named_model(self.both, self.policy)
        known = {**self.policy.models, **(self.head if side == "head" else self.base).models}
        key = entry_for(prompt, known)
        chosen = self._for_head(key) if side == "head" else self._for_base(key)
        if chosen is None and key != DEFAULT and side == "head" and self.policy.models:
            cause = f"there is no [models.{key}] in {self.policy.path}"
            raise prompt.problem(("model",), cause, suggest(key, self.head.models))
        return chosen

    def _for_base(self, key: str) -> ModelSettings | None:
        before, trusted = self.base.models.get(key), self.policy.models.get(key)
        if self.policy is not self.head or before is None:
            return trusted
        if trusted is None or route(before) != route(trusted):
            return before
        price = trusted.price if before.name == trusted.name else before.price
        return trusted._replace(name=before.name, params=before.params, price=price)

    def _for_head(self, key: str) -> ModelSettings | None:
        before, wanted = self.base.models.get(key), self.head.models.get(key)
        trusted = self.policy.models.get(key)
        if before and not wanted and key != DEFAULT:
            return None  # the change removes an entry that a prompt still uses
        if self.policy is self.head or wanted is None or not self.policy.models:
            return trusted
        # A new entry is allowed if it reuses a trusted endpoint and API key: only its name is new.
        known = (
            model._replace(key=key)
            for model in self.policy.models.values()
            if (route(model), model.api_key_env) == (route(wanted), wanted.api_key_env)
        )
        if (trusted := trusted or next(known, None)) is None:
            raise self._merge_first(wanted)
        # Apply only the pull request's own edits, because BASE may have changed since it branched.
        edits = {
            field: getattr(wanted, field)
            for field in TESTED_FIELDS
            if getattr(wanted, field) != getattr(before or trusted, field)
        }
        chosen = trusted._replace(**edits)
        if route(chosen) != route(trusted):
            raise self._merge_first(wanted._replace(key=f"{key}-next"))
        priced = (m.price for m in self.policy.models.values() if m.name == chosen.name and m.price)
        return chosen._replace(price=next(priced, trusted.price)) if "name" in edits else chosen

    def _merge_first(self, model: ModelSettings) -> RegistryError:
        lines = [f"[models.{model.key}]"]
        for field in ("name", "base_url", "api_key_env"):
            if value := getattr(model, field):
                lines.append(f"{field} = {json.dumps(value)}")
        lines += [f"provider.{k} = {json.dumps(v, default=str)}" for k, v in model.provider.items()]
        return RegistryError(
            f"{self.head.path}: this change needs a provider or endpoint that the base branch does "
            "not have, and a change may not choose where prompts and keys are sent.\n"
            f'Merge this entry first, on its own; then switch to it with model = "{model.key}". '
            "If you have reviewed the change, pass --trust-head instead.\n" + "\n".join(lines)
        )
