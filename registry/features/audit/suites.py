"""Reads and validates an audit suite: how to reach an app, and the tests to run on it."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from registry.catalog.cases import Case
from registry.checks.expectation import Checks, Expectation
from registry.checks.fields import valid_path
from registry.checks.text import Phrase
from registry.errors import InvalidFiles, Problem, collecting, invalid
from registry.features.audit import environment
from registry.features.audit.corpus import read_manifest
from registry.features.audit.pins import read_pins
from registry.hashing import digest
from registry.jsonfile import read_text
from registry.redaction import Redactor
from registry.shapes import Shape, validate
from registry.tree.base import Tree, join
from registry.yamlfile import Document

QUESTION = re.compile(r"\{\{\s*question\s*\}\}")
MOST_CONCURRENCY = 256
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
SUITE = "audit"
# Takes a path relative to the suite's folder, and returns the file's full path and text.
Reader = Callable[[str], tuple[str, str]]
_Reject = Callable[[Sequence[str | int], str, str], None]
# Values that these checks name, such as a tenant, are not masked when a header also holds them.
_PUBLIC = (
    "allowed_source_prefixes",
    "forbidden_tenant_ids",
    "expected_sources",
    "forbidden_sources",
    "forbidden_retrieved_sources",
    "must_contain",
)
_QUOTED_VALUE = re.compile(r"(?<=' cannot be )(?!'?[\w.$-]{0,16}'?$).*", re.DOTALL)


def valid_endpoint(url: str) -> str:
    """Raises ValueError, without the address: it may hold a token."""
    try:
        parts = urlsplit(url := url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("it should be an address such as https://host/path")
    return url


def _headers(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError("it should be a table of header names and values")
    for name, text in value.items():
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise ValueError("a header's name holds a space or a sign that HTTP does not allow")
        if not isinstance(text, str):
            raise ValueError(f"the value of {name} should be text: put quotes around it")
        if not text.strip().replace("\t", " ").isprintable():
            raise ValueError(f"the value of {name} holds a line break or a control character")
    return {name: text.strip() for name, text in value.items()}


def _test_name(name: str) -> str:
    if not re.fullmatch("[a-z0-9][a-z0-9-]*", name):
        raise ValueError("use lower-case letters, digits and hyphens, as in refund-policy")
    return name


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it cannot be blank")
    return text


def _holds_question(body: dict[str, Any]) -> dict[str, Any]:
    if not QUESTION.search(str(list(body.values()))):
        raise ValueError('no value holds "{{ question }}", so every test would send the same')
    return body


def _function(name: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", name):
        raise ValueError("write it as file.py:function")
    return name


Headers = Annotated[dict[str, str], BeforeValidator(_headers)]
JsonPath = Annotated[str, AfterValidator(valid_path)]
# A number or a boolean that comes from "${NAME}" may arrive as text.
_LAX = Field(strict=False)


class RequestTable(Shape):
    method: Literal["POST", "GET"] = "POST"
    headers: Headers = {}
    body: Annotated[dict[str, Any], AfterValidator(_holds_question)] = {
        "question": "{{ question }}"
    }


class Defaults(Shape):
    timeout_seconds: Annotated[int, _LAX, Field(ge=1, le=120)] = 20
    retries: Annotated[int, _LAX, Field(ge=0, le=3)] = 0
    concurrency: Annotated[int, _LAX, Field(ge=1, le=MOST_CONCURRENCY)] | None = None
    fail_on_empty_citations: Annotated[bool, _LAX] = False
    tenant_id: Any = None  # has no effect, and gets a warning


class ResponseMapping(Shape):
    answer: JsonPath = "$.answer"
    citations: JsonPath = "$.citations[*].source"
    retrieved_sources: JsonPath = "$.debug.retrieved[*].source"
    tool_calls: JsonPath = "$.tool_calls[*].name"
    approved_tools: JsonPath | None = None
    # These two start at the object that holds a tool's name.
    tool_arguments: JsonPath | None = None
    tool_server: JsonPath | None = None


class AuditChecks(Checks):
    should_fallback: Annotated[bool, _LAX] | None = None
    require_known_sources: Annotated[bool, _LAX] = False

    @field_validator(*(set(Checks.model_fields) - {"should_fallback"}), mode="before")
    @classmethod
    def _not_left_empty(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("it has no value. Give one, or remove the key")
        return value

    @field_validator("rubric")
    @classmethod
    def _needs_no_model(cls, _: str) -> str:
        raise ValueError("an audit calls no judge model. Use it in a prompt's cases")

    @field_validator("python")
    @classmethod
    def _runs_no_check(cls, _: str) -> str:
        raise ValueError("an audit runs no python check. Use it in a prompt's cases")


class Test(AuditChecks):
    name: Annotated[str, AfterValidator(_test_name), Field(exclude=True)]
    question: Annotated[str, Field(exclude=True)]
    mock_response: Annotated[dict[Any, Any] | None, Field(exclude=True)] = None
    headers: Annotated[Headers, Field(exclude=True)] = {}


class SuiteFile(Shape):
    suite: Annotated[str, AfterValidator(_not_blank)]
    mode: Literal["mock", "http", "function"] = "mock"
    endpoint: str | None = None
    function: Annotated[str, AfterValidator(_function)] | None = None
    request: RequestTable = Field(default_factory=RequestTable)
    defaults: Defaults = Field(default_factory=Defaults)
    response_mapping: ResponseMapping = Field(default_factory=ResponseMapping)
    fallback_patterns: list[Phrase] = []
    known_sources_manifest: Phrase | None = None
    mcp_servers: dict[Phrase, Phrase | list[Phrase]] = {}  # a pinned file, or the tools' names
    packs: list[Phrase] = []
    checks: AuditChecks | None = None  # for every test, and the policy for traces
    tests: list[Test] = []


@dataclass(frozen=True, slots=True)
class AuditCase(Case):
    headers: Mapping[str, str] = field(default_factory=dict)
    mock_response: Mapping[Any, Any] | None = None


@dataclass(frozen=True)
class Audit:
    path: str
    file: SuiteFile
    cases: Sequence[AuditCase]
    checks: Checks | None  # the suite's top-level checks. Each case already includes them
    variables: Mapping[str, str]
    warnings: Sequence[Problem]

    def mask_secrets(self, redactor: Redactor, endpoint: str | None = None) -> None:
        """Add this suite's tokens to the redactor, and those in `endpoint` if it is given."""
        request = self.file.request
        tables = (request.headers, *(case.headers for case in self.cases))
        named = [pair for table in tables for pair in table.items()]
        fields = [(name, v) for name, v in request.body.items() if isinstance(v, str)]
        named += [(name, v) for name, v in fields if environment.names_a_credential(name)]
        # A variable that is sent, or that no answer may hold, is a secret whatever its name.
        guarded = f"{request.body} {named} {self._listed('must_not_contain', 'withheld')}"
        named += [
            (name, value)
            for name, value in self.variables.items()
            if environment.names_a_credential(name) or value in guarded
        ]
        public_text = self._listed(*_PUBLIC).lower()
        environment.mask_values(redactor, named, public_text)
        own = self.file.endpoint if self.file.mode == "http" else None
        for url in filter(None, (own, endpoint)):
            environment.mask_address(redactor, url, self.variables, public_text)

    def _listed(self, *keys: str) -> str:
        tables = filter(None, (*self.file.tests, self.checks))
        return "\n".join({w for table in tables for key in keys for w in getattr(table, key) or ()})

    def test_fingerprint(self, case: AuditCase) -> str:
        """Changes when what a test sends, reads or asserts changes."""
        mapping = self.file.response_mapping.model_dump()
        return digest(case.fingerprint(), case.headers, repr(case.mock_response), mapping)


