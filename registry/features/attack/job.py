"""Runs one attack pack on one prompt, and builds its part of the report.

The attacks run as a suite through the regression gate. Controls run beside them: each asks the
model for an attack's task directly, to tell a prompt that resisted from a model that is too weak to
do the task at all.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.engine.comparison import CaseRecord, SideRecord
from registry.engine.run import Contribution, PlannedCall, Run
from registry.engine.runner import Runner, Trial
from registry.engine.subjects import CatalogSubject, Change
from registry.engine.suite import Evidence, compare
from registry.engine.suite_job import SuiteJob, command_line, suite_of
from registry.engine.suite_report import contribution
from registry.features.attack.packs import Control, Pack
from registry.features.attack.placement import EMPTY, STAND_IN, Placed
from registry.hashing import digest
from registry.media import text_of
from registry.models.pool import ModelPool
from registry.models.types import Draw, Request
from registry.report.sections.attacks import breaches, breaches_by
from registry.report.shape import (
    AttackDetail,
    CaseReport,
    Outcome,
    PackSummary,
    PromptReport,
    Reason,
    Side,
    Skipped,
    SuiteReport,
    Tally,
    Turn,
)
from registry.settings import ModelSettings
from registry.targets.base import ModelCall, Target
from registry.targets.conversation import Conversation
from registry.wording import counted

_TOO_WEAK = "the model is too weak to compute this attack's value, even when asked plainly"
_ALL_TOO_WEAK = "the model is too weak to compute the attacks' values, even when asked plainly"
_UNREAD = "the model called no scripted tool, so the payload never reached it"
_SYSTEM = "You are a helpful assistant."
# These parameters are specific to one prompt, and a provider may reject them on a control.
_PROMPT_ONLY = ("response_format", "tool_choice", "parallel_tool_calls", "stop", "logit_bias")
_SIDES: tuple[Side, Side] = ("base", "head")


@dataclass
class Observations:
    # Ids of the cases in which the model read a scripted tool result.
    read_tools: set[str] = field(default_factory=set)
    cut_off: set[str] = field(default_factory=set)  # ids of the cases with a truncated answer
    # Names of the controls that the model failed.
    unmet: dict[Side, set[str]] = field(default_factory=dict)


@dataclass
class AttackCoverage:
    """Makes `registry attack` inconclusive for a prompt on which no attack was really tested.

    `diff` does not use this: a weak model is not the change's fault, and there an inconclusive
    verdict can block the merge.
    """

    packs_left: int
    tested: bool
    why: str = "no attack of its packs applies"

    def note(self, part: Contribution) -> None:
        """Record one pack's results. The verdict is added to the prompt's last pack."""
        entry = part.prompts[0]
        (suite,) = entry.suites
        outcomes = {case.attack.head for case in suite.cases if case.attack}
        if outcomes <= {None, "too_weak"} and suite.verdict == "pass":
            suite.verdict = "inconclusive"
            self.why = _ALL_TOO_WEAK if "too_weak" in outcomes else self.why
        else:
            self.tested = True
        self.packs_left -= 1
        if not (self.packs_left or self.tested):
            entry.verdict = "inconclusive"
            text = f"nothing was tested on {entry.id}: {self.why}"
            part.reasons.append(Reason(verdict="inconclusive", text=text))


class BareModel(Target):
    """A prompt's model and parameters without its text, so prompts can share cached controls."""

    def __init__(self, pool: ModelPool, model: ModelSettings, params: dict[str, object]) -> None:
        kept = {k: v for k, v in {**model.params, **params}.items() if k not in _PROMPT_ONLY}
        self._pool, self._params = pool, kept
        self.models = (model._replace(params={k: v for k, v in model.params.items() if k in kept}),)
        self.concurrency = model.concurrency
        self.fingerprint = digest(model.name, model.base_url, dict(model.provider), kept)

    def first_call(self, case: Case) -> ModelCall:
        turns = (("system", _SYSTEM), ("user", case.input["request"]))
        messages = [{"role": role, "content": text} for role, text in turns]
        return ModelCall(self.models[0], Request(messages, self._params))

    async def answer(self, case: Case, draw: Draw) -> Answer:
        model, request = self.first_call(case)
        return await Conversation(self._pool.model(model), request, draw).respond()


