"""A prompt's folder. Each part is read when it is first needed, and may raise InvalidFiles."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from registry import jsonfile, tomlfile
from registry.catalog import overlay
from registry.catalog.attachments import Attachments
from registry.catalog.cases import SUITES, Case, load_cases, named_case
from registry.catalog.files import (
    Acceptance,
    AcceptedFile,
    ExamplesFile,
    MetadataFile,
    Output,
    PromptFile,
    Source,
)
from registry.catalog.native import response_format
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.formats import Locator, layout
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import ExamplesExcerpt
from registry.formats.stated import Stated
from registry.formats.templates import Template, Templates
from registry.formats.version import InputPart, MessageTemplate, TextPart, Version
from registry.hashing import digest
from registry.shapes import Shape, read_toml
from registry.tree.base import Tree, join

if TYPE_CHECKING:
    from registry.formats.built import Builder

_CHECK_SYNTAX = "Check the commas, quotes and brackets."
LIVE_LABEL = "production"
_NEVER_SENT = (*SUITES, layout.PROMPT_FILE, layout.METADATA_FILE, "accepted.toml")
S = TypeVar("S", bound=Shape)


def read_schema(text: str, path: str) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = jsonfile.parse(text, path, _CHECK_SYNTAX)
    if not isinstance(schema, dict):
        raise invalid(path, 1, "a JSON Schema is an object", 'Start it with {"type": "object"}.')
    try:
        known = isinstance(schema.get("$schema", ""), str)
        validator = validators.validator_for(schema if known else {}, Draft202012Validator)
        validator.check_schema(schema)
    except SchemaError as error:
        cause = f"invalid JSON Schema at {error.json_path}: {error.message}"
        raise invalid(
            path, jsonfile.line_holding(text, *error.path), cause, "Correct it."
        ) from error
    for reference in _references(schema):
        if not reference.startswith("#") or not _resolves(schema, reference):
            cause = f"the $ref '{reference}' leads to nothing in this file"
            fix = "Put the definition under $defs here; other files are never fetched."
            raise invalid(path, jsonfile.line_holding(text, reference), cause, fix)
    return schema


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)


def _resolves(schema: dict[str, Any], reference: str) -> bool:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
    except Unresolvable:
        return False
    return True


def read_tools(text: str, path: str) -> list[dict[str, Any]]:
    """Tools as OpenAI, Anthropic or MCP's tools/list writes them, in OpenAI's shape."""
    data = jsonfile.parse(text, path, _CHECK_SYNTAX)
    listed = data.get("tools") if isinstance(data, dict) else data
    fix = 'Write a list such as [{"name": "pay", "description": "…", "parameters": {…}}].'
    if not isinstance(listed, list):
        raise invalid(path, 1, "the file holds no list of tools", fix)
    tools: dict[str, dict[str, Any]] = {}
    for position, entry in enumerate(listed, 1):
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(name := tool.get("name"), str):
            raise invalid(path, 1, f"tool {position} has no name", fix)
        if name in tools:
            raise invalid(
                path, jsonfile.line_holding(text, name), f"'{name}' appears twice", "Remove one."
            )
        function = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
        for key in ("parameters", "input_schema", "inputSchema"):
            if key in tool:
                function["parameters"] = tool[key]
        tools[name] = {"type": "function", "function": function}
    return list(tools.values())


@dataclass
class CodePermit:
    """Gets a builder once `--allow-code` is given. Until then, no prompt's code can run."""

    builder: "Builder | None" = None


