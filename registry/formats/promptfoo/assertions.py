"""Reads a test's assertions. What cannot be evaluated is kept, marked as unsupported."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo.files import (
    DATA,
    JAVASCRIPT,
    Item,
    SuiteFiles,
    is_reference,
    script_of,
)
from registry.formats.promptfoo.nunjucks import template
from registry.formats.promptfoo.spreadsheet import LISTS, split_at_commas
from registry.formats.promptfoo_grading import JUDGED, SET, Assertion, Code
from registry.yamlcore import CoreDocument

_TEXT, _NUMBER, _ANY = (str,), (int, float), (object,)
# The types that are evaluated, each with what its value may be.
VALUES: dict[str, tuple[type, ...]] = {
    "contains": (*_TEXT, *_NUMBER),
    "icontains": (*_TEXT, *_NUMBER),
    **dict.fromkeys(LISTS, (list,)),
    **dict.fromkeys(("starts-with", "regex", "levenshtein", "finish-reason"), _TEXT),
    **dict.fromkeys(("is-json", "contains-json"), (dict, type(None))),
    **dict.fromkeys(("equals", "latency", "cost"), _ANY),
    "word-count": (*_TEXT, *_NUMBER, dict),
    **dict.fromkeys(("javascript", "python"), _TEXT),
    **dict.fromkeys(JUDGED, (*_TEXT, dict, list)),
}


class AssertionReader:
    def __init__(self, files: SuiteFiles, config: str, values: Mapping[str, Any]) -> None:
        """`values` are the test's variables, and `config` is the path of the suite's own file."""
        self._files, self._config, self._values = files, config, values

    def all(self, listed: Item, nested: bool = False) -> tuple[Assertion, ...]:
        """Raises InvalidFiles."""
        follow = self._files.followed
        items = (each for item in follow(listed).each() for each in follow(item).each())
        return tuple(self._one(follow(item), nested) for item in items)

    def _one(self, item: Item, nested: bool) -> Assertion:
        keys = item.table("an assertion")
        if not isinstance(written := item["type"].value, str) or (nested and written == SET):
            raise item.place.fault(
                "the assertion has no type of its own", "Add one: type: contains."
            )
        weight = number_in(item["weight"])
        assertion = Assertion(
            written.removeprefix("not-"),
            str(item.place),
            written.startswith("not-"),
            threshold=number_in(item["threshold"]),
            weight=1 if weight is None else weight,
        )
        if written == SET:
            return replace(assertion, members=self.all(item["assert"], nested=True))
        value = item["value"].value
        script = is_reference(value) and script_of(value)
        if assertion.type not in VALUES:
            unsupported = f"the assertion '{written}'"
        elif script and assertion.type not in ("javascript", "python"):
            unsupported = f"a value that code computes for '{written}'"
        elif isinstance(value, str) and value.startswith("package:"):
            unsupported = "an assertion from a package"
        elif "rubricPrompt" in keys or (assertion.type == "factuality" and "config" in keys):
            unsupported = f"'{written}' with a prompt or config of its own"
        else:
            return self._with_value(assertion, item)
        return replace(assertion, value=value, unsupported=unsupported)

    def _with_value(self, assertion: Assertion, item: Item) -> Assertion:
        kind, written = assertion.type, item["value"]
        assertion = replace(assertion, transform=self.transform(item["transform"]))
        if is_reference(written.value) and script_of(written.value):
            return replace(assertion, code=self._script(written), config=item["config"].value)
        try:
            value = self._value(written)
            if kind in LISTS and isinstance(value, str):
                value = split_at_commas(value) or None
        except ValueError as error:
            raise written.place.fault(str(error), "Correct the value.") from error
        if kind in ("is-json", "contains-json") and isinstance(value, str):
            value = CoreDocument(value, written.place.path).data
        is_blank = value == "" and kind not in ("equals", "levenshtein")
        if is_blank or not isinstance(value, VALUES[kind]):
            cause = f"the value of '{assertion.name}' cannot be {value!r:.60}"
            raise written.place.fault(cause, "Correct it, or the variable that it uses.")
        if kind in ("latency", "cost") and assertion.threshold is None:
            raise item.place.fault(f"'{assertion.name}' has no threshold", "Add one.")
        if kind in ("javascript", "python"):
            code = Code("python" if kind == "python" else "javascript", str(value))
            return replace(assertion, code=code, config=item["config"].value)
        return replace(assertion, value=value)

    def _value(self, item: Item) -> Any:
        """Raises BadTemplate."""
        if isinstance(item.value, list):
            return [e.value if isinstance(e.value, list) else self._value(e) for e in item.each()]
        if not isinstance(value := item.value, str):
            return value
        if is_reference(value):
            path = self._files.path(value, item.place)
            if path.endswith(DATA):
                return self._files.data(path).value
            value = self._files.text(path)
            # promptfoo fills in a text that a YAML or JSON file of tests names, and trims no such.
            if item.place.path == self._config or item.place.path.endswith(".csv"):
                return value.strip(js.SPACE)
        return template(value).render(self._values)

    def transform(self, item: Item | None) -> Code | None:
        if item is None or not item.value:
            return None
        if not isinstance(item.value, str):
            raise item.place.fault("a transform is code, written as text", "Put quotes around it.")
        return self._script(item) if is_reference(item.value) else Code("javascript", item.value)

    def _script(self, item: Item) -> Code:
        file, function = script_of(item.value) or ("", "")
        if not file.endswith((*JAVASCRIPT, ".py")):
            raise item.place.fault(f"{item.value} is not supported", "Name Python or JavaScript.")
        path = self._files.path(file, item.place)
        return Code("python" if file.endswith(".py") else "javascript", "", path, function)


def number_in(item: Item) -> float | None:
    if isinstance(item.value, bool) or not isinstance(item.value, int | float | None):
        raise item.place.fault(f"'{item.key[-1]}' cannot be {item.value!r:.60}", "Write a number.")
    return item.value
