"""The pytest plugin's collectors, which make one test for each case of a prompt or a chain."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from registry.api.running import run_cases
from registry.catalog.cases import SUITES, Case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import chain_ids
from registry.catalog.lookup import select
from registry.engine.run import Options, Run
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.report.sections.cases import shown_sample, what_failed
from registry.report.shape import Report
from registry.tree.location import locate


class CaseCollection:
    def __init__(self, config: pytest.Config) -> None:
        chosen = config.option
        if chosen.registry_repeat < 1:
            raise pytest.UsageError("--registry-repeat must be at least 1")
        options = Options(
            "test",
            model=chosen.registry_model,
            no_cache=chosen.registry_no_cache,
            allow_code=chosen.registry_allow_code,
        )
        try:
            location = locate(config=chosen.registry_config and Path(chosen.registry_config))
            self._run = Run.of(location, options, Catalog.of_work_tree(location))
            self._ids = [*self._run.head.ids, *chain_ids(self._run.head)]
        except RegistryError as error:
            raise pytest.UsageError(for_terminal(str(error))) from error
        if not self._ids:
            raise pytest.UsageError(f"--registry found no prompts from {location.root}")
        for suite in SUITES:
            config.addinivalue_line("markers", f"registry_{suite}: one of the {suite} cases")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Add the cases to the session, where `testpaths` and `norecursedirs` cannot hide them."""
        report = yield
        if isinstance(collector, pytest.Session):
            report.result += [
                CaseCollector.from_parent(collector, name=id, nodeid=id, run=self._run)
                for id in self._ids
            ]
        return report


class CaseCollector(pytest.Collector):
    """Collects the cases of a prompt's live version, or of a chain."""

    def __init__(self, *, run: Run, **node: Any) -> None:
        super().__init__(**node)
        self._run = run
        self._whole: Report | None = None

    def collect(self) -> Iterator["CaseTest"]:
        try:
            cases = select(self._run.head, self.name)[0].cases
        except RegistryError as error:
            raise self.CollectError(for_terminal(str(error))) from error
        for case in cases:
            path = self._run.location.root / (case.path or "")
            test = CaseTest.from_parent(self, name=case.name, path=path, case=case)
            test.add_marker(f"registry_{case.suite}")
            yield test

    def report_on(self, case: Case) -> Report:
        """Run all selected cases together, or only this one when xdist is distributing them."""
        if hasattr(self.config, "workerinput"):
            return self._evaluate([case.name])
        if self._whole is None:
            self._whole = self._evaluate([t.name for t in self.session.items if t.parent is self])
        return self._whole

    def _evaluate(self, cases: list[str]) -> Report:
        return run_cases(self._run, self.name, cases, self.config.option.registry_repeat)


class CaseTest(pytest.Item):
    def __init__(self, *, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self._case = case

    def setup(self) -> None:
        """Call the model here, so that a missing answer is a pytest error and not a failure."""
        assert isinstance(self.parent, CaseCollector)
        try:
            report = self.parent.report_on(self._case)
        except RegistryError as error:
            raise pytest.fail.Exception(for_terminal(str(error)), pytrace=False) from None
        suites = (s for p in report.prompts for s in p.suites if s.name == self._case.suite)
        found = next((c for suite in suites for c in suite.cases if c.id == self._case.id), None)
        if found is None or found.head is None:
            pytest.fail(for_terminal(report.headline), pytrace=False)
        self._result, self._tally = found, found.head
        if self._tally.errors and not self._tally.failed:
            why = next(sample.error for sample in found.samples if sample.error)
            pytest.fail(for_terminal(f"no answer: {why}"), pytrace=False)

    def runtest(self) -> None:
        sample = shown_sample(self._result, "head")
        if not (self._tally.failed and sample):
            return
        if not self._result.blocks:
            pytest.xfail(self._result.note or "intentionally vulnerable")
        counts = f"{self._tally.failed} of {self._tally.failed + self._tally.passed} samples failed"
        text = f"{counts}: {what_failed(sample)}\nAnswer: {sample.answer}"
        pytest.fail(for_terminal(text), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.line or 1) - 1, self.nodeid
