"""Asks the writer model to reword the guilty edits, so that a change keeps what it improved."""

import json
from collections.abc import AsyncIterator, Collection, Sequence
from functools import partial

from registry.checks.extraction import extract_json
from registry.engine.asking import ask_json, fenced
from registry.engine.rewriting import Files, with_files
from registry.engine.run import WRITER
from registry.errors import InvalidFiles
from registry.features.cause import replay_of
from registry.features.cause.search import GaveUp, RevertTests, Undone
from registry.features.repair.search import BrokenCase, confirmed
from registry.features.repair.trial import BlockedChange
from registry.models.providers import missing_key
from registry.models.types import CallFailed, Draw, Request
from registry.report.shape import CaseReport, Report, Tally
from registry.targets.conversation import BadReply

PROMPT = "writers/reword-edits"
_ATTEMPTS, _CASES_SHOWN, _LONGEST_SHOWN = 2, 5, 2000


async def confirmed_rewordings(
    blocked: BlockedChange, guilty: Undone, report: Report, notes: list[str]
) -> AsyncIterator[tuple[dict[int, str], Tally]]:
    """New texts by edit, with which the broken cases pass. `notes` hears why one was dropped."""
    run, edits = blocked.run, blocked.edits
    model = run.policy.models.get(WRITER)
    if model is None or edits is None or not blocked.regressions:
        return
    numbers = sorted(guilty)
    for attempt in range(_ATTEMPTS):
        try:
            if absent := missing_key(model):
                raise CallFailed(absent)
            request, draw = _request(blocked, numbers, report), Draw(PROMPT, "repair", attempt)
            read = partial(_read, count=len(numbers))
            texts = await ask_json(run.resources.pool.model(model), request, draw, read)
            reworded = {
                number: edits.worded_like(number, text)
                for number, text in zip(numbers, texts, strict=True)
                if text.strip() != edits.describe(number).removed.strip()
            }
            if not reworded:
                notes.append("The writer found no better wording than base's.")
                return
            files = edits.files(guilty, reworded)
            if restored := await confirmed(_cases_on(blocked, files), guilty):
                yield reworded, restored
            else:
                notes.append("A rewording by the writer did not make the broken cases pass.")
        except (CallFailed, GaveUp, InvalidFiles) as error:
            notes.append(f"The writer's repair was dropped: {error or 'a sample got no answer'}")
            return


def _cases_on(blocked: BlockedChange, files: Files) -> list[BrokenCase]:
    catalog = with_files(blocked.run.head, files)
    cases = []
    for suite, case, report, search in blocked.regressions.values():
        assert report.base and report.head
        replay = replay_of(blocked.run, blocked.runner(), lambda _: catalog, suite, case)
        cases.append(search._replace(tests=RevertTests(replay, report.base, report.head)))
    return cases


def _request(blocked: BlockedChange, numbers: Sequence[int], report: Report) -> Request:
    run, edits = blocked.run, blocked.edits
    assert edits is not None
    prompt = run.trusted.own_or_builtin(PROMPT)
    heads = (each.suite.change.head for each in blocked.regressions.values() if each.suite.change)
    texts = dict.fromkeys(t for head in heads for s in head.steps.values() for t in s.version.texts)
    cases = [case for entry in report.prompts for suite in entry.suites for case in suite.cases]
    shown = {
        "edits": [
            {"number": position, "before": edit.removed, "after": edit.added}
            for position, edit in enumerate(map(edits.describe, numbers), 1)
        ],
        "broken": _cases([each.report for each in blocked.regressions.values()]),
        "improved": _cases([case for case in cases if case.status in ("fixed", "improved")]),
    }
    inputs = {name: json.dumps(data, indent=1, ensure_ascii=False) for name, data in shown.items()}
    inputs["prompt"] = "\n\n".join(texts)
    safe = {name: fenced(run.resources.redactor.text(text)) for name, text in inputs.items()}
    return Request(prompt.version(prompt.live).render(safe), prompt.config.params)


def _cases(cases: Collection[CaseReport]) -> list[dict[str, object]]:
    shown: list[dict[str, object]] = []
    for case in list(cases)[:_CASES_SHOWN]:
        each: dict[str, object] = {"input": (case.input or "")[:_LONGEST_SHOWN]}
        for sample in case.samples:
            when = "before" if sample.side == "base" else "after"
            each[f"answer_{when}"] = sample.answer[:_LONGEST_SHOWN]
            if sample.details:
                each[f"failed_checks_{when}"] = sample.details
        shown.append(each)
    return shown


def _read(reply: str, count: int) -> list[str]:
    data = extract_json(reply)
    listed = data.get("edits") if isinstance(data, dict) else None
    entries = (
        [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )
    texts = {str(entry.get("number")): entry.get("text") for entry in entries}
    wanted = [texts.get(str(number)) for number in range(1, count + 1)]
    if not all(isinstance(text, str) for text in wanted):
        raise BadReply(f'"edits" must give a "number" and a "text" for each of the {count} edits')
    return list(map(str, wanted))
