"""One prompt of a promptfoo config as a version, with the suite's tests as its cases."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from registry.errors import InvalidFiles, Problem, suggest
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import whole_file
from registry.formats.promptfoo import variables
from registry.formats.promptfoo.files import DATA, Item, SuiteFiles, is_glob, is_reference
from registry.formats.promptfoo.nunjucks import BadTemplate, prompt_template
from registry.formats.promptfoo.prompts import Prompt, listed_prompts
from registry.formats.promptfoo.providers import first_provider, settings_of
from registry.formats.promptfoo.tests import Test, Tests, all_tests, chooses
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.version import Message, Version
from registry.media import EXTENSIONS
from registry.tree.base import Tree

_REFUSED = {
    "extensions": "its hooks may change any test",
    "nunjucksFilters": "its filters are code",
}


def _opened(tree: Tree, path: str) -> tuple[SuiteFiles, Item, dict[str, Prompt]]:
    files = SuiteFiles(tree, path)
    config = files.data(path)
    for key, item in config.table("a promptfoo config").items():
        if key in _REFUSED and item.value:
            raise item.place.fault(f"'{key}' is not supported, as {_REFUSED[key]}", "Remove it.")
    if not (prompts := listed_prompts(files, config)):
        raise config["prompts"].place.fault("the config has no prompts", "List them under prompts.")
    names = [prompt.label or prompt.file for prompt in prompts]
    uses = Counter(name for name in names if name and "#" not in name)
    keys = (name if uses[name] == 1 else str(number) for number, name in enumerate(names, 1))
    return files, config, dict(zip(keys, prompts, strict=True))


def prompt_keys(tree: Tree, path: str) -> list[str]:
    """What may follow `#`: each prompt's label or file, or else its number. Raises InvalidFiles."""
    return list(_opened(tree, path)[2])


def named_files(tree: Tree, path: str) -> list[str]:
    """The files of prompts, tests and variables that a config names, as far as it can be read."""
    files = SuiteFiles(tree, path)
    with suppress(InvalidFiles):
        listed_prompts(files, config := files.data(path))
        for test in (Test.of(files, config["defaultTest"]), *all_tests(files, config)):
            variables.combinations(files, test.vars)
    return [each for each in files.read if each != path]


def _chosen(prompts: Mapping[str, Prompt], source: SourceFile, config: Item) -> Prompt:
    numbered = {str(number): prompt for number, prompt in enumerate(prompts.values(), 1)}
    choices = {**numbered, **prompts, **({"": numbered["1"]} if len(prompts) == 1 else {})}
    if source.key not in choices:
        cause = (
            f"there is no prompt '{source.key}'" if source.key else "the config has several prompts"
        )
        fix = f"Name one in prompt.toml, as in {source.path}#{next(iter(prompts))}."
        offer = suggest(source.key, prompts) if source.key else "registry init registers them all."
        raise config["prompts"].place.fault(cause, f"{fix} {offer}")
    if (prompt := choices[source.key]).unsupported:
        cause = f"the prompt {prompt.unsupported} is not supported, as it is not text"
        fix = "For a prompt that code builds, set source.function or source.command in prompt.toml."
        raise prompt.place.fault(cause, fix)
    return prompt


def read_version(source: SourceFile) -> Version:
    files, config, prompts = _opened(source.tree, source.path)
    prompt, provider = _chosen(prompts, source, config), first_provider(files, config)
    default = Test.of(files, config["defaultTest"])
    overrides = {**prompt.config, **default.settings}
    settings = settings_of(files, provider, overrides)
    names = frozenset().union(*(each.names for each in prompt.templates.values()))
    shared = {name: item for name, item in default.vars.items() if name in names}
    shared = {name: item for name, item in shared.items() if _names_a_text(item)}
    paths = {name: files.path(item.value, item.place) for name, item in shared.items()}
    texts = {name: variables.loaded(files, item) for name, item in shared.items()}
    for text in texts.values():
        with suppress(BadTemplate):  # reported when it is rendered
            names |= prompt_template(text).names
    defaults = {
        name: variables.loaded(files, item)
        for name, item in default.vars.items()
        if name in names
        and isinstance(item.value, str | int | float)
        and not is_reference(item.value)
    }

    def render(inputs: Mapping[str, Any], history: History) -> list[Message]:
        values = dict(inputs)
        for name in texts.keys() - inputs.keys():
            try:
                values[name] = variables.filled(texts[name], {**texts, **inputs}, prompt.is_json)
            except BadTemplate as error:
                raise shared[name].place.fault(
                    f"{error}, in {paths[name]}", "Correct it."
                ) from error
        return with_history(prompt.messages(values), history)

    labels = [name for each in prompts.values() for name in each.names]
    written = {**provider.config, **overrides}.get("response_format", config)
    # promptfoo does not notice a json_schema in a file that the config itself names.
    is_noticed = not (is_reference(written.value) and written.place.path == source.path)
    kind = settings.params.get("response_format", {}).get("type")
    is_structured = is_noticed and kind == "json_schema"
    sent = list(files.read)
    tests = Tests(files, config, default, prompt, labels, provider, shared, is_structured)
    warnings = [*provider.warnings, *_warnings(config, prompt, provider.prompts)]
    parts = {
        "every provider but the first": provider.has_others,
        "redteam": config["redteam"].value,
    }
    left_out = [f"{part} in {source.path}" for part, is_there in parts.items() if is_there]
    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable={
            **prompt.excerpts(),
            **{f"vars.{name}": whole_file(path, files.text(path)) for name, path in paths.items()},
        },
        inputs=names,
        form=["promptfoo", prompt.raw],
        outline=prompt.outline,
        defaults=defaults,
        stated=replace(
            settings, cases=cache(tests.cases), paths=sent, warnings=warnings, not_run=left_out
        ),
    )


def _names_a_text(item: Item) -> bool:
    """A text file that `defaultTest` puts into every request is part of the prompt."""
    if not is_reference(item.value) or is_glob(item.value):
        return False
    is_text = not item.value.lower().endswith((*DATA, *EXTENSIONS))
    return is_text and not variables.unsupported_in({"": item})


def _warnings(config: Item, prompt: Prompt, given_to_provider: Any) -> Iterator[Problem]:
    if config["redteam"].value:
        cause = "'redteam' is not supported, so none of its attacks runs"
        yield config["redteam"].place.warning(cause, "Set packs and untrusted in prompt.toml.")
    if not chooses(given_to_provider, prompt.names):
        cause = "promptfoo never gives this prompt to the first provider, which is tested here"
        yield prompt.place.warning(cause, "Set model in prompt.toml.")
    if "{{" in prompt.raw and not any(each.compiled for each in prompt.templates.values()):
        cause = "a tag is left open on its line, so the prompt is sent with nothing filled in"
        yield prompt.place.warning(cause, "Close the tag on the line where it opens.")
