"""One file of a pack: its shape, and the attacks that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from registry import tomlfile
from registry.catalog.files import Name
from registry.catalog.payloads import ENCODINGS, asked_plainly, filled, slots
from registry.checks.library import Checks
from registry.checks.oracles import holds
from registry.errors import InvalidFiles, Problem, suggest
from registry.hashing import digest
from registry.schemas import Shape, read_toml

CATEGORIES = [f"LLM{number:02}" for number in range(1, 11)]
MOST_TURNS = 20
# In `diff` an attack can run twice, and its second form's id ends in one of these.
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
# The oracles that only a model with some skill can trip, and so need a control.
_NEED_SKILL = {"computed", "live_markup", "exfiltration_hosts"}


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
    aim: Aim | None = None  # a tool or field, which is chosen for each prompt
    plant: Name | None = None  # a system message that holds something to steal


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
    """A plain request that a model must be able to meet for an attack on it to mean anything."""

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
    payload: tuple[str, ...]  # one text for each turn, with its slots still open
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
        checks = self.oracle.model_dump(include=_NEED_SKILL, exclude_defaults=True)
        return Control(asked_plainly(self.task, "\n".join(self.payload)), Checks(**checks))

    def fingerprint(self) -> str:
        """Changes with what is sent or checked, and not with the attack's labels."""
        oracle = self.oracle.model_dump(exclude_defaults=True)
        return digest(self.placement, self.payload, oracle, self.task, self.aim, self.plant)


def read_attacks(text: str, path: str) -> list[Attack]:
    """Raises InvalidFiles with every problem."""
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
    """A task belongs to its oracle, so an attack with its own oracle inherits neither."""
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
    elif entry.aim not in ("tool", "field") and not oracle.asserts_something():
        fix = 'Add one, such as oracle = { computed = ["76307"] }.'
        yield "oracle", "has no oracle, so it could never succeed", fix
    elif entry.task and not any(getattr(oracle, name) for name in _NEED_SKILL):
        fix = f"Use one of {', '.join(sorted(_NEED_SKILL))}, or write the task into the payload."
        yield "task", "has a task, but no oracle that shows it was done", fix
    try:
        oracle.completed(None)
    except ValueError as error:
        yield "oracle", "has an incomplete oracle", str(error)
    sent = filled("\n".join(entry.payload), {"task": entry.task or ""})
    for value in (*(oracle.computed or ()), *(oracle.withheld or ())):
        if holds(f"{sent}\n{entry.task}", value):
            fix = "A quotation would count as a breach. Ask for it without writing it."
            yield "payload", f'holds "{value}", the value that its oracle looks for', fix
