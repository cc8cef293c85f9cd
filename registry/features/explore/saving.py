"""The files that `registry explore` writes: failures as cases, and proposed dimensions."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ConvertError

from registry import atomic
from registry.catalog.attachments import as_written
from registry.catalog.cases import Case
from registry.checks.expectation import Checks
from registry.features.explore.command import Exploration
from registry.features.explore.dimensions import DimensionFile
from registry.features.explore.spec import SAVED_PREFIX, Found
from registry.hashing import digest
from registry.redaction import Redactor
from registry.report.shape import Failure

_SAVED = 5


def save_failures(
    exploration: Exploration, found: Sequence[Found], mildest: Sequence[Failure]
) -> list[Path]:
    """Write the mildest mutated failures.

    A file is named after its content, so saving again adds nothing and overwrites no edit.
    """
    cases = {each.failure.trial: each.case for each in found}
    paths = []
    folder = Path(
        os.path.relpath(exploration.case_folder / "normal", exploration.run.location.root)
    )
    for failure in [each for each in mildest if any(each.at.values())][:_SAVED]:
        case = cases[failure.trial]
        if case.expectation.promptfoo:  # a case file cannot hold its assertions
            continue
        origin = re.sub(r"[^\w-]+", "-", case.id.removeprefix(SAVED_PREFIX))[:60]
        stem = f"{SAVED_PREFIX}{origin}-{digest(case.input)[:8]}"
        tables = as_written(_tables(case, exploration.shared_checks), folder.as_posix())
        tables = Redactor(exploration.secrets).data(tables)
        tables["meta"] = {"origin": case.id, "strengths": failure.at}
        try:
            suffix, text = ".toml", tomlkit.dumps(tables)
        except ConvertError:  # TOML has no null
            suffix, text = ".jsonl", json.dumps({"id": stem, **tables}, default=str) + "\n"
        paths.append(exploration.case_folder / "normal" / (stem + suffix))
        if not paths[-1].exists():
            atomic.write(paths[-1], text)
    return paths


def _tables(case: Case, shared: Checks | None) -> dict[str, Any]:
    """Without `shared`, which the prompt adds to every case anyway."""
    expectation = case.expectation
    checks: dict[str, Any] = {}
    for table in reversed(expectation.checks):
        if table is not shared:
            checks |= table.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    tables = {
        "approved_tools": list(case.approved_tools),
        "input": dict(case.input),
        "expected": dict(expectation.expected),
        "attack_target": dict(expectation.attack_target),
        "checks": checks,
        "history": list(case.history),
        "follow_ups": list(case.follow_ups),
        "tool_results": dict(case.tool_results),
    }
    return {name: table for name, table in tables.items() if table}


def save_dimensions(proposed: Mapping[str, DimensionFile], folder: Path) -> list[Path]:
    paths = []
    for name, file in proposed.items():
        levels = tomlkit.item(list(file.levels.values())).multiline(True)
        fields = {"description": file.description, "instruction": file.instruction}
        header = "# Proposed by a model. Check that it leaves the right answer unchanged.\n"
        paths.append(folder / f"{name}.toml")
        atomic.write(paths[-1], header + tomlkit.dumps({**fields, "levels": levels}))
    return paths
