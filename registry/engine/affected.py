"""The prompts that a set of changed files may touch, found without parsing the others.

A prompt in the folder layout reaches other files only by naming them, so git's search finds it. One
with a `source` can reach them in any way that its format allows, and is traced instead.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from registry.catalog.catalog import Catalog
from registry.engine.run import History
from registry.engine.tracing import reading_changes, worth_tracing
from registry.errors import collecting
from registry.formats import layout
from registry.media import EXTENSIONS
from registry.tree.base import within

_INCLUDE = r"\{%[-+]?[[:space:]]*(include|import|from|extends)"
_LITERAL = r"""("[^"]*"|'[^']*')[[:space:]]*"""
# Anything after a quoted name but the tag's end, or "ignore", "import", "with", "without" or "as".
_GOES_ON = "($|[^-+%iwa[:space:]]|i[fns]|and|[-+]([^%]|$)|%([^}]|$))"
# Git's search cannot read UTF-16. These escapes stand for the bytes of its byte-order mark.
_UTF16 = "^(\udcff\udcfe|\udcfe\udcff)"
# Files that may depend on anything: those with a computed or line-broken include.
_OPAQUE = (
    rf"""{_INCLUDE}[[:space:]]*($|[^"'[:space:]]|["'][^"']*($|[*\\])|{_LITERAL}{_GOES_ON})""",
    r"\{%[-+]?[[:space:]]*$",
    _UTF16,
)
_CASE = re.compile(r"(^|/)prompts/[^/]+/(normal|attack)/.*\.(toml|jsonl|[ct]sv)$", re.IGNORECASE)
_MOST_NAMES = 300  # past this, reading every prompt is the quicker way


def affected_ids(base: Catalog, head: Catalog, history: History) -> set[str]:
    """A superset: comparing the two sides of each prompt then shows what really changed."""
    if not history.changed_paths:
        return set()
    roots = head.settings.roots
    links = _link_targets(head, history)
    reached = {*history.changed_paths, *_aliases(history.changed_paths, links)}
    changed = set(reached)
    folders = list(roots)
    folders += [t for link, t in links.items() if any(within(link, f) for f in folders)]
    searched: set[str] = set()
    while names := {name for path in reached for name in _names_for(path, roots)} - searched:
        if len(names) > _MOST_NAMES:
            return {*base.ids, *head.ids}
        patterns = [*map(_escaped, sorted(names)), *(() if searched else _OPAQUE)]
        searched |= names
        found = history.repository.files_matching(history.head, folders, "|".join(patterns))
        # A case names no file but its images, its PDFs and its python checks.
        by_cases = any(name.lower().endswith((*EXTENSIONS, ".py")) for name in names)
        users = [path for path in found if by_cases or not _CASE.search(path)]
        reached.update(users, _aliases(users, links))
    if any(link in reached and not head.id_of(link) for link in links):
        return {*base.ids, *head.ids}  # a moved link may stand for a whole folder of prompts
    ids = {id for path in reached if (id := head.id_of(path))}
    sourced = _with_a_source(head, history, links) - ids
    opaque = "|".join((*_OPAQUE, r"file://[^[:space:]]*[*{]"))
    likely = worth_tracing(head, history, sourced, changed, opaque)
    ids |= reading_changes(base.tree, head, likely, changed)
    return ids | {id.removesuffix("-judge") for id in ids}


def _link_targets(head: Catalog, history: History) -> dict[str, str]:
    targets = {}
    for link in history.repository.links(history.head or history.base):
        with collecting([]):  # one that leaves the tree is refused where a prompt uses it
            targets[link] = head.tree.real_path(link)
    return targets


def _aliases(paths: Collection[str], links: dict[str, str]) -> Iterator[str]:
    """The other names that symbolic links give to these files."""
    for link, target in links.items():
        for path in paths:
            if target and within(path, target):
                yield link + path.removeprefix(target)


def _with_a_source(head: Catalog, history: History, links: dict[str, str]) -> set[str]:
    files = history.repository.files_named(history.head, layout.PROMPT_FILE, f"source|{_UTF16}")
    linked = [link for link in links if link.endswith(f"/{layout.PROMPT_FILE}")]
    return {id for path in (*files, *linked, *_aliases(files, links)) if (id := head.id_of(path))}


def _names_for(path: str, roots: Sequence[str]) -> list[str]:
    """Words that any file which uses this one must contain."""
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    if _CASE.search(path) or name in ("prompt.toml", "metadata.toml", "accepted.toml"):
        return []
    for _, names in layout.below_root(path, roots):
        match names:
            case ["packs", pack, *_]:
                return [pack]
            case ["dimensions", _]:
                return [stem]
    if name.endswith(".py"):  # an output model is written "package.module:Class"
        return [name, f"{posixpath.basename(folder) if stem == '__init__' else stem}:"]
    return [name]


def _escaped(name: str) -> str:
    """Non-ASCII letters match any bytes, as the file that names them may be Windows-1252."""
    return re.sub(r"[^ -~]+", ".+", re.sub(r"[.^$*+?()\[{|\\]", r"\\\g<0>", name))
