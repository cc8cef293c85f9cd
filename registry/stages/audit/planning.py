"""The audit stage of `diff`: which audits a change calls for, and their jobs."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from registry.catalog.audits import environment
from registry.catalog.audits.shapes import valid_endpoint
from registry.catalog.audits.suites import SUITE, Audit, audit_in
from registry.catalog.cases import Case
from registry.errors import InvalidFiles, RegistryError, invalid
from registry.globs import matches_any
from registry.report.shape.common import Excuse, Finding, Skipped, Verdict
from registry.report.shape.run import Reason
from registry.settings.types import AuditSettings
from registry.stages.audit import trust
from registry.stages.audit.job import AuditJob, command_line, report_entry
from registry.stages.audit.targets import target_for
from registry.stages.contract import Contribution, Plan, Scope
from registry.stages.suite import Suite
from registry.tree.base import Tree, join
from registry.wording import listed

_CHANGED = "new audit"
_TRUST = "review the change and pass --trust-head"
_MERGE_FIRST = "a change may not choose where an audit's requests and tokens are sent"


def plan_audits(scope: Scope) -> Plan:
    planned = Plan()
    if scope.history is None or scope.base is None or scope.options.prompts:
        return planned
    paths = set(scope.history.changed_paths)
    entries = list(scope.policy.audits)
    files = {entry.file for entry in entries}
    # Head's own entries give their file and paths, never an endpoint.
    added = [
        e._replace(base_endpoint=None) for e in scope.head.settings.audits if e.file not in files
    ]
    reviewed: set[str] = set()
    for entry in (*entries, *added):
        planner = _Planner(scope, scope.base.tree, entry, planned)
        pins, named = planner.named_files()
        for path in sorted(pins & paths - reviewed):
            from registry.stages.audit.pinned import review_pins

            reviewed.add(path)
            _extend(planned.known, review_pins(scope, scope.base.tree, path))
        watched = (matches_any(path, entry.paths, scope.policy.folder) for path in paths)
        if entry in added or paths & {entry.file, *pins, *named} or any(watched):
            planner.plan(listed_on_base=entry.file in files)
    return planned


def _extend(whole: Contribution, part: Contribution) -> None:
    whole.prompts += part.prompts
    whole.findings += part.findings
    whole.reasons += part.reasons


@dataclass
class _Planner:
    scope: Scope
    base: Tree
    entry: AuditSettings
    planned: Plan

    def named_files(self) -> tuple[set[str], set[str]]:
        """The pinned tool lists, and the other files, that either side's suite names."""
        pins: list[object] = []
        others: list[object] = []
        for tree in dict.fromkeys((self.scope.trusted.tree, self.scope.head.tree)):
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
        scope, path = self.scope, self.entry.file
        try:
            if scope.trusted is scope.head:
                self._plan_own()
            elif listed_on_base and (trusted := self._trusted()):
                self._plan_versions(
                    trust.versions(trusted, scope.trusted.tree, self.base, scope.head.tree)
                )
            elif trust.needs_trust(scope.head.tree, path):
                self._leave_out("inconclusive", f"{path} runs once it is merged: {_MERGE_FIRST}")
            elif scope.head.tree.is_file(path) or not listed_on_base:
                self._plan_own()
        except environment.UnsetVariables as error:
            lenient = scope.policy.gate.unevaluated == "warn"
            why = f"{path}: {error.problems[0].cause}"
            self._leave_out("inconclusive" if lenient else "error", why)
        except InvalidFiles:
            raise
        except RegistryError as error:
            self._leave_out("error", str(error).rstrip("."))

    def _trusted(self) -> Audit | None:
        try:
            return audit_in(self.scope.trusted.tree, self.entry.file)
        except environment.UnsetVariables:
            raise
        except InvalidFiles as error:  # its repair must be able to merge
            first = error.problems[0]
            message = f"The audit is absent or invalid on base: {first.cause}"
            self.planned.known.findings.append(
                Finding(rule="no-baseline", severity="warning", path=first.path, message=message)
            )
            return None

    def _plan_own(self) -> None:
        audit = audit_in(self.scope.head.tree, self.entry.file)
        self._add(audit, SUITE, audit.cases, new=self._new_tests(audit))
        self._add_packs(audit)

    def _new_tests(self, audit: Audit) -> set[str]:
        try:
            before = audit_in(self.base, audit.path)
        except InvalidFiles:
            return {case.id for case in audit.cases}
        forms = {before.form(case) for case in before.cases}
        return {case.id for case in audit.cases if audit.form(case) not in forms}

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
            from registry.stages.audit.attacks import pack_cases

            for pack in pack_cases(audit, self.scope.trusted, audit.file.packs):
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
        scope, address = self.scope, self._base_endpoint(audit)
        head = target_for(audit, scope.resources, scope.head.tree)
        base = target_for(audit, scope.resources, endpoint=address) if address else None
        suite = Suite(name, cases, head, strict=True, reproduce=partial(command_line, audit))
        # One deployment under two names has no baseline, and could otherwise never block.
        if base is None or base.fingerprint == head.fingerprint:
            return suite
        screen = scope.policy.gate.screen[kind]
        return replace(suite, base=base, strict=False, screen=screen, new=new)

    def _base_endpoint(self, audit: Audit) -> str | None:
        written, settings = self.entry.base_endpoint, self.scope.policy.path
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
            self.scope.resources.redactor, address, environment.variables(written)
        )
        return address

    def _leave_out(self, verdict: Verdict, why: str) -> None:
        known = self.planned.known
        known.skipped.append(Skipped(stage="audit", reason=why))
        known.reasons.append(Reason(verdict=verdict, text=f"not evaluated: {why}"))
        known.prompts.append(report_entry(self.entry.file).model_copy(update={"verdict": verdict}))
