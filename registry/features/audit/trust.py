"""What an untrusted change may do to an audit.

It may add and edit tests. It may not choose where they are sent or with which headers, and no
variable is expanded in text of its own. Base's tests still run if it edits or removes them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from registry.errors import InvalidFiles
from registry.features.audit.environment import MARK, VARIABLE, ExpandedDocument, marked, variables
from registry.features.audit.suites import Audit, AuditCase, build_audit, reader_in, text_in
from registry.tree.base import Tree
from registry.yamlfile import Document

_WHERE = ("mode", "endpoint", "function")


@dataclass
class Versions:
    """One audit on base and on head."""

    kept: Audit  # base's tests
    changed: Audit | None = None  # those that the change adds or edits
    redirected: list[str] = field(default_factory=list)  # keys that name another target
    withheld: list[str] = field(default_factory=list)  # edits that apply only after the merge
    retired: list[AuditCase] = field(default_factory=list)  # base's tests that head changes


def written(tree: Tree, path: str) -> Document:
    """The suite with no variable expanded."""
    return Document(marked(text_in(tree, path)), path)


def table_in(tree: Tree, path: str) -> dict[Any, Any]:
    """The suite's data with no variable expanded. Empty if the file is missing or invalid."""
    try:
        data = written(tree, path).data
    except InvalidFiles:
        return {}
    return data if isinstance(data, dict) else {}


def needs_trust(tree: Tree, path: str) -> bool:
    """Whether running a suite would reach anything outside it."""
    uses_variables = VARIABLE.search(tree.text(path) or "") is not None
    return uses_variables or table_in(tree, path).get("mode", "mock") != "mock"


def versions(trusted: Audit, tip: Tree, base: Tree, head: Tree) -> Versions:
    """`trusted` is the suite at the tip of BASE. Raises InvalidFiles if head's is invalid."""
    path = trusted.path
    at_tip, at_base = table_in(tip, path), table_in(base, path)
    # The branch need not pass a test that was added to BASE after the branch was made.
    later = _names(at_tip) - _names(at_base) if at_base else set()
    found = Versions(replace(trusted, cases=[c for c in trusted.cases if c.id not in later]))
    if not head.is_file(path):
        found.retired = list(found.kept.cases)
        return found
    document = written(head, path)
    if not isinstance(document.data, dict):
        build_audit(document.data, document, reader_in(head, path), {})  # raises
    text = text_in(tip, path)
    known = _TrustedValues(at_tip, ExpandedDocument(text, path).data, at_base)
    data = known.settings(document.data, found)
    if isinstance(tests := document.data.get("tests"), list):
        usable = [known.test(test, found) for test in tests]
        data["tests"] = [test for test in usable if test is not None]
        if tests and not data["tests"]:
            return found
    own = build_audit(data, document, reader_in(head, path), variables(text))
    _compare(found, own)
    return found


def _compare(found: Versions, own: Audit) -> None:
    kept = found.kept
    if kept.file.mode == "mock":  # head's mock replies are the app, so base's checks run on them
        replies = {case.id: case.mock_response for case in own.cases}
        cases = [replace(c, mock_response=replies.get(c.id, c.mock_response)) for c in kept.cases]
        kept = found.kept = replace(kept, cases=cases)
    before = {case.id: kept.test_fingerprint(case) for case in kept.cases}
    after = {case.id: own.test_fingerprint(case) for case in own.cases}
    new = [case for case in own.cases if after[case.id] != before.get(case.id)]
    found.changed = replace(own, cases=new) if new else None
    found.retired = [case for case in kept.cases if after.get(case.id) != before[case.id]]


class _TrustedValues:
    """Finds the parts of head's suite that base also has, and gives them base's expanded values."""

    def __init__(self, tip: dict[Any, Any], values: dict[Any, Any], base: dict[Any, Any]) -> None:
        self._tip, self._values, self._base = tip, values, base
        pairs = list(zip(_tests(tip), _tests(values), strict=False))
        self._tests = {repr(as_written): value for as_written, value in pairs}
        self._headers = {repr(w.get("headers", {})): value.get("headers", {}) for w, value in pairs}
        self._headers[repr({})] = {}
        self._untouched = {repr(test) for test in _tests(base)}
        self._by_name = {repr(value.get("name")): value for _, value in pairs}

    def settings(self, head: dict[Any, Any], found: Versions) -> dict[Any, Any]:
        data: dict[Any, Any] = {}
        for key in dict.fromkeys([*head, *self._values]):
            value = head.get(key)
            if key == "tests":
                continue
            if value not in (self._tip.get(key), (self._base or self._tip).get(key)):
                if key in _WHERE:
                    found.redirected.append(key)
                elif key == "request" or _has_variable(value):
                    found.withheld.append(f"its edit of '{key}'")
                else:
                    data |= {key: value} if key in head else {}
                    continue
            data |= {key: self._values[key]} if key in self._values else {}
        return data

    def test(self, test: Any, found: Versions) -> Any:
        """The test with base's values filled in, or None if it must wait for the merge."""
        if repr(test) in self._tests:
            return self._tests[repr(test)]
        if not isinstance(test, dict):
            return test  # validation will reject it
        if repr(test) in self._untouched:  # BASE has edited or removed it since
            return self._by_name.get(repr(test.get("name")))
        rest = {key: value for key, value in test.items() if key != "headers"}
        headers = self._headers.get(repr(test.get("headers", {})))
        if headers is None or _has_variable(rest):
            found.withheld.append(f"the test '{test.get('name')}'".replace(MARK, ""))
            return None
        return {**rest, "headers": headers}


def _tests(table: dict[Any, Any]) -> list[dict[Any, Any]]:
    tests = table.get("tests")
    listed = tests if isinstance(tests, list) else []
    return [test for test in listed if isinstance(test, dict) and isinstance(test.get("name"), str)]


def _names(table: dict[Any, Any]) -> set[str]:
    return {test["name"] for test in _tests(table)}


def _has_variable(value: Any) -> bool:
    return ascii(MARK)[1:-1] in ascii(value)
