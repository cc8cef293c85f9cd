"""Reads one version of a prompt from where it is kept: its folder, a source file or code."""

from dataclasses import replace
from typing import TYPE_CHECKING

from registry.catalog.attachments import Attachments
from registry.catalog.cases import SUITES
from registry.catalog.files import (
    ExamplesFile,
    Source,
)
from registry.catalog.json_files import read_tools
from registry.errors import InvalidFiles, Problem, collecting, invalid
from registry.formats import Locator, layout
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import ExamplesExcerpt
from registry.formats.templates import Template, Templates
from registry.formats.version import InputPart, MessageTemplate, TextPart, Version
from registry.shapes import read_toml
from registry.tree.base import join

if TYPE_CHECKING:
    from registry.catalog.prompts import CodePermit, PromptFolder

_NEVER_SENT = (*SUITES, layout.PROMPT_FILE, layout.METADATA_FILE, "accepted.toml")


class VersionReader:
    def __init__(self, prompt: "PromptFolder", templates: Templates, code: "CodePermit") -> None:
        self._prompt, self._tree, self._home = prompt, prompt.tree, prompt.home
        self._templates, self._code = templates, code

    def read(self, name: str | None) -> Version:
        """Raises InvalidFiles."""
        return self._with_inputs(self._load_version(name))

    def _with_inputs(self, version: Version) -> Version:
        """prompt.toml's defaults and media, over those that the prompt's own file states."""
        config = self._prompt.config
        if not (config.inputs or config.media):
            return version
        media = version.media | set(config.media)
        own = Attachments(self._tree, media).of_table(
            config.inputs, self._prompt.config_path, ("inputs",)
        )
        return replace(version, defaults={**version.defaults, **own}, media=media)

    def _load_version(self, name: str | None) -> Version:
        folder, config = self._prompt.version_folder(name), self._prompt.config
        if config.source and name is not None:
            fix = "Keep the text in one place: remove source, or remove versions/."
            raise self._prompt.problem(("source",), "source cannot be used with versions/", fix)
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
            raise self._prompt.problem(("user_input",), cause, "Remove one of them.")
        if config.user_input:
            user = MessageTemplate("user", (InputPart(config.user_input, folder),), "user")
        return Version(name, folder, tuple(filter(None, (system, *examples, user))))

    def _require_alone(self, key: str) -> None:
        beside = (*layout.TEMPLATE_FILES.values(), layout.EXAMPLES_FILE)
        others = [name for name in beside if self._tree.is_file(f"{self._prompt.folder}/{name}")]
        if others := others + ["user_input"] * bool(self._prompt.config.user_input):
            cause = f"source.{key} gives every message, so {others[0]} would not be sent"
            raise self._prompt.problem(("source", key), cause, "Remove one of them.")

    def _from_code(self, source: Source) -> Version:
        from registry.formats import built

        key = "function" if source.function else "command"
        self._require_alone(key)
        if source.function:
            self._prompt.existing_file(
                self._home, source.function.rpartition(":")[0], ("source", key)
            )
        for pattern in source.paths:
            if not any(built.matching(self._tree, self._home, pattern)):
                cause = f"'{pattern}' matches no file, so an edit there would not be tested"
                fix = f"Correct or remove it. It starts at {self._home or '.'}/."
                raise self._prompt.problem(("source", "paths"), cause, fix)
        program = built.Program(self._tree, self._home, source.function, source.command or ())
        parameters, place = built.parameters_of(program)
        root = self._prompt.folder.removesuffix(layout.folder_of("", self._prompt.id)).rstrip("/")

        def is_own(path: str) -> bool:
            owner = layout.owner_of(path, [root])
            folder = owner and layout.folder_of(*owner)
            if folder and self._tree.is_file(f"{folder}/{layout.PROMPT_FILE}"):
                return path.removeprefix(f"{folder}/").partition("/")[0].lower() in _NEVER_SENT
            return path == join(self._home, "registry.toml")

        return built.BuiltVersion(
            folder=self._prompt.folder,
            program=program,
            place=place or self._prompt.problem(("source", key), "", "").problems[0][:2],
            parameters=parameters,
            files=built.files_behind(program, source.paths, is_own),
            builder=lambda: self._code.builder,
            read_tools=read_tools,
            example=lambda: next((case.input for case in self._prompt.cases), {}),
        )

    def _from_file(self, locator: Locator, source: Source) -> Version:
        self._require_alone("file")
        path = self._prompt.existing_file(self._home, locator.path, ("source", "file"))
        file = SourceFile(
            self._tree, path, locator.key, self._prompt.folder, source.syntax, self._templates
        )
        return file.read(source.format)

    def _message(self, folder: str, role: str) -> MessageTemplate | None:
        source, beside = self._prompt.config.source, f"{folder}/{layout.TEMPLATE_FILES[role]}"
        templates = self._templates
        if source and (locator := layout.source_locators(source.model_dump()).get(role)):
            templates = self._including_from(source.includes) if source.includes else templates
            if self._tree.is_file(beside):
                cause = f"source.{role} and {beside} both give the {role} message"
                raise self._prompt.problem(("source", role), cause, "Remove one of them.")
            path = self._prompt.existing_file(self._home, locator.path, ("source", role))
            own = source.system_syntax if role == "system" else source.user_syntax
            locator, syntax = locator._replace(path=path), own or source.syntax
            if locator.key:
                from registry.formats.composed import part_of

                stated = syntax if own or "syntax" in source.model_fields_set else None
                reading = locator.format.reading(self._tree, *locator)
                return MessageTemplate(role, (part_of(reading, stated, templates),), role)
        elif self._tree.is_file(beside):
            locator, syntax = Locator(beside), "jinja"
        else:
            return None
        parts = (TextPart.of(excerpt, syntax, templates) for excerpt in locator.read(self._tree))
        return MessageTemplate(role, tuple(parts), role)

    def _including_from(self, written: str) -> Templates:
        folder = join(self._home, written)
        if folder is None or not self._tree.is_folder(folder):
            cause = f"'{written}' is not a folder of the repository"
            fix = f"Name the folder that the application loads from, under {self._home or '.'}/."
            raise self._prompt.problem(("source", "includes"), cause, fix)
        return Templates(self._tree, folder)

    def _examples(self, path: str) -> list[MessageTemplate]:
        if not self._tree.is_file(path):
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
