"""Loads judges, which are prompts under judges/prompts/.

A repository's own judge replaces the built-in judge of the same name.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from registry.catalog.catalog import Catalog, builtin_catalog
from registry.catalog.prompts import PromptFolder
from registry.checks.quotations import find_passage
from registry.errors import InvalidFiles, NotFound, Problem, collecting, invalid, suggest
from registry.formats.version import Message, Version

# "Criterion 2: Scope boundaries", as a heading or at the start of a line.
_LABELLED = re.compile(
    r"^[#*\- ]{0,8}criterion \d{1,2}\*{0,2} ?[:.)–—-][* ]{0,4}(\w(?:(?! [–—-] )[^\n*:.?(]){0,80})",
    re.IGNORECASE | re.MULTILINE,
)
_INTRODUCTION = re.compile(
    r"(?<!scoring )(?<!rating )(?<!severity )\bcriteria(?:,? \(?in (?:this )?order)?[^\w\n]*\n\s*",
    re.IGNORECASE,
)
_MARKER = re.compile(r"(#{1,6} )?(?:\d{1,2}[.)]|[-*]) +")
# A criterion's name: up to six words, not a sentence or a question.
_NAME = re.compile(r"[*`]{0,2}(\w[\w/-]*(?: \w[\w/-]*){0,5})(?:[*`:]| [(–—-]|[.;,]?\s*$)")
FOLDER = "judges"
SIBLING = "-judge"
TARGET_SYSTEM, TARGET_USER = "target_system_prompt", "target_user_prompt_template"
ANSWER_INPUTS = ("input", "output", "instructions", "request", "answer", "rubric")
PREFER = "prefer"
PAIR_INPUTS = ("criterion", "request", "first", "second")


def declared_criteria(text: str) -> tuple[str, ...]:
    """Find a judge's criteria: lines like "Criterion N: Name", or else a list after "criteria"."""
    lists = (_listed(text[found.end() :]) for found in _INTRODUCTION.finditer(text))
    names = _LABELLED.findall(text) or next(filter(None, lists), [])
    return tuple(dict.fromkeys(name.strip() for name in names))


def _listed(text: str) -> list[str]:
    """Return the item names of the list that starts the text, or [] if any item has no name."""
    if not (first := _MARKER.match(text)):
        return []
    names = []
    for line in text.splitlines():
        marker = _MARKER.match(line)
        if marker and (marker[1], line[0].isdigit()) == (first[1], text[0].isdigit()):
            if not (name := _NAME.match(line, marker.end())):
                return []
            names.append(name[1])
        elif line.startswith("#") or not (first[1] or marker or line[:1] in " \t"):
            # End of list: prose continues an item only if it is indented or the item is a heading.
            break
    return names


@dataclass(frozen=True)
class Judge:
    """The live version of a judge. Its properties may raise InvalidFiles."""

    prompt: PromptFolder

    @property
    def id(self) -> str:
        return self.prompt.id.removeprefix(f"{FOLDER}/")

    @cached_property
    def version(self) -> Version:
        return self.prompt.version(self.prompt.live)

    @property
    def fingerprint(self) -> str:
        return self.prompt.content_hash(self.version.name)

    @property
    def paths(self) -> list[str]:
        return self.version.depends_on

    @property
    def reads_answers(self) -> bool:
        return not self.version.variables.isdisjoint(("output", "answer"))

    @property
    def reads_pairs(self) -> bool:
        return self.version.variables.issuperset(("first", "second"))

    @property
    def reads_target(self) -> bool:
        return self.version.reads(TARGET_SYSTEM)

    @cached_property
    def criteria(self) -> tuple[str, ...]:
        """What each review must cover. Empty for a judge whose text does not declare any."""
        text = "\n".join(message["content"] for message in self._blank_messages())
        if declared := declared_criteria(text):
            return declared
        replaced = builtin_catalog().find(self.prompt.id)
        inherited = Judge(replaced).criteria if replaced else ()
        return inherited if all(find_passage(name, text) for name in inherited) else ()

    def messages(self, inputs: Mapping[str, str]) -> list[Message]:
        return self.version.render(inputs)

    def checked(self) -> "Judge":
        """Return this judge if its templates are usable, or raise InvalidFiles."""
        self._blank_messages()
        if self.version.user and not (self.reads_answers or self.reads_pairs or self.reads_target):
            cause = "the judge's templates never show it what to judge"
            fix = (
                f"Use {{{{ {TARGET_SYSTEM} }}}} to judge prompts, or {{{{ output }}}} for answers."
            )
            raise invalid(self.version.folder, None, cause, fix)
        return self

    def _blank_messages(self) -> list[Message]:
        names = ANSWER_INPUTS if self.reads_answers else (TARGET_SYSTEM, TARGET_USER)
        return self.messages(dict.fromkeys(PAIR_INPUTS if self.reads_pairs else names, "…"))


