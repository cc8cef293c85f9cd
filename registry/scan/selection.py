"""Which files of a tree are prompts, and how each is to be read."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from registry import tomlfile
from registry.errors import InvalidFiles, Problem, invalid
from registry.formats import CODE_ENDINGS, Locator, layout
from registry.formats.conversations import SourceFile
from registry.formats.excerpts import Excerpt
from registry.globs import matches_any
from registry.scan.engine import scan_bytes, scan_excerpt, unreadable
from registry.scan.findings import ScanFinding
from registry.scan.policy import Policy
from registry.scan.profiles import Profile, profile_of
from registry.settings import Settings
from registry.tree.base import Tree, join, within

_Part = tuple[Excerpt, Profile]
if TYPE_CHECKING:
    from registry.formats.version import Version

_OWN_TEMPLATES = layout.TEMPLATE_FILES.values()
_PROMPT_ENDINGS = (
    ".jinja", ".jinja2", ".j2", ".prompt", ".prompty", ".prompt.yml", ".prompt.yaml", ".mdc",
    ".instructions.md", ".agent.md", ".chatmode.md", ".cursorrules", ".windsurfrules",
)  # fmt: skip
_PROMPT_NAMES = ("agents.md", "claude.md", "gemini.md", "skill.md", "copilot-instructions.md")
_PROSE_ENDINGS = (".md", ".markdown", ".txt")
_TEXT_ENDINGS = (
    *_PROSE_ENDINGS, ".toml", ".json", ".jsonl", ".csv", ".tsv", ".yml", ".yaml", ".xml", ".html",
    ".tmpl", ".tpl", ".hbs", ".mustache",
)  # fmt: skip
_MEDIA_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".mp3", ".wav", ".mp4", ".pyc")


def is_text(path: str) -> bool:
    """Whether a file in a folder that the user named could hold a prompt."""
    return path.lower().endswith(_TEXT_ENDINGS + _PROMPT_ENDINGS)


def may_be_source(path: str, roots: Iterable[str]) -> bool:
    """Cases, settings and the templates of a prompt's own folder are never a `[source]`."""
    name = posixpath.basename(path)
    is_own = name in _OWN_TEMPLATES or name.endswith(".toml")
    is_ours = name == "registry.toml" or (is_own and any(within(path, root) for root in roots))
    return not is_ours and not path.endswith((".csv", ".jsonl"))