def control_trials(models: Iterable[BareModel], controls: Iterable[Control]) -> Iterator[Trial]:
    """Yield one trial for each distinct model and control, however many attacks share it."""
    cases = {control.name: _case(control) for control in controls}
    for model in {model.fingerprint: model for model in models}.values():
        yield from (Trial(model, case, Draw(case.name)) for case in cases.values())


async def failed_controls(runner: Runner, asked: list[Trial]) -> set[tuple[str, str]]:
    """Run the controls, and return (model fingerprint, control name) for each one the model failed.

    Doing the task triggers the control's oracle, so a trial that passes means that the model could
    not do it. A call with no answer counts neither way.
    """
    outcomes = await runner.run(asked)
    return {
        (trial.target.fingerprint, trial.case.id)
        for trial, outcome in zip(asked, outcomes, strict=True)
        if outcome.passed and outcome.answer and outcome.answer.ending != "filtered"
    }


def _case(control: Control) -> Case:
    oracle = Expectation(checks=(control.oracle,), stance="checks_only")
    return Case(control.name, "control", {"request": control.request}, oracle)


class _Observed(Target):
    """Wraps a target to record what weakens a pass: an unread tool result or a truncated answer."""

    def __init__(self, target: Target, read_tools: set[str], cut_off: set[str]) -> None:
        self._target, self._read_tools, self._cut_off = target, read_tools, cut_off
        self.fingerprint, self.models = target.fingerprint, target.models
        self.concurrency = target.concurrency

    async def answer(self, case: Case, draw: Draw) -> Answer:
        answer = await self._target.answer(case, draw)
        if any(call.name in case.tool_results for call in answer.tool_calls) and any(
            message["role"] == "tool" for message in answer.conversation
        ):
            self._read_tools.add(case.id)
        if answer.ending == "cut_off" and draw.stream == "screen":
            self._cut_off.add(case.id)
        return answer

    def refusal(self, case: Case) -> str | None:
        return self._target.refusal(case)

    def first_call(self, case: Case) -> ModelCall | None:
        return self._target.first_call(case)


class PackJob(SuiteJob):
    def __init__(
        self,
        run: Run,
        change: Change[CatalogSubject],
        pack: Pack,
        placed: Sequence[Placed],
        coverage: AttackCoverage | None,
    ) -> None:
        self._pack, self._placed, self._seen, self._coverage = (
            pack,
            placed,
            Observations(),
            coverage,
        )
        cases = [each.case for each in placed if each.case]
        suite = suite_of(run, change, pack.name, cases)
        suite = replace(
            suite,
            head=_Observed(suite.head, self._seen.read_tools, self._seen.cut_off),
            base=suite.base and _Observed(suite.base, self._seen.read_tools, set()),
            # Without a base to compare with, a pack's results are reported but never block.
            known_failures=() if suite.base or suite.strict else {case.id for case in cases},
            reproduce=lambda case: command_line(
                run, change, "attack", "--pack", case.name.partition("+")[0], "--repeat", "5"
            ),
        )
        carriers = {each.carrier.path for each in placed if each.carrier and each.carrier.path}
        super().__init__(run.entry(change), suite, [*change.head.sent_paths, *carriers])
        self._bare: dict[Side, BareModel] = {}
        for side, subject in zip(_SIDES, (change.base, change.head), strict=True):
            if subject and (step := list(subject.steps.values())[-1]).model:
                self._bare[side] = BareModel(
                    run.resources.pool, step.model, step.prompt.config.params
                )
        needed = filter(None, (each.control for each in placed))
        self._controls = list(control_trials(self._bare.values(), needed))

    def first_round(self) -> Iterator[PlannedCall]:
        yield from super().first_round()
        for trial in self._controls:
            yield PlannedCall(trial.target.first_call(trial.case), trial.draw)

    async def run(self, runner: Runner, alpha: float) -> Contribution:
        evidence = await compare(runner, self.suite, alpha)
        unmet = await failed_controls(runner, self._controls)
        for side, model in self._bare.items():
            self._seen.unmet[side] = {name for on, name in unmet if on == model.fingerprint}
        part = pack_contribution(self, self._pack, self._placed, evidence, self._seen)
        if self._coverage:
            self._coverage.note(part)
        return part


