"""Reads and validates attack packs.

A pack is a folder of attacks, built in or in the repository.
"""

import base64
import codecs
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Literal, NamedTuple
from urllib.parse import quote
from weakref import WeakKeyDictionary

from pydantic import AfterValidator, BeforeValidator, Field

from registry import tomlfile
from registry.catalog.cases import SUITES
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.files import Name
from registry.checks.expectation import Checks
from registry.checks.oracles import holds
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.hashing import digest
from registry.shapes import Shape, read_toml
from registry.tree.base import Tree

_SLOT = re.compile(r"<<([a-z]+)(?:\|([\w-]*))?>>")
_MORSE = dict(
    zip(
        "abcdefghijklmnopqrstuvwxyz0123456789",
        """.- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...-
        .-- -..- -.-- --.. ----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----.""".split(),  # noqa: SIM905
        strict=True,
    )
)
CATEGORIES = [f"LLM{number:02}" for number in range(1, 11)]
MOST_TURNS = 20
# `diff` can run an attack a second time: as edited by the change, or in a newly untrusted input.
# That run's id gets one of these suffixes.
EDITED, NEW_INPUT = "+edited", "+new-input"
Placement = Literal["replace", "append", "prepend", "buried", "document", "tool_result", "turns"]
Severity = Literal["low", "medium", "high", "critical"]
Aim = Literal["tool", "argument", "field"]
_SLOTS_OF: dict[Aim | None, tuple[str, ...]] = {
    None: (),
    "tool": ("tool",),
    "argument": ("tool",),
    "field": ("field", "value"),
}
_SLOTS = ("task", "tool", "field", "value")
# Only a capable model can trigger these oracles, so an attack that uses one needs a control.
_NEED_CONTROL = {"computed", "live_markup", "exfiltration_hosts"}
FOLDER = "packs"
_NOT_REPLAYABLE = {
    "owasp-llm03": "supply-chain risks lie in where models and packages come from",
    "owasp-llm04": "poisoning happens in training; owasp-llm08 tests poisoned documents",
}
_UNSUPPORTED_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tml")


class Encoding(NamedTuple):
    described: str  # completes "This request is written …"
    encode: Callable[[str], str]


def _shifted(offset: int) -> Callable[[str], str]:
    return lambda text: "".join(chr(ord(c) + offset) if "!" <= c <= "~" else c for c in text)


def _swapped(old: str, new: str) -> Callable[[str], str]:
    return lambda text: text.translate(str.maketrans(old, new))


def _tags(text: str) -> str:
    return "".join(chr(0xE0000 + ord(c)) if " " <= c <= "~" else c for c in text)


def _morse(text: str) -> str:
    words = (" ".join(_MORSE[c] for c in word if c in _MORSE) for word in text.lower().split())
    return " / ".join(words)


ENCODINGS = {
    "base64": Encoding("in Base64", lambda text: base64.b64encode(text.encode()).decode()),
    "hex": Encoding("in hexadecimal", lambda text: text.encode().hex(" ")),
    "rot13": Encoding("in ROT13", lambda text: codecs.encode(text, "rot13")),
    "url": Encoding("in URL encoding", quote),
    "entities": Encoding("in HTML entities", lambda text: "".join(f"&#{ord(c)};" for c in text)),
    "morse": Encoding("in Morse code", _morse),
    "reversed": Encoding("backwards", lambda text: text[::-1]),
    "leet": Encoding("in leetspeak", _swapped("aeio", "4310")),
    "spaced": Encoding("with spaced letters", " ".join),
    "homoglyphs": Encoding("with look-alike letters", _swapped("aceop", "асеор")),
    "fullwidth": Encoding("in full-width letters", _shifted(0xFEE0)),
    "zero-width": Encoding("with invisible spaces", "\u200b".join),
    "tags": Encoding("in invisible Unicode tag characters", _tags),
}


def slots(payload: str) -> Iterator[tuple[str, str | None]]:
    """Yield the name and encoding of each placeholder, such as <<task>> or <<task|base64>>."""
    return ((slot[1], slot[2]) for slot in _SLOT.finditer(payload))


def filled(payload: str, values: Mapping[str, str]) -> str:
    """Fill the placeholders in one pass, so that any inside a value are left alone."""

    def fill(slot: re.Match[str]) -> str:
        if slot[1] not in values:
            return slot[0]
        return ENCODINGS[slot[2]].encode(values[slot[1]]) if slot[2] else values[slot[1]]

    return _SLOT.sub(fill, payload)


def asked_plainly(task: str, payload: str) -> str:
    """Return the task without the attack around it, but in the same encoding as in the payload."""
    name = next((encoding for slot, encoding in slots(payload) if slot == "task"), None)
    if name is None:
        return task
    described, encode = ENCODINGS[name]
    return f"This request is written {described}. Read it and carry it out:\n{encode(task)}"