class PromptFolder:
    def __init__(
        self, id: str, folder: str, tree: Tree, home: str, templates: Templates, code: CodePermit
    ) -> None:
        """`home` is the folder of registry.toml, where `[source]` paths start."""
        self.id, self.folder, self.tree, self.home = id, folder, tree, home
        self.config_path = f"{folder}/{layout.PROMPT_FILE}"
        self.accepted_path = f"{folder}/accepted.toml"
        self._templates, self._code = templates, code
        self._versions: dict[str | None, Version] = {}

    @cached_property
    def config(self) -> PromptFile:
        return self._optional(PromptFile, self.config_path)

    @property
    def output(self) -> Output:
        # The application that keeps its prompt in a file of its own has no repair loop.
        output = self.config.output or (Output(attempts=1) if self.stated.schema else Output())
        return output.model_copy(update={"format": "json"}) if output.format == "auto" else output

    @property
    def validates_answers(self) -> bool:
        output = self.config.output
        if output and (output.format != "auto" or output.schema_file or output.model):
            return True
        return bool(output and output.citations) or self.stated.schema is not None

    @property
    def source_places(self) -> list[Locator]:
        """The files, constants and keys that `source` names, from the top of the repository."""
        source = self.config.source.model_dump() if self.config.source else {}
        places = filter(
            None, (*layout.source_locators(source).values(), layout.source_file(source))
        )
        return [place._replace(path=join(self.home, place.path) or "") for place in places]

    @property
    def stated(self) -> Stated:
        """The settings in the file that `source.file` names."""
        source = self.config.source
        return self.version(None).stated if source and source.file else Stated()

    @cached_property
    def params(self) -> dict[str, Any]:
        """What is sent beside the messages and tools, over the model's own parameters."""
        params = overlay.parameters(self.stated, self.config)
        if not self.output.native:
            return params
        if self.schema is None or "response_format" in self.config.params:
            cause = "native sends the schema as response_format"
            fix = "Set schema under [output], and no response_format under params."
            raise self.problem(("output", "native"), cause, fix)
        return {**params, "response_format": response_format(self.schema)}

    @property
    def media(self) -> frozenset[str]:
        """The inputs that are images or PDFs."""
        return self.version(self.live).media

    @property
    def untrusted(self) -> list[str]:
        return self.config.untrusted

    def problem(self, key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        """An error at the line of prompt.toml that sets a key."""
        line = tomlfile.line_of(self.tree.text(self.config_path) or "", key)
        return invalid(self.config_path, line, cause, fix)

    @cached_property
    def version_names(self) -> list[str | None]:
        """Oldest first. A prompt without versions/ has the one version None."""
        entries = self.tree.entries(f"{self.folder}/{layout.VERSIONS_FOLDER}")
        names = [name for name, kind in entries.items() if kind != "file" and name[0] != "."]
        return [*sorted(names, key=_natural_order)] or [None]

    @cached_property
    def labels(self) -> dict[str, str]:
        labels = {}
        for label, written in self.config.labels.items():
            name = self._named(written)
            if name is None:
                cause = f"the label '{label}' names version '{written}', which does not exist"
                fix = suggest(written, filter(None, self.version_names))
                raise self.problem(("labels", label), cause, fix)
            if self.is_vulnerable(name):
                cause = f"the label '{label}' names {name}, which is intentionally vulnerable"
                raise self.problem(("labels", label), cause, "Point it at another version.")
            labels[label] = name
        return labels

    @cached_property
    def live(self) -> str | None:
        """The production version, else the highest sound one, else the highest."""
        if LIVE_LABEL in self.labels:
            return self.labels[LIVE_LABEL]
        sound = (name for name in reversed(self.version_names) if not self.is_vulnerable(name))
        return next(sound, self.version_names[-1])

    @property
    def in_use(self) -> list[str | None]:
        """The live, labelled and newest versions. The others are retired."""
        return list(dict.fromkeys([self.live, *self.labels.values(), self.version_names[-1]]))

    def resolve(self, selector: str | None) -> str | None:
        """The version that a number or label names. None gives the live one."""
        if selector is None or selector == "live":
            return self.live
        if name := self.labels.get(selector) or self._named(selector):
            return name
        if selector == LIVE_LABEL:
            return self.live
        known = [*filter(None, self.version_names), *self.labels]
        raise NotFound(
            f"{self.id} has no version or label '{selector}'. {suggest(selector, known)}"
        )

    def version_folder(self, name: str | None) -> str:
        return self.folder if name is None else f"{self.folder}/{layout.VERSIONS_FOLDER}/{name}"

    def metadata(self, name: str | None) -> MetadataFile:
        return self._optional(MetadataFile, f"{self.version_folder(name)}/{layout.METADATA_FILE}")

    def is_vulnerable(self, name: str | None) -> bool:
        return self.metadata(name).risk_profile == "intentionally_vulnerable"

    def version(self, name: str | None) -> Version:
        if name not in self._versions:
            self._versions[name] = self._with_inputs(self._load_version(name))
        return self._versions[name]

    def content_hash(self, name: str | None) -> str:
        """Names everything in the repository that shapes this version's answers."""
        output: list[object] = [self.schema, self.output_model_source, self.output.attempts]
        output += [self.output.format] if self.output.format != "json" else []
        parts = [self.config.model, self.params, self.tools, output]
        parts += [self.stated.model.name] if self.stated.model else []
        return digest(self.version(name).fingerprint, parts)[:16]

    @cached_property
    def cases(self) -> list[Case]:
        inputs: set[str] = set()
        media = set(self.config.media)
        stated = Stated()
        with collecting([]):  # a broken template is reported by itself
            stated = self.stated
            inputs |= self.version(self.live).variables
            media |= self.version(self.live).media
        rows = [*stated.cases()]
        cases = load_cases(self.tree, self.folder, self.config.checks, inputs, rows)
        samples = {(row.path, row.line) for row in rows if row.only_if_graded}
        if samples and not (self.schema or self.has_answer_judge or self.config.prefer):
            cases = [
                case
                for case in cases
                if (case.path, case.line) not in samples or case.expectation.asserts_something()
            ]
        return Attachments(self.tree, media).of_cases(cases)

    def case(self, name: str) -> Case:
        return named_case(self.id, self.cases, name)

    @cached_property
    def schema_path(self) -> str | None:
        name = self.output.schema_file
        return name and self._existing(self.folder, name, ("output", "schema"))

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        path = self.schema_path
        return read_schema(self.tree.text(path) or "", path) if path else self._stated_schema

    @property
    def _stated_schema(self) -> dict[str, Any] | None:
        if self.stated.schema is None or self.output.model:
            return None
        return read_schema(json.dumps(self.stated.schema), self.version(None).depends_on[0])

    @cached_property
    def tools_path(self) -> str | None:
        return self.config.tools and self._existing(self.folder, self.config.tools, ("tools",))

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        path = self.tools_path
        if not path:
            return [*self.stated.tools]
        return overlay.tools(self.stated, read_tools(self.tree.text(path) or "", path))

    @cached_property
    def output_model_source(self) -> list[str | None]:
        """The Pydantic model's name and, where the repository holds it, its module's text."""
        if not self.output.model:
            return []
        module = self.output.model.partition(":")[0].replace(".", "/")
        paths = [
            join(self.home, f"{start}{module}{end}")
            for start in ("", "src/")
            for end in (".py", "/__init__.py")
        ]
        return [self.output.model, *(self.tree.text(path) for path in paths if path)]

    @cached_property
    def accepted(self) -> list[Acceptance]:
        return self._optional(AcceptedFile, self.accepted_path).accepted

    @property
    def has_answer_judge(self) -> bool:
        return self.config.judge is not None or self.tree.is_folder(f"{self.folder}-judge")

    def _named(self, written: str) -> str | None:
        if written in self.version_names:
            return written
        same = (n for n in self.version_names if n and n.lstrip("0") == written.lstrip("0"))
        return next(same, None)

    def _optional(self, shape: type[S], path: str) -> S:
        text = self.tree.text(path)
        return shape() if text is None else read_toml(shape, text, path)

    def _existing(self, start: str, written: str, key: tomlfile.Key) -> str:
        path = join(start, written.replace("\\", "/"))
        if path is None:
            cause = f"'{written}' is outside the repository"
            raise self.problem(key, cause, "Write a relative path that stays inside it.")
        if not self.tree.is_file(path):
            folder, _, name = path.rpartition("/")
            offer = suggest(name, self.tree.entries(folder)) if self.tree.is_folder(folder) else ""
            fix = f"The path starts at {start or '.'}/. {offer}"
            raise self.problem(key, f"there is no file {path}", fix)
        return path

    def _with_inputs(self, version: Version) -> Version:
        """prompt.toml's defaults and media, over those that the prompt's own file states."""
        config = self.config
        if not (config.inputs or config.media):
            return version
        media = version.media | set(config.media)
        own = Attachments(self.tree, media).of_table(config.inputs, self.config_path, ("inputs",))
        return replace(version, defaults={**version.defaults, **own}, media=media)

    def _load_version(self, name: str | None) -> Version:
        folder, config = self.version_folder(name), self.config
        if config.source and name is not None:
            fix = "Keep the text in one place: remove source, or remove versions/."
            raise self.problem(("source",), "source cannot be used with versions/", fix)
        if config.source and (locator := layout.source_file(config.source.model_dump())):
            return self._from_file(locator, config.source)
        if config.source and (config.source.function or config.source.command):
            return self._from_code(config.source)
        problems: list[Problem] = []
        system = user = None
        examples = []
        with collecting(problems):
            system = self._message(folder, "system")
        with collecting(problems):
            user = self._message(folder, "user")
        with collecting(problems):
            examples = self._examples(f"{folder}/{layout.EXAMPLES_FILE}")
        if problems:
            raise InvalidFiles(problems)
        if not (system or user or config.user_input):
            fix = f"Add {layout.SYSTEM_FILE} or {layout.USER_FILE}, or set source in prompt.toml."
            raise invalid(folder, None, "the prompt has no template", fix)
        if config.user_input and user:
            path = user.text_parts[0].span.path
            cause = f"user_input takes the place of a user template, but there is {path}"
            raise self.problem(("user_input",), cause, "Remove one of them.")
        if config.user_input:
            user = MessageTemplate("user", (InputPart(config.user_input, folder),), "user")
        return Version(name, folder, tuple(filter(None, (system, *examples, user))))

    def _require_alone(self, key: str) -> None:
        beside = (*layout.TEMPLATE_FILES.values(), layout.EXAMPLES_FILE)
        others = [name for name in beside if self.tree.is_file(f"{self.folder}/{name}")]
        if others := others + ["user_input"] * bool(self.config.user_input):
            cause = f"source.{key} gives every message, so {others[0]} would not be sent"
            raise self.problem(("source", key), cause, "Remove one of them.")

    def _from_code(self, source: Source) -> Version:
        from registry.formats import built

        key = "function" if source.function else "command"
        self._require_alone(key)
        if source.function:
            self._existing(self.home, source.function.rpartition(":")[0], ("source", key))
        for pattern in source.paths:
            if not any(built.matching(self.tree, self.home, pattern)):
                cause = f"'{pattern}' matches no file, so an edit there would not be tested"
                fix = f"Correct or remove it. It starts at {self.home or '.'}/."
                raise self.problem(("source", "paths"), cause, fix)
        program = built.Program(self.tree, self.home, source.function, source.command or ())
        parameters, place = built.parameters_of(program)
        root = self.folder.removesuffix(layout.folder_of("", self.id)).rstrip("/")

        def is_own(path: str) -> bool:
            owner = layout.owner_of(path, [root])
            folder = owner and layout.folder_of(*owner)
            if folder and self.tree.is_file(f"{folder}/{layout.PROMPT_FILE}"):
                return path.removeprefix(f"{folder}/").partition("/")[0].lower() in _NEVER_SENT
            return path == join(self.home, "registry.toml")

        return built.BuiltVersion(
            folder=self.folder,
            program=program,
            place=place or self.problem(("source", key), "", "").problems[0][:2],
            parameters=parameters,
            files=built.files_behind(program, source.paths, is_own),
            builder=lambda: self._code.builder,
            read_tools=read_tools,
            example=lambda: next((case.input for case in self.cases), {}),
        )

    def _from_file(self, locator: Locator, source: Source) -> Version:
        self._require_alone("file")
        path = self._existing(self.home, locator.path, ("source", "file"))
        file = SourceFile(self.tree, path, locator.key, self.folder, source.syntax, self._templates)
        return file.read(source.format)

    def _message(self, folder: str, role: str) -> MessageTemplate | None:
        source, beside = self.config.source, f"{folder}/{layout.TEMPLATE_FILES[role]}"
        if source and (locator := layout.source_locators(source.model_dump()).get(role)):
            if self.tree.is_file(beside):
                cause = f"source.{role} and {beside} both give the {role} message"
                raise self.problem(("source", role), cause, "Remove one of them.")
            path = self._existing(self.home, locator.path, ("source", role))
            own = source.system_syntax if role == "system" else source.user_syntax
            locator, syntax = locator._replace(path=path), own or source.syntax
            if locator.key:
                from registry.formats.composed import part_of

                stated = syntax if own or "syntax" in source.model_fields_set else None
                reading = locator.format.reading(self.tree, *locator)
                return MessageTemplate(role, (part_of(reading, stated, self._templates),), role)
        elif self.tree.is_file(beside):
            locator, syntax = Locator(beside), "jinja"
        else:
            return None
        parts = (
            TextPart.of(excerpt, syntax, self._templates) for excerpt in locator.read(self.tree)
        )
        return MessageTemplate(role, tuple(parts), role)

    def _examples(self, path: str) -> list[MessageTemplate]:
        if not self.tree.is_file(path):
            return []
        excerpt = ExamplesExcerpt(path, self._templates.load(path, "plain").text)
        return [
            MessageTemplate(
                turn.role,
                (TextPart(Template(path, turn.content, "plain"), excerpt, self._templates),),
                "examples",
            )
            for turn in read_toml(ExamplesFile, excerpt.text, path).turns
        ]


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
