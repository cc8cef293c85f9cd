"""Asks the writer model for cases that test some lines of a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from registry.catalog.cases import Case
from registry.checks.extraction import extract_json
from registry.checks.fields import as_json
from registry.engine.asking import ROLE as JUDGE
from registry.engine.asking import BadReply, ask_json, fenced, lower_keys
from registry.engine.run import PlannedCall, Run
from registry.engine.subjects import PromptSubject
from registry.features.generate.drafts import BadDraft, Draft, identity, input_names
from registry.features.lines.measuring import absent_key
from registry.models.types import CallFailed, Draw, Request
from registry.report.shape import LineReport
from registry.settings import ModelSettings
from registry.targets.base import ModelCall
from registry.wording import shortened

PROMPT = "writers/draft-cases"
LINES_IN_A_REQUEST, DRAFTS_FOR_A_LINE = 5, 2
_MOST_IN_A_REPLY = 20  # a writer may offer more than it was asked for
_EXAMPLES, _EXAMPLE_LENGTH = 2, 1500


@dataclass(frozen=True)
class Offer:
    """One entry of the writer's reply: a case that can run, or why it is none."""

    id: str
    line: LineReport | None  # the one that the writer says it is for
    draft: Draft | None = None
    case: Case | None = None
    fault: str | None = None


def batches(lines: Sequence[LineReport]) -> list[Sequence[LineReport]]:
    return [lines[n : n + LINES_IN_A_REQUEST] for n in range(0, len(lines), LINES_IN_A_REQUEST)]


class Writer:
    """Its model and its prompt come from the trusted side, so a change cannot steer its tests."""

    def __init__(self, run: Run, model: ModelSettings, head: PromptSubject) -> None:
        self._run, self.model, self._head = run, model, head
        self._has_judge = JUDGE in run.policy.models
        self._ids: set[str] = set()
        self._offered: set[str] = set()

    async def offers(self, lines: Sequence[LineReport]) -> list[Offer]:
        """Raises RegistryError, with the cause, if the writer cannot be asked or says nonsense."""
        if absent := absent_key(self._run, [self.model]):
            raise CallFailed(absent)
        model = self._run.resources.pool.model(self.model)
        entries = await ask_json(model, self.request(lines), Draw(PROMPT), _entries, wanted="cases")
        return [self._offer(entry, lines) for entry in entries[:_MOST_IN_A_REPLY]]

    def expected_calls(self, lines: Sequence[LineReport], samples: int) -> Iterator[PlannedCall]:
        """For `--plan`, where each draft will be sampled this often."""
        head = self._head
        like_a_case = Request([{"role": "user", "content": "".join(head.version.texts)}])
        sample = PlannedCall(head.model and ModelCall(head.model, like_a_case), Draw(PROMPT))
        for batch in batches(lines):
            yield PlannedCall(ModelCall(self.model, self.request(batch)), Draw(PROMPT))
            yield from [sample] * (len(batch) * DRAFTS_FOR_A_LINE * samples)

    def request(self, lines: Sequence[LineReport]) -> Request:
        """Raises InvalidFiles if the repository's own writer prompt does not render."""
        head, version = self._head, self._head.version
        prompt = self._run.trusted.own_or_builtin(PROMPT)
        parts = [f"[{name}]\n{excerpt.text.strip()}" for name, excerpt in version.excerpts.items()]
        if version.user_input:
            parts.append(f"[user]\n{{{{ {version.user_input} }}}}")
        extras = {"output schema": head.prompt.schema, "tools": head.prompt.tools}
        parts += [f"[{name}]\n{as_json(data)}" for name, data in extras.items() if data]
        inputs = (as_json(_without_media(case, head)) for case in head.cases[:_EXAMPLES])
        material = {
            "prompt": "\n\n".join(parts),
            "inputs": as_json([name for name in input_names(version) if name not in version.media]),
            "examples": "\n".join(shortened(text, _EXAMPLE_LENGTH) for text in inputs),
            "lines": "\n".join(as_json(_rule(n, line)) for n, line in enumerate(lines, 1)),
        }
        mask = self._run.resources.redactor.text
        variables: dict[str, Any] = {k: text and fenced(mask(text)) for k, text in material.items()}
        variables |= {"has_judge": self._has_judge, "has_tools": bool(head.prompt.tools)}
        return Request(prompt.version(prompt.live).render(variables), prompt.params)

    def _offer(self, entry: Any, lines: Sequence[LineReport]) -> Offer:
        numbered = {str(n): line for n, line in enumerate(lines, 1)}
        stated = numbered.get(str(lower_keys(entry).get("rule")))
        line = lines[0] if len(lines) == 1 else stated
        try:
            draft = replace(Draft.of(entry), rule=line.text if line else "")
        except BadDraft as error:
            return Offer(self._new_id("draft"), line, fault=str(error))
        # Unless the writer says which rule it is for, only its input tells it from the others.
        id = self._new_id((draft if stated else replace(draft, rule="")).stem)
        try:
            case = draft.as_case(self._head, id, has_judge=self._has_judge)
        except BadDraft as error:
            return Offer(id, line, draft, fault=str(error))
        if identity(case) in self._offered:
            return Offer(id, line, draft, fault="it repeats another draft")
        self._offered.add(identity(case))
        return Offer(id, line, draft, case)

    def _new_id(self, stem: str) -> str:
        numbered = (f"{stem}-{n}" for n in range(2, len(self._ids) + 3))
        id = next(id for id in (stem, *numbered) if id not in self._ids)
        self._ids.add(id)
        return id


def _entries(reply: str) -> list[Any]:
    data = extract_json(reply)
    entries = data if isinstance(data, list) else lower_keys(data).get("cases")
    if not isinstance(entries, list) or (entries and not any(map(lower_keys, entries))):
        raise BadReply('it is not an object with a list of objects under "cases"')
    return entries


def _rule(number: int, line: LineReport) -> dict[str, object]:
    rule: dict[str, object] = {"rule": number, "text": line.text}
    if line.change == "deleted":
        rule["deleted"] = True
    return {**rule, "was": line.was} if line.was else rule


def _without_media(case: Case, head: PromptSubject) -> dict[str, Any]:
    return {name: value for name, value in case.input.items() if name not in head.version.media}
