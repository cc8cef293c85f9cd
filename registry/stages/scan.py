"""The scan stage of `diff`: what the change brings in, at its head or anywhere in its history."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from registry.catalog.changes import Variant
from registry.report.shape.common import Excuse
from registry.report.shape.common import Finding as ReportedFinding
from registry.scan import baseline
from registry.scan.changes import introduced
from registry.scan.findings import Finding
from registry.scan.policy import load_policy
from registry.scan.selection import MANIFEST, PromptFiles, may_be_source
from registry.stages.contract import History, ScanOutcome, Scope
from registry.tree.base import Tree
from registry.tree.plumbing import nul_separated

_IN_HISTORY = "Revoke it. Deleting it left it in the branch's history: rewrite that, or squash."
_MOST_NAMES_TO_SEARCH = 500


def scan_change(scope: Scope) -> ScanOutcome:
    history = scope.history
    if history is None or scope.base is None:
        return ScanOutcome()
    commits = list(_commits(history))
    touched = {*history.changed_paths, *(path for _, paths in commits for path in paths)}
    sent_before = _files_of(change.base for change in scope.changes)
    sent = _files_of(change.head for change in scope.changes)
    # A template also changes when the file that it links to does.
    touched |= {path for path in sent if scope.head.tree.real_path(path) in touched}
    policy = load_policy(scope.policy, scope.trusted.tree)
    manifests = _manifests_naming(touched, history, scope.policy.roots)
    known = baseline.load(scope.trusted.tree, baseline.path_of(scope.policy))

    def prompts_in(tree: Tree, included: Collection[str]) -> PromptFiles:
        return PromptFiles(tree, scope.policy, policy, manifests, included)

    base, head = prompts_in(scope.base.tree, sent_before), prompts_in(scope.head.tree, sent)
    touched |= {path for path in sent if not base.is_prompt(path)}
    # A file that head stops calling a prompt is still read; one that it starts to was never seen.
    were_prompts = base.select(touched)
    before = _scan(base, were_prompts)
    after = _scan(head, sorted({*were_prompts, *head.select(touched)}))

    new = baseline.without_known(_not_allowed(introduced(before, after)), known)
    at_the_ends = {finding.subject for finding in before + after if finding.is_secret}
    outcome = ScanOutcome(
        findings=[_reported(finding) for finding in new],
        excuses=[_excuse(finding) for finding in introduced(_allowed(before), _allowed(after))],
        tainted_paths={f.path for f in new if f.is_secret and f.severity == "error"},
        secrets=set(at_the_ends),
    )
    in_passing: dict[str, tuple[str, Finding]] = {}
    for commit, paths in commits:
        files = prompts_in(history.repository.tree(commit), sent_before | sent)
        for finding in _scan(files, files.select(paths)):
            is_gone = finding.is_secret and finding.subject not in at_the_ends
            if is_gone and (finding.allowed or finding.subject not in in_passing):
                in_passing[finding.subject] = commit, finding
    for commit, finding in in_passing.values():
        if finding.allowed:
            outcome.excuses.append(_excuse(finding))
        elif finding.severity == "error" and baseline.without_known([finding], known):
            outcome.findings.append(_reported_from_history(finding, commit))
    outcome.secrets.update(in_passing)
    return outcome


def _files_of(variants: Iterable[Variant | None]) -> set[str]:
    return {path for each in variants if each for path, _ in each.version.files.values()}


def _commits(history: History) -> Iterator[tuple[str, list[str]]]:
    """Each commit of the range with the paths that it, and none of its parents, wrote."""
    log = history.repository.run(
        "log",
        *("--reverse", "--topo-order", "-c", "--name-only", "-z", "--no-renames", "--no-relative"),
        *("--no-show-signature", "--no-color", "--format=%x00/%H"),
        f"{history.base}..{history.head or 'HEAD'}",
        "--",
    )
    for entry in log.split(b"\0/")[1:]:  # no path starts with a slash
        commit, _, paths = entry.partition(b"\0")
        yield commit.decode(), nul_separated(paths.removeprefix(b"\n"))


def _manifests_naming(paths: set[str], history: History, roots: Sequence[str]) -> list[str]:
    """The prompt.toml files that could have one of these paths as their source."""
    manifests = {path for path in paths if posixpath.basename(path) == MANIFEST}
    names = {posixpath.basename(path) for path in paths if may_be_source(path, roots)}
    if names:
        # Any other character may be escaped in TOML, or mean something to git's search.
        loose = (re.sub(r"[^A-Za-z0-9_-]+", ".*", name) for name in sorted(names))
        pattern = "|".join(loose) if len(names) <= _MOST_NAMES_TO_SEARCH else "source"
        found = history.repository.files_matching(history.head, roots, pattern)
        manifests.update(path for path in found if posixpath.basename(path) == MANIFEST)
    return sorted(manifests)


def _scan(files: PromptFiles, paths: Iterable[str]) -> list[Finding]:
    return [finding for path in paths for finding in files.scan(path)]


def _allowed(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.allowed]


def _not_allowed(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if not finding.allowed]


def _reported(finding: Finding) -> ReportedFinding:
    return ReportedFinding.model_validate(finding.shown())


def _reported_from_history(finding: Finding, commit: str) -> ReportedFinding:
    message = f"{finding.message}, added in {commit[:7]} and removed later"
    changes = {"message": message, "fix": _IN_HISTORY, "commit": commit}
    return _reported(finding).model_copy(update=changes)


def _excuse(finding: Finding) -> Excuse:
    return Excuse(
        kind="allowed-finding",
        subject=finding.rule,
        reason=finding.allowed or "",
        path=finding.path,
        line=finding.line,
    )