class PromptFiles:
    def __init__(
        self,
        tree: Tree,
        settings: Settings,
        policy: Policy,
        manifests: Iterable[str] | None = None,
        included: Collection[str] = (),
    ) -> None:
        """`manifests` narrows the prompt.toml files that are read for their `[source]`.

        `included` are files that templates are known to use, which count whatever their names.
        """
        self._included = included
        self.tree, self._settings, self._policy = tree, settings, policy
        self._manifests = self._all_manifests() if manifests is None else manifests
        self._declared: dict[str, dict[Locator, Profile]] = {}
        self._conversations: dict[Locator, tuple[str, dict[str, object]]] = {}  # by `source.file`
        self._read: dict[Locator, list[_Part]] = {}
        self._faults: dict[Locator, Problem] = {}
        self._reached: dict[str, set[str]] = {}

    def is_excluded(self, path: str) -> bool:
        return matches_any(path, self._settings.scan.exclude, self._settings.folder)

    def is_prompt(self, path: str) -> bool:
        if self.is_excluded(path) or path == self._settings.scan.baseline:
            return False
        if self._is_whole_prompt(path) or path in self._included or self._adopted(path):
            return True
        is_imported = any(excerpt.path == path for excerpt, _ in self._imported_from(path))
        return is_imported or self._is_referred_to(path)

    def _is_referred_to(self, path: str) -> bool:
        """By `${file:…}` in a registered Prompty file. Only one that names the file is parsed."""
        name = posixpath.basename(path)
        for source in self._sources if is_text(path) else ():
            with suppress(InvalidFiles):
                names_it = source.lower().endswith(".prompty") and name in (
                    self.tree.text(source) or ""
                )
                is_conversation = names_it and Locator(source) in self._conversations
                if is_conversation and path in self._version(Locator(source)).depends_on:
                    return True
        return False

    def _is_whole_prompt(self, path: str) -> bool:
        settings = self._settings
        return (
            self._is_in_root(path)
            or path == settings.path
            or (within(path, settings.folder) and _has_usual_name(path))
            or matches_any(path, settings.scan.include, settings.folder)
        )

    def _adopted(self, path: str) -> dict[str, Profile]:
        """The texts of a file that `source` tables name, by key. The whole file's key is empty."""
        return self._sources.get(path, {}) if may_be_source(path, self._settings.roots) else {}

    def select(self, paths: Iterable[str]) -> list[str]:
        """The prompts among some paths, with the files that a prompt.toml among them adopts."""
        chosen = set(filter(self.is_prompt, paths))
        for manifest in [path for path in chosen if posixpath.basename(path) == layout.PROMPT_FILE]:
            adopted = (
                path for path, _ in self._profiles_in(manifest) if not self._is_in_root(path)
            )
            chosen.update(path for path in adopted if not self.is_excluded(path))
        for path in [path for path in chosen if path.lower().endswith(CODE_ENDINGS)]:
            used = (
                e.path for key in self._adopted(path) for e, _ in self._parts(Locator(path, key))
            )
            chosen.update(path for path in used if not self.is_excluded(path))
        return sorted(chosen)

    def scan(self, path: str) -> list[ScanFinding]:
        """A file's findings. A path that the tree lacks has none."""
        try:
            data = self.tree.read(path)
            if data is None and self.tree.real_path(path) != path and not self.tree.is_folder(path):
                raise invalid(path, None, "this symbolic link leads nowhere", "Repair it.")
        except InvalidFiles as error:
            return unreadable(error.problems[0]._replace(path=path), self._policy)
        if data is None:
            return []
        adopted = self._adopted(path)
        is_whole = "" in adopted or self._is_whole_prompt(path)
        if not is_whole and (adopted or any(e.path == path for e, _ in self._imported_from(path))):
            return self._scan_parts(path)
        findings = scan_bytes(data, path, policy=self._policy, profile=self._profile(path))
        if not is_whole and path in self._included and path.lower().endswith(CODE_ENDINGS):
            return [found for found in findings if found.is_secret]  # code that builds a prompt
        return findings

    def _scan_parts(self, path: str) -> list[ScanFinding]:
        """The rest of a source file is code, which is for other scanners."""
        own = [Locator(path, key) for key in self._adopted(path)]
        parts = [
            *(part for place in own for part in self._parts(place)),
            *self._imported_from(path),
        ]
        once = {excerpt.span: (excerpt, profile) for excerpt, profile in reversed(parts)}
        findings = [
            found
            for excerpt, profile in once.values()
            if excerpt.path == path
            for found in scan_excerpt(excerpt, policy=self._policy, profile=profile)
        ]
        for place in filter(self._faults.__contains__, own):
            findings += unreadable(self._faults[place], self._policy)
        return sorted(dict.fromkeys(findings), key=lambda finding: finding.line or 0)

    def _imported_from(self, path: str) -> Iterator[_Part]:
        """The text of each prompt in code that may use this file. Only those are parsed."""
        for source in self._sources if path.lower().endswith(CODE_ENDINGS) else ():
            if source != path and source.lower().endswith(CODE_ENDINGS):
                from registry.formats.code.imports import reached_from

                if source not in self._reached:
                    self._reached[source] = set(reached_from(self.tree, source))
                for key in self._sources[source] if path in self._reached[source] else ():
                    yield from self._parts(Locator(source, key))

    def _parts(self, place: Locator) -> list[_Part]:
        if place not in self._read:
            self._read[place] = []
            try:
                self._read[place] = self._read_parts(place) if place.key else []
            except InvalidFiles as error:
                self._faults[place] = error.problems[0]
        return self._read[place]

    def _read_parts(self, place: Locator) -> list[_Part]:
        profile = self._sources[place.path][place.key]
        if place in self._conversations:
            return [(excerpt, profile) for excerpt in self._version(place).excerpts.values()]
        reading = place.format.reading(self.tree, *place)
        # One piece of a template need not be a valid template by itself.
        is_whole = reading.excerpts[0].text == reading.value and not reading.is_filled
        profile = profile._replace(
            syntax=(reading.syntax or profile.syntax) if is_whole else "plain"
        )
        return [(excerpt, profile) for excerpt in reading.excerpts]

    def _version(self, locator: Locator) -> "Version":
        from registry.formats.templates import Templates

        folder, source = self._conversations[locator]
        root, _ = layout.owner_of(folder, self._settings.roots) or ("", "")
        syntax: Any = source.get("syntax", "jinja")
        file = SourceFile(self.tree, *locator, folder, syntax, Templates(self.tree, root))
        return file.read(str(source.get("format", "")))

    def _profile(self, path: str) -> Profile:
        profile = profile_of(path)
        below_root = self._below_root(path)
        name, owner = posixpath.basename(path), layout.owner_of(path, self._settings.roots)
        if owner and name in _OWN_TEMPLATES:
            home = layout.folder_of(*owner)
            declared = self._profiles_in(f"{home}/{layout.PROMPT_FILE}")
            return declared.get(Locator(f"{home}/{name}"), profile)
        if below_root and below_root[0] == "packs":
            return profile._replace(attack=True)
        if path == self._settings.path:
            return profile._replace(settings=True)
        return self._adopted(path).get("", profile)

    def _below_root(self, path: str) -> list[str]:
        return next((names for _, names in layout.below_root(path, self._settings.roots)), [])

    def _is_in_root(self, path: str) -> bool:
        """A root may also hold data sets and pictures, which are no prompts."""
        names = self._below_root(path)
        if not names or is_text(path):
            return bool(names)
        is_ours = not {"prompts", "packs", "partials"}.isdisjoint(names[:2])
        return (
            is_ours and not names[-1].startswith(".") and not path.lower().endswith(_MEDIA_ENDINGS)
        )

    @cached_property
    def _sources(self) -> dict[str, dict[str, Profile]]:
        sources: dict[str, dict[str, Profile]] = {}
        for manifest in self._manifests:
            for (path, key), profile in self._profiles_in(manifest).items():
                sources.setdefault(path, {})[key] = profile
        return sources

    def _all_manifests(self) -> Iterator[str]:
        for root in self._settings.roots:
            for id in layout.ids_under(self.tree, root, skip_bad_links=True):
                yield f"{layout.folder_of(root, id)}/{layout.PROMPT_FILE}"

    def _profiles_in(self, manifest: str) -> dict[Locator, Profile]:
        """What a prompt.toml says of its templates. Its faults are for `registry validate`."""
        if manifest not in self._declared:
            self._declared[manifest] = {}
            with suppress(InvalidFiles):
                text = self.tree.text(manifest) or ""
                if "source" in text or "untrusted" in text:
                    values = tomlfile.parse(text, manifest)
                    self._declared[manifest] = dict(self._templates(manifest, values))
        return self._declared[manifest]

    def _templates(
        self, manifest: str, values: dict[str, object]
    ) -> Iterator[tuple[Locator, Profile]]:
        listed, table = values.get("untrusted"), values.get("source")
        untrusted = tuple(map(str, listed)) if isinstance(listed, list) else None
        source = table if isinstance(table, dict) else {}
        locators = layout.source_locators(source)
        if (file := layout.source_file(source)) and (
            path := join(self._settings.folder, file.path)
        ):
            file = file._replace(path=path)
            self._conversations[file] = posixpath.dirname(manifest), source
            yield file, profile_of(path)._replace(untrusted=untrusted)
        for role, name in layout.TEMPLATE_FILES.items():
            profile = Profile("jinja", system=role == "system", untrusted=untrusted)
            if role not in locators:
                yield Locator(f"{posixpath.dirname(manifest)}/{name}"), profile
            elif path := join(self._settings.folder, locators[role].path):
                syntax = source.get(f"{role}_syntax", source.get("syntax", "jinja"))
                known = syntax if syntax in ("jinja", "format") else "plain"
                yield locators[role]._replace(path=path), profile._replace(syntax=known)


def _has_usual_name(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return (
        name.endswith(_PROMPT_ENDINGS)
        or name in _PROMPT_NAMES
        or ("prompt" in name and name.endswith(_PROSE_ENDINGS))
        or (("prompts" in folders or "prompt" in folders) and is_text(name))
    )
