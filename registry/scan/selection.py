"""Which files of a tree are prompts, and how each is to be read."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from registry import tomlfile
from registry.errors import InvalidFiles, invalid
from registry.globs import matches_any
from registry.scan.engine import scan_bytes, unreadable
from registry.scan.findings import ScanFinding
from registry.scan.policy import Policy
from registry.scan.profiles import Profile, profile_of
from registry.settings import Settings
from registry.tree.base import Tree, join, within

MANIFEST = "prompt.toml"
_OWN_TEMPLATES = ("system-prompt.jinja", "user-prompt.jinja")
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
    is_own = posixpath.basename(path) in _OWN_TEMPLATES and any(within(path, r) for r in roots)
    return not is_own and not path.endswith((".toml", ".csv", ".jsonl"))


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
        self._declared: dict[str, dict[str, Profile]] = {}

    def is_excluded(self, path: str) -> bool:
        return matches_any(path, self._settings.scan.exclude, self._settings.folder)

    def is_prompt(self, path: str) -> bool:
        settings = self._settings
        if self.is_excluded(path) or path == settings.scan.baseline:
            return False
        return (
            self._is_in_root(path)
            or path in self._included
            or path == settings.path
            or (within(path, settings.folder) and _has_usual_name(path))
            or matches_any(path, settings.scan.include, settings.folder)
            or (may_be_source(path, settings.roots) and path in self._sources)
        )

    def select(self, paths: Iterable[str]) -> list[str]:
        """The prompts among some paths, with the files that a prompt.toml among them adopts."""
        chosen = set(filter(self.is_prompt, paths))
        for manifest in [path for path in chosen if posixpath.basename(path) == MANIFEST]:
            adopted = (path for path in self._profiles_in(manifest) if not self._is_in_root(path))
            chosen.update(path for path in adopted if not self.is_excluded(path))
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
        return scan_bytes(data, path, policy=self._policy, profile=self._profile(path))

    def _profile(self, path: str) -> Profile:
        profile = profile_of(path)
        below_root = self._below_root(path)
        folder, _, name = path.rpartition("/")
        if below_root and name in _OWN_TEMPLATES:
            above, _, _ = folder.rpartition("/")
            home = above.removesuffix("/versions") if above.endswith("/versions") else folder
            declared = self._profiles_in(f"{home}/{MANIFEST}").get(f"{home}/{name}")
            return declared or profile
        if below_root and below_root[0] == "packs":
            return profile._replace(attack=True)
        if path == self._settings.path:
            return profile._replace(settings=True)
        if may_be_source(path, self._settings.roots):
            return self._sources.get(path, profile)
        return profile

    def _below_root(self, path: str) -> list[str]:
        root = next((root for root in self._settings.roots if within(path, root)), None)
        return [] if root is None else path[len(root) :].lstrip("/").split("/")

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
    def _sources(self) -> dict[str, Profile]:
        return {
            path: profile
            for manifest in self._manifests
            for path, profile in self._profiles_in(manifest).items()
        }

    def _all_manifests(self) -> Iterator[str]:
        for root in self._settings.roots:
            for use_case in ("", *self._names_in(root)):
                prompts = posixpath.join(root, use_case, "prompts")
                yield from (f"{prompts}/{name}/{MANIFEST}" for name in self._names_in(prompts))

    def _names_in(self, folder: str) -> list[str]:
        with suppress(InvalidFiles):  # a bad link is reported when it is scanned itself
            return [name for name, kind in self.tree.entries(folder).items() if kind != "file"]
        return []

    def _profiles_in(self, manifest: str) -> dict[str, Profile]:
        """What a prompt.toml says of its templates. Its faults are for `registry validate`."""
        if manifest not in self._declared:
            self._declared[manifest] = {}
            with suppress(InvalidFiles):
                text = self.tree.text(manifest) or ""
                if "source" in text or "untrusted" in text:
                    values = tomlfile.parse(text, manifest)
                    self._declared[manifest] = dict(self._templates(manifest, values))
        return self._declared[manifest]

    def _templates(self, manifest: str, values: dict[str, object]) -> Iterator[tuple[str, Profile]]:
        listed, source = values.get("untrusted"), values.get("source")
        untrusted = tuple(map(str, listed)) if isinstance(listed, list) else None
        for role in ("system", "user"):
            profile = Profile("jinja", system=role == "system", untrusted=untrusted)
            if isinstance(source, dict) and isinstance(source.get(role), str):
                syntax = source.get("syntax", "jinja")
                profile = profile._replace(
                    syntax=syntax if syntax in ("jinja", "format") else "plain"
                )
                path = join(self._settings.folder, source[role].replace("\\", "/"))
            else:
                path = f"{posixpath.dirname(manifest)}/{role}-prompt.jinja"
            if path:
                yield path, profile


def _has_usual_name(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return (
        name.endswith(_PROMPT_ENDINGS)
        or name in _PROMPT_NAMES
        or ("prompt" in name and name.endswith(_PROSE_ENDINGS))
        or (("prompts" in folders or "prompt" in folders) and is_text(name))
    )
