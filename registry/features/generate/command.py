"""`registry generate`: drafts cases for a prompt's untested lines, and saves those it can prove."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from registry import jsonfile
from registry.engine.asking import ROLE as JUDGE
from registry.engine.graders import answer_graders, answer_text
from registry.engine.run import WRITER, Contribution, FollowUp, PlannedCall, Run
from registry.engine.runner import Runner, together
from registry.engine.subjects import Change, PromptSubject
from registry.engine.suite_report import shown_input
from registry.engine.trust import named_model
from registry.errors import RegistryError
from registry.features.generate.drafts import BadDraft, CaseFolder, Draft
from registry.features.generate.proving import PASSES_NEEDED, Trialled, prove
from registry.features.generate.writer import DRAFTS_FOR_A_LINE, Offer, Writer, batches
from registry.features.lines.measuring import Meter, untested_line
from registry.features.lines.mutants import Tester, is_out_of_budget
from registry.features.lines.search import CONFIRMING_PAIRS
from registry.features.lines.units import Unit, all_units
from registry.redaction import MASK
from registry.report.shape import (
    DRAFTED,
    CaseReport,
    LineReport,
    Reason,
    Sample,
    SuiteReport,
    worst,
)
from registry.wording import counted, listed

_SAMPLES_OF_A_PROOF = 2 + CONFIRMING_PAIRS + PASSES_NEEDED


class Generate(FollowUp):
    label = "untested lines"

    def __init__(self, run: Run, change: Change[PromptSubject]) -> None:
        self._run, self._head, self.entry = run, change.head, run.entry(change)
        name = run.options.writer
        if not (model := named_model(name, run.policy) if name else run.policy.models.get(WRITER)):
            raise RegistryError(
                f"generate needs a model to write the cases. Add [models.{WRITER}] to "
                f"{run.location.config}, or name one for this run: --writer default"
            )
        change.head.target(run.resources)  # refuses a missing model before the writer is paid
        self._meter = Meter(run, change.head, self._chosen_units())
        self._writer = Writer(run, model, change.head)
        self._folder = CaseFolder(run.location.root, change.head)
        self.models = [*self._meter.models, *filter(None, (model, change.head.model))]
        self._saved: Counter[Unit] = Counter()

    def _chosen_units(self) -> list[Unit]:
        wanted = self._run.options.lines
        units = [unit for unit in all_units(self._head.version) if unit.testable]
        if not units:
            raise RegistryError(f"{self.subject} has no lines of text to write cases for.")
        for number in set(wanted).difference(unit.line for unit in units):
            known = listed(dict.fromkeys(str(unit.line) for unit in units), 20)
            raise RegistryError(f"--line {number}: {self.subject} has text on lines {known}.")
        return [unit for unit in units if not wanted or unit.line in wanted]

    def first_round(self) -> Iterator[PlannedCall]:
        yield from self._meter.expected_calls()
        lines = [untested_line(unit) for unit in self._meter.units]
        yield from self._writer.expected_calls(lines, _SAMPLES_OF_A_PROOF)

    async def after_gate(self, runner: Runner, earlier: Sequence[Contribution]) -> Contribution:
        found = await self._meter.measure(runner)
        lines = dict(zip(self._meter.units, found.lines, strict=True))
        wanted = {
            unit: line
            for unit, line in lines.items()
            if line.status != "tested" and not self._folder.tests_opposite_of(unit.text)
        }
        cases: list[CaseReport] = []
        stop = found.error or next(iter(runner.stops), None)
        for batch in batches(list(wanted.values())):
            try:
                offers = [] if stop else await self._writer.offers(batch)
            except RegistryError as error:
                offers, stop = [], str(error)
            trials = await together([self._try(runner, offer, wanted) for offer in offers])
            cases += [self._settle(*pair, wanted) for pair in zip(offers, trials, strict=True)]
            stop = stop or next(iter(runner.stops), None)
        reasons = list(self._reasons(len(wanted), cases, stop))
        entry = self.entry.model_copy()
        entry.verdict, entry.lines = worst(reason.verdict for reason in reasons), found.lines
        entry.suites = [SuiteReport(name=DRAFTED, verdict="pass", cases=cases)] if cases else []
        return Contribution([entry], reasons)

    async def _try(self, runner: Runner, offer: Offer, wanted: dict[Unit, LineReport]) -> Trialled:
        if not (offer.case and offer.draft):
            return Trialled(offer.fault or "")
        if known := self._folder.duplicate_of(offer.case):
            return Trialled(f"it is already the case {known}")
        graders = answer_graders(self._run, self._head.prompt, [offer.case])
        meant = next((unit for unit, line in wanted.items() if line is offer.line), None)
        tester = Tester(self._head, offer.case, graders)
        return await prove(self._run, runner, tester, list(wanted), meant, offer.draft.opposite)

    def _settle(self, offer: Offer, trial: Trialled, wanted: dict[Unit, LineReport]) -> CaseReport:
        """Saves the case if it is proved."""
        draft, case = offer.draft, offer.case
        report = CaseReport(id=offer.id, status="not_applicable", note=trial.why)
        report.written_for = offer.line.text if offer.line else None
        report.input = shown_input(case) if case else None
        if not trial.answered:
            report.status = "error"
        elif trial.failure and trial.failure.answer:
            failures = trial.failure.failures
            sample = Sample(side="head", answer=answer_text(trial.failure.answer))
            sample.failed_checks = [result.name for result in failures]
            sample.details = [result.message for result in failures]
            report.status, report.samples = "failing", [sample]
            report.keep = keep_command(self._run, self._head, draft) if draft else None
        elif trial.units and self._saved[trial.units[0]] >= DRAFTS_FOR_A_LINE:
            report.note = f"its line already has {DRAFTS_FOR_A_LINE} new cases"
        elif trial.units and draft and case:
            self._saved.update(trial.units)
            draft = replace(draft, rule="\n".join(unit.text for unit in trial.units))
            meta = {"opposite": trial.opposite, "writer": self._writer.model.name}
            tested_on = f", on {self._head.model.name}" if self._head.model else ""
            report.id, report.path = self._folder.save(
                draft, case, **meta, proof=trial.why + tested_on
            )
            report.status, report.written_for = "passing", draft.rule
            for line in () if trial.opposite else (wanted[unit] for unit in trial.units):
                line.status, line.cases, line.note = "tested", [*line.cases, report.id], None
        return report

    def _reasons(
        self, wanted: int, cases: Sequence[CaseReport], stop: str | None
    ) -> Iterator[Reason]:
        saved, where = sum(bool(case.path) for case in cases), self.subject
        done = f"saved {counted(saved, 'case')} for {len(self._saved):,} of the "
        done += f"{counted(wanted, 'untested line')} of {where}"
        if stop:
            text = f"{done if saved else f'no case was saved for {where}'}: {stop}"
            yield Reason(verdict="inconclusive" if is_out_of_budget(stop) else "error", text=text)
        elif not wanted:
            yield Reason(verdict="pass", text=f"each line of {where} already has a case")
        elif saved:
            yield Reason(verdict="pass", text=done)
        else:
            why = f"none of {counted(len(cases), 'draft')} was proved"
            why = why if cases else "the writer offered none"
            yield Reason(verdict="inconclusive", text=f"no case was saved for {where}: {why}")


def keep_command(run: Run, head: PromptSubject, draft: Draft) -> str:
    """It holds the whole case, so it works on a machine that has neither the report nor a cache."""
    config = run.location.config
    elsewhere = ["--config", config] if config != "registry.toml" else []
    return shlex.join(["registry", "generate", head.id, *elsewhere, "--keep", draft.as_json()])


def keep(run: Run, written: str) -> str:
    """`--keep`: saves a case that a report showed, with no call. Returns what to tell the user."""
    head = run.prompt_changes[0].head
    try:
        draft = Draft.of(jsonfile.parse(written, "--keep", "Copy the whole command again."))
        case = draft.as_case(head, draft.stem, has_judge=JUDGE in run.policy.models)
    except BadDraft as error:
        raise RegistryError(f"--keep: this case cannot be saved, because {error}.") from error
    if MASK in f"{draft.input}{draft.checks}{draft.expected}":
        raise RegistryError(f"--keep: the report masked a secret here. Replace {MASK} with it.")
    folder = CaseFolder(run.location.root, head)
    if known := folder.duplicate_of(case):
        return f"This is already the case {known} of {head.id}."
    id, path = folder.save(draft, case)
    return f"Saved {path}. To run it: registry test {head.id} --case {draft.kind}/{id} --repeat 5"
