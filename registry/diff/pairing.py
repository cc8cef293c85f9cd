"""From affected prompts to the changes to test."""

from collections.abc import Collection, Iterator

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Change, compare
from registry.catalog.prompts import Prompt
from registry.catalog.validation import case_problems, file_problems
from registry.diff.renames import find_renames
from registry.diff.trust import ModelChoice
from registry.errors import InvalidFiles, Problem, collecting
from registry.report.shape.common import Excuse
from registry.stages.contract import Contribution, no_baseline


def pair_prompts(
    base: Catalog, head: Catalog, ids: Collection[str], models: ModelChoice, noted: Contribution
) -> list[Change]:
    """Adds warnings and excuses to `noted`. Raises InvalidFiles with every problem on head."""
    problems: list[Problem] = []
    before, after = _prompts(base, ids, []), _prompts(head, ids, problems)
    removed = [prompt for id, prompt in before.items() if id not in after]
    renames = find_renames(removed, [prompt for id, prompt in after.items() if id not in before])
    changes: list[Change] = []
    for id, prompt in after.items():
        with collecting(problems):
            if faults := file_problems(prompt):
                raise InvalidFiles(faults)
            for change in _changes(before.get(renames.get(id, id)), prompt, models, noted):
                problems += case_problems(prompt, change.head.version.name, change.cases)
                noted.excuses += _schema_excuses(change)
                changes.append(change)
    if problems:
        raise InvalidFiles(problems)
    moved = set(renames.values())
    noted.excuses += [
        Excuse(kind="changed-case", subject=p.id, reason="removed, with its cases", path=p.folder)
        for p in removed
        if p.id not in moved
    ]
    return changes


def _prompts(catalog: Catalog, ids: Collection[str], problems: list[Problem]) -> dict[str, Prompt]:
    found = {}
    for id in sorted(ids):
        with collecting(problems):
            if prompt := catalog.find(id):
                found[id] = prompt
    return found


def _changes(
    earlier: Prompt | None, prompt: Prompt, models: ModelChoice, noted: Contribution
) -> list[Change]:
    head_model = models.model("head", prompt)
    faults: list[Problem] = []
    if earlier:
        with collecting(faults):
            faults += file_problems(earlier, [earlier.live, *earlier.labels.values()])
        if not faults:
            return compare(earlier, prompt, models.model("base", earlier) or head_model, head_model)
        noted.findings.append(no_baseline(prompt.id, faults[0]))
    versions = dict.fromkeys([prompt.live, *prompt.labels.values()])
    heads = (models.variant("head", prompt, name) for name in versions)
    return [Change(None, h, h.version.name == prompt.live, repairs=bool(faults)) for h in heads]


def _schema_excuses(change: Change) -> Iterator[Excuse]:
    """The schema is an expectation too: a looser one passes answers that base's would fail."""
    base, prompt = change.base, change.head.prompt
    had_schema = base and (base.prompt.schema is not None or base.prompt.output.model)
    if base and had_schema and base.aspects["schema"] != change.head.aspects["schema"]:
        yield Excuse(
            kind="changed-case",
            subject=f"{prompt.id}: its output schema",
            reason="edited" if prompt.config.output else "removed",
            path=prompt.schema_path or prompt.config_path,
        )
