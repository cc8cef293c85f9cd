"""`registry compare`: one prompt on several models, each put through the gate against the first."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from registry.catalog.catalog import Catalog
from registry.engine.pipeline import execute_jobs, schedule
from registry.engine.run import Options, Run, Warn
from registry.engine.runner import Progress, Runner, together
from registry.engine.sides import one_side
from registry.engine.subjects import Change
from registry.errors import RegistryError
from registry.features.compare.table import comparison_report
from registry.report.shape import Report, Revision
from registry.settings.types import MaxGrowth
from registry.tree.location import Location

STAGES = ("replay", "attack", "prefer")


def comparison_runs(location: Location, options: Options, names: Sequence[str]) -> list[Run]:
    """One run for each model after the first, with the first as its base."""
    if len(names) < 2:
        raise RegistryError("Name two or more models, as in: --model default --model next")
    catalog = Catalog.of_work_tree(location)
    gate = catalog.settings.gate
    # The runs share the false-block budget. A dearer model is a row of the table, not a regression.
    gate = gate._replace(
        false_block_rate=gate.false_block_rate / (len(names) - 1), max_growth=MaxGrowth()
    )
    catalog = Catalog(catalog.tree, catalog.settings._replace(gate=gate))
    sides = [one_side(location, replace(options, model=name), catalog) for name in names]
    subjects = [change.head for run in sides for change in run.changes[-1:]]
    if not any(subject.cases for subject in subjects):
        raise RegistryError(f"{subjects[0].id} has no cases to compare the models on.")
    fingerprints = [subject.fingerprint for subject in subjects]
    for position, fingerprint in enumerate(fingerprints):
        if (earlier := fingerprints.index(fingerprint)) < position:
            raise RegistryError(
                f"'{names[earlier]}' and '{names[position]}' are the same model with the same "
                "parameters. Leave one out."
            )
    return [
        replace(
            run,
            changes=[Change(subjects[0], subject)],
            base=catalog,
            base_revision=Revision(ref=names[0], commit=None),
        )
        for run, subject in zip(sides[1:], subjects[1:], strict=True)
    ]


def compare(runs: Sequence[Run], names: Sequence[str], warn: Warn, progress: Progress) -> Report:
    return asyncio.run(_compare(runs, names, warn, progress))


async def _compare(
    runs: Sequence[Run], names: Sequence[str], warn: Warn, progress: Progress
) -> Report:
    async with runs[0].opened(warn) as first:  # one cache, and one limit on calls and cost
        opened = [run.sharing(first) for run in runs]
        results = await together(
            [execute_jobs(run, schedule(run), Runner(progress), follow_up=False) for run in opened]
        )
        return comparison_report(first, names, [report for report, _ in results])
