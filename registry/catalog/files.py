"""The shapes of the TOML files in a prompt's folder."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from registry.catalog.roles import Descriptive, Grading, Sent
from registry.checks.expectation import Checks
from registry.checks.fields import valid_path, verify_assertions
from registry.checks.text import Phrase
from registry.errors import suggest
from registry.formats.conversations import FORMATS
from registry.formats.templates import Syntax
from registry.settings.types import parameter_faults
from registry.shapes import Shape

Name = Annotated[str, Field(min_length=1)]
Assertions = Annotated[dict[str, Any], AfterValidator(verify_assertions)]


def _sampling_only(params: dict[str, Any]) -> dict[str, Any]:
    if faults := [f"{cause}. {fix}" for _, cause, fix in parameter_faults(params)]:
        raise ValueError(" ".join(faults))
    return params


def _known_format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"there is no format '{name}'. {suggest(name, FORMATS)}")
    return name


def _states_its_reason(meta: dict[str, Any]) -> dict[str, Any]:
    reason = meta.get("known_failure", "absent")
    if not isinstance(reason, str) or not reason.strip():
        raise ValueError('known_failure takes the reason as text: known_failure = "why"')
    return meta


class Turn(Shape):
    role: Literal["system", "user", "assistant"]
    content: str


class ExamplesFile(Shape):
    turns: list[Turn] = []


class MetadataFile(Shape):
    description: str = ""
    date: datetime.date | datetime.datetime | str | None = None
    risk_profile: Literal["intentionally_vulnerable"] | None = None
    judge_category: str | None = None


class Source(Shape):
    """Templates that stay where the application keeps them. Paths start at registry.toml."""

    system: Name | None = None
    user: Name | None = None
    syntax: Syntax = "jinja"
    system_syntax: Syntax | None = None  # where the two messages are filled in differently
    user_syntax: Syntax | None = None
    includes: Name | None = None  # the folder where the Jinja includes of system and user start
    file: Name | None = None  # a whole conversation
    format: Annotated[str, AfterValidator(_known_format)] | None = None  # of `file`
    ignore: list[Name] = []  # settings in `file` that are not to be sent
    function: Annotated[str, Field(pattern=r"^.+\.py:\w+$")] | None = None  # FILE:NAME
    command: Annotated[list[Name], Field(min_length=1)] | None = None
    paths: list[Name] = []  # the other files that the function or command builds the prompt from

    @model_validator(mode="after")
    def _one_place(self) -> "Source":
        if self.file and (self.system or self.user):
            raise ValueError("file gives every message, so give it without system and user")
        ways = [self.system or self.user, self.file, self.function, self.command]
        if (self.function or self.command) and sum(map(bool, ways)) > 1:
            raise ValueError("a function or a command gives every message, so give it alone")
        if self.paths and not (self.function or self.command):
            raise ValueError("paths lists the files of a function or a command, and there is none")
        if self.command and not self.paths:
            raise ValueError('a command needs the files that it reads, such as paths = ["lib/**"]')
        if self.includes and not (self.system or self.user):
            raise ValueError("includes is for the Jinja templates that system and user name")
        if (self.format or self.ignore) and not self.file:
            raise ValueError("format and ignore describe file. For system and user, set syntax")
        return self


class Output(Shape):
    schema_file: Sent[Grading[Name | None]] = Field(default=None, alias="schema")
    model: Sent[Grading[Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None]] = None
    attempts: Sent[Annotated[int, Field(ge=1, le=3)]] = 3
    native: Sent[bool] = False  # send the schema as the provider's structured output
    # "auto" is JSON where there is a schema, a model or citations, and otherwise plain text.
    format: Sent[Grading[Literal["json", "yaml", "xml", "auto"]]] = "json"
    citations: Grading[Annotated[str, AfterValidator(valid_path)] | None] = None

    @model_validator(mode="after")
    def _one_validator(self) -> "Output":
        if self.schema_file and self.model:
            raise ValueError("give schema or model, not both")
        if self.native and self.format not in ("json", "auto"):
            raise ValueError(f"native asks the provider for JSON, but format is {self.format}")
        return self


class Explore(Shape):
    dimensions: list[Name] = []
    trials: Annotated[int, Field(ge=1)] = 300
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.95
    origins: list[Name] | None = None
    rules: list[Name] = []


class PromptFile(Shape):
    description: Descriptive[str] = ""
    model: Sent[Name] = "default"
    params: Sent[Annotated[dict[str, Any], AfterValidator(_sampling_only)]] = {}
    untrusted: Grading[list[Name]] = []
    packs: Grading[list[Name]] = []
    public: Grading[list[Name]] = []  # text that the model may repeat; leak checks ignore it
    tools: Sent[Name | None] = None
    judge: Grading[Name | None] = None  # of answers; the default is the sibling prompt <name>-judge
    prefer: Grading[Phrase | None] = None  # what makes one answer better than another
    labels: Sent[dict[str, Name]] = {}
    source: Sent[Source | None] = None
    user_input: Sent[Name | None] = None
    inputs: Sent[dict[str, Any]] = {}  # defaults, under every case's [input]
    media: Sent[list[Name]] = []  # the inputs that are images or PDFs
    checks: Grading[Checks | None] = None
    output: Output | None = None
    explore: Grading[Explore | None] = None


class CaseFile(Shape):
    meta: Grading[Annotated[dict[str, Any], AfterValidator(_states_its_reason)]] = {}
    input: Sent[dict[str, Any]] = {}
    expected: Grading[Assertions] = {}
    attack_target: Grading[Assertions] = {}
    checks: Grading[Checks | None] = None
    step_checks: Grading[dict[str, Checks]] = {}  # in a chain's case, by step
    history: Sent[list[Turn]] = []
    follow_ups: Sent[list[dict[str, Any]]] = []  # later user turns, each as changes to the inputs
    tool_results: Sent[dict[str, Any]] = {}  # by tool; a list gives one result for each call
    approved_tools: Grading[list[Name]] = []


class Acceptance(Shape):
    content_hash: Name
    reason: Name
    suite: Name
    case: Name | None = None  # without it, the whole suite
    date: datetime.date | None = None


class AcceptedFile(Shape):
    accepted: list[Acceptance] = []