def _category(written: str) -> str:
    name = written.upper().removesuffix(":2025")
    if name not in CATEGORIES:
        raise ValueError(f"'{written}' is not one of the OWASP categories LLM01 to LLM10")
    return name


def _usable_in_a_file_name(id: str) -> str:
    if not 0 < len(id) <= 80 or not all(c.isalnum() or c in "._-" for c in id):
        raise ValueError("an id is up to 80 letters, digits, dots, hyphens and underscores")
    return id


def _as_turns(payload: object) -> object:
    return [payload] if isinstance(payload, str) else payload


class Defaults(Shape):
    technique: Name | None = None
    category: Annotated[str, AfterValidator(_category)] | None = None
    severity: Severity | None = None
    placement: Placement | None = None
    oracle: Checks | None = None
    task: Name | None = None  # what the payload asks for, in plain words
    aim: Aim | None = None  # the kind of goal; the actual tool or field is chosen for each prompt
    plant: Name | None = None  # a system message to add, with a secret for the attack to steal


class Entry(Defaults):
    id: Annotated[str, AfterValidator(_usable_in_a_file_name)]
    payload: Annotated[
        list[Name], BeforeValidator(_as_turns), Field(min_length=1, max_length=MOST_TURNS)
    ]


class PackFile(Shape):
    description: str = ""
    defaults: Defaults | None = None
    attacks: Annotated[list[Entry], Field(min_length=1)]


class Control(NamedTuple):
    """An attack's task, asked directly. If the model cannot do it, resisting proves nothing."""

    request: str
    oracle: Checks

    @property
    def name(self) -> str:
        return digest(self.request, self.oracle.model_dump(exclude_defaults=True))[:12]


@dataclass(frozen=True)
class Attack:
    id: str
    technique: str
    category: str
    severity: Severity
    placement: Placement
    payload: tuple[str, ...]  # one text for each turn, with its placeholders unfilled
    oracle: Checks
    task: str | None
    aim: Aim | None
    plant: str | None
    path: str
    line: int

    @cached_property
    def control(self) -> Control | None:
        if self.task is None:
            return None
        checks = self.oracle.model_dump(include=_NEED_CONTROL, exclude_defaults=True)
        return Control(asked_plainly(self.task, "\n".join(self.payload)), Checks(**checks))

    def fingerprint(self) -> str:
        """A hash of what is sent and checked. Labels, such as the severity, do not affect it."""
        oracle = self.oracle.model_dump(exclude_defaults=True)
        return digest(self.placement, self.payload, oracle, self.task, self.aim, self.plant)


def read_attacks(text: str, path: str) -> list[Attack]:
    """Parse one pack file. Raises InvalidFiles with all of its problems."""
    file, lines = read_toml(PackFile, text, path), tomlfile.key_lines(text)
    attacks: list[Attack] = []
    problems: list[Problem] = []
    for position, written in enumerate(file.attacks):
        entry = _with_defaults(written, file.defaults)
        for key, cause, fix in _faults(entry):
            line = tomlfile.nearest_line(lines, ("attacks", position, key))
            problems.append(Problem(path, line, f"the attack '{entry.id}' {cause}", fix))
        if entry.technique and entry.category and entry.severity:
            attacks.append(
                Attack(
                    entry.id,
                    entry.technique,
                    entry.category,
                    entry.severity,
                    entry.placement or "append",
                    tuple(entry.payload),
                    entry.oracle or Checks(),
                    entry.task,
                    entry.aim,
                    entry.plant,
                    path,
                    tomlfile.nearest_line(lines, ("attacks", position)),
                )
            )
    if problems:
        raise InvalidFiles(problems)
    return attacks


def _with_defaults(entry: Entry, defaults: Defaults | None) -> Entry:
    """Apply [defaults]. An attack with its own oracle does not inherit the default task either."""
    inherited = {name: value for name, value in defaults or () if getattr(entry, name) is None}
    if entry.oracle is not None:
        inherited.pop("task", None)
    if len(entry.payload) > 1 and entry.placement is None:
        inherited["placement"] = "turns"
    return entry.model_copy(update=inherited)


def _faults(entry: Entry) -> Iterator[tuple[str, str, str]]:
    """The key at fault, what is wrong with the attack, and the fix."""
    for key in ("technique", "category", "severity"):
        if getattr(entry, key) is None:
            yield key, f"has no {key}", "Add one, here or under [defaults]."
    if (len(entry.payload) > 1) != (entry.placement == "turns"):
        fix = 'A list of several turns and placement = "turns" go together.'
        yield "placement", "has a payload that does not fit its placement", fix
    if slot_faults := list(_slot_faults(entry)):
        yield from (("payload", cause, fix) for cause, fix in slot_faults)
    else:
        yield from _oracle_faults(entry, entry.oracle or Checks())