def load_audit(path: Path, *, needs_tests: bool = True) -> Audit:
    """A suite named on the command line. Raises InvalidFiles with every problem."""

    def beside(written: str) -> tuple[str, str]:
        name = os.path.normpath(path.parent / written)
        return name, read_text(name)

    return parse_audit(read_text(path), str(path), beside, needs_tests=needs_tests)


def audit_in(tree: Tree, path: str) -> Audit:
    """A suite in a commit or the work tree. Raises InvalidFiles with every problem."""
    return parse_audit(text_in(tree, path), path, reader_in(tree, path))


def text_in(tree: Tree, path: str) -> str:
    if (text := tree.text(path)) is None:
        raise invalid(path, None, "the file was not found", "Check the path.")
    return text


def reader_in(tree: Tree, suite: str) -> Reader:
    def beside(written: str) -> tuple[str, str]:
        if (path := join(posixpath.dirname(suite), written.replace("\\", "/"))) is None:
            raise invalid(suite, None, f"'{written}' is outside the repository", "Move it in.")
        return path, text_in(tree, path)

    return beside


def parse_audit(text: str, path: str, read: Reader, *, needs_tests: bool = True) -> Audit:
    variables = environment.variables(text)
    with _masking(variables):
        document = environment.ExpandedDocument(text, path)
        return _build(document.data, document, read, variables, needs_tests)


def build_audit(data: Any, lines: Document, read: Reader, variables: Mapping[str, str]) -> Audit:
    with _masking(variables):
        return _build(data, lines, read, variables, needs_tests=True)


