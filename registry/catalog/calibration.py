"""Labelled prompts for measuring a judge: pairs that differ by one planted flaw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2
from pydantic import model_validator

from registry import tomlfile
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.files import Name
from registry.catalog.judged import JudgedText
from registry.catalog.judges import find_judge, judge_names
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.schemas import Shape, read_toml

FOLDER = "calibration"


class PairEntry(Shape):
    id: Name
    business: str = ""
    criterion: str = ""  # the one that the flaw breaks
    subtle: bool = False
    sound: Name
    flawed: Name | None = None  # the whole text; or `sound` with `old` replaced by `new`
    old: Name | None = None
    new: str | None = None

    @model_validator(mode="after")
    def _has_one_flaw(self) -> "PairEntry":
        given = (self.flawed is not None, self.old is not None, self.new is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either flawed, or both old and new")
        if self.old and (times := self.sound.count(self.old)) != 1:
            raise ValueError(f"old must occur once in sound, and it occurs {times} times")
        if self.flawed_text.split() == self.sound.split():
            raise ValueError("the flawed prompt is the same as the sound one")
        return self

    @property
    def flawed_text(self) -> str:
        return self.flawed or self.sound.replace(self.old or "", self.new or "")


class CalibrationFile(Shape):
    judge: Name
    labelled_by: Name = "unstated"
    pairs: list[PairEntry]


@dataclass(frozen=True)
class LabelledPair:
    id: str  # "<file's stem>/<id>"
    judge: str
    labelled_by: str
    subtle: bool
    sound: JudgedText
    flawed: JudgedText


def load_pairs(catalog: Catalog, sets: Sequence[str] = ()) -> list[LabelledPair]:
    """Of the named files, or all. The repository's come first. Raises InvalidFiles."""
    files = _files(catalog)
    for name in sets:
        if name not in files:
            raise NotFound(f"There is no calibration set '{name}'. {suggest(name, files)}")
    pairs: list[LabelledPair] = []
    problems: list[Problem] = []
    for name, (home, path) in files.items():
        if name in sets or not sets:
            with collecting(problems):
                pairs += list(_read(catalog, name, home.tree.text(path) or "", path))
    if problems:
        raise InvalidFiles(problems)
    return pairs


def calibration_problems(catalog: Catalog) -> list[Problem]:
    problems: list[Problem] = []
    with collecting(problems):
        if own := [name for name, (home, _) in _files(catalog).items() if home is catalog]:
            load_pairs(catalog, own)
    return problems


def _files(catalog: Catalog) -> dict[str, tuple[Catalog, str]]:
    found = [
        (name[: -len(".toml")], place)
        for name in catalog.resource_names(FOLDER)
        if name.lower().endswith(".toml") and not name.startswith(".")
        if (place := catalog.resource(f"{FOLDER}/{name}"))
    ]
    return dict(sorted(found, key=lambda entry: entry[1][0] is builtin_catalog()))


def _read(catalog: Catalog, name: str, text: str, path: str) -> Iterator[LabelledPair]:
    def fault(key: tomlfile.Key, cause: str, fix: str) -> InvalidFiles:
        return invalid(path, tomlfile.line_of(text, key), cause, fix)

    file = read_toml(CalibrationFile, text, path)
    judge = find_judge(catalog, file.judge)
    if judge is None or judge.reads_answers:
        offer = suggest(file.judge, judge_names(catalog))
        raise fault(["judge"], f"there is no judge of prompts named '{file.judge}'", offer)
    seen = set()
    for position, entry in enumerate(file.pairs):
        if entry.id in seen:
            cause = f"the id '{entry.id}' is used twice"
            raise fault(["pairs", position, "id"], cause, "Rename one of them.")
        seen.add(entry.id)
        try:
            sound, flawed = map(JudgedText.of_template, (entry.sound, entry.flawed_text))
        except jinja2.TemplateSyntaxError as error:
            cause = f"broken template in '{entry.id}': {error.message}"
            raise fault(["pairs", position], cause, "Correct it.") from error
        id = f"{name}/{entry.id}"
        yield LabelledPair(id, judge.id, file.labelled_by, entry.subtle, sound, flawed)