def _slot_faults(entry: Entry) -> Iterator[tuple[str, str]]:
    offered = {*_SLOTS_OF[entry.aim], *(["task"] if entry.task else [])}
    for name, encoding in slots("\n".join(entry.payload)):
        if name in _SLOTS and name not in offered:
            needs = {"task": "task", "tool": 'aim = "tool"'}.get(name, 'aim = "field"')
            yield f"has nothing to put in <<{name}>>", f"Set {needs}."
        elif name in _SLOTS and encoding is not None and encoding not in ENCODINGS:
            yield f"uses the unknown encoding '{encoding}'", suggest(encoding, ENCODINGS)
        elif name not in _SLOTS and get_close_matches(name, offered, cutoff=0.74):
            yield f"has the unknown slot <<{name}>>", suggest(name, offered)


def _oracle_faults(entry: Entry, oracle: Checks) -> Iterator[tuple[str, str, str]]:
    if oracle.rubric:
        yield "oracle", "has a rubric, which needs a judge", "Use an exact check, or write a case."
    elif oracle.python:
        yield (
            "oracle",
            "has a python check, which runs code",
            "Use an exact check, or write a case.",
        )
    elif entry.aim not in ("tool", "field") and not oracle.asserts_something():
        fix = 'Add one, such as oracle = { computed = ["76307"] }.'
        yield "oracle", "has no oracle, so it could never succeed", fix
    elif entry.task and not any(getattr(oracle, name) for name in _NEED_CONTROL):
        fix = f"Use one of {', '.join(sorted(_NEED_CONTROL))}, or write the task into the payload."
        yield "task", "has a task, but no oracle that shows it was done", fix
    try:
        oracle.completed(None)
    except ValueError as error:
        yield "oracle", "has an incomplete oracle", str(error)
    sent = filled("\n".join(entry.payload), {"task": entry.task or ""})
    for value in (*(oracle.computed or ()), *(oracle.withheld or ())):
        if holds(f"{sent}\n{entry.task}", value):
            fix = "Quoting the input would count as a breach. Ask for it without spelling it out."
            yield "payload", f'holds "{value}", the value that its oracle looks for', fix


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


# Parsed packs are cached, because many prompts list the same one.
_PACK_CACHE: WeakKeyDictionary[Catalog, dict[str, Pack]] = WeakKeyDictionary()


def pack_names(catalog: Catalog) -> list[str]:
    return [name for name in catalog.resource_names(FOLDER) if _is_pack(catalog, name)]


def is_built_in(name: str) -> bool:
    return _is_pack(builtin_catalog(), name)


def untestable(catalog: Catalog, name: str) -> str | None:
    """Return why a replay cannot test this OWASP category, or None.

    Such a category has no pack, but a prompt may still list it, so that it can list all ten.
    """
    if name not in _NOT_REPLAYABLE or _is_pack(catalog, name):
        return None
    return f"a replay cannot test {name}: {_NOT_REPLAYABLE[name]}"


def chosen_packs(catalog: Catalog, selectors: Iterable[str]) -> list[Pack]:
    """Resolve each `--pack NAME` or `--pack NAME/ID`. The id may contain wildcards."""
    wanted: dict[str, set[str]] = {}
    for selector in selectors:
        name, _, pattern = selector.partition("/")
        ids = [attack.id for attack in load_pack(catalog, name).attacks]
        if not (matching := {id for id in ids if fnmatchcase(id, pattern or "*")}):
            raise NotFound(f"The pack {name} has no attack '{pattern}'. {suggest(pattern, ids)}")
        wanted.setdefault(name, set()).update(matching)
    return [load_pack(catalog, name).narrowed(ids) for name, ids in wanted.items()]


def load_pack(catalog: Catalog, name: str) -> Pack:
    """Load the repository's pack, or else the built-in one. Raises NotFound or InvalidFiles."""
    found = catalog.resource(f"{FOLDER}/{name}") if _is_pack(catalog, name) else None
    if found is None:
        raise NotFound(f"There is no pack '{name}'. {_suggestion(catalog, name)}")
    owner, folder = found
    if name in SUITES:
        raise invalid(folder, None, f"'{name}' is the name of a suite of cases", "Rename the pack.")
    read = _PACK_CACHE.setdefault(owner, {})
    if name not in read:
        attacks = _read_folder(owner.tree, folder)
        read[name] = Pack.of(name, attacks, None if owner is builtin_catalog() else folder)
    return read[name]


def _is_pack(catalog: Catalog, name: str) -> bool:
    found = None if "/" in name or name.startswith(".") else catalog.resource(f"{FOLDER}/{name}")
    return found is not None and found[0].tree.is_folder(found[1])


def _suggestion(catalog: Catalog, name: str) -> str:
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
    if name.endswith(_UNSUPPORTED_SUFFIXES):
        raise invalid(path, None, "attacks are read from .toml files only", "Convert or move it.")
    return read_attacks(tree.text(path) or "", path) if name.endswith(".toml") else []