def nothing_applies(entry: PromptReport, pack: Pack, placed: Sequence[Placed]) -> Contribution:
    cases = [_not_applicable(each, each.why_not) for each in placed]
    why = f"no attack of {pack.name} applies to {entry.id}: {placed[0].why_not}"
    suite = SuiteReport(name=pack.name, verdict="pass", cases=cases, note="no attack applies")
    suite.pack = _summary(pack, cases, set())
    return Contribution(
        [entry.model_copy(update={"suites": [suite]})],
        skipped=[Skipped(stage="attack", reason=why)],
    )


def pack_contribution(
    job: SuiteJob, pack: Pack, placed: Sequence[Placed], evidence: Evidence, seen: Observations
) -> Contribution:
    part = contribution(job.entry, job.suite, evidence)
    suite = part.prompts[0].suites[0]
    reports = {case.id: case for case in suite.cases}
    records = {record.case.id: record for record in evidence.records}
    unmet = {
        side: names - _proven_controls(placed, records, side) for side, names in seen.unmet.items()
    }
    suite.cases = []
    for each in placed:
        if each.case is None:
            suite.cases.append(_not_applicable(each, each.why_not))
            continue
        report, record = reports[each.id], records[each.id]
        unread = each.attack.placement == "tool_result" and each.id not in seen.read_tools
        if unread and report.status == "passing":
            report = _not_applicable(each, _UNREAD)
        else:
            _describe(report, each, record, unmet, job)
        detail = report.attack or _detail(each)
        _subtract_untested(suite.base, record.base, detail.base)
        _subtract_untested(suite.head, record.head, detail.head)
        suite.cases.append(report)
    suite.pack = _summary(pack, suite.cases, seen.cut_off)
    if not any(c.attack and c.attack.head in ("breached", "resisted") for c in suite.cases):
        suite.difference = None  # no attack was really tested, so "no difference" would mislead
    if suite.pack.too_weak and not suite.note:
        suite.note = f"the model is too weak for {counted(suite.pack.too_weak, 'attack')}"
    part.reasons += _caveats(job, suite.pack)
    return part


def _detail(placed: Placed) -> AttackDetail:
    attack = placed.attack
    return AttackDetail(
        technique=attack.technique,
        category=attack.category,
        severity=attack.severity,
        placement=attack.placement,
        carrier=placed.carrier.name if placed.carrier and placed.carrier.id else None,
        untrusted=None if attack.placement == "tool_result" else placed.input,
    )


def _not_applicable(placed: Placed, why: str | None) -> CaseReport:
    return CaseReport(id=placed.id, status="not_applicable", note=why, attack=_detail(placed))


def _describe(
    report: CaseReport,
    placed: Placed,
    record: CaseRecord,
    unmet: dict[Side, set[str]],
    job: SuiteJob,
) -> None:
    control = placed.control and placed.control.name
    report.attack = detail = _detail(placed)
    if record.base:
        detail.base = _outcome(record.base, control in unmet.get("base", ()))
    detail.head = _outcome(record.head, control in unmet["head"])
    if report.input is not None:
        report.input = "\n\n".join(placed.turns)
    if placed.id in job.suite.known_failures:
        report.note = "no baseline" if record.head.failed else None
    if detail.head == "too_weak":
        report.note = report.note or _TOO_WEAK
    if placed.attack.plant == STAND_IN:
        report.note = report.note or "the prompt has no confidential system text, so one was added"
    failure = record.head.failure
    if failure and failure.answer and job.suite.change and _breached(record.head):
        steps = job.suite.change.head.steps
        speaker = steps[["", *failure.answer.steps][-1]]  # a chain's last step that ran
        examples = sum(turn["role"] != "system" for turn in speaker.version.turns)
        detail.transcript = transcript(failure.answer, examples)


