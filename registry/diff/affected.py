"""The prompts that a set of changed files may touch, found without reading the others."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from registry.catalog.catalog import Catalog
from registry.stages.contract import History
from registry.tree.base import within

_INCLUDE = r"\{%[-+]?[[:space:]]*(include|import|from|extends)"
_LITERAL = r"""("[^"]*"|'[^']*')[[:space:]]*"""
# Files that may depend on anything: a computed or line-broken include, or UTF-16, which git's
# search cannot read. The escapes stand for the bytes of a byte-order mark.
_OPAQUE = (
    rf"""{_INCLUDE}([[:space:]]*$|[[:space:]]+([^"'[:space:]]|{_LITERAL}([~+|%][^}}]|if|$)))""",
    r"\{%[-+]?[[:space:]]*$",
    "^(\udcff\udcfe|\udcfe\udcff)",
)
_MOST_NAMES = 300  # past this, reading every prompt is the quicker way


def affected_ids(base: Catalog, head: Catalog, history: History) -> set[str]:
    """A superset: comparing the two sides of each prompt then shows what really changed."""
    changed = history.changed_paths
    if not changed:
        return set()
    roots = head.settings.roots
    reached = set(changed) | set(history.repository.links(history.base, roots))
    searched: set[str] = set()
    while names := {name for path in reached for name in _names_for(path, roots)} - searched:
        if len(names) > _MOST_NAMES:
            return {*base.ids, *head.ids}
        patterns = [*map(_escaped, sorted(names)), *(() if searched else _OPAQUE)]
        searched |= names
        found = history.repository.files_matching(history.head, roots, "|".join(patterns))
        reached |= {path for path in found if not _is_case(path)}
    return _owners(head, reached) | _linked_folders(base, head, reached)


def _owners(catalog: Catalog, paths: Iterable[str]) -> set[str]:
    ids = {id for path in paths if (id := catalog.id_of(path))}
    return ids | {id.removesuffix("-judge") for id in ids}


def _linked_folders(base: Catalog, head: Catalog, paths: Iterable[str]) -> set[str]:
    """Prompts behind a link to a folder, whose files change under another name."""
    links = [path for path in paths if not head.id_of(path) and head.tree.is_folder(path)]
    return {*base.ids, *head.ids} if links else set()


def _is_case(path: str) -> bool:
    return (
        re.search(r"/prompts/[^/]+/(normal|attack)/.*\.(toml|jsonl|[ct]sv)$", path, re.I)
        is not None
    )


def _names_for(path: str, roots: Sequence[str]) -> list[str]:
    """Words that any file which uses this one must contain."""
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    if _is_case(path) or name in ("prompt.toml", "metadata.toml", "accepted.toml"):
        return []
    for root in roots:
        match path[len(root) :].lstrip("/").split("/") if within(path, root) else []:
            case ["packs", pack, *_]:
                return [pack]
            case ["dimensions", _]:
                return [stem]
    if name.endswith(".py"):  # an output model, written "package.module:Class"
        return [f"{posixpath.basename(folder) if stem == '__init__' else stem}:"]
    return [name]


def _escaped(name: str) -> str:
    """Non-ASCII letters match any bytes, as the file that names them may be Windows-1252."""
    return re.sub(r"[^ -~]+", ".+", re.sub(r"[.^$*+?()\[{|\\]", r"\\\g<0>", name))
