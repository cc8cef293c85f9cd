"""A pack: a folder of attacks, in the repository or built in."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

from registry.catalog.attacks import Attack, read_attacks
from registry.catalog.cases import SUITES
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.hashing import digest
from registry.tree.base import Tree

FOLDER = "packs"

_NOT_REPLAYABLE = {
    "owasp-llm03": "supply-chain risks lie in where models and packages come from",
    "owasp-llm04": "poisoning happens in training; owasp-llm08 tests poisoned documents",
}
_NEAR_MISSES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tml")


@dataclass(frozen=True)
class Pack:
    name: str
    attacks: tuple[Attack, ...]
    folder: str | None  # None: built in
    content_hash: str  # of the attacks alone: comments, line endings and file names do not count

    @classmethod
    def of(cls, name: str, attacks: tuple[Attack, ...], folder: str | None) -> "Pack":
        parts = ((a.id, a.technique, a.category, a.severity, a.fingerprint()) for a in attacks)
        return cls(name, attacks, folder, digest(sorted(parts))[:16])

    def narrowed(self, ids: Collection[str]) -> "Pack":
        return replace(self, attacks=tuple(attack for attack in self.attacks if attack.id in ids))


# Many prompts list the same pack.
_READ: WeakKeyDictionary[Catalog, dict[str, Pack]] = WeakKeyDictionary()


def pack_names(catalog: Catalog) -> list[str]:
    return [name for name in catalog.resource_names(FOLDER) if _is_pack(catalog, name)]


def is_built_in(name: str) -> bool:
    return _is_pack(builtin_catalog(), name)


def untestable(catalog: Catalog, name: str) -> str | None:
    """Why an OWASP category has no pack. It may be listed, so that all ten can be."""
    if name not in _NOT_REPLAYABLE or _is_pack(catalog, name):
        return None
    return f"a replay cannot test {name}: {_NOT_REPLAYABLE[name]}"


def chosen_packs(catalog: Catalog, selectors: Iterable[str]) -> list[Pack]:
    """For each `--pack NAME` or `--pack NAME/ID`, where the id may hold wildcards."""
    wanted: dict[str, set[str]] = {}
    for selector in selectors:
        name, _, pattern = selector.partition("/")
        ids = [attack.id for attack in load_pack(catalog, name).attacks]
        if not (matching := {id for id in ids if fnmatchcase(id, pattern or "*")}):
            raise NotFound(f"The pack {name} has no attack '{pattern}'. {suggest(pattern, ids)}")
        wanted.setdefault(name, set()).update(matching)
    return [load_pack(catalog, name).narrowed(ids) for name, ids in wanted.items()]


def load_pack(catalog: Catalog, name: str) -> Pack:
    """The repository's own, or else a built-in. Raises NotFound or InvalidFiles."""
    found = catalog.resource(f"{FOLDER}/{name}") if _is_pack(catalog, name) else None
    if found is None:
        raise NotFound(f"There is no pack '{name}'. {_offer(catalog, name)}")
    owner, folder = found
    if name in SUITES:
        raise invalid(folder, None, f"'{name}' is the name of a suite of cases", "Rename the pack.")
    read = _READ.setdefault(owner, {})
    if name not in read:
        attacks = _read_folder(owner.tree, folder)
        read[name] = Pack.of(name, attacks, None if owner is builtin_catalog() else folder)
    return read[name]


def _is_pack(catalog: Catalog, name: str) -> bool:
    found = None if "/" in name or name.startswith(".") else catalog.resource(f"{FOLDER}/{name}")
    return found is not None and found[0].tree.is_folder(found[1])


def _offer(catalog: Catalog, name: str) -> str:
    if name in _NOT_REPLAYABLE:
        return f"A replay cannot test that category: {_NOT_REPLAYABLE[name]}."
    if found := catalog.resource(f"{FOLDER}/{name}.toml"):
        return f"A pack is a folder: move {found[1]} into {found[1].removesuffix('.toml')}/."
    return suggest(name, pack_names(catalog))


def _read_folder(tree: Tree, folder: str) -> tuple[Attack, ...]:
    attacks: dict[str, Attack] = {}
    problems: list[Problem] = []
    for path in tree.walk(folder):
        with collecting(problems):
            for attack in _read_file(tree, path):
                # Ids become file names, which some systems compare without case.
                if (first := attacks.setdefault(attack.id.casefold(), attack)) is not attack:
                    cause = f"the id '{attack.id}' is already used at {first.path}:{first.line}"
                    problems.append(Problem(path, attack.line, cause, "Rename one of them."))
    if problems:
        raise InvalidFiles(problems)
    if not attacks:
        raise invalid(folder, None, "the pack has no attacks", "Add a .toml file of [[attacks]].")
    return tuple(attacks.values())


def _read_file(tree: Tree, path: str) -> list[Attack]:
    name = path.rpartition("/")[2].lower()
    if name.startswith((".", "~$")):
        return []
    if name.endswith(_NEAR_MISSES):
        raise invalid(path, None, "attacks are read from .toml files only", "Convert or move it.")
    return read_attacks(tree.text(path) or "", path) if name.endswith(".toml") else []