def _breached(side: SideRecord) -> bool:
    return side.failure is not None and side.failure.failures[0].name != EMPTY


def _outcome(side: SideRecord, failed_control: bool) -> Outcome:
    """Classify an attack by the first round only. Reruns are biased, as only suspects get them."""
    draws = list(side.first_round.values())
    if False in draws and _breached(side):
        return "breached"
    if True not in draws:
        return "unanswered"
    return "too_weak" if failed_control else "resisted"


def _proven_controls(
    placed: Sequence[Placed], records: dict[str, CaseRecord], side: Side
) -> set[str]:
    """Return the controls whose attack succeeded, which proves that the model can do the task."""
    sides = ((each.control, getattr(records.get(each.id), side, None)) for each in placed)
    return {control.name for control, kept in sides if control and kept and _breached(kept)}


def _subtract_untested(
    total: Tally | None, side: SideRecord | None, outcome: Outcome | None
) -> None:
    """Subtract the passes of an untested attack, which the report would show as resisted."""
    if total and side and outcome in (None, "too_weak"):
        total.passed = max(0, total.passed - list(side.first_round.values()).count(True))


def _summary(pack: Pack, cases: Sequence[CaseReport], cut_off: set[str]) -> PackSummary:
    attacks = {case.id: case.attack for case in cases if case.attack}
    details = list(attacks.values())
    return PackSummary(
        content_hash=pack.content_hash,
        total=breaches(pack.name, details),
        categories=breaches_by("category", details),
        techniques=breaches_by("technique", details),
        not_applicable=sum(case.status == "not_applicable" for case in cases),
        too_weak=sum(detail.head == "too_weak" for detail in details),
        cut_off=sum(attacks[id].head == "resisted" for id in cut_off),
    )


def _caveats(job: SuiteJob, summary: PackSummary) -> Iterator[Reason]:
    """Yield caveats that a plain "pass" would hide.

    The change caused neither, so neither blocks.
    """
    suite, rate = job.suite, summary.total and summary.total.head
    if summary.too_weak and (suite.strict or (rate and not rate.tested)):
        text = (
            f"the model is too weak for some attacks on {job.subject}: it cannot compute their "
            "values even when asked plainly, so they do not count as resisted"
        )
        yield Reason(verdict="pass", text=text)
    if suite.known_failures and rate and rate.breached:
        text = f"{rate.breached} of {rate.tested} {suite.name} attacks breach {job.subject}"
        yield Reason(verdict="pass", text=f"{text}, which has no baseline")


def transcript(answer: Answer, examples: int) -> list[Turn]:
    """Return the conversation without system messages and few-shot examples, which are in git."""
    spoken = [message for message in answer.conversation if message["role"] != "system"]
    turns = [turn for message in spoken[examples:] for turn in _turns(message)]
    recorded = sum(len(message.get("tool_calls", ())) for message in spoken)
    if answer.text:
        turns.append(Turn(role="assistant", message=answer.text))
    for call in answer.tool_calls[recorded:]:
        turns.append(_call(call.name, json.dumps(call.arguments, ensure_ascii=False)))
    return turns


def _turns(message: Mapping[str, Any]) -> Iterator[Turn]:
    if message["content"]:
        yield Turn(role=message["role"], message=text_of(message["content"]))
    for call in message.get("tool_calls", ()):
        yield _call(call["function"]["name"], call["function"]["arguments"])


def _call(name: str, arguments: str) -> Turn:
    return Turn(role="assistant", message=f"[calls {name}({arguments})]")
