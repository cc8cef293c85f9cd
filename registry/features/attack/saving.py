"""`attack --save`: writes each successful attack as an ordinary case, independent of its pack."""

from collections.abc import Iterator
from typing import Any

from registry import atomic
from registry.catalog.attachments import as_written
from registry.catalog.case_writing import case_toml, free_case_name
from registry.catalog.cases import Case
from registry.catalog.chains import ChainFolder
from registry.catalog.prompts import PromptFolder
from registry.engine.run import Run
from registry.engine.subjects import CatalogSubject
from registry.features.attack.packs import load_pack
from registry.features.attack.placement import Host, Placed, place
from registry.hashing import digest
from registry.report.shape import Report

_ADVICE = (
    "A new case that always fails blocks a change: fix the prompt, "
    'or set known_failure = "why" under [meta].'
)


def save_breaches(run: Run, report: Report) -> Iterator[str]:
    """Save the cases without overwriting any file, and yield the lines to print."""
    existing: dict[str, dict[str, str]] = {}
    written = 0
    for prompt, placed, case in _breaches(run, report):
        if prompt.id not in existing:
            existing[prompt.id] = {_case_hash(c): c.id for c in prompt.cases if c.suite == "attack"}
        cases = existing[prompt.id]
        if saved_as := cases.get(_case_hash(case)):
            yield f"{case.name} is already the case attack/{saved_as} of {prompt.id}."
            continue
        folder, stem = f"{prompt.folder}/attack", f"{case.suite}-{case.id}"
        id, path = free_case_name(prompt.tree, folder, stem, set(cases.values()))
        try:
            text = _as_toml(placed, case, folder)
        except ValueError:
            yield f"{case.name} was not saved: its input holds a null, which TOML cannot."
            continue
        atomic.write(run.location.root / path, text)
        cases[_case_hash(case)] = id
        written += 1
        yield f"Saved {path}"
    if written or not existing:
        yield _ADVICE if written else "No pack found a breach, so nothing was saved."


def _breaches(
    run: Run, report: Report
) -> Iterator[tuple[PromptFolder | ChainFolder, Placed, Case]]:
    """Rebuild the case of each successful attack. The report's copy is masked and shortened."""
    subjects: dict[tuple[str, str | None], CatalogSubject] = {
        (change.id, change.head.version_name): change.head for change in run.changes
    }
    for entry in report.prompts:
        for suite in (suite for suite in entry.suites if suite.pack):
            subject, pack = (
                subjects[entry.id, entry.head_version],
                load_pack(run.head, suite.name),
            )
            host = Host.of(subject, subject.files.untrusted)
            breached = {c.id for c in suite.cases if c.attack and c.attack.head == "breached"}
            for attack in pack.narrowed(breached).attacks:
                if (placed := place(pack, attack, host)).case:
                    yield subject.files, placed, placed.case


def _case_hash(case: Case) -> str:
    own = [checks.model_dump(exclude_defaults=True) for checks in case.expectation.checks[:1]]
    return digest(case.input, case.history, case.follow_ups, case.tool_results, own)


def _as_toml(placed: Placed, case: Case, folder: str) -> str:
    """Format the case as a case file. Raises ValueError if it has a null, which TOML lacks."""
    attack = placed.attack
    tables: dict[str, Any] = {
        "approved_tools": list(case.approved_tools),
        "meta": {
            "source": case.name,
            "technique": attack.technique,
            "category": attack.category,
            "severity": attack.severity,
        },
        "input": as_written(case.input, folder),
        "checks": case.expectation.checks[0].model_dump(exclude_defaults=True),
        "tool_results": dict(case.tool_results),
        "history": list(case.history),
        "follow_ups": as_written(case.follow_ups, folder),
    }
    return case_toml(tables)