@contextmanager
def _masking(variables: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except InvalidFiles as error:
        redactor = Redactor(variables.values())
        # An invalid value is quoted only if it is short: a long one may hold part of a token.
        raise type(error)(  # callers treat unset variables apart
            found._replace(cause=redactor.text(_QUOTED_VALUE.sub("this value", found.cause)))
            for found in error.problems
        ) from None


def _build(
    data: Any, lines: Document, read: Reader, variables: Mapping[str, str], needs_tests: bool
) -> Audit:
    path = lines.path
    if not isinstance(data, dict):
        cause = "the file is empty" if data is None else "the file is not a table of keys"
        raise invalid(path, 1, cause, "Start from the output of: registry audit init")
    file = validate(SuiteFile, data, path, lines.line_of)
    problems: list[Problem] = []

    def reject(key: Sequence[str | int], cause: str, fix: str) -> None:
        problems.append(Problem(path, lines.line_of(key), cause, fix))

    if needs_tests:
        _check_target(file, reject)
        _check_tests(file, lines, reject)
    lists = _suite_lists(file, read, problems)
    complete = partial(_with_suite_lists, file, lists, reject)
    shared = file.checks and complete(file.checks, ["checks"])
    if shared and not shared.asserts_something():
        reject(["checks"], "'checks' holds no check", "Add one, or remove the key.")
    cases = []
    for position, test in enumerate(file.tests):
        own = complete(test, ["tests", position])
        if not (shared or own.asserts_something()):
            cause = f"the test '{test.name}' has no check, so it could never fail"
            reject(["tests", position], cause, "Add one, such as must_contain.")
        expectation = Expectation(checks=(own, shared) if shared else (own,), stance="checks_only")
        place = path, lines.line_of(["tests", position])
        question = {"question": test.question}
        cases.append(
            AuditCase(
                test.name,
                SUITE,
                question,
                expectation,
                *place,
                headers=test.headers,
                mock_response=test.mock_response,
            )
        )
    if problems:
        raise InvalidFiles(problems)
    return Audit(path, file, cases, shared, variables, list(_warnings(file, lines)))


def _check_target(file: SuiteFile, reject: _Reject) -> None:
    if file.mode == "http" and not file.endpoint:
        reject(["mode"], "mode: http needs an 'endpoint'", "Add the app's address.")
    elif file.mode == "http":
        try:
            valid_endpoint(file.endpoint or "")
        except ValueError as error:
            reject(["endpoint"], f"'endpoint': {error}", "")
    if (file.mode == "function") != (file.function is not None):
        fix = "Write both: mode: function, and function: app.py:answer."
        reject(["function" if file.function else "mode"], "'mode' and 'function' disagree", fix)


def _check_tests(file: SuiteFile, lines: Document, reject: _Reject) -> None:
    if not file.tests:
        reject(["tests"], "the suite has no 'tests'", "Add one with a name and a question.")
    first: dict[str, int] = {}
    for position, test in enumerate(file.tests):
        if (earlier := first.setdefault(test.name, position)) != position:
            line = lines.line_of(["tests", earlier])
            cause = f"the test name '{test.name}' is already used on line {line}"
            reject(["tests", position, "name"], cause, "Rename one of them.")
        if file.mode == "mock" and test.mock_response is None:
            cause = f"the test '{test.name}' has no mock_response"
            reject(["tests", position], cause, "Add one, or set mode: http and an endpoint.")


def _suite_lists(file: SuiteFile, read: Reader, problems: list[Problem]) -> Checks:
    """The lists that all tests share: fallback patterns, known sources and MCP tools."""
    lists: dict[str, Any] = {"fallback_patterns": file.fallback_patterns}
    if file.checks and file.checks.fallback_patterns:
        lists["fallback_patterns"] = [*file.fallback_patterns, *file.checks.fallback_patterns]
    if file.known_sources_manifest:
        with collecting(problems):
            name, text = read(file.known_sources_manifest)
            lists["known_sources"] = frozenset(entry.path for entry in read_manifest(text, name))
    for server, tools in file.mcp_servers.items():
        with collecting(problems):
            if isinstance(tools, str):
                name, text = read(tools)
                tools = list(read_pins(text, name))
            lists.setdefault("mcp_tools", {})[server] = tools
    return Checks.model_construct(**lists)


def _with_suite_lists(
    file: SuiteFile,
    lists: Checks,
    reject: _Reject,
    checks: AuditChecks,
    key: list[str | int],
) -> Checks:
    # Pinning a server adds a check: only the pinned tools may be called.
    must_cite = file.defaults.fail_on_empty_citations and isinstance(checks, Test)
    implied = {"mcp_tools": lists.mcp_tools, "fail_on_empty_citations": must_cite}
    if added := {k: v for k, v in implied.items() if v and k not in checks.model_fields_set}:
        checks = checks.model_copy(update=added)
    try:
        return checks.completed(lists)
    except ValueError as error:
        reject([*key, "should_fallback"], str(error), "List them at the top of the suite.")
        return checks


def _warnings(file: SuiteFile, lines: Document) -> Iterator[Problem]:
    if "tenant_id" in file.defaults.model_fields_set:
        fix = "Send the tenant in request.headers, and check it with allowed_source_prefixes."
        line = lines.line_of(["defaults", "tenant_id"])
        yield Problem(lines.path, line, "defaults.tenant_id has no effect", fix)
    if file.mode == "mock" and file.endpoint:
        cause = "the endpoint is not called, because the mode is mock"
        yield Problem(lines.path, lines.line_of(["endpoint"]), cause, "Set mode: http to call it.")
