"""The audit stage of `diff`: finds the audits that a change affects, and plans their jobs."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.engine.run import Plan, Run
from registry.engine.suite import Suite
from registry.errors import InvalidFiles, Problem, RegistryError, invalid
from registry.features.audit import environment, trust
from registry.features.audit.environment import UnsetVariables
from registry.features.audit.job import AuditJob, command_line, pack_cases, report_entry
from registry.features.audit.suites import SUITE, Audit, audit_in, valid_endpoint
from registry.features.audit.targets import AppSubject
from registry.features.audit.trust import written
from registry.globs import matches_any
from registry.report.shape import Excuse, Finding, Reason, Skipped, Verdict
from registry.settings.types import AuditSettings
from registry.tree.base import Tree, join
from registry.wording import listed

_CHANGED = "new audit"
_TRUST = "review the change and pass --trust-head"
_MERGE_FIRST = "a change may not choose where an audit's requests and tokens are sent"


def verify_names(audit: Audit, catalog: Callable[[], Catalog], tree: Tree | None = None) -> None:
    """Raises RegistryError unless the function and the packs that the suite names are usable."""
    if audit.file.function:
        AppSubject(audit, tree).function()
    if audit.file.packs:
        pack_cases(audit, catalog(), audit.file.packs)


def audit_problems(catalog: Catalog) -> list[Problem]:
    problems: list[Problem] = []
    for entry in catalog.settings.audits:
        try:
            try:
                audit = audit_in(catalog.tree, entry.file)
            except UnsetVariables:
                # A commit hook has no deployment's secrets, so only the syntax can be checked.
                written(catalog.tree, entry.file)
                continue
            verify_names(audit, lambda: catalog, catalog.tree)
        except InvalidFiles as error:
            problems += error.problems
        except RegistryError as error:
            problems.append(Problem(entry.file, None, str(error).removeprefix(f"{entry.file}: ")))
    return problems


def plan_audits(run: Run) -> Plan:
    planned = Plan()
    if run.history is None or run.base is None or run.options.prompts:
        return planned
    paths = set(run.history.changed_paths)
    entries = list(run.policy.audits)
    files = {entry.file for entry in entries}
    # An entry that the change adds may name a file and paths, but not a base endpoint.
    added = [
        e._replace(base_endpoint=None) for e in run.head.settings.audits if e.file not in files
    ]
    reviewed: set[str] = set()
    for entry in (*entries, *added):
        planner = _Planner(run, run.base.tree, entry, planned)
        pins, named = planner.named_files()
        for path in sorted(pins & paths - reviewed):
            from registry.features.audit.pin_changes import review_pins

            reviewed.add(path)
            review_pins(run, run.base.tree, path, planned.known)
        watched = (matches_any(path, entry.paths, run.policy.folder) for path in paths)
        if entry in added or paths & {entry.file, *pins, *named} or any(watched):
            planner.plan(listed_on_base=entry.file in files)
    return planned


@dataclass
class _Planner:
    run: Run
    base: Tree
    entry: AuditSettings
    planned: Plan

    def named_files(self) -> tuple[set[str], set[str]]:
        """The pinned tool lists, and the other files, that either side's suite names."""
        pins: list[object] = []
        others: list[object] = []
        for tree in dict.fromkeys((self.run.trusted.tree, self.run.head.tree)):
            table = trust.table_in(tree, self.entry.file)
            pins += (
                servers.values() if isinstance(servers := table.get("mcp_servers"), dict) else ()
            )
            others += table.get("known_sources_manifest"), str(table.get("function")).split(":")[0]
        return self._paths(pins), self._paths(others)

    def _paths(self, written: list[object]) -> set[str]:
        folder = posixpath.dirname(self.entry.file)
        return {path for name in written if isinstance(name, str) and (path := join(folder, name))}

    def plan(self, listed_on_base: bool) -> None:
        run, path = self.run, self.entry.file
        try:
            if run.trusted is run.head:
                self._plan_own()
            elif listed_on_base and (trusted := self._trusted()):
                self._plan_versions(
                    trust.versions(trusted, run.trusted.tree, self.base, run.head.tree)
                )
            elif trust.needs_trust(run.head.tree, path):
                self._leave_out("inconclusive", f"{path} runs once it is merged: {_MERGE_FIRST}")
            elif run.head.tree.is_file(path) or not listed_on_base:
                self._plan_own()
        except environment.UnsetVariables as error:
            lenient = run.policy.gate.unevaluated == "warn"
            why = f"{path}: {error.problems[0].cause}"
            self._leave_out("inconclusive" if lenient else "error", why)
        except InvalidFiles:
            raise
        except RegistryError as error:
            self._leave_out("error", str(error).rstrip("."))

    def _trusted(self) -> Audit | None:
        try:
            return audit_in(self.run.trusted.tree, self.entry.file)
        except environment.UnsetVariables:
            raise
        except InvalidFiles as error:  # only a warning, so that a fix for it can merge
            first = error.problems[0]
            message = f"The audit is absent or invalid on base: {first.cause}"
            self.planned.known.findings.append(
                Finding(rule="no-baseline", severity="warning", path=first.path, message=message)
            )
            return None

    def _plan_own(self) -> None:
        audit = audit_in(self.run.head.tree, self.entry.file)
        self._add(audit, SUITE, audit.cases, new=self._new_tests(audit))
        self._add_packs(audit)

    def _new_tests(self, audit: Audit) -> set[str]:
        try:
            before = audit_in(self.base, audit.path)
        except InvalidFiles:
            return {case.id for case in audit.cases}
        forms = {before.test_fingerprint(case) for case in before.cases}
        return {case.id for case in audit.cases if audit.test_fingerprint(case) not in forms}

    def _plan_versions(self, found: trust.Versions) -> None:
        path, known = self.entry.file, self.planned.known
        if found.kept.file.mode == "function" and found.kept.variables:
            raise RegistryError(f"{path} would hand variables to the change's code: {_TRUST}")
        self._add(found.kept, SUITE, found.kept.cases)
        self._add_packs(found.kept)
        if found.changed:
            self._add(
                found.changed, _CHANGED, found.changed.cases, {c.id for c in found.changed.cases}
            )
        why = "edited or removed; its form on base still runs"
        known.excuses += [
            Excuse(kind="changed-case", subject=f"{path}: {case.id}", reason=why, path=path)
            for case in found.retired
        ]
        if found.redirected:
            fix = f"Merge it first as a suite of its own, or {_TRUST}"
            self._leave_out(
                "error", f"the new {listed(found.redirected)} of {path}: {_MERGE_FIRST}. {fix}"
            )
        if found.withheld:
            because = "headers and environment variables come from the base branch"
            self._leave_out("inconclusive", f"in {path}, {listed(found.withheld)}: {because}")

    def _add_packs(self, audit: Audit) -> None:
        if audit.file.packs:
            for pack in pack_cases(audit, self.run.trusted, audit.file.packs):
                suite = self._suite(audit, pack.name, pack.cases, "packs")
                self.planned.jobs.append(AuditJob(audit, suite, pack.unplaced))

    def _add(
        self, audit: Audit, name: str, cases: Sequence[Case], new: Collection[str] = ()
    ) -> None:
        self.planned.jobs.append(
            AuditJob(audit, self._suite(audit, name, cases, "normal", new), {})
        )

    def _suite(
        self, audit: Audit, name: str, cases: Sequence[Case], kind: str, new: Collection[str] = ()
    ) -> Suite:
        run, address = self.run, self._base_endpoint(audit)
        head = AppSubject(audit, run.head.tree).target(run.resources)
        base = AppSubject(audit, endpoint=address).target(run.resources) if address else None
        suite = Suite(name, cases, head, strict=True, reproduce=partial(command_line, audit))
        # If both sides are one deployment, comparing them could never block, so use no baseline.
        if base is None or base.fingerprint == head.fingerprint:
            return suite
        screen = run.policy.gate.screen[kind]
        return replace(suite, base=base, strict=False, screen=screen, new=new)

    def _base_endpoint(self, audit: Audit) -> str | None:
        written, settings = self.entry.base_endpoint, self.run.policy.path
        if written is None:
            return None
        if audit.file.mode != "http":
            cause = f"base_endpoint is set, but the mode of {audit.path} is {audit.file.mode}"
            raise invalid(settings, None, cause, "Remove it, or set mode: http.")
        try:
            address = valid_endpoint(environment.expanded(written, settings, whole_file=False))
        except ValueError as error:
            raise invalid(settings, None, f"base_endpoint of {audit.path}: {error}") from error
        environment.mask_address(
            self.run.resources.redactor, address, environment.variables(written)
        )
        return address

    def _leave_out(self, verdict: Verdict, why: str) -> None:
        known = self.planned.known
        known.skipped.append(Skipped(stage="audit", reason=why))
        known.reasons.append(Reason(verdict=verdict, text=f"not evaluated: {why}"))
        known.prompts.append(report_entry(self.entry.file).model_copy(update={"verdict": verdict}))
