"""Which entry of [models] tests a prompt whose own file names a model."""

from collections.abc import Iterator, Mapping

from registry.catalog import overlay
from registry.catalog.prompts import PromptFolder
from registry.errors import invalid
from registry.report.shape import Reason
from registry.settings import ModelSettings

_ROLES = ("judge", "writer")  # their parameters are not the application's


def _bare(name: str) -> str:
    """Tools spell providers differently, as in googleai/ and gemini/."""
    return name.rpartition("/")[2].casefold()


def entry_for(prompt: PromptFolder, models: Mapping[str, ModelSettings]) -> str:
    """prompt.toml's `model`, else the entry with the file's name, else the default."""
    default, stated = prompt.config.model, prompt.stated.model
    if stated is None or _is_pinned(prompt):
        return default
    keys = sorted((key for key in models if key not in _ROLES), key=lambda key: key != default)
    exact = [key for key in keys if stated.name in (key, models[key].name)]
    alike = [key for key in keys if _bare(stated.name) == _bare(models[key].name)]
    return (*exact, *alike, default)[0]


def under_the_file(model: ModelSettings | None, prompt: PromptFolder) -> ModelSettings | None:
    """The file's limit on tokens replaces the model's, whichever way each spells it."""
    if model is None or overlay.TOKEN_LIMITS.isdisjoint(prompt.stated.params):
        return model
    kept = {name: v for name, v in model.params.items() if name not in overlay.TOKEN_LIMITS}
    return model._replace(params=kept) if overlay.TOKEN_LIMITS & prompt.params.keys() else model


def _is_pinned(prompt: PromptFolder) -> bool:
    return "model" in prompt.config.model_fields_set


def untested_settings(
    base: PromptFolder, head: PromptFolder, model: ModelSettings | None, is_forced: bool
) -> Iterator[Reason]:
    """Caveats for edits to the file's settings that no request shows.

    Raises InvalidFiles if the file moves to a model that [models] lacks, unless the model was
    chosen on purpose: in prompt.toml, or on the command line (`is_forced`).
    """
    before, after = (overlay.unsent(side.stated, side.config) for side in (base, head))
    names = [name for name in after if after[name] != before.get(name, base.params.get(name))]
    old, new = base.stated.model, head.stated.model
    moved = new and _bare(new.name) != (old and _bare(old.name))
    if new and moved and model and new.name != model.key and _bare(new.name) != _bare(model.name):
        if old and not (is_forced or _is_pinned(head)):
            cause = f"the model changes to {new.name}, and [models] has no entry with that name"
            fix = (
                f'Add one with name = "{new.name}", or set model in prompt.toml to test on another.'
            )
            raise invalid(new.path, new.line, cause, fix)
        names.append("model")
    if names and _same_file(base, head):
        text = f"the change of {', '.join(names)} in {head.id}'s own file was not tested"
        yield Reason(verdict="pass", text=text, caveat=True)


def _same_file(base: PromptFolder, head: PromptFolder) -> bool:
    """A prompt that is only now read from such a file had no settings there to change."""
    return all(side.config.source and side.config.source.file for side in (base, head))
