"""Cases and packs that reached BASE after the branch began. Once merged, head must pass them."""

from dataclasses import replace

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chain_validation import input_faults
from registry.catalog.chains import ChainFolder, find_chain
from registry.catalog.prompts import PromptFolder
from registry.catalog.validation import fits
from registry.engine.run import Run
from registry.engine.subjects import CatalogSubject, Change, PromptSubject
from registry.errors import collecting
from registry.report.shape import Reason
from registry.wording import counted, listed

NEWER = "+newer"  # ends the id of BASE's form of a case that the branch has in another form


def with_merged_cases(run: Run, tip: Catalog) -> Run:
    return replace(run, changes=[_extended(run, change, tip) for change in run.changes])


def _extended(run: Run, change: Change[CatalogSubject], tip: Catalog) -> Change[CatalogSubject]:
    base, head = change.base, change.head
    if base is None or not change.behaviour_changed or not (files := _files_at(tip, base)):
        return change
    known = {(case.suite, case.fingerprint()) for case in (*base.cases, *head.cases)}
    merged = [case for case in files.cases if (case.suite, case.fingerprint()) not in known]
    # One that the branch's base cannot run either needs BASE's newer prompt, not this change.
    lost = [case.name for case in merged if _takes(base, case) and not _takes(head, case)]
    if lost and not change.exempt:
        text = (
            f"{head.id} cannot run {counted(len(lost), 'case')} that the base branch has gained "
            f"({listed(lost)}). Merge that branch into this one, and update them"
        )
        run.noted.reasons.append(Reason(verdict="inconclusive", text=text))
    taken = {case.name for case in head.cases}
    runnable = [
        replace(case, id=case.id + NEWER) if case.name in taken else case
        for case in merged
        if _takes(head, case)
    ]
    return replace(change, merged_since=runnable, on_tip=files)


def _files_at(tip: Catalog, subject: CatalogSubject) -> PromptFolder | ChainFolder | None:
    with collecting([]):  # what is invalid on BASE is not this change's fault
        files = tip.find(subject.id) if subject.kind == "prompt" else find_chain(tip, subject.id)
        _ = files and files.cases
        return files
    return None


def _takes(subject: CatalogSubject, case: Case) -> bool:
    if isinstance(subject, PromptSubject):
        return fits(subject.version, case)
    return not any(input_faults(subject.chain.steps, case))
