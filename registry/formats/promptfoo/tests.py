"""A suite's tests as cases, with `defaultTest` and scenarios applied as promptfoo applies them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from registry import jsonfile, limits
from registry.errors import InvalidFiles, Problem, collecting
from registry.formats.promptfoo import variables
from registry.formats.promptfoo.assertions import AssertionReader, number_in
from registry.formats.promptfoo.files import DATA, Item, Place, SuiteFiles, is_reference, script_of
from registry.formats.promptfoo.nunjucks import BadTemplate, prompt_template
from registry.formats.promptfoo.prompts import AFFIXES, Prompt
from registry.formats.promptfoo.providers import Provider
from registry.formats.promptfoo.spreadsheet import read_csv
from registry.formats.promptfoo_grading import JUDGED, SET, Assertion, Grading
from registry.formats.stated import StatedCase

# Every other option is a setting of the provider.
_OPTIONS = {
    *("prefix", "suffix", "transform", "postprocess", "provider", "rubricPrompt", "factuality"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar", "runSerially"),
    *("repeat", "transformVars", "storeOutputAs"),
}
_UNSUPPORTED = ("provider", "providerOutput", "assertScoringFunction")
_KEYS = {
    *(
        "description",
        "vars",
        "assert",
        "options",
        "threshold",
        "metadata",
        "prompts",
        "providers",
        "name",
    ),
    *_UNSUPPORTED,
}


@dataclass(frozen=True)
class Test:
    place: Place
    keys: Mapping[str, Item] = field(default_factory=dict)
    vars: Mapping[str, Item] = field(default_factory=dict)
    options: Mapping[str, Item] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    assertions: tuple[Item, ...] = ()  # each is a list

    @classmethod
    def of(cls, files: SuiteFiles, written: Item) -> "Test":
        item = files.followed(written)
        keys = {k: each for k, each in item.table("a test").items() if each.value is not None}
        return cls(
            item.place,
            keys,
            variables.variables_of(files, item["vars"]),
            {k: each for k, each in item["options"].table("options").items() if each.value != ""},
            {key: each.value for key, each in item["metadata"].table("metadata").items()},
            (item["assert"],),
        )

    def over(self, default: "Test") -> "Test":
        inherited = () if self.option("disableDefaultAsserts") else default.assertions
        shared = {key: item for key, item in default.keys.items() if key != "description"}
        return Test(
            self.place,
            {**shared, **self.keys},
            {**default.vars, **self.vars},
            {**default.options, **self.options},
            {**default.metadata, **self.metadata},
            (*inherited, *self.assertions),
        )

    def get(self, key: str) -> Any:
        return self.keys[key].value if key in self.keys else None

    def option(self, key: str) -> Any:
        return self.options[key].value if key in self.options else None

    @property
    def settings(self) -> dict[str, Item]:
        """The options that change the request."""
        return {key: item for key, item in self.options.items() if key not in _OPTIONS}


def _listed(files: SuiteFiles, written: Item) -> Iterator[Test]:
    for entry in written.each():
        name = entry["path"].value or entry.value
        if not isinstance(name, str):
            yield Test.of(files, entry)
            continue
        if script_of(name) or re.search(r"\.xlsx?(#|$)", name):
            cause = f"tests from {name} are not supported"
            raise entry.place.fault(cause, "Save them as YAML, JSON, JSON Lines or CSV.")
        for path in files.paths(name, entry.place):
            yield from (Test.of(files, item) for item in _in_file(files, path, entry.place))


def _in_file(files: SuiteFiles, path: str, named_at: Place) -> Iterator[Item]:
    if path.endswith(DATA):
        yield from (
            each for item in files.data(path).each() for each in files.followed(item).each()
        )
    elif path.endswith(".csv"):
        yield from read_csv(files.text(path), path)
    elif path.endswith(".jsonl"):
        for number, line in enumerate(files.text(path).split("\n"), 1):
            if line.strip():
                fix = "Write each test as one JSON object on one line."
                yield Item(jsonfile.parse(line, path, fix, number), Place(path, number))
    else:
        raise named_at.fault(
            f"tests are not read from {path}", "Use YAML, JSON, JSON Lines or CSV."
        )


def all_tests(files: SuiteFiles, config: Item) -> Iterator[Test]:
    yield from _listed(files, config["tests"])
    for written in config["scenarios"].each():
        is_named = is_reference(written.value)
        found = (
            map(files.data, files.paths(written.value, written.place)) if is_named else [written]
        )
        for scenario in (each for item in found for each in item.each()):
            tests = list(_listed(files, scenario["tests"])) or [Test(scenario.place)]
            for shared in _listed(files, scenario["config"]):
                yield from (test.over(shared) for test in tests)
    if not (config["tests"].value or config["scenarios"].value) and config["defaultTest"].value:
        yield Test(config["defaultTest"].place)


@dataclass(frozen=True)
class Tests:
    files: SuiteFiles
    config: Item
    default: Test
    prompt: Prompt
    names: list[str]  # of all the suite's prompts, as a test's `prompts` may give them
    provider: Provider
    shared_texts: Mapping[str, Item]  # default variables that count as part of the prompt
    parses_json: bool

    def cases(self) -> list[StatedCase]:
        """Raises InvalidFiles with every problem."""
        cases: list[StatedCase] = []
        problems: list[Problem] = []
        ids: Counter[str] = Counter()
        for number, own in enumerate(all_tests(self.files, self.config), 1):
            with collecting(problems):
                test = own.over(self.default)
                for chosen in self._combinations(test) if self._applies(test) else ():
                    stem = _slug(test.get("description") or test.get("name")) or f"test-{number}"
                    ids[stem] += 1
                    id = stem if ids[stem] == 1 else f"{stem}.{ids[stem]}"
                    cases.append(self._case(id, replace(test, vars=chosen)))
            if len(cases) > limits.SUITE_TESTS:
                raise own.place.fault(
                    f"the suite has over {limits.SUITE_TESTS:,} tests", "Split it."
                )
        if problems:
            raise InvalidFiles(dict.fromkeys(problems))
        return cases

    def _combinations(self, test: Test) -> Iterator[variables.Variables]:
        if test.option("disableVarExpansion"):
            return iter([test.vars])
        return variables.combinations(self.files, test.vars)

    def _applies(self, test: Test) -> bool:
        """Whether promptfoo would run it on this prompt and provider."""
        for item in test.keys["prompts"].each() if "prompts" in test.keys else ():
            if not chooses([item.value], self.names):
                raise item.place.fault(f"no prompt is labelled '{item.value}'", "Correct it.")
        on_prompt = chooses(test.get("prompts"), self.prompt.names)
        return on_prompt and chooses(test.get("providers"), list(self.provider.names))

    def _case(self, id: str, test: Test) -> StatedCase:
        unsupported = variables.unsupported_in(test.vars)
        loaded = {
            name: item.value if unsupported else variables.loaded(self.files, item)
            for name, item in test.vars.items()
        }
        shared = {
            name
            for name, item in self.shared_texts.items()
            if name in test.vars and test.vars[name].place == item.place
        }
        try:
            values = variables.linked(loaded)
            inputs = self._inputs(
                test, {k: v for k, v in values.items() if k not in shared}, values
            )
        except BadTemplate as error:
            raise test.place.fault(f"{error}, in a variable", "Correct it.") from error
        grading = self._grading(test, values, unsupported or self._unsupported(test))
        return StatedCase(id, *test.place, {"input": inputs}, promptfoo=grading)

    def _inputs(self, test: Test, own: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
        affixes = {
            name: prompt_template(str(text)).render(values)
            for name in AFFIXES
            if (text := test.option(name.lstrip("_")))
        }
        if self.prompt.is_json and not affixes:
            return own
        return {name: variables.rendered(v, values) for name, v in own.items()} | affixes

    def _grading(self, test: Test, values: Mapping[str, Any], unsupported: str) -> Grading:
        reader = AssertionReader(self.files, self.config.place.path, values)
        members = tuple(each for listed in test.assertions for each in reader.all(listed))
        threshold = number_in(test.keys["threshold"]) if "threshold" in test.keys else None
        whole = Assertion(SET, str(test.place), threshold=threshold, members=members)
        if own := [key for key in ("rubricPrompt", "factuality") if test.option(key)]:
            whole = _without_judge(whole, own[0])
        transform = test.options.get("transform") or test.options.get("postprocess")
        transforms = filter(None, map(reader.transform, (self.provider.transform, transform)))
        seen = {"description": test.get("description"), "metadata": dict(test.metadata)}
        texts = {name: values[name] for name in self.shared_texts}
        return Grading(
            whole, self.files.folder, tuple(transforms), self.parses_json, seen, texts, unsupported
        )

    def _unsupported(self, test: Test) -> str:
        shared = self.default.settings
        found = {
            **{key: item for key, item in test.keys.items() if key in _UNSUPPORTED},
            **{key: item for key, item in test.options.items() if key == "transformVars"},
            **{key: item for key, item in test.options.items() if key == "storeOutputAs"},
            **{
                k: i
                for k, i in test.settings.items()
                if k not in shared or shared[k].value != i.value
            },
        }
        if not any(item.value for item in test.assertions):
            # promptfoo ignores a misspelt `assert`, and the test then passes for ever.
            found |= {key: item for key, item in test.keys.items() if key not in _KEYS}
        return next((f"'{key}' in a test ({item.place})" for key, item in found.items()), "")


def _without_judge(assertion: Assertion, option: str) -> Assertion:
    if assertion.type in JUDGED:
        return replace(assertion, unsupported=f"'{assertion.name}' with the option '{option}'")
    return replace(assertion, members=tuple(_without_judge(m, option) for m in assertion.members))


def chooses(references: Any, names: list[str]) -> bool:
    """Whether a list such as `prompts` in a test takes what has these labels. No list takes all."""
    if not isinstance(references, list):
        return True
    return any(
        name == each or name.startswith(each[:-1] if each.endswith("*") else f"{each}:")
        for each in map(str, references)
        for name in names
    )


def _slug(description: Any) -> str:
    return "-".join(re.findall(r"[^\W_]+", str(description or "").lower()))[:60].rstrip("-")