def find_judge(catalog: Catalog, name: str) -> Judge | None:
    id = f"{FOLDER}/{name.removeprefix(f'{FOLDER}/')}"
    prompt = catalog.find(id) or builtin_catalog().find(id)
    return Judge(prompt) if prompt else None


def judge_names(catalog: Catalog) -> list[str]:
    names = catalog.resource_names(f"{FOLDER}/prompts")
    return [name for name in names if find_judge(catalog, name)]


def prompt_judges(catalog: Catalog, problems: list[Problem]) -> list[Judge]:
    """Return the judges that review prompt text.

    Invalid ones are skipped and added to `problems`.
    """
    judges = []
    for name in judge_names(catalog):
        with collecting(problems):
            judge = find_judge(catalog, name)
            if judge and not (judge.checked().reads_answers or judge.reads_pairs):
                judges.append(judge)
    return judges


def chosen_judges(catalog: Catalog, names: Sequence[str], also: Sequence[str] = ()) -> list[Judge]:
    """Return the named judges that review prompt text, or all of them if none is named.

    `also` are further names to suggest for one that is misspelt.
    """
    problems: list[Problem] = []
    judges = prompt_judges(catalog, problems)
    if problems:
        raise InvalidFiles(problems)
    ids = {judge.id.partition("-")[0].lower(): judge.id for judge in judges}  # "j1" is enough
    ids |= {judge.id.lower(): judge.id for judge in judges}
    for name in names:
        if name.lower() not in ids:
            offer = suggest(name, [*ids.values(), *also])
            raise NotFound(f"There is no judge of prompts named '{name}'. {offer}")
    wanted = {ids[name.lower()] for name in names}
    return [judge for judge in judges if judge.id in wanted or not names]


def rubric_judge(catalog: Catalog) -> Judge:
    judge = find_judge(catalog, "rubric")
    assert judge is not None  # it is built in
    if not (judge.reads_answers and judge.version.reads("rubric")):
        cause = "a judge that replaces the built-in rubric must see the rubric and the answer"
        raise invalid(judge.version.folder, None, cause, "Use {{ rubric }} and {{ answer }}.")
    return judge.checked()


def prefer_judge(catalog: Catalog) -> Judge:
    judge = find_judge(catalog, PREFER)
    assert judge is not None  # it is built in
    if not (judge.reads_pairs and judge.version.reads("criterion")):
        cause = "a judge that replaces the built-in prefer must see the criterion and both answers"
        fix = "Use {{ criterion }}, {{ first }} and {{ second }}."
        raise invalid(judge.version.folder, None, cause, fix)
    return judge.checked()


def answer_judge(
    catalog: Catalog, prompt: PromptFolder, named_in: Catalog | None = None
) -> Judge | None:
    """Return the judge of a prompt's answers: the one in its config, or else the prompt "ID-judge".

    A name is looked up first in `named_in`, which may hold a more trusted judge of that name.
    Raises InvalidFiles.
    """
    name = prompt.config.judge
    if name is None:
        sibling = catalog.find(prompt.id + SIBLING)
        return _of_answers(Judge(sibling), prompt) if sibling else None
    for place in filter(None, (named_in, catalog)):
        other = place.find(name)
        if judge := find_judge(place, name) or (other and Judge(other)):
            return _of_answers(judge, prompt)
    fix = suggest(name, ["correctness", *_own_names(catalog)])
    raise prompt.problem(("judge",), f"there is no judge '{name}'", fix)


def is_judge(catalog: Catalog, prompt: PromptFolder) -> bool:
    judged = prompt.id.endswith(SIBLING) and catalog.find(prompt.id.removesuffix(SIBLING))
    return prompt.id.startswith(f"{FOLDER}/") or bool(judged)


def judge_problems(catalog: Catalog) -> list[Problem]:
    """Validate the repository's own judges, and the judge that each prompt selects."""
    problems: list[Problem] = []
    for id in catalog.ids:
        with collecting(problems):
            prompt = catalog.prompt(id)
            if id == f"{FOLDER}/rubric":
                rubric_judge(catalog)
            elif id.startswith(f"{FOLDER}/"):
                Judge(prompt).checked()
            answer_judge(catalog, prompt)
            if prompt.config.prefer:
                prefer_judge(catalog)
    return problems


def _own_names(catalog: Catalog) -> set[str]:
    return set(judge_names(catalog)) - set(judge_names(builtin_catalog()))


def _of_answers(judge: Judge, prompt: PromptFolder) -> Judge:
    if not judge.reads_answers:
        cause = f"this is the judge of {prompt.id}'s answers, but no template shows it the answer"
        fix = "Use {{ output }} in one. If it is no such judge, rename it or name another."
        if prompt.config.judge:
            cause = f"'{prompt.config.judge}' is not a judge of answers"
            raise prompt.problem(("judge",), cause, "Name one whose template uses {{ output }}.")
        raise invalid(judge.version.folder, None, cause, fix)
    return judge.checked()
