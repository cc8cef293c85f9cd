"""What an audit's YAML file can say."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from registry.checks.library import Checks
from registry.checks.paths import valid_path
from registry.checks.text import Phrase
from registry.schemas import Shape

QUESTION = re.compile(r"\{\{\s*question\s*\}\}")
MOST_CONCURRENCY = 256

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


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


def _asks(body: dict[str, Any]) -> dict[str, Any]:
    if not QUESTION.search(str(list(body.values()))):
        raise ValueError('no value holds "{{ question }}", so every test would send the same')
    return body


def _function(name: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", name):
        raise ValueError("write it as file.py:function")
    return name


Headers = Annotated[dict[str, str], BeforeValidator(_headers)]
JsonPath = Annotated[str, AfterValidator(valid_path)]
# A number or a switch that comes from "${NAME}" is text.
_LAX = Field(strict=False)


class RequestTable(Shape):
    method: Literal["POST", "GET"] = "POST"
    headers: Headers = {}
    body: Annotated[dict[str, Any], AfterValidator(_asks)] = {"question": "{{ question }}"}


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
