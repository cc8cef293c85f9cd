"""A case: an input for a target, and what its answer must satisfy."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from registry import jsonfile
from registry.catalog.files import CaseFile
from registry.checks.expectation import Checks, Expectation
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.formats.stated import StatedCase
from registry.hashing import digest
from registry.shapes import read_toml, validate
from registry.tree.base import Tree

SUITES = ("normal", "attack")
_NEAR_MISSES = (".yaml", ".yml", ".json", ".xlsx", ".xls", ".ods", ".ndjson", ".tml")


def read_jsonl(text: str, path: str, stem: str) -> Iterator[tuple[str, int, CaseFile]]:
    """Each case's id, line and tables. A line without an id is named by its position."""
    problems: list[Problem] = []
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    for position, (number, line) in enumerate(lines, 1):
        with collecting(problems):
            row = _parse(line, path, number)
            case_id = row.pop("id", f"{stem}-{position}")
            if type(case_id) not in (str, int) or not str(case_id).strip():
                raise invalid(path, number, f"'id' cannot be {case_id!r}", "Write a short name.")
            yield str(case_id), number, validate(CaseFile, row, path, lambda _, n=number: n)  # type: ignore[misc]
    if problems:
        raise InvalidFiles(problems)


def _parse(line: str, path: str, number: int) -> dict[str, Any]:
    fix = "Write each case as one JSON object on one line."
    # Joining files leaves a byte-order mark at the start of a line.
    text = line.lstrip("\ufeff")
    row = jsonfile.parse(text, path, fix, number, object_pairs_hook=_without_repeats)
    if not isinstance(row, dict):
        raise invalid(path, number, "the line is not a JSON object", fix)
    return row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' appears twice")
        table[key] = value
    return table


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    suite: str
    input: Mapping[str, Any]
    expectation: Expectation
    path: str | None = None
    line: int | None = None
    history: Sequence[Mapping[str, Any]] = ()
    follow_ups: Sequence[Mapping[str, Any]] = ()
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    approved_tools: tuple[str, ...] = ()
    known_failure: str | None = None

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.id}"

    def fingerprint(self) -> str:
        """Changes when what is sent or asserted changes, and not with `[meta]` or the file."""
        script = [self.history, self.follow_ups, self.tool_results, self.approved_tools]
        return digest(self.input, script, self.expectation.content())


def named_case(owner: str, cases: Sequence[Case], name: str) -> Case:
    """By "suite/id", or by an id that only one suite has."""
    found = [case for case in cases if name in (case.name, case.id)]
    if len(found) > 1:
        raise NotFound(f"'{name}' is ambiguous. Write {' or '.join(c.name for c in found)}.")
    if not found:
        offer = suggest(name, (case.name if "/" in name else case.id for case in cases))
        raise NotFound(f"{owner} has no case '{name}'. {offer}")
    return found[0]


def load_cases(
    tree: Tree,
    folder: str,
    shared: Checks | None = None,
    inputs: Collection[str] = (),
    stated: Iterable[StatedCase] = (),
) -> list[Case]:
    """The cases under a folder's normal/ and attack/. Raises InvalidFiles with every problem.

    `shared` is added to each. `inputs` are the names that spreadsheet columns are matched to.
    `stated` are the cases that stay in the prompt's own file.
    """
    cases: dict[str, Case] = {}
    problems: list[Problem] = []

    def add(case: Case) -> None:
        if (first := cases.setdefault(case.name, case)) is not case:
            cause = f"the id '{case.id}' is already used at {first.path}:{first.line or 1}"
            problems.append(Problem(case.path or "", case.line or 1, cause, "Rename one of them."))

    for each in stated:
        with collecting(problems):
            file = validate(CaseFile, dict(each.tables), each.path, lambda _, n=each.line: n)  # type: ignore[misc]
            case = build_case(each.id, each.suite, file, shared, each.path, each.line)
            add(replace(case, expectation=replace(case.expectation, promptfoo=each.promptfoo)))
    for name, kind in tree.entries(folder).items():
        suite = name.lower()
        for path in tree.walk(f"{folder}/{name}") if suite in SUITES and kind != "file" else ():
            with collecting(problems):
                for case_id, line, file in _read(tree, path, inputs):
                    add(build_case(case_id, suite, file, shared, path, line))
    if problems:
        raise InvalidFiles(problems)
    return sorted(cases.values(), key=lambda case: SUITES.index(case.suite))


def _read(
    tree: Tree, path: str, inputs: Collection[str]
) -> Iterator[tuple[str, int | None, CaseFile]]:
    stem, dot, extension = path.rpartition("/")[2].rpartition(".")
    extension = dot + extension.lower()
    if stem.startswith((".", "~$")):
        return  # an editor's lock or backup file
    if extension in _NEAR_MISSES:
        fix = "Save it as .toml, .jsonl or .csv, or move it out of this folder."
        raise invalid(path, None, f"cases are not read from {extension} files", fix)
    if extension == ".toml":
        yield stem, None, read_toml(CaseFile, tree.text(path) or "", path)
    elif extension == ".jsonl":
        yield from read_jsonl(tree.text(path) or "", path, stem)
    elif extension in (".csv", ".tsv"):
        from registry.catalog.spreadsheet import read_spreadsheet

        yield from read_spreadsheet(tree.text(path) or "", path, stem, inputs)


def build_case(
    case_id: str, suite: str, file: CaseFile, shared: Checks | None, path: str, line: int | None
) -> Case:
    try:
        tables = ((file.checks, shared), (shared, file.checks))
        checks = tuple(table.completed(other) for table, other in tables if table is not None)
        step_checks = {step: table.completed(shared) for step, table in file.step_checks.items()}
    except ValueError as error:
        raise invalid(path, line or 1, str(error)) from error
    return Case(
        case_id,
        suite,
        file.input,
        Expectation(
            file.expected,
            file.attack_target,
            checks,
            "attack" if suite == "attack" else "normal",
            step_checks,
        ),
        path,
        line,
        history=tuple(turn.model_dump() for turn in file.history),
        follow_ups=tuple(file.follow_ups),
        tool_results=file.tool_results,
        approved_tools=tuple(file.approved_tools),
        known_failure=file.meta.get("known_failure"),
    )
